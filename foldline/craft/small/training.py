"""Training the `small` back end on the reference's own video."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from foldline.craft.compute import limited_threads, torch_device
from foldline.craft.learning.folder import write_model
from foldline.craft.settings import CraftSettings
from foldline.craft.small.checkpoint import FORMAT_VERSION, Example, ModelCard, check_replaceable
from foldline.craft.small.control import tone
from foldline.craft.small.examples import Batch, VideoSample, draw_batch, gather
from foldline.craft.small.network import Denoiser, clip_noise, flow_schedule
from foldline.datasets import Video
from foldline.errors import BadInput, FellShort
from foldline.settings import Progress
from foldline.storage import atomic

SNAPSHOT_FORMAT = 1

_MOMENTS = ("exp_avg", "exp_avg_sq")
Network = TypeVar("Network", bound=nn.Module)

SNAPSHOT_STEPS = 100
"""The most that an interruption loses."""

_CLIPS_A_STEP = 3
_LEARNING_RATE = 2e-3
_WARM_UP_STEPS = 15
_PURE_NOISE_SHARE = 0.6  # The first sampling step decides the look, so most of the training goes to it.


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainingState:
    """All that a step of training changes."""

    network: nn.Module
    optimiser: torch.optim.Adam
    rng: np.random.Generator
    generator: torch.Generator
    losses: list[float]
    """One for each step taken."""


def snapshot_path(out: Path) -> Path:
    """Outside `out`, which exists only once training is over."""
    return Path(f"{out.resolve()}.training.safetensors")


def footage_digest(cameras: Sequence[str], takes: Sequence[VideoSample]) -> str:
    """Of the pictures and not their paths, so that a reference can be moved."""
    digest = hashlib.sha256(json.dumps([list(cameras), [take.camera for take in takes]]).encode())
    for take in takes:
        digest.update(take.clips.tobytes())
    return digest.hexdigest()


def save_snapshot(path: Path, training_state: TrainingState, course: dict[str, str]) -> None:
    """`course` is whatever must be the same for training to go on from here, by the name a user knows."""
    tensors = {
        "losses": torch.tensor(training_state.losses, dtype=torch.float64),
        "noise": training_state.generator.get_state(),
    }
    tensors |= {f"buffer.{name}": buffer for name, buffer in training_state.network.named_buffers()}
    for name, parameter in training_state.network.named_parameters():
        tensors[f"weight.{name}"] = parameter
        tensors |= {
            f"{moment}.{name}": training_state.optimiser.state[parameter][moment] for moment in _MOMENTS
        }
    notes = {
        "format_version": str(SNAPSHOT_FORMAT),
        "course": json.dumps(course),
        "rng": json.dumps(training_state.rng.bit_generator.state),
    }
    with atomic.new_file(path) as scratch:
        scratch.write_bytes(
            save({name: one.detach().cpu().contiguous() for name, one in tensors.items()}, notes)
        )


def restore_snapshot(path: Path, training_state: TrainingState, course: dict[str, str]) -> None:
    """Put `training_state` where `save_snapshot` left it."""
    afresh = "Delete that file to train from the start"
    try:
        with safe_open(path, "pt") as file:
            notes = file.metadata()
            if (version := notes["format_version"]) != str(SNAPSHOT_FORMAT):
                raise BadInput(
                    f"{path} has format_version {version}, and this release reads {SNAPSHOT_FORMAT}. "
                    f"{afresh}, or use the release that wrote it."
                )
            earlier = json.loads(notes["course"])
            if other := [key for key in course if earlier.get(key) != course[key]]:
                raise BadInput(
                    f"{path} holds unfinished training that differs in its {other[0]}. "
                    f"{afresh}, or change the {other[0]} back to go on with it."
                )
            _restore(training_state, {name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118 (no dict)
            training_state.rng.bit_generator.state = json.loads(notes["rng"])
    except BadInput:
        raise
    except (OSError, SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise BadInput(f"{path} holds unfinished training, but is damaged. {afresh}.") from error


@torch.no_grad()
def _restore(training_state: TrainingState, tensors: dict[str, torch.Tensor]) -> None:
    training_state.losses[:] = tensors["losses"].tolist()
    training_state.generator.set_state(tensors["noise"])
    for name, buffer in training_state.network.named_buffers():
        buffer.copy_(tensors[f"buffer.{name}"])
    for name, parameter in training_state.network.named_parameters():
        parameter.copy_(tensors[f"weight.{name}"])
        # Fused Adam walks a weight and its moments in memory order, so they must share its layout.
        state = {
            moment: torch.empty_like(parameter).copy_(tensors[f"{moment}.{name}"]) for moment in _MOMENTS
        }
        steps = torch.tensor(float(len(training_state.losses)), device=parameter.device)
        training_state.optimiser.state[parameter] = {"step": steps, **state}


@dataclass(frozen=True, kw_only=True)
class Training:
    """How training went."""

    videos: int
    """How many it learned from."""
    skipped: tuple[str, ...]
    """A sentence about each video that was black, frozen or empty."""
    losses: tuple[float, ...]
    """At each step."""
    resumed_from: int = 0
    """The steps that an earlier, interrupted call had taken."""


def train(
    videos: Mapping[str, Sequence[Video]],
    settings: CraftSettings,
    out: Path,
    *,
    seed: int,
    threads: int,
    progress: Progress | None = None,
    device: str = "cpu",
) -> Training:
    """Train one model for all the cameras in `videos`, and write it to the folder `out`.

    If it is interrupted, the same call goes on from a snapshot that it keeps beside `out`.
    """
    check_replaceable(out)
    rng, cameras, steps = np.random.default_rng(seed), list(videos), settings.train_steps
    where, snapshot = torch_device(device), snapshot_path(out)
    with limited_threads(threads):
        takes, skipped = gather(videos, settings.resolution, rng)
        course = {
            "seed": str(seed),
            "train_steps": str(steps),
            "resolution": str(settings.resolution),
            "videos": footage_digest(cameras, takes),
        }
        network, training_state = untrained(lambda: Denoiser(len(cameras)), (0.9, 0.98), rng, where)
        sigmas = flow_schedule().sigmas

        def step(rate: float) -> None:
            batch = draw_batch(takes, cameras, _CLIPS_A_STEP, rng, where)
            levels = rng.integers(len(sigmas), size=_CLIPS_A_STEP)
            sigma = sigmas[levels * (rng.random(_CLIPS_A_STEP) > _PURE_NOISE_SHARE)].to(where)
            noise = clip_noise(_CLIPS_A_STEP, batch.target.shape[-1], training_state.generator).to(where)
            descend(training_state, _loss(network, batch, sigma, noise), rate * _LEARNING_RATE)

        resumed_from = take_steps(training_state, course, steps, out, step, progress)

    examples = {
        key: [Example(video=one.video, tone=tone(one.colours).tolist()) for one in takes if one.camera == key]
        for key in cameras
    }
    card = ModelCard(format_version=FORMAT_VERSION, settings=settings, seed=seed, cameras=examples)
    write_model(out, card, network)
    snapshot.unlink(missing_ok=True)
    return Training(
        videos=len(takes),
        skipped=tuple(skipped),
        losses=tuple(training_state.losses),
        resumed_from=resumed_from,
    )


def untrained(
    make: Callable[[], Network], betas: tuple[float, float], rng: np.random.Generator, device: torch.device
) -> tuple[Network, TrainingState]:
    """A network whose weights follow from `rng`, and the state in which Adam starts on it."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(rng.integers(2**63)))
        network = make().to(device)
    # Convolutions train faster in this layout.
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network, TrainingState(
        network=network,
        optimiser=torch.optim.Adam(network.parameters(), betas=betas, fused=True),
        rng=rng,
        generator=torch.Generator().manual_seed(int(rng.integers(2**63))),
        losses=[],
    )


