"""A rig's shapes, as the solver takes them."""

import numpy as np

from foldline.sim1.arrays import Floats
from foldline.sim1.mpm.controls import Colliders, rounded, spin_between
from foldline.sim1.rigs.arm import FINGER_GROUP
from foldline.sim1.rigs.rig import Rig
from foldline.sim1.rigs.sources.mjcf import geom_kind


class Solids:
    """Every geom of the arms. All are primitives: `adapting.boxes` has stood in for any meshes."""

    def __init__(self, rig: Rig) -> None:
        model = rig.model
        self._geoms = np.flatnonzero(model.geom_bodyid > 0)
        half, radius = zip(
            *(rounded(geom_kind(model, int(k)), model.geom_size[k]) for k in self._geoms), strict=True
        )
        self._half, self._radius = np.array(half), np.array(radius)
        arms = [
            rig.arms.index(model.body(body).name.partition("_")[0]) for body in model.geom_bodyid[self._geoms]
        ]
        self._hand = (model.geom_group[self._geoms] == FINGER_GROUP) * (1 << np.array(arms))

    def moving(self, before: Floats, after: Floats, duration: float, friction: float) -> Colliders:
        """Colliders that go from one of `Rig.geom_poses` to another in `duration` s."""
        before, after = before[self._geoms], after[self._geoms]
        return Colliders(
            centre=before[:, :3, 3],
            axes=before[:, :3, :3],
            half=self._half,
            radius=self._radius,
            v=(after[:, :3, 3] - before[:, :3, 3]) / duration,
            spin=spin_between(before[:, :3, :3], after[:, :3, :3]) / duration,
            friction=np.full(len(before), friction),
            hand=self._hand,
        )
