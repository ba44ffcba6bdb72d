"""Training examples from unpaired video.

A real clip has no render to go with it, so its guide is the clip itself with its look spoiled: surfaces
flattened, recoloured and relit at random. A render is then one more spoiled clip, to be put right.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn import functional

from foldline.craft.small.control import colour_sample, control_frame, guide_tone, tone
from foldline.craft.small.network import Condition, standardise
from foldline.datasets import Video
from foldline.errors import BadInput

CLIP_FRAMES = 3
MOST_VIDEOS = 48
"""For each camera."""
MOST_BYTES = 96 * 2**20
"""For all the clips together."""

_BLACK = 16  # Grey levels that nearly all of a black frame stays under.
_MOTION = 12  # Grey levels by which compression alone does not change a pixel.


_FLAT_COLOURS = 8


@dataclass(frozen=True, kw_only=True, eq=False)
class VideoSample:
    """What is kept of one video."""

    camera: str
    video: int
    """Its place among its camera's."""
    clips: NDArray[np.uint8]
    """[N, CLIP_FRAMES, 4, R, R] control frames."""
    colours: NDArray[np.float32]
    """[P, 3] a sample of its colours."""


def gather(
    videos: Mapping[str, Sequence[Video]], resolution: int, rng: np.random.Generator
) -> tuple[list[VideoSample], list[str]]:
    """Takes from every camera, and a sentence about each video that was skipped."""
    expected = sum(min(len(group), MOST_VIDEOS) for group in videos.values())
    clips_each = max(MOST_BYTES // (max(expected, 1) * CLIP_FRAMES * 4 * resolution**2), 2)
    takes, skipped = [], []
    for camera, group in videos.items():
        found: dict[int, VideoSample] = {}
        for index in rng.permutation(len(group)).tolist():
            clips = _sample(group[index], clips_each, resolution)
            lit = clips[[_is_lit(clip) for clip in clips]]
            if len(lit) and _moves(lit):
                found[index] = VideoSample(camera=camera, video=index, clips=lit, colours=colour_sample(lit))
            else:
                fault = "empty" if len(clips) == 0 else "frozen" if len(lit) else "black"
                skipped.append(f"video {index} of {camera} is {fault}")
            if len(found) == MOST_VIDEOS:
                break
        takes += [found[index] for index in sorted(found)]
    if not takes:
        cause = "; ".join(sorted(skipped)[:3]) or "it has none"
        raise BadInput(
            f"the reference has no video that restyling can learn from ({cause}). "
            "Use a reference with video, or set craft.backend to 'none'."
        )
    return takes, sorted(skipped)


def _sample(video: Video, most: int, resolution: int) -> NDArray[np.uint8]:
    """Up to `most` clips, evenly spaced. Only one frame is held at full size at a time."""
    length = len(video)
    count = min(most, -(-length // CLIP_FRAMES))
    starts = np.linspace(0, max(length - CLIP_FRAMES, 0), count).astype(int)
    wanted = np.minimum(starts[:, None] + np.arange(CLIP_FRAMES), length - 1)
    clips = np.zeros((count, CLIP_FRAMES, 4, resolution, resolution), np.uint8)
    for index, frame in enumerate(video.frames() if count else ()):
        if index in wanted:
            clips[wanted == index] = control_frame(frame, resolution)
    return clips


def _is_lit(clip: NDArray[np.uint8]) -> bool:
    return bool(((clip[:, :3] > _BLACK).mean(axis=(1, 2, 3)) > 0.01).all())


def _moves(clips: NDArray[np.uint8]) -> bool:
    change = np.ptp(clips[:, :, :3], axis=(0, 1)).max(axis=0)
    return bool((change > _MOTION).mean() > 0.002)


@dataclass(frozen=True, kw_only=True, eq=False)
class Batch:
    """Clips, and what the network is told about them."""

    condition: Condition
    target: Tensor
    """[B, T, 3, R, R] the real frames, standardised by their video's tone."""


def draw_batch(
    takes: Sequence[VideoSample],
    cameras: Sequence[str],
    size: int,
    rng: np.random.Generator,
    device: torch.device,
) -> Batch:
    """`size` clips, each from a video chosen at random."""
    chosen = [takes[index] for index in rng.integers(len(takes), size=size)]
    guide, edges, tones, target = (
        torch.stack(column).to(device) for column in zip(*(_example(t, rng) for t in chosen), strict=True)
    )
    camera = torch.tensor([cameras.index(take.camera) for take in chosen], device=device)
    return Batch(condition=Condition(guide=guide, edges=edges, camera=camera, tone=tones), target=target)


def _example(take: VideoSample, rng: np.random.Generator) -> tuple[Tensor, Tensor, Tensor, Tensor]:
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
