"""Telling the work from its surroundings in real video, which has no masks.

Pixels are sorted into kinds by their colour. A kind is the work, meaning the object or the robot, if it
favours the middle of the picture, rides with a moving camera, or moves before a fixed one. Doubt is resolved
towards the work: a scrap of cloth taken for scenery would be a false object.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.cluster.vq import vq

SIDE = 64

_KINDS, _SAMPLES, _ROUNDS = 24, 8000, 10
_SAME_LOOK = 8.0  # CIELAB units
_FEWEST_VIDEOS = 3  # In fewer, the object may well keep away from the middle.
_KEPT_AREA = 0.4  # Of a kind's mean area
_BUNCHED = 3.0  # Against a kind that is as likely at every pixel
_MIDDLE = 0.45  # Of the way to the border
_VOTES = 3
_LIKE_TABLE = 10.0  # CIELAB units
_CENTRAL, _CLEARLY_CENTRAL, _SUSPECT = 1.2, 1.6, 1.2  # A kind's share of those pixels, over its share of all
_LIGHTNESS = 0.25  # Shade changes it far more than it does hue.
_SCRAP, _SPECK, _ISLAND, _GAP = 3, 12, 200, 9  # px
_SAME = 12.0  # CIELAB units
_STEADY = 0.8  # Of a video's stills
_FIXED_SAME, _FIXED_SHARE = 5.0, 0.5


def find_work(videos: Sequence[NDArray[np.uint8]], rng: np.random.Generator) -> list[NDArray[np.bool_]]:
    """[S, SIDE, SIDE] true on the work, for each of one camera's videos as [S, H, W, 3] stills."""
    colours = [np.stack([_colours(still) for still in stills]) for stills in videos]
    # Only videos that look alike are pooled: one's cloth may have the colour of another's table.
    looks = np.array([[*each.mean(axis=(0, 1, 2)), *each.std(axis=(0, 1, 2))] for each in colours])
    leaders = (np.abs(looks[:, None] - looks).max(axis=2) < _SAME_LOOK).argmax(axis=1)
    work = {n: np.ones(each.shape[:3], bool) for n, each in enumerate(colours)}
    for leader in np.unique(leaders):
        members = np.flatnonzero(leaders == leader).tolist()
        if len(members) >= _FEWEST_VIDEOS:
            work |= dict(zip(members, _work([colours[n] for n in members], rng), strict=True))
    return [work[n] for n in range(len(videos))]


def _work(colours: Sequence[NDArray[np.float32]], rng: np.random.Generator) -> list[NDArray[np.bool_]]:
    """By a vote, since where one sorting happens to part two kinds can tip a whole surface."""
    features = np.concatenate(colours) * np.array([_LIGHTNESS, 1, 1], np.float32)
    suspect = np.concatenate([np.broadcast_to(_suspect(each), each.shape[:3]) for each in colours])
    moving = not any(map(_is_fixed, colours))
    objects, others = np.mean([_verdict(features, suspect, moving, rng) for _ in range(_VOTES)], axis=0) > 0.5
    work = np.stack([_solid(*pair) for pair in zip(objects, others | suspect, strict=True)])
    return np.split(work, np.cumsum([len(each) for each in colours])[:-1])


def _verdict(
    features: NDArray[np.float32], suspect: NDArray[np.bool_], moving: bool, rng: np.random.Generator
) -> NDArray[np.bool_]:
    """[2, S, SIDE, SIDE] true on the object's kinds, then on those of the rest of the work."""
    centres, kinds = _kinds(features, rng)
    y, x = np.mgrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j]
    everywhere, central, suspected = (
        np.bincount(some.ravel(), minlength=_KINDS) / max(some.size, 1)
        for some in (kinds, kinds[:, np.hypot(x, y) < _MIDDLE], kinds[suspect])
    )
    is_suspect = suspected > _SUSPECT * everywhere
    if moving:
        is_suspect |= [_rides(kinds[:, ::2, ::2] == kind) for kind in range(_KINDS)]
    # A table is often brightest in the middle of the picture, which does not make it the object.
    like_table = np.linalg.norm(centres - centres[(everywhere - central).argmax()], axis=1) < _LIKE_TABLE
    is_object = (central > np.where(like_table, _CLEARLY_CENTRAL, _CENTRAL) * everywhere) & ~is_suspect
    return np.stack([is_object[kinds], is_suspect[kinds]])


def _colours(still: NDArray[np.uint8]) -> NDArray[np.float32]:
    """[SIDE, SIDE, 3] CIELAB, with lightness from 0 to 127."""
    small = cv2.resize(still, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.cvtColor(small, cv2.COLOR_RGB2LAB) * np.array([0.5, 1, 1]), np.float32)


def _kinds(
    features: NDArray[np.float32], rng: np.random.Generator
) -> tuple[NDArray[np.float32], NDArray[np.intp]]:
    """Centres, and each pixel's, by Lloyd's method. SciPy's objects to the repeats in flat pictures."""
    pixels = features.reshape(-1, features.shape[-1])
    sample = pixels[rng.integers(len(pixels), size=_SAMPLES)]
    centres = sample[:1]
    while len(centres) < _KINDS:  # As in k-means++, so that a rare, vivid colour has a kind of its own.
        odds = vq(sample, centres)[1].astype(np.float64) ** 2 + 1e-9
        centres = np.vstack([centres, sample[rng.choice(len(sample), p=odds / odds.sum())]])
    for _ in range(_ROUNDS):
        nearest = vq(sample, centres)[0]
        for kind in np.unique(nearest):
            centres[kind] = sample[nearest == kind].mean(axis=0)
    return centres, np.asarray(vq(pixels, centres)[0], np.intp).reshape(features.shape[:-1])


def _away(colours: NDArray[np.float32]) -> NDArray[np.float32]:
    """[S, SIDE, SIDE] from each pixel's usual colour in a video."""
    return np.asarray(np.linalg.norm(colours - np.median(colours, axis=0), axis=-1), np.float32)


def _is_fixed(colours: NDArray[np.float32]) -> bool:
    return bool(
        (np.quantile(_away(colours[:, ::2, ::2]), _STEADY, axis=0) < _FIXED_SAME).mean() > _FIXED_SHARE
    )


def _suspect(colours: NDArray[np.float32]) -> NDArray[np.bool_]:
    """[SIDE, SIDE] what ever changes before a fixed camera, or seldom does before a moving one."""
    if _is_fixed(colours):
        return np.asarray(_away(colours).max(axis=0) > _SAME)
    steady = np.quantile(_away(colours), _STEADY, axis=0) < _SAME
    # A camera that may be either gives nothing, since each rule would keep what the other cuts.
    return np.asarray(steady | (steady.mean() > _FIXED_SHARE))


def _rides(seen: NDArray[np.bool_]) -> bool:
    """Fingers that open and close hold no pixel for long, but keep their size and their place."""
    areas, often = seen.mean(axis=(1, 2)), seen.mean(axis=0)
    bunched = np.mean(often**2) > _BUNCHED * areas.mean() ** 2
    return bool(bunched and np.quantile(areas, 0.1) > _KEPT_AREA * areas.mean())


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
    return np.asarray((sizes[:, cv2.CC_STAT_AREA] >= least)[np.asarray(parts, np.int32)] & mask)
