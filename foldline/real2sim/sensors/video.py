"""A camera's exposure, white balance, repeated frames and latency, from its video."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter, gaussian_filter1d
from scipy.optimize import nnls

from foldline.datasets import Video
from foldline.sim1.arrays import Floats
from foldline.sim1.rigs import Rig
from foldline.sim1.sensors.camera import compressed, linear

_LONGEST = 600  # Frames
_SIZE = (64, 48)  # Small enough that noise and a codec's errors average out
_NOISE_EVERY, _NOISE_APART = 10, 3  # Frames. Those next to each other may be one frame repeated.
_BLOCK = 8  # Pixels
_BLOCKY = 1.1
UNCLIPPED = (20, 235)
_LUMA_SHARE = float(np.linalg.norm((0.299, 0.587, 0.114)))  # Of noise that each colour has independently


FEWEST_EPISODES = 3
_LEAST_UNCLIPPED = 0.05  # Of the picture


_FLICKER = 1.5  # Levels by which a codec changes a small copy of a repeated frame
_MOVING = 0.3  # Levels of change
_REPEATED = 0.2  # Of the change in the frames around it
_ABRUPT = 0.4, 0.8  # The least change just before a repeat and just after, of that in the frame beyond
_FEWEST_FRAMES = 30
_LATENCIES = (-0.3, 0.6)  # s
_APART = 0.12  # s between compared frames. Nearer ones differ mostly by noise.
_SLOW = 0.12  # s. What the picture shows, and so how much a move changes it, varies more slowly than this.
_CLEAR = 0.8  # The most that the best misfit may be of the usual one
_AGREEING = 2 / 3  # Of the episodes, and at least 4


@dataclass(frozen=True, kw_only=True, eq=False)
class Footage:
    """The start of one camera's episode."""

    greys: NDArray[np.float32]
    """[T, h, w] small, blurred copies of its frames."""
    mean: NDArray[np.float64]
    """[h, w, 3] their mean in colour."""
    noise: float
    """Levels, as `CameraFaults.noise`, that are left after the video's compression. NaN if all is clipped."""
    jpeg_quality: float = math.nan
    """That which leaves blocks as plain as its own. NaN if it has none."""

    @property
    def blank(self) -> bool:
        """Whether it shows nothing, as from a camera that failed."""
        return bool(self.greys.std(axis=(1, 2)).max() < 2)


