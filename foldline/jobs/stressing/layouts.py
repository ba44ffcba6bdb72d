"""Layouts that nobody would try. An attempt that fails in one says nothing about cloth or rope."""

import numpy as np

from foldline.sim1.rigs import Rig
from foldline.sim1.rigs.solids import Solids
from foldline.sim1.tabletop import Tabletop

_HEADROOM = (0.0, 0.015, 0.03)  # m. A base may stand clear of the table, and still trap what lies under it.


def unfair(rig: Rig, tabletop: Tabletop) -> str | None:
    """`over_edge` or `under_arm`, if that is how the object is laid."""
    points = tabletop.positions()
    low, high = np.reshape(rig.description.table, (2, 2)).T
    if ((points[:, :2] < low) | (points[:, :2] > high)).any():
        return "over_edge"
    poses = rig.geom_poses(rig.start)
    links = Solids(rig).moving(poses, poses, 1.0, 0.0)
    above = np.concatenate([points + np.array([0, 0, height]) for height in _HEADROOM])
    local = np.einsum("pkd,kda->pka", above[:, None] - links.centre, links.axes)
    inside = np.linalg.norm(np.maximum(np.abs(local) - links.half, 0), axis=2) <= links.radius
    return "under_arm" if inside[:, links.hand == 0].any() else None
