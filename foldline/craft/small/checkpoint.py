"""A trained model as a folder: `model.json`, `weights.safetensors` and `scenery.png`."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field, NonNegativeInt, PositiveFloat, field_validator

from foldline import manifest
from foldline.craft.learning.folder import CARD, WEIGHTS, load_weights, write_model
from foldline.craft.model_folder import check_model_place
from foldline.craft.settings import CraftSettings
from foldline.craft.small.network import Denoiser
from foldline.craft.small.plates import SIDE
from foldline.errors import BadInput
from foldline.settings import Settings

FORMAT_VERSION = 2

_SCENERY = "scenery.png"
_PLATES_A_ROW = 8

_Level = Annotated[float, Field(ge=0, le=255)]


class Example(Settings):
    """One video of the reference, which a restyled clip can take after."""

    video: NonNegativeInt
    """Its place among its camera's videos. Other cameras' with that place are taken to be of one episode."""
    tone: tuple[float, float, float, PositiveFloat]
    table: tuple[_Level, _Level, _Level]
    """The commonest colour of its plates."""
    plates: tuple[NonNegativeInt, ...]
    """Places in `scenery.png`, row by row."""


class ModelCard(Settings):
    """Everything about a model but its weights and plates."""

    format_version: int
    settings: CraftSettings
    seed: int
    cameras: dict[str, tuple[Example, ...]]
    """In the network's order."""

    @field_validator("cameras")
    @classmethod
    def _has_a_look(cls, cameras: dict[str, tuple[Example, ...]]) -> dict[str, tuple[Example, ...]]:
        if not any(cameras.values()):
            raise ValueError("no camera has a video to take after")
        return cameras


@dataclass(frozen=True, kw_only=True, eq=False)
class Model:
    """What a folder holds."""

    card: ModelCard
    network: Denoiser
    plates: NDArray[np.uint8]
    """[N, SIDE, SIDE, 4] RGBA."""


def check_replaceable(folder: Path) -> None:
    """Refuse a path where saving a model would delete something else."""
    check_model_place(folder, "a restyling model", {CARD, WEIGHTS, _SCENERY}.issuperset)


def save_model(folder: Path, model: Model) -> None:
    """Write or replace `folder` in one step."""
    sheet = np.zeros((_rows(len(model.plates)) * _PLATES_A_ROW, SIDE, SIDE, 4), np.uint8)
    sheet[: len(model.plates)] = model.plates
    picture = (
        sheet.reshape(-1, _PLATES_A_ROW, SIDE, SIDE, 4).swapaxes(1, 2).reshape(-1, _PLATES_A_ROW * SIDE, 4)
    )
    with manifest.new_folder(folder) as scratch:
        write_model(scratch, model.card, model.network)
        (scratch / _SCENERY).write_bytes(
            cv2.imencode(".png", cv2.cvtColor(picture, cv2.COLOR_RGBA2BGRA))[1].tobytes()
        )


def load_model(folder: Path) -> Model:
    """Read what `save_model` wrote."""
    card = _read_card(folder / CARD)
    with torch.random.fork_rng(devices=[]):
        network = Denoiser(len(card.cameras))
    load_weights(folder, network)
    places = [place for examples in card.cameras.values() for one in examples for place in one.plates]
    return Model(
        card=card, network=network, plates=_read_plates(folder / _SCENERY, max(places, default=-1) + 1)
    )


def _read_card(path: Path) -> ModelCard:
    try:
        fields = json.loads(path.read_bytes())
        if (version := fields["format_version"]) == FORMAT_VERSION:
            return ModelCard.model_validate(fields)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise _damaged(path) from error
    raise BadInput(
        f"{path} has format_version {version}, and this release reads {FORMAT_VERSION}. "
        "Train the model again, or use the release that wrote it."
    )


def _read_plates(path: Path, count: int) -> NDArray[np.uint8]:
    try:
        picture = cv2.imdecode(np.frombuffer(path.read_bytes(), np.uint8), cv2.IMREAD_UNCHANGED)
    except (OSError, cv2.error) as error:
        raise _damaged(path) from error
    if picture is None or (picture.dtype, picture.shape) != (
        np.uint8,
        (_rows(count) * SIDE, _PLATES_A_ROW * SIDE, 4),
    ):
        raise _damaged(path)
    sheet = cv2.cvtColor(picture, cv2.COLOR_BGRA2RGBA).reshape(-1, SIDE, _PLATES_A_ROW, SIDE, 4)
    return np.asarray(sheet.swapaxes(1, 2).reshape(-1, SIDE, SIDE, 4)[:count], np.uint8)


def _rows(plates: int) -> int:
    return max(-(-plates // _PLATES_A_ROW), 1)


def _damaged(path: Path) -> BadInput:
    return BadInput(f"{path} is missing or damaged. Train the model again.")