def watch(video: Video) -> Footage:
    """Read a video that has at least one frame."""
    smalls, noises, kept, earlier = [], [], [], None
    for row, picture in enumerate(islice(video.frames(), _LONGEST)):
        smalls.append(cv2.resize(picture, _SIZE, interpolation=cv2.INTER_AREA))
        if row % _NOISE_EVERY == 0:
            earlier = picture
            kept += [picture] * (row % (4 * _NOISE_EVERY) == 0)
        elif row % _NOISE_EVERY == _NOISE_APART and earlier is not None:
            noises.append(_noise(earlier, picture))
    colours = np.array(smalls, np.float32)
    known = [noise for noise in noises if np.isfinite(noise)]
    return Footage(
        greys=gaussian_filter(colours.mean(axis=3), (0, 1, 1)),
        mean=colours.mean(axis=0, dtype=np.float64),
        noise=float(np.quantile(known, 0.25)) if known else np.nan,
        jpeg_quality=find_jpeg_quality(kept[:: 1 + len(kept) // 6]),
    )


def _blockiness(pictures: Sequence[NDArray[np.uint8]]) -> float:
    """How much larger the small steps in grey are between blocks than within them."""
    steps = np.abs(
        np.diff([cv2.cvtColor(each, cv2.COLOR_RGB2GRAY).astype(np.int16) for each in pictures], axis=2)
    )
    by_column = steps.clip(max=8).mean(axis=(0, 1)) + 0.05
    between = np.arange(len(by_column)) % _BLOCK == _BLOCK - 1
    return float(by_column[between].mean() / by_column[~between].mean())


def find_jpeg_quality(pictures: Sequence[NDArray[np.uint8]]) -> float:
    """Moved by half a block, they are pictures of the same scene that have no blocks in the usual places."""
    if not pictures or pictures[0].shape[1] < 4 * _BLOCK or (own := _blockiness(pictures)) < _BLOCKY:
        return math.nan
    moved = [np.ascontiguousarray(each[3:, 3:]) for each in pictures]
    return min(
        range(20, 100, 5), key=lambda q: abs(_blockiness([compressed(each, q) for each in moved]) - own)
    )


def _noise(first: NDArray[np.uint8], second: NDArray[np.uint8]) -> float:
    """From the blocks that change least between two frames. Motion only adds to the change."""
    rows, columns = (side // _BLOCK for side in first.shape[:2])
    a, b = (
        cv2.cvtColor(each, cv2.COLOR_RGB2GRAY)[: rows * _BLOCK, : columns * _BLOCK]
        .reshape(rows, _BLOCK, columns, _BLOCK)
        .astype(np.float32)
        for each in (first, second)
    )
    level = a.mean(axis=(1, 3))
    spreads = (a - b).std(axis=(1, 3))[(level > UNCLIPPED[0]) & (level < UNCLIPPED[1])]
    return float(np.quantile(spreads, 0.35) / np.sqrt(2) / _LUMA_SHARE) if spreads.size else np.nan


def find_gains(footage: Sequence[Footage]) -> NDArray[np.float64]:
    """[episodes, 3] stops of exposure, white balance and tint, from those of the usual episode.

    Each pixel is compared with the same one in the others, so that an object which lies elsewhere counts
    little. A change in the room's light cannot be told from one in the camera.
    """
    gains = np.full((len(footage), 3), np.nan)
    if len(footage) < FEWEST_EPISODES:
        return gains
    means = np.array([each.mean for each in footage])
    usual = np.median(means, axis=0)
    for number, mean in enumerate(means):
        both = np.concatenate([mean, usual], axis=2)
        unclipped = ((both > UNCLIPPED[0]) & (both < UNCLIPPED[1])).all(axis=2)
        if unclipped.mean() > _LEAST_UNCLIPPED:
            red, green, blue = np.log2(linear(mean[unclipped]) / linear(usual[unclipped])).T
            gains[number] = np.median(
                [(red + green + blue) / 3, red - blue, green - (red + blue) / 2], axis=1
            )
    known = np.isfinite(gains[:, 0])
    return gains - np.median(gains[known], axis=0) if known.any() else gains


def _change(greys: NDArray[np.float32], apart: int) -> Floats:
    """[T - apart] levels. An arm that fills little of the picture still counts."""
    beyond = np.maximum(np.abs(greys[apart:] - greys[:-apart]) - _FLICKER, 0)
    return np.sqrt((beyond**2).mean(axis=(1, 2), dtype=np.float64))


def _repeats(change: Floats) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """From the second frame, which repeat the one before, and which have enough motion around to tell."""
    around = np.lib.stride_tricks.sliding_window_view(np.pad(change, 3), 7)
    motion = np.minimum(around[:, :3].max(axis=1), around[:, 4:].max(axis=1))
    return (change < _REPEATED * motion) & (motion > _MOVING), motion > _MOVING


def find_dropped(footage: Footage) -> float:
    """The share of frames that repeat the one before, while the picture is moving."""
    if len(footage.greys) < _FEWEST_FRAMES:
        return math.nan
    change = _change(footage.greys, 1)
    repeated, telling = _repeats(change)
    # An arm that pauses slows down first, and speeds up again. A picture that was held stops, and then jumps.
    fresh = np.flatnonzero(~repeated)
    for row in np.flatnonzero(repeated):
        sides = change[fresh[fresh < row][:-3:-1]], change[fresh[fresh > row][:2]]
        repeated[row] = all(side[0] >= least * side.max() for side, least in zip(sides, _ABRUPT, strict=True))
    return float(repeated.sum() / telling.sum()) if telling.sum() >= _FEWEST_FRAMES else math.nan


def movers(rig: Rig, state: NDArray[np.floating], arm: int | None) -> Floats:
    """[T, arms, K] what may move a picture: the joints and the tip of the `arm` that carries it, or of both.

    Arms often move alike with one a little late, so the other one would pass for a latency.
    """
    both = np.concatenate([state.reshape(len(state), len(rig.arms), -1), rig.tip_positions(state)], axis=2)
    return np.asarray(both if arm is None else both[:, [arm]], np.float64)


def find_latencies(footage: Sequence[Footage], moving: Sequence[Floats], steps: Sequence[float]) -> Floats:
    """For each episode, the s by which its picture trails its `movers`, whose rows are a step in s apart.

    One whose best fit is not clear counts only if most agree with it, within a frame and a half.
    """
    fits = [_best_latency(*episode) for episode in zip(footage, moving, steps, strict=True)]
    latencies, misfits = np.reshape(fits, (-1, 2)).T
    if not np.isfinite(latencies).any():
        return latencies
    agreeing = np.abs(latencies - np.nanmedian(latencies)) < 1.5 * np.array(steps)
    agreed = agreeing.sum() >= max(_AGREEING * len(latencies), 4)
    return np.where((misfits < _CLEAR) | (agreeing & agreed), latencies, np.nan)


def _best_latency(footage: Footage, moving: Floats, step: float) -> tuple[float, float]:
    """That at which the moves best explain the picture's change, and its misfit over the usual one."""
    if len(footage.greys) < _FEWEST_FRAMES:
        return math.nan, math.nan
    fresh = np.append(0, 1 + np.flatnonzero(~_repeats(_change(footage.greys, 1))[0]))
    apart = 2 * max(round(_APART / step / 2), 1)  # Even, because key frames often alternate with others.
    seen = _change(footage.greys[fresh], apart)
    if len(seen) < _FEWEST_FRAMES or seen.max() < _MOVING:
        return math.nan, math.nan
    shifts = np.arange(math.floor(_LATENCIES[0] / step) - 1, math.ceil(_LATENCIES[1] / step) + 2)
    misfits = []
    for shift in shifts:
        places = moving[np.clip(fresh - shift, 0, len(moving) - 1)]
        misfits.append(_misfit(seen, ((places[apart:] - places[:-apart]) ** 2).sum(axis=1), step))
    best = int(np.argmin(misfits))
    if not 0 < best < len(shifts) - 1:
        return math.nan, math.nan
    before, at, after = misfits[best - 1 : best + 2]
    shift = shifts[best] + (before - after) / (2 * (before - 2 * at + after))
    return float(shift * step), float(at / np.median(misfits))


def _misfit(seen: Floats, squared_moves: Floats, step: float) -> float:
    """Fit the squared change as a sum of squared moves and noise, and give the quick part of the error.

    Errors are relative, which makes starts and stops count most. Only those are the same at any gain.
    """
    floor, terms = 0.1 * seen.mean(), np.column_stack([squared_moves, np.ones(len(seen))])
    terms /= np.linalg.norm(terms, axis=0) + 1e-30
    fitted = seen
    for _ in range(2):
        weights = 1 / (np.hypot(seen, floor) * np.hypot(fitted, floor))
        fitted = np.sqrt(terms @ nnls(terms * weights[:, None], seen**2 * weights, maxiter=1000)[0])
    error = np.log((seen + floor) / (fitted + floor))
    return float(np.abs(error - gaussian_filter1d(error, max(_SLOW / step, 2))).mean())
