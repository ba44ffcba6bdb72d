"""Things that stand about the scene. They are only drawn: nothing feels them."""

import typing
from collections.abc import Sequence
from typing import Literal

import numpy as np

from foldline.settings import Settings, draw
from foldline.sim1.render.palettes import Colour, choose, draw_colour
from foldline.sim1.render.primitives import Mesh, primitive_mesh, revolved

Shape = Literal["box", "book", "can", "bottle", "cup", "bowl", "ball", "tape", "pen"]

_ON_THE_FLOOR: tuple[Shape, ...] = ("box", "box", "can", "cup")  # Cartons, drums and bins
_FLOOR_SIZE = 0.3, 0.7  # m. They stay below the table's top, and so hide nothing on it.

# Each piece is turned from rows of (radius, z), in shares of the thing's size. The first has its main colour.
_PROFILES: dict[str, list[list[tuple[float, float]]]] = {
    "can": [[(0.3, 0), (0.3, 0.92)], [(0.31, 0.92), (0.31, 1)]],
    "bottle": [[(0.18, 0), (0.18, 0.6), (0.07, 0.8), (0.07, 0.9)], [(0.085, 0.9), (0.085, 1)]],
    "cup": [[(0.3, 0), (0.42, 1), (0.38, 1), (0.28, 0.1)]],
    "bowl": [[(0.22, 0), (0.42, 0.16), (0.5, 0.38), (0.47, 0.38), (0.38, 0.17), (0.2, 0.05)]],
    "tape": [[(0.4, 0), (0.4, 0.25), (0.29, 0.25), (0.29, 0.01)], [(0.288, 0), (0.288, 0.015)]],
}
# Each piece is a primitive: its kind, its size as MuJoCo gives it, and its centre.
_SOLIDS: dict[str, list[tuple[str, tuple[float, ...], tuple[float, float, float]]]] = {
    "box": [("box", (0.5, 0.34, 0.3), (0, 0, 0.3)), ("box", (0.505, 0.07, 0.303), (0, 0, 0.303))],
    "book": [("box", (0.5, 0.35, 0.07), (0, 0, 0.07)), ("box", (0.505, 0.345, 0.05), (0, 0.01, 0.07))],
    "ball": [("sphere", (0.35,), (0, 0, 0.35))],
    "pen": [("ellipsoid", (0.5, 0.04, 0.04), (0, 0, 0.04)), ("box", (0.14, 0.045, 0.045), (0.3, 0, 0.045))],
}


class ClutterItem(Settings):
    """One piece of clutter. Where it stands depends on the rollout too: see `sim1.clutter_layout`."""

    shape: Shape
    size: float
    """m, about its longest side."""
    colours: tuple[Colour, Colour]
    on_floor: bool
    seed: int
    """Of the places that it tries."""

    def pieces(self) -> list[tuple[Mesh, Colour]]:
        """Closed meshes, in m, that stand on z = 0 about the origin."""
        meshes = [revolved(profile) for profile in _PROFILES.get(self.shape, [])]
        for kind, size, centre in _SOLIDS.get(self.shape, []):
            vertices, faces = primitive_mesh(kind, size)
            meshes.append((vertices + centre, faces))
        return [((v * self.size, f), colour) for (v, f), colour in zip(meshes, self.colours, strict=False)]


def draw_things(
    rng: np.random.Generator,
    count: tuple[float, float],
    size: tuple[float, float] | None,
    palette: Sequence[str],
) -> list[ClutterItem]:
    """Things of a `size` for the table or, with None, for the floor."""
    return [
        ClutterItem(
            shape=choose(rng, typing.get_args(Shape) if size else _ON_THE_FLOOR),
            size=round(draw(rng, size or _FLOOR_SIZE), 4),
            colours=np.round(
                [draw_colour(rng, palette, (0, 1), (0, most), (0.2, 0.95)) for most in (0.9, 0.4)], 3
            ).tolist(),
            on_floor=size is None,
            seed=int(rng.random() * 2**31),
        )
        for _ in range(choose(rng, range(int(count[0]), int(count[1]) + 1)))
    ]
