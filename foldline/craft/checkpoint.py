"""A trained model as a folder: `model.json` and `weights.safetensors`."""

import json
from pathlib import Path

import torch
from pydantic import PositiveFloat, field_validator
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from foldline import atomic
from foldline.craft.network import Denoiser
from foldline.craft.settings import CraftSettings
from foldline.errors import BadInput
from foldline.settings import Settings

FORMAT_VERSION = 1

_CARD, _WEIGHTS = "model.json", "weights.safetensors"

_Tones = dict[str, tuple[tuple[float, float, float, PositiveFloat], ...]]


class ModelCard(Settings):
    """Everything about a model but its weights."""

    format_version: int
    settings: CraftSettings
    seed: int
    tones: _Tones
    """For each camera, in the network's order, the tone of every video it was trained on."""

    @field_validator("tones")
    @classmethod
    def _has_a_look(cls, tones: _Tones) -> _Tones:
        if not any(tones.values()):
            raise ValueError("no camera has a video to take after")
        return tones


def check_replaceable(folder: Path) -> None:
    """Refuse a path where saving a model would delete something else."""
    if folder.exists() and (folder.is_file() or {path.name for path in folder.iterdir()} - {_CARD, _WEIGHTS}):
        raise BadInput(f"{folder} holds something other than a restyling model. Choose a new folder.")


def save_model(folder: Path, card: ModelCard, network: Denoiser) -> None:
    """Write or replace `folder` in one step."""
    weights = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    with atomic.new_folder(folder) as scratch:
        (scratch / _CARD).write_text(card.model_dump_json(indent=2) + "\n", encoding="utf-8")
        (scratch / _WEIGHTS).write_bytes(save(weights))


def load_model(folder: Path) -> tuple[ModelCard, Denoiser]:
    """Read what `save_model` wrote."""
    try:
        fields = json.loads((folder / _CARD).read_bytes())
        version = fields["format_version"]
        card = ModelCard.model_validate(fields) if version == FORMAT_VERSION else None
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise BadInput(f"{folder / _CARD} is missing or damaged. Train the model again.") from error
    if card is None:
        raise BadInput(
            f"{folder / _CARD} has format_version {version}, and this release reads {FORMAT_VERSION}. "
            "Train the model again, or use the release that wrote it."
        )
    with torch.random.fork_rng(devices=[]):
        network = Denoiser(len(card.tones))
    try:
        network.load_state_dict(load_file(folder / _WEIGHTS))
    except (OSError, SafetensorError, RuntimeError) as error:
        raise BadInput(f"{folder / _WEIGHTS} is missing or damaged. Train the model again.") from error
    if not all(parameter.isfinite().all() for parameter in network.parameters()):
        raise BadInput(f"{folder / _WEIGHTS} is damaged: some weights are not finite. Train the model again.")
    return card, network
