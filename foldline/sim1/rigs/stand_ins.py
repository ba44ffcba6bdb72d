"""The shapes that draw a built-in arm without its published meshes. They are no part of its physics.

Each arm's are in `models/stand_ins/`. Lengths there are in mm, in the frame of the body that lists them.
A solid runs `along` one axis, and (u, v) are the other two in alphabetical order.
"""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field
from scipy.spatial.transform import Rotation

from foldline.datasets import read_text
from foldline.settings import Settings
from foldline.sim1.arrays import Floats
from foldline.sim1.render.primitives import Mesh, convex_hull, lofted
from foldline.sim1.rigs.description import Point

_MM = 1e-3
_MOST_CORNER = 0.3  # Of a section's shorter side. A square is then about a regular octagon.


class Material(Settings):
    """A surface's sRGB colour, and its `Part.gloss`."""

    colour: Point
    gloss: float = Field(ge=0, le=1)


class Solid(Settings):
    """What every kind of solid has."""

    material: str = "main"
    along: Literal["x", "y", "z"] = "x"
    bevel: float = 0
    """Cut from the edges of both ends."""
    pitch_deg: float = 0
    """Its turn about y, before it is moved to `at`."""
    at: Point = (0, 0, 0)
    mirror: Literal["x", "y", "z"] | None = None
    """The axis along which it has a mirror image."""
    finger: bool = False
    """Whether it takes the look's finger colour."""
    copied: bool = True
    """Whether a `Copy` of its body has it too."""


class Plate(Solid):
    """The outline around some discs, extruded. One disc makes a drum, and two make a link."""

    span: tuple[float, float]
    discs: tuple[Point, ...]
    """(u, v, radius). A radius of 0 makes a sharp corner."""

    def mesh(self) -> Mesh:
        """In mm, as (u, v, along)."""
        (low, high), bevel = self.span, self.bevel
        levels = [(low, bevel), (low + bevel, 0), (high - bevel, 0), (high, bevel)]
        rings = [
            np.insert((u, v) + max(radius - inset, 0) * _circle(radius), 2, level, axis=1)
            for level, inset in levels
            for u, v, radius in self.discs
        ]
        return convex_hull(np.unique(np.vstack(rings), axis=0))


class Loft(Solid):
    """A skin over rectangular sections, or over the ovals inside them."""

    sections: tuple[tuple[float, float, float, float, float], ...] = Field(min_length=2)
    """(along, u_min, u_max, v_min, v_max), in rising order."""
    corner: float = 0
    """Cut from each rectangle's corners."""
    oval: bool = False

    def mesh(self) -> Mesh:
        """In mm, as (u, v, along)."""
        rows = np.array(self.sections)
        if self.bevel:
            inset, step = self.bevel * np.array([[0, 1, -1, 1, -1], [1, 0, 0, 0, 0]])
            rows = np.vstack([rows[0] + inset, rows[0] + step, rows[1:-1], rows[-1] - step, rows[-1] + inset])
        low, high = rows[:, None, 1::2], rows[:, None, 2::2]
        half, signs = (high - low) / 2, np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)])
        if self.oval:
            outline = half * _circle(half.max())
        elif self.corner:
            cut = np.minimum(self.corner, 2 * _MOST_CORNER * half.min(axis=2, keepdims=True))
            outline = np.repeat(signs, 2, axis=0) * (half - cut * np.eye(2)[[1, 0, 0, 1] * 2])
        else:
            outline = half * signs
        levels = np.broadcast_to(rows[:, None, :1], (*outline.shape[:2], 1))
        return lofted(np.concatenate([(low + high) / 2 + outline, levels], axis=2))


class Copy(Settings):
    """Another body's solids, such as the opposite finger's."""

    of: str
    scale: Point = (1, 1, 1)


class StandInFile(Settings):
    """One arm's."""

    materials: dict[str, Material]
    bodies: dict[str, tuple[Plate | Loft, ...]]
    copies: dict[str, Copy] = Field({})
    """By the body that gets them, beside any of its own."""


@dataclass(frozen=True, kw_only=True, eq=False)
class StandIn:
    """A closed mesh, drawn on one of an arm's bodies."""

    body: str
    mesh: Mesh
    """m, in the body's frame."""
    material: Material
    finger: bool


def read_stand_ins(path: Path) -> tuple[StandIn, ...]:
    """With every mirror image and copy."""
    file = StandInFile.model_validate(tomllib.loads(read_text(path)))
    uses = [*((body, Copy(of=body)) for body in file.bodies), *file.copies.items()]
    return tuple(
        StandIn(
            body=body,
            mesh=_transformed(mesh, _MM * np.diag(copy.scale)),
            material=file.materials[solid.material],
            finger=solid.finger,
        )
        for body, copy in uses
        for solid in file.bodies[copy.of]
        if solid.copied or body == copy.of
        for mesh in _placed(solid)
    )


def _placed(solid: Plate | Loft) -> list[Mesh]:
    """It and any mirror image, in mm in its body's frame."""
    axes = np.eye(3)[:, ["xyz".index(axis) for axis in "xyz".replace(solid.along, "") + solid.along]]
    turn = Rotation.from_euler("y", solid.pitch_deg, degrees=True).as_matrix()
    vertices, faces = _transformed(solid.mesh(), turn @ axes)
    mesh = vertices + solid.at, faces
    if not solid.mirror:
        return [mesh]
    return [mesh, _transformed(mesh, np.diag([-1.0 if axis == solid.mirror else 1.0 for axis in "xyz"]))]


def _transformed(mesh: Mesh, linear: Floats) -> Mesh:
    vertices, faces = mesh
    return vertices @ linear.T, faces if np.linalg.det(linear) > 0 else faces[:, ::-1].copy()


def _circle(radius: float) -> Floats:
    """[N, 2] a polygon as wide, on average, as the unit circle. A larger `radius` mm has more sides."""
    sides = 10 if radius < 15 else 12  # With under 10, the renderer would shade its edges as creases.
    angle = 2 * np.pi * np.arange(sides) / sides
    return np.asarray(np.column_stack([np.cos(angle), np.sin(angle)]) / np.sinc(1 / sides))
