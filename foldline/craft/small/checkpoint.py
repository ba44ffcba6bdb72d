"""A trained model as a folder: `model.json` and `weights.safetensors`."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from pydantic import NonNegativeInt, PositiveFloat, field_validator

from foldline.craft.learning.folder import CARD, WEIGHTS, load_weights
from foldline.craft.model_folder import check_model_place
from foldline.craft.settings import CraftSettings
from foldline.craft.small.network import Denoiser
from foldline.errors import BadInput
from foldline.settings import Settings

FORMAT_VERSION = 3


class Example(Settings):
    """One video of the reference, which a restyled clip can take after."""

    video: NonNegativeInt
    """Its place among its camera's videos. Other cameras' with that place are taken to be of one episode."""
    tone: tuple[float, float, float, PositiveFloat]


class ModelCard(Settings):
    """Everything about a model but its weights."""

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


def check_replaceable(folder: Path) -> None:
    """Refuse a path where saving a model would delete something else."""
    check_model_place(folder, "a restyling model", {CARD, WEIGHTS, "scenery.png"}.issuperset)


def load_model(folder: Path) -> Model:
    """Read a folder that `train` wrote."""
    card = _read_card(folder / CARD)
    with torch.random.fork_rng(devices=[]):
        network = Denoiser(len(card.cameras))
    load_weights(folder, network)
    return Model(card=card, network=network)


def _read_card(path: Path) -> ModelCard:
    try:
        fields = json.loads(path.read_bytes())
        if (version := fields["format_version"]) in (2, FORMAT_VERSION):
            return ModelCard.model_validate(_from_format_2(fields) if version == 2 else fields)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise BadInput(f"{path} is missing or damaged. Train the model again.") from error
    raise BadInput(
        f"{path} has format_version {version}, and this release reads 2 to 4. "
        "Train the model again, or use the release that wrote it."
    )


def _from_format_2(fields: dict[str, Any]) -> dict[str, Any]:
    """It also lists cut-outs of real frames, kept in `scenery.png`. They are never put in a video."""
    cameras = {
        key: [{name: example[name] for name in Example.model_fields} for example in examples]
        for key, examples in fields["cameras"].items()
    }
    return fields | {"format_version": FORMAT_VERSION, "cameras": cameras}
