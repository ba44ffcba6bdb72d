"""Telling the work from its surroundings in real video, which has no masks.

Pixels are sorted into kinds by their colour. A kind is the work, meaning the
object or the robot, if it favours the middle of the picture, rides with a moving camera, or moves before a
fixed one. Doubt is resolved towards the work: a scrap of cloth taken for scenery would be a false object.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.cluster.vq import vq

SIDE = 64

_KINDS, _SAMPLES, _ROUNDS = 20, 10_000, 12
_MIDDLE = 0.45  # Of the way to the border
_CENTRAL, _SUSPECT = 1.2, 1.2  # A kind's share of those pixels, over its share of all
_LIGHTNESS = 0.25  # Shade changes it far more than it does hue.
_SCRAP, _SPECK, _ISLAND, _GAP = 3, 12, 200, 9  # px
_SAME = 12.0  # CIELAB units
_STEADY = 0.8  # Of a video's stills
_FIXED_SAME, _FIXED_SHARE = 5.0, 0.5


def find_work(videos: Sequence[NDArray[np.uint8]], rng: np.random.Generator) -> list[NDArray[np.bool_]]:
    """[S, SIDE, SIDE] true on the work, for each of one camera's videos as [S, H, W, 3] stills."""
    colours = [np.stack([_colours(still) for still in stills]) for stills in videos]
    kinds = _kinds(np.concatenate(colours) * np.array([_LIGHTNESS, 1, 1], np.float32), rng)
    suspect = np.concatenate([np.broadcast_to(_suspect(each), each.shape[:3]) for each in colours])
    y, x = np.mgrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j]
    middle = np.hypot(x, y) < _MIDDLE
    everywhere, central, suspected = (
        np.bincount(some.ravel(), minlength=_KINDS) / max(some.size, 1)
        for some in (kinds, kinds[:, middle], kinds[suspect])
    )
    is_suspect = suspected > _SUSPECT * everywhere
    is_object = (central > _CENTRAL * everywhere) & ~is_suspect
    work = np.stack(
        [_solid(*pair) for pair in zip(is_object[kinds], is_suspect[kinds] | suspect, strict=True)]
    )
    return np.split(work, np.cumsum([len(stills) for stills in videos])[:-1])


def _colours(still: NDArray[np.uint8]) -> NDArray[np.float32]:
    """[SIDE, SIDE, 3] CIELAB, with lightness from 0 to 127."""
    small = cv2.resize(still, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.cvtColor(small, cv2.COLOR_RGB2LAB) * np.array([0.5, 1, 1]), np.float32)


def _kinds(features: NDArray[np.float32], rng: np.random.Generator) -> NDArray[np.intp]:
    """Each pixel's cluster, by Lloyd's method. Libraries' versions object to the repeats in flat pictures."""
    pixels = features.reshape(-1, features.shape[-1])
    sample = pixels[rng.integers(len(pixels), size=_SAMPLES)]
    centres = sample[:_KINDS].copy()
    for _ in range(_ROUNDS):
        nearest = vq(sample, centres)[0]
        for kind in np.unique(nearest):
            centres[kind] = sample[nearest == kind].mean(axis=0)
    return np.asarray(vq(pixels, centres)[0], np.intp).reshape(features.shape[:-1])


def _suspect(colours: NDArray[np.float32]) -> NDArray[np.bool_]:
    """[SIDE, SIDE] what ever changes before a fixed camera, or seldom does before a moving one."""
    away = np.linalg.norm(colours - np.median(colours, axis=0), axis=-1)
    if (away.max(axis=0) < _FIXED_SAME).mean() > _FIXED_SHARE:
        return np.asarray(away.max(axis=0) > _SAME)
    return np.asarray((away < _SAME).mean(axis=0) > _STEADY)


def _solid(objects: NDArray[np.bool_], others: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Both, with a margin. An object is taken to be convex, since its print may have the table's colours."""
    work = _closed(others) | _without_specks(objects, _SCRAP)
    for contour in cv2.findContours(_closed(objects), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        cv2.fillConvexPoly(work, cv2.convexHull(contour), (1,))
    work = np.asarray(cv2.dilate(work, np.ones((3, 3), np.uint8)), np.uint8)
    return ~_without_specks(work == 0, _ISLAND)


def _closed(mask: NDArray[np.bool_]) -> NDArray[np.uint8]:
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (_GAP, _GAP))
    return np.asarray(
        cv2.morphologyEx(_without_specks(mask, _SPECK).view(np.uint8), cv2.MORPH_CLOSE, disc), np.uint8
    )


def _without_specks(mask: NDArray[np.bool_], least: int) -> NDArray[np.bool_]:
    _, parts, sizes, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    return np.asarray((sizes[:, cv2.CC_STAT_AREA] >= least)[parts] & mask)
