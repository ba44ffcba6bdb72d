"""A trained model as a folder: `model.json`, its card, and `weights.safetensors`."""

from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import nn

from foldline.craft.model_folder import check_model_place
from foldline.errors import BadInput
from foldline.settings import Settings, refuse_newer
from foldline.storage import manifest
from foldline.storage.files import first_fault, read_json

CARD, WEIGHTS = "model.json", "weights.safetensors"


class Card(Settings):
    """Everything about a model but its weights. A subclass gives these two their defaults."""

    kind: str
    """The command group that trains it."""
    format_version: int


C = TypeVar("C", bound=Card)


def check_replaceable(folder: Path, kind: str) -> None:
    """Refuse a path where saving a model of this `kind` would delete anything but an earlier one."""
    check_model_place(
        folder,
        f"a model from `foldline {kind} train`",
        lambda names: names == {CARD, WEIGHTS} and read_json(folder / CARD).get("kind") == kind,
    )


def save_model(folder: Path, card: Card, network: nn.Module) -> None:
    """Write or replace `folder` in one step."""
    check_replaceable(folder, card.kind)
    write_model(folder, card, network)


def write_model(folder: Path, card: Settings, network: nn.Module) -> None:
    """Likewise, for a caller that has checked the place itself."""
    weights = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    with manifest.new_folder(folder) as scratch:
        (scratch / CARD).write_text(card.model_dump_json(indent=2) + "\n", encoding="utf-8")
        (scratch / WEIGHTS).write_bytes(save(weights))


def read_card(folder: Path, model: type[C]) -> C:
    """The card of a model of this kind."""
    kind, newest = (model.model_fields[name].default for name in ("kind", "format_version"))
    fields = read_json(folder / CARD) if (folder / CARD).is_file() else {}
    if fields.get("kind") != kind:
        raise BadInput(
            f"{folder}: this is not a model from `foldline {kind} train`. Give that command's --out."
        )
    refuse_newer(fields, folder, "model", newest)
    try:
        return model.model_validate({"format_version": None} | fields)
    except ValidationError as error:
        raise BadInput(f"{folder / CARD}: {first_fault(error)}. Train the model again.") from error


def load_weights(folder: Path, network: nn.Module) -> None:
    """Fill `network`, and leave it ready for use."""
    try:
        weights = load_file(folder / WEIGHTS)
        network.load_state_dict(weights)
    except (OSError, SafetensorError, RuntimeError) as error:
        raise BadInput(f"{folder / WEIGHTS} is missing or damaged. Train the model again.") from error
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise BadInput(f"{folder / WEIGHTS} is damaged: some weights are not finite. Train the model again.")
    network.eval()
