"""Reading third-party models of arms, as they are published."""

from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree

from foldline.datasets import read_text
from foldline.errors import BadInput
from foldline.sim1.rigs.sources.mjcf import read_mjcf
from foldline.sim1.rigs.sources.source import Shape, Source
from foldline.sim1.rigs.sources.urdf import read_urdf

__all__ = ["Shape", "Source", "read_source"]


def read_source(file: Path, packages: Mapping[str, Path]) -> Source:
    """An MJCF or URDF file, told apart by its contents. `packages` are folders for `package://` paths."""
    text = read_text(file).lstrip()
    if "<mujoco" in text and "<robot" not in text:  # MuJoCo's own parser is the more lenient.
        return read_mjcf(file)
    try:
        root = ElementTree.fromstring(text)
    except ElementTree.ParseError as error:
        raise BadInput(f"{file}: this is not valid XML ({error}). Give an MJCF or URDF file.") from error
    if root.tag == "mujoco":
        return read_mjcf(file)
    if root.tag != "robot":
        raise BadInput(
            f"{file}: it begins with <{root.tag}>. Give an MJCF (<mujoco>) or URDF (<robot>) file."
        )
    return read_urdf(root, file, packages)
