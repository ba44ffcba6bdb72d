"""Training examples from unpaired video.

A real clip has no render to go with it, so its guide is the clip itself with its look spoiled: surfaces
flattened, recoloured and relit at random. A render is then one more spoiled clip, to be put right.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn import functional

from foldline.craft.small.control import guide_tone, tone
from foldline.craft.small.footage import Take
from foldline.craft.small.network import Condition, standardise

_FLAT_COLOURS = 8


@dataclass(frozen=True, kw_only=True, eq=False)
class Batch:
    """Clips, and what the network is told about them."""

    condition: Condition
    target: Tensor
    """[B, T, 3, R, R] the real frames, standardised by their video's tone."""


def draw_batch(
    takes: Sequence[Take], cameras: Sequence[str], size: int, rng: np.random.Generator, device: torch.device
) -> Batch:
    """`size` clips, each from a video chosen at random."""
    chosen = [takes[index] for index in rng.integers(len(takes), size=size)]
    guide, edges, tones, target = (
        torch.stack(column).to(device) for column in zip(*(_example(t, rng) for t in chosen), strict=True)
    )
    camera = torch.tensor([cameras.index(take.camera) for take in chosen], device=device)
    return Batch(condition=Condition(guide=guide, edges=edges, camera=camera, tone=tones), target=target)


def _example(take: Take, rng: np.random.Generator) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    clip = _reframe(torch.from_numpy(take.clips[rng.integers(len(take.clips))]) / 255, rng)
    real, edges = clip[:, :3], clip[:, 3:]
    spoil = _recolouring(take.colours, rng)
    guide = spoil(real.transpose(0, 1).flatten(1)).view(3, len(real), *real.shape[2:]).transpose(0, 1)
    light = functional.interpolate(_normal(rng, 1, 1, 3, 3), real.shape[2:], mode="bicubic")
    guide = (guide * (1 + rng.uniform(0, 0.1) * light)).clamp(0, 1)
    real_tone = torch.from_numpy(tone(take.colours))
    # A render shows things in other proportions than the reference does, so its mean colour is a rough hint.
    colours = (
        spoil(torch.from_numpy(take.colours[::4].T)).numpy().T
        + rng.normal(0, 0.025)
        + rng.normal(0, 0.015, 3)
    )
    guide = standardise(guide, torch.from_numpy(guide_tone(colours, real_tone.numpy())))
    return guide, edges, real_tone, standardise(real, real_tone)


def _reframe(clip: Tensor, rng: np.random.Generator) -> Tensor:
    """Crop and mirror at random, or the network paints objects where the reference usually has them."""
    side = clip.shape[-1]
    height, width = (side * rng.uniform(0.7, 1.1, 2)).astype(int).clip(max=side)
    top, left = rng.integers(side - height + 1), rng.integers(side - width + 1)
    clip = functional.interpolate(clip[..., top : top + height, left : left + width], side, mode="bilinear")
    return clip.flip(-1) if rng.random() < 0.3 else clip


def _recolouring(colours: np.ndarray, rng: np.random.Generator) -> Callable[[Tensor], Tensor]:
    """A random map of [3, N] colours, under which a video's surfaces change colour each in its own way."""
    flat = torch.from_numpy(colours[rng.integers(len(colours), size=_FLAT_COLOURS)])
    flatness, strength = rng.uniform(0.1, 0.8), rng.uniform(0.2, 1.3)
    waves, phases, shifts = 3 * _normal(rng, 4, 3), 6 * _normal(rng, 4, 1), _normal(rng, 3, 4)
    shifts = strength * (0.06 * shifts + 0.05 * _normal(rng, 1, 4))
    grey = np.full((3, 3), 1 / 3)
    turn = rng.uniform(-np.pi, np.pi) if rng.random() < 0.6 else rng.normal(0, 0.25)
    hue = Rotation.from_rotvec(np.full(3, turn / np.sqrt(3))).as_matrix()
    mixing = torch.from_numpy(grey + rng.uniform(0.4, 1.8) * (hue - grey)).float()

    def recolour(pixels: Tensor) -> Tensor:
        nearness = torch.softmax((2 * flat @ pixels - flat.square().sum(1, keepdim=True)) / 0.03, dim=0)
        pull = flat.T @ nearness - pixels
        # Only shading and grain are flattened: a colour far from all the flat ones is an object of its own.
        pixels = pixels + flatness * pull / (1 + pull.square().sum(0) / 0.1)
        return (mixing @ pixels + shifts @ torch.sin(waves @ pixels + phases)).clamp(0, 1)

    return recolour


def _normal(rng: np.random.Generator, *shape: int) -> Tensor:
    return torch.from_numpy(rng.standard_normal(shape, np.float32))
