"""The `object` family: the cloth or rope at the start and the end.

All but the height come from its outline seen from above, so a fine mesh, a coarse one and a few markers on
its edge give the same numbers.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import ConvexHull, QhullError

from foldline.alignment.arrays import Floats
from foldline.alignment.descriptors.table import Descriptor
from foldline.datasets import Episode
from foldline.errors import BadInput

SIDE_ARRAYS = ("object.vertices", "object.points")
"""Either is [T, N, 3] m in the table frame, NaN where a point is unseen."""
_PATIENCE = 0.5
"""s from either end of an episode, in which a hidden point may still be seen."""
_SEEN = 0.75
"""The share of the points that an outline needs."""
_UNITS = {"x": "m", "y": "m", "angle": "deg", "length": "m", "width": "m", "area": "m^2", "height": "m"}


def object_state(episode: Episode) -> dict[Descriptor, float]:
    """The episode's descriptors, or none if it does not record the object."""
    points = _points(episode)
    if points is None:
        return {}
    found = {}
    for moment, order in (("start", slice(None)), ("final", slice(None, None, -1))):
        time = episode.time[order]
        shape = _shape(_first_seen(points[order][: max(np.sum(np.abs(time - time[0]) <= _PATIENCE), 1)]))
        for name, unit in _UNITS.items():
            descriptor = Descriptor(name=f"object_{moment}_{name}", family="object", unit=unit)
            found[descriptor] = shape.get(name, np.nan)
    return found


def _points(episode: Episode) -> NDArray[np.floating] | None:
    name = next((name for name in SIDE_ARRAYS if name in episode.side), None)
    if name is None or not len(episode):
        return None
    points = np.asarray(episode.side[name])
    if points.ndim != 3 or points.shape[::2] != (len(episode), 3) or points.dtype.kind not in "fiu":
        raise BadInput(
            f"episode {episode.name}: {name} is {points.dtype} {list(points.shape)}. Store it as "
            f"[{len(episode)} frames, points, 3] metres, with NaN where a point is unseen."
        )
    return points


def _first_seen(frames: NDArray[np.floating]) -> Floats:
    """[seen, 3] each point where it first shows, or none if too many never do."""
    seen = np.isfinite(frames).all(axis=2)
    ever = np.flatnonzero(seen.any(axis=0))
    enough = len(ever) >= max(_SEEN * frames.shape[1], 2)
    return frames[seen.argmax(axis=0)[ever], ever].astype(float) if enough else np.empty((0, 3))


def _shape(points: Floats) -> dict[str, float]:
    if not len(points):
        return {}
    flat = points[:, :2]
    try:
        hull = ConvexHull(flat)
        outline, area = flat[hull.vertices], hull.volume
    except QhullError:  # A straight rope.
        along = flat[:, np.ptp(flat, axis=0).argmax()]
        outline, area = flat[[along.argmin(), along.argmax()]], 0.0
    # An outline is narrowest across one of its own edges.
    edges = np.roll(outline, -1, axis=0) - outline
    angles = np.arctan2(edges[:, 1], edges[:, 0])
    widths = np.ptp(outline @ np.array([-np.sin(angles), np.cos(angles)]), axis=0)
    angle = angles[widths.argmin()]
    x, y = (outline.min(axis=0) + outline.max(axis=0)) / 2
    return {
        "x": x,
        "y": y,
        "angle": (np.degrees(angle) + 45) % 90 - 45,  # A square towel has no long side to tell by.
        "length": np.ptp(outline @ [np.cos(angle), np.sin(angle)]),
        "width": widths.min(),
        "area": area,
        "height": points[:, 2].max(),
    }
