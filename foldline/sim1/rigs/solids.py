"""A rig's shapes, as the solver takes them."""

import numpy as np

from foldline.sim1.arrays import Floats
from foldline.sim1.mpm.controls import Colliders, rounded
from foldline.sim1.rigs.arm import FINGER_GROUP
from foldline.sim1.rigs.rig import Rig
from foldline.sim1.rigs.sources.mjcf import geom_kind


def solids(rig: Rig, poses: Floats, friction: float) -> Colliders:
    """Every geom of the arms, at rest at its `Rig.geom_poses`. `adapting` has made them all primitives."""
    model = rig.model
    geoms = np.flatnonzero(model.geom_bodyid > 0)
    half, radius = zip(*(rounded(geom_kind(model, int(k)), model.geom_size[k]) for k in geoms), strict=True)
    arms = [rig.arms.index(model.body(body).name.partition("_")[0]) for body in model.geom_bodyid[geoms]]
    return Colliders(
        centre=poses[geoms, :3, 3],
        axes=poses[geoms, :3, :3],
        half=np.array(half),
        radius=np.array(radius),
        v=np.zeros((len(geoms), 3)),
        spin=np.zeros((len(geoms), 3)),
        friction=np.full(len(geoms), friction),
        hand=(model.geom_group[geoms] == FINGER_GROUP) * (1 << np.array(arms)),
    )
