"""One arm in the form that the simulator takes, whether it is built in or adapted from a user's model.

Its MJCF has only primitive geoms, a position actuator on every joint, and these names:
  site `pinch`                   where the closed fingertips meet. They point along x and close along y
  site `tip`                     the tool point that descriptors measure
  geoms `finger_a`, `finger_b`   the capsules that pinch
  camera `wrist`
"""

from dataclasses import dataclass

import numpy as np

from foldline.sim1.arrays import Floats
from foldline.sim1.render.primitives import Mesh
from foldline.sim1.rigs.description import RigDescription
from foldline.sim1.rigs.frames import moved
from foldline.sim1.rigs.sources.source import Shape
from foldline.sim1.rigs.stand_ins import StandIn

FINGER_GROUP = 1
"""Geoms in this group take the fingers' colour, and pass through what is pinched."""
_NEAR_PINCH = 0.015  # m


@dataclass(frozen=True, kw_only=True, eq=False)
class VisualMesh:
    """A third-party model's shape, drawn on one of an arm's bodies. Nothing collides with it."""

    shape: Shape
    body: str | None
    """None for a torso's, which is fixed where the arm's base is."""
    in_body: Floats
    """[4, 4]."""
    finger: bool
    arm: str | None = None
    """`left` or `right`, unless both arms have it."""

    def mesh(self, *, fine: bool = False) -> Mesh:
        """Simplified, in the body's frame."""
        vertices, faces = self.shape.surface.finely_simplified if fine else self.shape.surface.simplified
        return moved(self.in_body, vertices), faces


@dataclass(frozen=True, kw_only=True, eq=False)
class Arm:
    """What a `Rig` is built from."""

    description: RigDescription
    mjcf: str
    """Of both arms, unless the description has a `right_arm`."""
    shells: tuple[VisualMesh, ...] = ()
    """Drawn in place of the geoms, if there are any."""
    stand_ins: tuple[StandIn, ...] = ()
    """A built-in arm's own shapes, drawn in place of the geoms if there are no `shells`."""


def reaches_pinch(shape: Shape, shape_in_pinch: Floats) -> bool:
    """Whether it is part of a finger, even of one that does not move."""
    return bool(np.linalg.norm(moved(shape_in_pinch, shape.surface.points), axis=1).min() < _NEAR_PINCH)
