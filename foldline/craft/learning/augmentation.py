"""Changing a filmed frame's look, and nothing of where things are."""

import cv2
import numpy as np
from numpy.typing import NDArray

from foldline.craft.learning.frames import Frames
from foldline.datasets.episode import Label

_LUMA = np.array([0.3, 0.59, 0.11])
_UNTOUCHED = 0.15  # The share of frames whose things keep their colours


def augment(frames: NDArray[np.uint8], rng: np.random.Generator) -> NDArray[np.uint8]:
    """[N, H, W, 3] from [N, H, W, 4]. Each frame's labels let its table, object and arms change apart."""
    augmented = np.empty((*frames.shape[:3], 3), np.uint8)
    for frame, out in zip(frames, augmented, strict=True):
        picture = cv2.cvtColor(frame, cv2.COLOR_RGBA2RGB)
        if rng.random() > _UNTOUCHED:
            picture = _recoloured(picture, cv2.extractChannel(frame, 3), rng)
        out[:] = _degraded(cv2.transform(picture, _colour_map(rng, 0.3)), rng)
    return augmented


def augment_clip(frames: Frames, rng: np.random.Generator) -> Frames:
    """Each camera's labelled frames with one augmentation from first to last."""
    seeds = {key: rng.integers(2**63) for key in frames}
    return {
        key: np.concatenate([augment(frame[None], np.random.default_rng(seed)) for frame in frames[key]])
        for key, seed in seeds.items()
    }


def _recoloured(picture: NDArray[np.uint8], labels: NDArray[np.uint8], rng: np.random.Generator) -> NDArray:
    out = cv2.transform(picture, _colour_map(rng, 1))
    if rng.random() < 0.5:
        out = _mottled(out, rng)
    cloth = cv2.transform(picture, _colour_map(rng, 1))
    if rng.random() < 0.4:
        cloth = _mottled(cloth, rng)
    arms = cv2.transform(picture, _colour_map(rng, rng.choice([0.2, 1])))
    cv2.copyTo(cloth, (labels == Label.OBJECT).view(np.uint8), out)
    cv2.copyTo(arms, ((labels == Label.LEFT_ARM) | (labels == Label.RIGHT_ARM)).view(np.uint8), out)
    return out


def _colour_map(rng: np.random.Generator, strength: float) -> NDArray[np.float64]:
    """[3, 4] an affine map of RGB, which changes hue, saturation, contrast and brightness."""
    hues = np.eye(3)[rng.permutation(3)] if strength >= 1 else np.eye(3)
    mix = _LUMA + (hues - _LUMA) * (1 + strength * rng.uniform(-0.9, 0.4))
    gain = np.exp(strength * (rng.uniform(-0.5, 0.35) + rng.uniform(-0.15, 0.15, 3)))
    shift = 110 * (1 - gain) + strength * (rng.uniform(-45, 45) + rng.uniform(-20, 20, 3))
    return np.column_stack([gain[:, None] * mix, shift])


def _mottled(picture: NDArray, rng: np.random.Generator) -> NDArray:
    """With blotches of any size, from a fine grain to uneven light."""
    height, width = picture.shape[:2]
    cells = np.maximum(np.array([height, width]) / np.exp(rng.uniform(0.5, 3.5, 2)), 2).astype(int)
    blotches = cv2.resize(rng.integers(256, size=cells, dtype=np.uint8), (width, height))
    depth = rng.uniform(0.05, 0.35)
    return cv2.addWeighted(picture, 1, cv2.cvtColor(blotches, cv2.COLOR_GRAY2RGB), depth, -128 * depth)


def _degraded(picture: NDArray, rng: np.random.Generator) -> NDArray:
    if rng.random() < 0.4:
        picture = cv2.GaussianBlur(picture, (3, 3), rng.uniform(0.4, 1.0))
    if rng.random() < 0.2:
        depth = rng.uniform(0.02, 0.12)
        noise = np.frombuffer(rng.bytes(picture.size), np.uint8).reshape(picture.shape)
        picture = cv2.addWeighted(picture, 1, noise, depth, -128 * depth)
    if rng.random() < 0.3:  # Video stores colour at half the resolution, as JPEG does.
        quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(50, 95))]
        picture = np.asarray(cv2.imdecode(cv2.imencode(".jpg", picture, quality)[1], cv2.IMREAD_COLOR))
    return picture
