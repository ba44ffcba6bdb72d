"""`aloha.toml`: what the HDF5 files beside it do not say."""

from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from foldline import limits
from foldline.datasets.files import first_fault, read_text
from foldline.datasets.storage.folder import Folder, fetched
from foldline.errors import BadInput, unknown_name
from foldline.settings import Settings, parse_toml

FORMAT_VERSION = 1
FILE = "aloha.toml"


class AlohaSettings(Settings):
    """Whatever is left out is taken to be as ALOHA records it."""

    format_version: int = FORMAT_VERSION
    fps: float | None = Field(default=None, ge=1e-3, le=1e6)
    task: str | None = None
    """The instruction."""
    robot_type: str = "aloha"
    names: tuple[str, ...] | None = None
    """Of the columns of `qpos`, and of the first as many of `action`."""
    colours: Literal["rgb", "bgr"] | None = None
    """The order of the channels as the recorder had them, and as OpenCV decodes them from a JPEG."""


def read_settings(folder: Folder) -> AlohaSettings:
    """The folder's settings, which need not exist."""
    if not (file := folder.find(FILE)):
        return AlohaSettings()
    limits.TOML.check(file.size, file.name)
    with fetched(file) as path:
        fields = parse_toml(read_text(path), Path(path), "file", FORMAT_VERSION)
    fields = {key.lower(): value for key, value in fields.items()}
    for key in fields.keys() - AlohaSettings.model_fields.keys():
        raise BadInput(f"{file.name}: {unknown_name('key', key, AlohaSettings.model_fields)}")
    if isinstance(colours := fields.get("colours"), str):
        fields["colours"] = colours.lower()
    try:
        return AlohaSettings.model_validate(fields)
    except ValidationError as error:
        raise BadInput(f"{file.name}: {first_fault(error)}. Correct it.") from error
