"""Training the `small` back end on the reference's own video."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from foldline.craft.checkpoint import FORMAT_VERSION, ModelCard, check_replaceable, save_model
from foldline.craft.compute import best_device, limited_threads
from foldline.craft.control import tone
from foldline.craft.examples import Batch, draw_batch
from foldline.craft.footage import gather
from foldline.craft.network import Denoiser, clip_noise, flow_schedule
from foldline.craft.settings import CraftSettings
from foldline.datasets import Video
from foldline.errors import FellShort
from foldline.settings import Progress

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


def train(
    videos: Mapping[str, Sequence[Video]],
    settings: CraftSettings,
    out: Path,
    *,
    seed: int,
    threads: int,
    progress: Progress | None = None,
) -> Training:
    """Train one model for all the cameras in `videos`, and write it to the folder `out`."""
    check_replaceable(out)
    rng, device, cameras = np.random.default_rng(seed), best_device(), list(videos)
    with limited_threads(threads), torch.random.fork_rng(devices=[]):
        takes, skipped = gather(videos, settings.resolution, rng)
        generator = torch.default_generator.manual_seed(int(rng.integers(2**63)))
        network = Denoiser(len(cameras)).to(device)
        # Convolutions train faster in this layout.
        network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        optimiser = torch.optim.Adam(network.parameters(), betas=(0.9, 0.98), fused=True)
        sigmas, losses, steps = flow_schedule().sigmas, [], settings.train_steps
        for step in range(steps):
            rate = _LEARNING_RATE * min((step + 1) / _WARM_UP_STEPS, 1, 2 * (1 - step / steps))
            optimiser.param_groups[0]["lr"] = rate
            batch = draw_batch(takes, cameras, _CLIPS_A_STEP, rng, device)
            levels = rng.integers(len(sigmas), size=_CLIPS_A_STEP)
            sigma = sigmas[levels * (rng.random(_CLIPS_A_STEP) > _PURE_NOISE_SHARE)]
            noise = clip_noise(_CLIPS_A_STEP, settings.resolution, generator)
            loss = _loss(network, batch, sigma.to(device), noise.to(device))
            if not loss.isfinite():
                raise FellShort(f"training the restyling model diverged at step {step}. Try another seed.")
            optimiser.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
            losses.append(loss.item())
            if progress:
                progress(step + 1, steps)

    tones = {key: [tone(take.colours).tolist() for take in takes if take.camera == key] for key in cameras}
    card = ModelCard(format_version=FORMAT_VERSION, settings=settings, seed=seed, tones=tones)
    save_model(out, card, network)
    return Training(videos=len(takes), skipped=tuple(skipped), losses=tuple(losses))


def _loss(network: Denoiser, batch: Batch, sigma: Tensor, noise: Tensor) -> Tensor:
    """Flow matching, scored on the clean clip that the network predicts."""
    noisy = torch.lerp(batch.target, noise, sigma.view(-1, 1, 1, 1, 1))
    clean = network(noisy, sigma, batch.condition).apply(batch.condition.guide.flatten(0, 1))
    error = clean.view_as(batch.target) - batch.target
    # Differences over time punish flicker. Those over space punish halos and washed-out edges.
    over_time, down, across = (error.diff(dim=axis).abs().mean() for axis in (1, 3, 4))
    return error.abs().mean() + over_time + 0.3 * (down + across)
