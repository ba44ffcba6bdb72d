"""The surface by which an object is drawn: a cloth's own mesh, or a tube round a rope."""

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import CubicSpline

from foldline.sim1.objects.body import Body, Rope, untwisted_frames
from foldline.sim1.objects.mesh import towel

_SIDES = 8
_RINGS_A_SEGMENT = 2


class Skin:
    """Faces and flat coordinates that stay the same, and vertices that follow the object's."""

    def __init__(self, body: Body) -> None:
        self._rope = body if isinstance(body, Rope) else None
        if isinstance(body, Rope):
            self._arc = np.linspace(0, body.arc[-1], _RINGS_A_SEGMENT * (body.vertices - 1) + 1)
            mesh = towel(np.pi * body.material.diameter, body.arc[-1], _SIDES + 1, len(self._arc) + 2)
        else:
            mesh = body.mesh
        self.faces, self.uv = mesh.faces, mesh.rest

    def around(self, vertices: NDArray[np.floating]) -> NDArray[np.floating]:
        """[len(uv), 3] m. A rope's twist is not drawn."""
        if self._rope is None:
            return vertices
        centres = CubicSpline(self._rope.arc, vertices)(self._arc)
        frames = untwisted_frames(centres)
        angle = np.linspace(np.pi, 3 * np.pi, _SIDES + 1)  # The seam starts underneath.
        ring = self._rope.material.diameter / 2 * np.column_stack([np.cos(angle), -np.sin(angle)])
        tube = centres[:, None] + ring @ np.concatenate([frames, frames[-1:]])[:, 1:]
        caps = np.repeat(centres[[0, -1], None], _SIDES + 1, axis=1)
        return np.concatenate([caps[:1], tube, caps[1:]]).reshape(-1, 3)
