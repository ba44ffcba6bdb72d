"""Unfinished training, in one safetensors file beside the model's folder."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from foldline import atomic
from foldline.craft.small.footage import Take
from foldline.craft.small.network import Denoiser
from foldline.errors import BadInput

FORMAT_VERSION = 1

_MOMENTS = ("exp_avg", "exp_avg_sq")


@dataclass(frozen=True, kw_only=True, eq=False)
class Trainee:
    """All that a step of training changes."""

    network: Denoiser
    optimiser: torch.optim.Adam
    rng: np.random.Generator
    generator: torch.Generator
    losses: list[float]
    """One for each step taken."""


def snapshot_path(out: Path) -> Path:
    """Outside `out`, which exists only once training is over."""
    return Path(f"{out.resolve()}.training.safetensors")


def footage_digest(cameras: Sequence[str], takes: Sequence[Take]) -> str:
    """Of the pictures and not their paths, so that a reference can be moved."""
    digest = hashlib.sha256(json.dumps([list(cameras), [take.camera for take in takes]]).encode())
    for take in takes:
        digest.update(take.clips.tobytes())
    return digest.hexdigest()


def save_snapshot(path: Path, trainee: Trainee, course: dict[str, str]) -> None:
    """`course` is whatever must be the same for training to go on from here, by the name a user knows."""
    tensors = {
        "losses": torch.tensor(trainee.losses, dtype=torch.float64),
        "noise": trainee.generator.get_state(),
    }
    for name, parameter in trainee.network.named_parameters():
        tensors[f"weight.{name}"] = parameter
        tensors |= {f"{moment}.{name}": trainee.optimiser.state[parameter][moment] for moment in _MOMENTS}
    notes = {
        "format_version": str(FORMAT_VERSION),
        "course": json.dumps(course),
        "rng": json.dumps(trainee.rng.bit_generator.state),
    }
    with atomic.new_file(path) as scratch:
        scratch.write_bytes(
            save({name: one.detach().cpu().contiguous() for name, one in tensors.items()}, notes)
        )


def restore_snapshot(path: Path, trainee: Trainee, course: dict[str, str]) -> None:
    """Put `trainee` where `save_snapshot` left it."""
    afresh = "Delete that file to train from the start"
    try:
        with safe_open(path, "pt") as file:
            notes = file.metadata()
            if (version := notes["format_version"]) != str(FORMAT_VERSION):
                raise BadInput(
                    f"{path} has format_version {version}, and this release reads {FORMAT_VERSION}. "
                    f"{afresh}, or use the release that wrote it."
                )
            earlier = json.loads(notes["course"])
            if other := [key for key in course if earlier[key] != course[key]]:
                raise BadInput(
                    f"{path} holds unfinished training that differs in its {other[0]}. "
                    f"{afresh}, or change the {other[0]} back to go on with it."
                )
            _restore(trainee, {name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118 (no dict)
            trainee.rng.bit_generator.state = json.loads(notes["rng"])
    except BadInput:
        raise
    except (OSError, SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise BadInput(f"{path} holds unfinished training, but is damaged. {afresh}.") from error


@torch.no_grad()
def _restore(trainee: Trainee, tensors: dict[str, torch.Tensor]) -> None:
    trainee.losses[:] = tensors["losses"].tolist()
    trainee.generator.set_state(tensors["noise"])
    for name, parameter in trainee.network.named_parameters():
        parameter.copy_(tensors[f"weight.{name}"])
        # Fused Adam walks a weight and its moments in memory order, so they must share its layout.
        state = {
            moment: torch.empty_like(parameter).copy_(tensors[f"{moment}.{name}"]) for moment in _MOMENTS
        }
        steps = torch.tensor(float(len(trainee.losses)), device=parameter.device)
        trainee.optimiser.state[parameter] = {"step": steps, **state}
