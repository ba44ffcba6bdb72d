"""A third-party model once it is read: MuJoCo's tree of bodies and joints, and the shapes on them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import mujoco
import numpy as np

from foldline.sim1.arrays import Floats
from foldline.sim1.render.palettes import Colour
from foldline.sim1.render.primitives import FINE_TOLERANCE, Mesh, simplified
from foldline.sim1.render.scene import Part

_SAMPLES = 3000


@dataclass(frozen=True, eq=False)
class Surface:
    """A mesh in m, which several shapes may share."""

    mesh: Mesh

    @cached_property
    def points(self) -> Floats:
        """[N, 3] some of its vertices, and points spread over its faces, which may be large."""
        vertices, faces = self.mesh
        corners, rng = vertices[faces], np.random.default_rng(0)
        areas = 1e-20 + np.linalg.norm(np.cross(*(corners[:, 1:] - corners[:, :1]).swapaxes(0, 1)), axis=1)
        chosen = corners[rng.choice(len(areas), _SAMPLES, p=areas / areas.sum())]
        spread = np.einsum("nc,ncd->nd", rng.dirichlet(np.ones(3), _SAMPLES), chosen)
        return np.vstack([vertices[:: 1 + len(vertices) // _SAMPLES], spread])

    @cached_property
    def simplified(self) -> Mesh:
        """With few enough faces to draw."""
        return simplified(*self.mesh)

    @cached_property
    def finely_simplified(self) -> Mesh:
        """With enough faces to be seen from a few centimetres."""
        return simplified(*self.mesh, FINE_TOLERANCE)


@dataclass(frozen=True, kw_only=True, eq=False)
class Shape:
    """One rigid piece of a body."""

    body: int
    in_body: Floats
    """[4, 4]."""
    kind: str
    """`mesh`, or a primitive as MJCF spells it."""
    size: Floats
    """[3] m, of a primitive, as MJCF gives it."""
    surface: Surface
    colour: Colour
    visual: bool
    """Whether it is meant to be seen, and is not only for collisions."""
    gloss: float = Part.gloss


@dataclass(frozen=True, kw_only=True, eq=False)
class Source:
    """An MJCF or URDF file."""

    file: Path
    model: mujoco.MjModel
    shapes: tuple[Shape, ...]
    speeds: Mapping[str, float] = field(default_factory=dict)
    """rad/s or m/s, by joint, where the file has a limit."""

    def names(self, kind: str) -> dict[str, int]:
        """The number of each named `body`, `joint`, `site` or `camera`."""
        model = self.model
        count = {"body": model.nbody, "joint": model.njnt, "site": model.nsite, "camera": model.ncam}[kind]
        named = {getattr(model, kind)(number).name: number for number in range(kind == "body", count)}
        return {name: number for name, number in named.items() if name}

    def lineage(self, body: int) -> list[int]:
        """It, its parent, and so on as far as the world."""
        return [int(body), *(self.lineage(self.model.body_parentid[body]) if body else ())]

    def subtree(self, root: int) -> list[int]:
        """It and all the bodies that hang from it, parents first."""
        return [body for body in range(self.model.nbody) if root in self.lineage(body)]

    def posed(self, qpos: Floats) -> mujoco.MjData:
        """Where everything is at these joint positions."""
        data = mujoco.MjData(self.model)
        data.qpos[:] = qpos
        mujoco.mj_kinematics(self.model, data)
        return data

    def outline(self, body: int) -> list[Shape]:
        """The shapes that best tell a body's extent: those that are seen, if it has any."""
        shapes = [shape for shape in self.shapes if shape.body == body]
        return [shape for shape in shapes if shape.visual] or shapes

    def drawn(self, bodies: Collection[int]) -> list[Shape]:
        """The shapes to draw for `bodies`. Collision shapes will do if there are no others."""
        shapes = [shape for shape in self.shapes if shape.body in bodies]
        return [shape for shape in shapes if shape.visual] or shapes
