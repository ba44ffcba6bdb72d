"""Following the flow from noise to the clean clips, for all the views of a rollout together.

The network sees five frames at a time, so left alone it may give a finger one hue early in an episode and
another later. In a render a surface is known by its colour, so its predictions can be pooled by that.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from foldline.craft.small.network import REACH, Condition, Correction, Denoiser, flow_schedule

_SWATCHES = 12
_SWATCH_WIDTH = 1.0  # In standardised colour.
_SAMPLES = 10_000
_RIDGE = 3e-4
_LEAST_DISTANCE = 0.7  # Between two new colours, as a share of that between the old ones.
_SEPARATING_ROUNDS = 8
_OWN_SHARE = 0.3  # Of what a frame predicts beyond the palette: local shading and detail.


CHUNK_FRAMES = 28
"""Frames that the network takes at once, besides their neighbours. It bounds the network's memory."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Palette:
    """A smooth map from one video's guide colours to those that the network gives them on average."""

    swatches: Tensor
    """[K, 3] colours that span the guide's."""
    weights: Tensor
    """[3, K + 3] the change that each swatch brings, then that which each channel does."""

    @classmethod
    def fit(cls, guide: Tensor, clean: Tensor) -> Self:
        """From all the [T, 3, R, R] frames of a guide, and the prediction for them."""
        # An odd stride does not fall in with the rows of the picture.
        stride = guide[:, 0].numel() // _SAMPLES | 1
        before, after = (frames.transpose(0, 1).flatten(1)[:, ::stride] for frames in (guide, clean))
        swatches = _far_apart(before.T)
        features = _features(before, swatches)
        ridge = _RIDGE * features.shape[1] * torch.eye(len(features), device=features.device)
        exact = features.double()
        least_squares = torch.linalg.solve(exact @ exact.T + ridge, exact).T.float()
        weights = (after - before) @ least_squares
        pairs = torch.randperm(before.shape[1], generator=torch.Generator().manual_seed(0)).to(before.device)
        for _ in range(_SEPARATING_ROUNDS):
            weights = weights + _separation(before, before + weights @ features, pairs) @ least_squares
        return cls(swatches=swatches, weights=weights)

    def steady(self, guide: Tensor, clean: Tensor) -> Tensor:
        """One [3, H, W] predicted frame, drawn most of the way to the palette's colours for its guide."""
        change = self.weights @ _features(guide.flatten(1), self.swatches)
        return torch.lerp(guide + change.view(guide.shape), clean, _OWN_SHARE)


def _separation(before: Tensor, after: Tensor, pairs: Tensor) -> Tensor:
    """[3, N] a push on each new colour that has come too close to that of the sample it is paired with.

    Without it, a cloth as bright as the table can end up in the table's colour.
    """
    was, now = before - before[:, pairs], after - after[:, pairs]
    distance = now.square().sum(dim=0).sqrt().clamp(min=1e-6)
    return now / distance * (_LEAST_DISTANCE * was.square().sum(dim=0).sqrt() - distance).clamp(min=0)


def _far_apart(colours: Tensor) -> Tensor:
    """The mean of [N, 3] colours, then each time the one farthest from those already chosen."""
    chosen = colours.mean(dim=0, keepdim=True)
    while len(chosen) < _SWATCHES:
        farthest = torch.cdist(colours, chosen).amin(dim=1).argmax()
        chosen = torch.cat([chosen, colours[farthest][None]])
    return chosen


def _features(colours: Tensor, swatches: Tensor) -> Tensor:
    """[K + 3, N] how much each of [3, N] colours belongs to each swatch, then the colour itself."""
    nearness = (2 * swatches @ colours - swatches.square().sum(dim=1, keepdim=True)) / _SWATCH_WIDTH**2
    return torch.cat([torch.softmax(nearness, dim=0), colours])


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