def take_steps(
    training_state: TrainingState,
    course: dict[str, str],
    steps: int,
    out: Path,
    step: Callable[[float], None],
    progress: Progress | None,
) -> int:
    """Call `step` with each step's share of the learning rate. Gives how many a snapshot beside `out` had."""
    if (snapshot := snapshot_path(out)).exists():
        restore_snapshot(snapshot, training_state, course)
    for done in range(first := len(training_state.losses), steps):
        step(min((done + 1) / _WARM_UP_STEPS, 1, 2 * (1 - done / steps)))
        if (done + 1) % SNAPSHOT_STEPS == 0:
            save_snapshot(snapshot, training_state, course)
        if progress:
            progress(done + 1, steps)
    return first


def descend(training_state: TrainingState, loss: Tensor, rate: float) -> None:
    """One step of the optimiser."""
    if not loss.isfinite():
        raise FellShort(
            f"training the restyling model diverged at step {len(training_state.losses)}. Try another seed."
        )
    training_state.optimiser.param_groups[0]["lr"] = rate
    training_state.optimiser.zero_grad()
    loss.backward()
    torch.nn.utils.clip_grad_norm_(training_state.network.parameters(), 1.0)
    training_state.optimiser.step()
    training_state.losses.append(loss.item())


def _loss(network: Denoiser, batch: Batch, sigma: Tensor, noise: Tensor) -> Tensor:
    """Flow matching, scored on the clean clip that the network predicts."""
    noisy = torch.lerp(batch.target, noise, sigma.view(-1, 1, 1, 1, 1))
    clean = network(noisy, sigma, batch.condition).apply(batch.condition.guide.flatten(0, 1))
    error = clean.view_as(batch.target) - batch.target
    # Differences over time punish flicker. Those over space punish halos and washed-out edges.
    over_time, down, across = (error.diff(dim=axis).abs().mean() for axis in (1, 3, 4))
    return error.abs().mean() + over_time + 0.3 * (down + across)
