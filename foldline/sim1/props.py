"""Fixed things on the table. The object feels them, and the arms do not."""

from typing import Literal

import numpy as np
from pydantic import Field
from scipy.spatial.transform import Rotation

from foldline.settings import Settings
from foldline.sim1.mpm.controls import Colliders, rounded
from foldline.sim1.render import Label, Part, primitive_mesh

_COLOUR = (0.55, 0.57, 0.6)


class Prop(Settings):
    """One `[[scene.props]]` entry. Lengths are in m."""

    shape: Literal["box", "peg", "bar"]
    """A `box` stands on the table, a `peg` is an upright post, and a `bar` is a level rail."""
    x: float = Field(ge=-2, le=2)
    """Of its middle, to the robot's right, in m."""
    y: float = Field(ge=-2, le=2)
    """Of its middle, away from the robot, in m."""
    yaw_deg: float = 0.0
    """Its turn about the vertical."""
    length: float = Field(default=0.1, ge=0.004, le=2)
    """Of a box or a bar, along x before it is turned."""
    width: float = Field(default=0.02, ge=0.004, le=2)
    """Of a box, or the diameter of a peg or a bar."""
    height: float = Field(default=0.06, ge=0.004, le=2)
    """Of its top."""

    def _solid(self) -> tuple[str, np.ndarray, np.ndarray, Rotation]:
        """Its kind and size as MuJoCo gives them, its centre and its turn."""
        turn, radius = Rotation.from_euler("z", self.yaw_deg, degrees=True), self.width / 2
        if self.shape == "bar":
            centre = np.array([self.x, self.y, self.height - radius])
            level = turn * Rotation.from_euler("y", 90, degrees=True)
            return "capsule", np.array([radius, max(self.length / 2 - radius, 0), 0]), centre, level
        # Its foot is sunk in the table, so that nothing is wedged under a rounded edge.
        sunk = min(radius, 0.03)
        centre, half = np.array([self.x, self.y, (self.height - sunk) / 2]), (self.height + sunk) / 2
        if self.shape == "peg":
            return "capsule", np.array([radius, max(half - radius, 0), 0]), centre, turn
        return "box", np.array([self.length / 2, radius, half]), centre, turn

    def collider(self, friction: float) -> Colliders:
        """As the solver takes it."""
        kind, size, centre, turn = self._solid()
        return Colliders.one(centre, *rounded(kind, size), friction=friction, turn=turn.as_rotvec())

    def distance_to(self, points: np.ndarray) -> float:
        """m from its surface to the nearest of `points` [N, 3]. It is not positive if one is inside."""
        kind, size, centre, turn = self._solid()
        half, radius = rounded(kind, size)
        outside = np.maximum(np.abs(turn.apply(points - centre, inverse=True)) - half, 0)
        return float(np.linalg.norm(outside, axis=1).min() - radius)

    def part(self) -> Part:
        """As the renderer takes it."""
        kind, size, centre, turn = self._solid()
        vertices, faces = primitive_mesh(kind, size)
        return Part(
            vertices=turn.apply(vertices) + centre,
            faces=faces,
            colour=_COLOUR,
            label=Label.PROP,
            link=0,
            fixed=True,
        )
