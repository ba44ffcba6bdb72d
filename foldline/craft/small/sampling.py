"""Following the flow from noise to the clean clips, for all the views of a rollout together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from foldline.craft.small.network import REACH, Condition, Correction, Denoiser, flow_schedule
from foldline.craft.small.palette import Palette

CHUNK_FRAMES = 28
"""Frames that the network takes at once, besides their neighbours. It bounds the network's memory."""


@dataclass(frozen=True, kw_only=True, eq=False)
class View:
    """One video to restyle, at the network's size."""

    guide: Tensor
    """[T, 3, R, R] standardised."""
    edges: Tensor
    """[T, 1, R, R] from 0 to 1."""
    camera: int
    tone: Tensor
    """[4] of the video to take after."""


def sample(
    network: Denoiser, views: Sequence[View], noise: Tensor, steps: int
) -> tuple[list[list[Correction]], Palette]:
    """Each view's correction for each frame, and the palette that they share, from [1, 3, R, R] noise."""
    schedule, lengths = flow_schedule(), [len(view.guide) for view in views]
    schedule.set_timesteps(sigmas=np.linspace(1, 1 / steps, steps).tolist(), device=noise.device)
    guide = torch.cat([view.guide for view in views])
    noisy = noise.expand_as(guide)
    for timestep, sigma in zip(schedule.timesteps, schedule.sigmas, strict=False):
        corrections = [
            list(_denoise(network, *pair, sigma)) for pair in zip(views, noisy.split(lengths), strict=True)
        ]
        fixes = (fix for view in corrections for fix in view)
        clean = torch.cat([fix.apply(frame[None]) for fix, frame in zip(fixes, guide, strict=True)])
        palette = Palette.fit(guide, clean)
        clean = torch.stack([palette.steady(*pair) for pair in zip(guide, clean, strict=True)])
        noisy = schedule.step((noisy - clean) / sigma, timestep, noisy).prev_sample
    # The last step lands on the prediction itself, which the caller makes again at full size.
    return corrections, palette


def _denoise(network: Denoiser, view: View, noisy: Tensor, sigma: Tensor) -> Iterator[Correction]:
    """Each frame's correction. A chunk is read with all the neighbours that bear on it."""
    for start in range(0, len(noisy), CHUNK_FRAMES):
        stop = min(start + CHUNK_FRAMES, len(noisy))
        read = slice(max(start - REACH, 0), stop + REACH)
        condition = Condition(
            guide=view.guide[None, read],
            edges=view.edges[None, read],
            camera=torch.tensor([view.camera], device=noisy.device),
            tone=view.tone[None],
        )
        chunk = network(noisy[None, read], sigma[None], condition)
        yield from (chunk[n : n + 1] for n in range(start - read.start, stop - read.start))
