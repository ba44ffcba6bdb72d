"""Training the `small` back end on the reference's own video."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from foldline.craft.compute import limited_threads, torch_device
from foldline.craft.settings import CraftSettings
from foldline.craft.small.checkpoint import (
    FORMAT_VERSION,
    Example,
    Model,
    ModelCard,
    check_replaceable,
    save_model,
)
from foldline.craft.small.control import tone
from foldline.craft.small.examples import Batch, draw_batch
from foldline.craft.small.footage import gather
from foldline.craft.small.network import Denoiser, clip_noise, flow_schedule
from foldline.craft.small.resuming import (
    Trainee,
    footage_digest,
    restore_snapshot,
    save_snapshot,
    snapshot_path,
)
from foldline.datasets import Video
from foldline.errors import FellShort
from foldline.settings import Progress

SNAPSHOT_STEPS = 100
"""The most that an interruption loses."""

_CLIPS_A_STEP = 3
_LEARNING_RATE = 2e-3
_WARM_UP_STEPS = 15
_PURE_NOISE_SHARE = 0.6  # The first sampling step decides the look, so most of the training goes to it.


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
        trainee = _beginner(len(cameras), rng, where)
        if snapshot.exists():
            restore_snapshot(snapshot, trainee, course)
        resumed_from, sigmas = len(trainee.losses), flow_schedule().sigmas
        for step in range(resumed_from, steps):
            rate = _LEARNING_RATE * min((step + 1) / _WARM_UP_STEPS, 1, 2 * (1 - step / steps))
            _step(trainee, draw_batch(takes, cameras, _CLIPS_A_STEP, rng, where), sigmas, rate)
            if (step + 1) % SNAPSHOT_STEPS == 0:
                save_snapshot(snapshot, trainee, course)
            if progress:
                progress(step + 1, steps)

    examples = {
        key: [Example(video=one.video, tone=tone(one.colours).tolist()) for one in takes if one.camera == key]
        for key in cameras
    }
    card = ModelCard(format_version=FORMAT_VERSION, settings=settings, seed=seed, cameras=examples)
    save_model(out, Model(card=card, network=trainee.network))
    snapshot.unlink(missing_ok=True)
    return Training(
        videos=len(takes), skipped=tuple(skipped), losses=tuple(trainee.losses), resumed_from=resumed_from
    )


def _beginner(cameras: int, rng: np.random.Generator, device: torch.device) -> Trainee:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(rng.integers(2**63)))
        network = Denoiser(cameras).to(device)
    # Convolutions train faster in this layout.
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    return Trainee(
        network=network,
        optimiser=torch.optim.Adam(network.parameters(), betas=(0.9, 0.98), fused=True),
        rng=rng,
        generator=torch.Generator().manual_seed(int(rng.integers(2**63))),
        losses=[],
    )


def _step(trainee: Trainee, batch: Batch, sigmas: Tensor, rate: float) -> None:
    levels = trainee.rng.integers(len(sigmas), size=_CLIPS_A_STEP)
    sigma = sigmas[levels * (trainee.rng.random(_CLIPS_A_STEP) > _PURE_NOISE_SHARE)]
    noise = clip_noise(_CLIPS_A_STEP, batch.target.shape[-1], trainee.generator)
    loss = _loss(trainee.network, batch, sigma.to(batch.target.device), noise.to(batch.target.device))
    if not loss.isfinite():
        raise FellShort(
            f"training the restyling model diverged at step {len(trainee.losses)}. Try another seed."
        )
    trainee.optimiser.param_groups[0]["lr"] = rate
    trainee.optimiser.zero_grad()
    loss.backward()
    torch.nn.utils.clip_grad_norm_(trainee.network.parameters(), 1.0)
    trainee.optimiser.step()
    trainee.losses.append(loss.item())


def _loss(network: Denoiser, batch: Batch, sigma: Tensor, noise: Tensor) -> Tensor:
    """Flow matching, scored on the clean clip that the network predicts."""
    noisy = torch.lerp(batch.target, noise, sigma.view(-1, 1, 1, 1, 1))
    clean = network(noisy, sigma, batch.condition).apply(batch.condition.guide.flatten(0, 1))
    error = clean.view_as(batch.target) - batch.target
    # Differences over time punish flicker. Those over space punish halos and washed-out edges.
    over_time, down, across = (error.diff(dim=axis).abs().mean() for axis in (1, 3, 4))
    return error.abs().mean() + over_time + 0.3 * (down + across)
