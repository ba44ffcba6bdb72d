"""Operations on pictures: colour statistics, masks, and finding the edge that an outline belongs to."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.ndimage import gaussian_filter

from foldline.real2sim.twin.clips import Mask, Picture, reduced
from foldline.sim1.arrays import Floats

Codes = NDArray[np.int16]
Map = NDArray[np.float32]

_BINS = (16, 16, 16)
COLOURS = int(np.prod(_BINS))
"""How many codes there are."""
_SHADES = np.linspace(0.55, 0.85, 7)  # What a shadow multiplies lightness and chroma by
_SAME_HUE = 8  # Levels
_SIDE = 3  # Pixels on each side of an edge that must agree with it
_STEP = 0.5  # Pixels between samples


def colour_codes(picture: Picture) -> Codes:
    """Each pixel's bin in CIELAB. Bins are finest near grey, where most tables are."""
    lab = np.asarray(cv2.cvtColor(picture, cv2.COLOR_RGB2LAB), np.uint8)
    chroma = _chroma_bins(np.arange(256) - 127.5)
    return np.asarray(
        (lab[..., 0] >> 4).astype(np.int16) * 256 + chroma[lab[..., 1]] * 16 + chroma[lab[..., 2]]
    )


def _chroma_bins(levels: NDArray[Any]) -> Codes:
    return np.asarray((8 + 8 * np.tanh(levels / 45)).astype(np.int16).clip(0, 15))


def histogram(codes: Codes) -> Map:
    """[COLOURS] the share of `codes` in each bin, smoothed. It is all 0 if there are none."""
    counts = np.bincount(codes.ravel(), minlength=COLOURS).astype(np.float32).reshape(_BINS)
    return np.asarray(gaussian_filter(counts, (0.7, 0.5, 0.5), truncate=2.0).ravel() / max(codes.size, 1))


def in_shadow(shares: Map) -> Map:
    """The `histogram` of the same colours, darkened as a shadow does."""
    lightness, chroma = _darkening()
    paler = chroma[:, None] @ shares.reshape(_BINS) @ chroma[:, None].swapaxes(2, 3)
    return np.asarray(
        (lightness @ paler.reshape(len(_SHADES), _BINS[0], -1)).mean(axis=0).ravel(), np.float32
    )


@cache
def _darkening() -> tuple[Floats, Floats]:
    """[shades, to, from] the shares of each bin that go to another: of lightness, and of a chroma."""
    levels, bins = np.arange(-80, 80) + 0.5, np.eye(16)
    lightness = [bins[:, (gain * np.arange(0.5, 16)).astype(int)] for gain in _SHADES]
    before, after = bins[_chroma_bins(levels)], bins[_chroma_bins(np.outer(_SHADES, levels))]
    chroma = np.einsum("slt,lf->stf", after, before)
    return np.array(lightness), chroma / chroma.sum(axis=1, keepdims=True)


def sample(picture: NDArray[Any], pixels: Floats) -> Map:
    """Its values at [N, K, 2] (column, row), interpolated."""
    at = pixels.astype(np.float32)
    return np.asarray(cv2.remap(picture, at, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE), np.float32)


def find_edges(
    picture: Picture, odds: Map, pixels: Floats, normals: Floats, reach: float
) -> tuple[Floats, Floats]:
    """[N] pixels from each point of an outline to the edge, along its outward normal, and [N] weights to 1.

    `odds` are the log odds that a pixel is inside, and 0 where that is unknown. They find the edge. Its exact
    place is where the colour changes fastest, since a pixel that is only partly covered has high odds too.
    """
    if not len(pixels):
        return np.zeros(0), np.zeros(0)
    side = round(_SIDE / _STEP)
    along = _STEP * np.arange(-round(reach / _STEP) - side, round(reach / _STEP) + side + 1)
    places = pixels[:, None] + along[:, None] * normals[:, None]
    inside = ((places > 0) & (places < np.array(odds.shape[::-1]) - 1)).all(axis=2)
    sums = np.cumsum(np.tanh(sample(odds, places) / 2) * inside, axis=1)
    behind, ahead = sums[:, side:-side] - sums[:, : -2 * side], sums[:, 2 * side :] - sums[:, side:-side]
    strength = (np.minimum(behind, -ahead) + 0.25 * (behind - ahead)) / (1.5 * side)
    strength *= np.minimum(behind, -ahead) > 0
    best = (strength * np.exp(-0.5 * (along[side:-side] / reach) ** 2)).argmax(axis=1)
    each = np.arange(len(pixels))
    colours = sample(picture, places)
    change = np.linalg.norm(colours[:, 2:] - colours[:, :-2], axis=2)
    near = best[:, None] + side + np.arange(-3, 4)
    steep = np.take_along_axis(change, near - 1, axis=1) ** 3 + 1e-6
    return (steep * along[near]).sum(axis=1) / steep.sum(axis=1), strength[each, best].clip(0, 1)


