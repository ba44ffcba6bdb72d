"""The cloth's back, from wherever the replays say that a camera sees it."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import LinearNDInterpolator

from foldline.datasets.episode import Label
from foldline.real2sim.look.pairs import Pair
from foldline.real2sim.replay.masks import Picture
from foldline.real2sim.twin.pictures import grown, uncovered
from foldline.sim1.arrays import Floats

_SIDE = 192  # Texels
_FEWEST = 3  # Frames that must show a texel
_LEAST_SEEN = 0.05  # Of the cloth
_NEAR = 0.002  # m from the surface that is drawn at a pixel
_FACING = 0.3  # The cosine below which it is seen too nearly edge on
_STEADY, _OTHER = 20, 30  # Levels: between frames of one texel, and from the front's colour


def fit_back(pairs: Sequence[Pair], front: Picture) -> Picture | None:
    """Lying behind `front`, in which `pairs` were drawn on both sides. None if it is unseen, or no different.

    Only fixed cameras are used. From a wrist, a replay is too far out of line to say which side is seen.
    """
    found = [
        _unwrapped(pair) for pair in pairs if pair.replayed.shot.background and pair.replayed.motion.played
    ]
    if not found:
        return None
    reals, drawns, seen = map(np.array, zip(*found, strict=True))
    (real, counts), (drawn, _) = uncovered(reals, ~seen), uncovered(drawns, ~seen)
    scatter = uncovered(np.array([cv2.absdiff(each, real) for each in reals]), ~seen)[0].max(axis=2)
    known = grown(grown((counts >= _FEWEST) & (scatter < _STEADY), -1), 1)
    if known.mean() < _LEAST_SEEN:
        return None
    small = cv2.resize(front[::-1], (_SIDE, _SIDE), interpolation=cv2.INTER_AREA).astype(np.float32)
    # What was drawn is the front in the same light, so it shows how much shading to take out.
    lit, own = (
        cv2.GaussianBlur(each.sum(axis=2) * known, (0, 0), 4) + 10
        for each in (drawn.astype(np.float32), small)
    )
    back = real * (own / lit).clip(0.5, 2.5)[..., None]
    if np.median(np.abs(cv2.blur(back - small, (5, 5))).max(axis=2)[known]) < _OTHER:
        return None
    # The rest is as much like the front as what was seen is: a print may show through.
    ours, theirs = small[known] - small[known].mean(axis=0), back[known] - back[known].mean(axis=0)
    through = np.clip((ours * theirs).sum() / ((ours**2).sum() + 100 * ours.size), 0, 1)
    guess = np.median(back[known], axis=0) + through * (front[::-1] - small[known].mean(axis=0))
    inside = np.minimum(cv2.distanceTransform(known.astype(np.uint8), cv2.DIST_L2, 3) / 6, 1)
    share, back = (cv2.resize(each, front.shape[1::-1]) for each in (inside, back.astype(np.float32)))
    return np.asarray((guess + share[..., None] * (back - guess)).clip(0, 255), np.uint8)[::-1]


def _unwrapped(pair: Pair) -> tuple[Picture, Picture, NDArray[np.bool_]]:
    """The real frame and the drawn one on the flat cloth, and where they show its back."""
    rest, shot = pair.replayed.motion.drawn.body.rest, pair.replayed.shot
    shares = np.stack(np.meshgrid(*[(np.arange(_SIDE // 4) + 0.5) / (_SIDE // 4)] * 2), axis=-1)
    nodes = LinearNDInterpolator(rest, pair.instant[1], fill_value=-9)(
        rest.min(axis=0) + shares * np.ptp(rest, axis=0)
    )
    points: Floats = np.asarray(cv2.resize(nodes, (_SIDE, _SIDE)), np.float64)
    along_v, along_u = np.gradient(points, axis=(0, 1))
    normals, rays = np.cross(along_u, along_v), points - pair.camera_in_world[:3, 3]
    behind = (normals * rays).sum(axis=2) > _FACING * np.linalg.norm(normals, axis=2) * np.linalg.norm(
        rays, axis=2
    )
    places, real = pair.project(points), pair.aligned[0]
    assert shot.background
    empty = cv2.resize(shot.background.photo.pixels(), real.shape[1::-1])
    on_it = grown((pair.frame.mask == Label.OBJECT) & (cv2.absdiff(real, empty).max(axis=2) > _OTHER), -1)
    at = np.ascontiguousarray(places[..., :2])
    depth = cv2.remap(pair.frame.depth, at, None, cv2.INTER_LINEAR)
    inside = cv2.remap(on_it.astype(np.uint8), at, None, cv2.INTER_NEAREST) > 0
    theirs, ours = (
        np.asarray(cv2.remap(each, at, None, cv2.INTER_LINEAR), np.uint8) for each in (real, pair.frame.rgb)
    )
    return theirs, ours, behind & inside & (np.abs(depth - places[..., 2]) < _NEAR)
