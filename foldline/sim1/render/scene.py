"""What stays the same throughout an episode: shapes, labels and the look."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foldline.sim1.render.look import Look
from foldline.sim1.render.palettes import Colour


@dataclass(frozen=True, kw_only=True, eq=False)
class Part:
    """A rigid mesh that moves with one link."""

    vertices: NDArray[np.floating]
    """[V, 3] m, in the link's frame."""
    faces: NDArray[np.integer]
    """[F, 3], wound either way. A closed mesh whose faces agree is invisible from inside."""
    colour: Colour
    label: int
    link: int
    """Its row in the `link_in_world` that `Renderer.pose` is given."""
    finger: bool = False
    """Whether it takes the look's finger colour rather than its arm colour."""
    fixed: bool = False
    """Whether it stands still in the table frame, whatever its link does."""
    gloss: float = 0.35
    """From 0 (matt) to 1 (polished)."""
    layer: int = 0
    """Of two parts whose surfaces are flush, the higher shows. In one layer they would flicker."""

    def __post_init__(self) -> None:
        _check_faces("a part", self.faces, len(self.vertices))
        if self.link < 0:
            raise ValueError(f"a part's link cannot be negative, but is {self.link}")


@dataclass(frozen=True, kw_only=True, eq=False)
class Scene:
    """Arms and one cloth above a table. Beyond it is a room, or a floor and a plain backdrop."""

    parts: Sequence[Part]
    cloth_faces: NDArray[np.integer]
    """[F, 3], wound either way."""
    cloth_uv: NDArray[np.floating]
    """[V, 2] m from 0, on the flat cloth. Its right side faces up when u runs along +x and v along +y."""
    table: tuple[float, float, float, float]
    """(x_min, x_max, y_min, y_max) m. Its top is at z = 0."""
    look: Look
    cloth_thickness: float = 0.0
    """m. With none, as for a rope's tube, it is drawn as it is given, with no hem or wrinkles."""
    cloth_shape: NDArray[np.floating] | None = None
    """[V, 3] m, unstretched, if that is not flat."""

    def __post_init__(self) -> None:
        _check_faces("the cloth", self.cloth_faces, len(self.cloth_uv))
        if not (np.ptp(self.cloth_uv, axis=0) > 0).all():
            raise ValueError("the cloth's flat coordinates must span an area")
        x_min, x_max, y_min, y_max = self.table
        if not (x_min < x_max and y_min < y_max):
            raise ValueError(f"a table is (x_min, x_max, y_min, y_max), but {self.table} has no area")


def _check_faces(owner: str, faces: NDArray[np.integer], vertices: int) -> None:
    # Kernels do not check their indices.
    if np.shape(faces)[1:] != (3,) or len(faces) == 0 or np.min(faces) < 0 or np.max(faces) >= vertices:
        raise ValueError(f"the faces of {owner} must be one or more triples of indices below {vertices}")