def grown(masks: Mask, pixels: float) -> Mask:
    """[..., height, width] each wider by so many pixels, or narrower if that is negative."""
    side = 2 * round(abs(pixels)) + 1
    kernel = cv2.getStructuringElement(cv2.MORPH_ELLIPSE if side < 8 else cv2.MORPH_RECT, (side, side))
    each = masks.reshape(-1, *masks.shape[-2:]).astype(np.uint8)
    return np.array([(cv2.dilate if pixels > 0 else cv2.erode)(m, kernel) for m in each], bool).reshape(
        masks.shape
    )


def uncovered(pictures: NDArray[np.uint8], covered: Mask) -> tuple[Picture, NDArray[np.intp]]:
    """Each pixel's median over the `pictures` in which it is not `covered`, and how many those are."""
    return next(_quantiles(pictures, covered, 0.5)), (~covered).sum(axis=0)


def unshadowed(pictures: NDArray[np.uint8], covered: Mask) -> tuple[Picture, NDArray[np.intp]]:
    """Likewise, but where the same colour is sometimes brighter, that is taken."""
    usual, bright = _quantiles(pictures, covered, 0.5, 0.85)
    gain = (bright.sum(axis=2, keepdims=True) + 1.0) / (usual.sum(axis=2, keepdims=True) + 1.0)
    alike = (np.abs(bright - gain * usual).max(axis=2, keepdims=True) < _SAME_HUE) & (gain < 2)
    return np.where(alike, bright, usual), (~covered).sum(axis=0)


def _quantiles(pictures: NDArray[np.uint8], covered: Mask, *shares: float) -> Iterator[Picture]:
    ordered = np.sort(np.where(covered[..., None], 255, pictures).astype(np.uint8), axis=0, kind="stable")
    for share in shares:
        ranks = np.round(share * ((~covered).sum(axis=0).clip(1) - 1)).astype(np.intp)
        yield np.take_along_axis(ordered, ranks[None, ..., None], axis=0)[0]


def averaged(values: NDArray[Any], weights: NDArray[Any], sigma: float) -> Map:
    """[height, width, channels] the weighted mean over `sigma` pixels, or as far round as need be."""
    size, share = values.shape[1::-1], weights.astype(np.float32)
    small = np.maximum(np.round(np.divide(size, max(sigma / 2, 1))), 1).astype(int)
    layers = np.dstack([np.atleast_3d(values) * share[..., None], share]).astype(np.float32)
    levels = [cv2.resize(layers, small.tolist(), interpolation=cv2.INTER_AREA).reshape(*small[::-1], -1)]
    levels[0] = cv2.GaussianBlur(levels[0], (0, 0), min(sigma, 2))
    while max(levels[-1].shape[:2]) > 1:
        levels.append(cv2.pyrDown(levels[-1]))
    mean = levels[-1][..., :-1] / (levels[-1][..., -1:] + 1e-12)
    for level in levels[-2::-1]:
        wider, little = np.atleast_3d(cv2.resize(mean, level.shape[1::-1])), 0.03 * share.max(initial=1e-6)
        mean = (level[..., :-1] + little * wider) / (level[..., -1:] + little)
    return np.atleast_3d(cv2.resize(mean, size)).astype(np.float32)


def filled_in(picture: Picture, known: Mask, feather: float = 2) -> Picture:
    """With the rest filled in smoothly from what is `known`, which fades out over `feather` pixels."""
    if known.all() or not known.any():
        return picture
    share = np.minimum(cv2.distanceTransform(known.astype(np.uint8), cv2.DIST_L2, 3) / feather, 1)[..., None]
    usual = cv2.medianBlur(reduced(averaged(picture, known, 2 * feather).astype(np.uint8), 96), 15)
    unusual = np.abs(picture - cv2.resize(usual, known.shape[::-1]).astype(np.float32)).max(axis=2) / 20
    # A small thing beside a gap, such as a mark on the table, is not smeared into it.
    guess = averaged(picture, known / (1 + unusual**2) ** 2, 2 * feather)
    return np.asarray(share * picture + (1 - share) * guess + 0.5, np.uint8)


def save_picture(picture: Picture, folder: Path, name: str) -> str:
    """Gives `name`."""
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(picture).save(folder / name, quality=95, subsampling=0)
    return name


def hex_colour(samples: NDArray[Any]) -> str:
    """The median of RGB `samples` [N, 3]."""
    return "#" + bytes(np.median(samples, axis=0).astype(np.uint8)).hex()


def spaced(count: int, most: int) -> list[int]:
    """At most so many of the numbers below `count`, evenly spaced from the first to the last."""
    return list(np.unique(np.linspace(0, count - 1, min(most, count)).round().astype(int)).tolist())


def spaced_along(places: Floats, most: int) -> NDArray[np.intp]:
    """At most so many of the rows of `places` [N, 3], evenly spaced along their path."""
    path = np.linalg.norm(np.diff(places, axis=0, prepend=places[:1]), axis=1).cumsum()
    return np.unique(path.searchsorted(np.linspace(0, path[-1], most)).clip(max=len(path) - 1))
