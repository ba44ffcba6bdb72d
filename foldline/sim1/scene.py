"""The recipe's `[scene]` section, and drawing a tabletop from it."""

from typing import Annotated, Self

import numpy as np

from foldline.errors import BadInput
from foldline.settings import Range, Settings, draw, within
from foldline.sim1.objects.cuts import STYLES, CutSettings, Garment
from foldline.sim1.objects.settings import USUAL_VERTICES, ClothSettings, RopeSettings
from foldline.sim1.props import Prop
from foldline.sim1.rigs.description import Workspace
from foldline.sim1.tabletop import MeshRecord, Shape, Tabletop

_WAVES = 4
_PLACE = ("width", "length", "x", "y", "yaw_deg")


class SceneSettings(Settings):
    """The object's size and place. What is left out suits the rig."""

    width: Annotated[Range, within(0.08, 2, "m")] | None = None
    """From left to right. For a rope, its whole length."""
    length: Annotated[Range, within(0.08, 1.5, "m")] | None = None
    """A cloth's, from near to far: the way it is folded."""
    x: Annotated[Range, within(-1, 1, "m")] | None = None
    """Of the object's middle, to the robot's right. Left out, it is the rig's usual range."""
    y: Annotated[Range, within(-1, 1, "m")] | None = None
    """Of its middle, away from the robot."""
    yaw_deg: Annotated[Range, within(-45, 45, "degrees")] | None = None
    """Its turn about the vertical."""
    waviness_deg: Annotated[Range, within(0, 60, "degrees")] = (35, 50)
    """A rope's: the root mean square of its heading about the line from end to end."""
    garment: Garment | None = None
    """An adult garment in place of the task's own cloth. `width` includes its sleeves."""
    cut: CutSettings = CutSettings()
    props: tuple[Prop, ...] = ()
    """Boxes, pegs and bars that are fixed to the table."""

    def filled(
        self,
        workspace: Workspace,
        size: tuple[float, float],
        own_mesh: MeshRecord | None = None,
        shape: Shape = "towel",
    ) -> Self:
        """With the rig's ranges, or the mesh's own size, in place of those left out. See `Task.size`."""
        width, length = (tuple(round(scale * side, 3) for side in workspace.size) for scale in size)
        garment = self.garment or (shape if shape in STYLES and not own_mesh else None)
        if self.garment and (own_mesh or shape == "rope"):
            raise BadInput(
                f"scene.garment cannot be used with {'cloth.mesh' if own_mesh else 'a rope'}. Remove it."
            )
        if garment:
            style = STYLES[garment]
            width, length = (
                _like(style.width, self.length, style.length),
                _like(style.length, self.width, style.width),
            )
        if own_mesh:
            width, length = ((side, side) for side in own_mesh.size.round(4).tolist())
        usual = {
            "width": width,
            "length": length,
            "x": workspace.x,
            "y": workspace.y,
            "yaw_deg": workspace.yaw_deg,
        }
        ranges = {name: getattr(self, name) or usual[name] for name in usual}
        return self.model_copy(update=ranges | {"garment": garment, "cut": self.cut.filled(garment)})

    def around(self, tabletop: Tabletop, share: float) -> Self:
        """With only this share of the way from an object's place and turn to the ends of their ranges."""
        ranges = {}
        for name in ("x", "y", "yaw_deg"):
            ends = np.array(getattr(self, name))
            ranges[name] = tuple(
                (ends + (1 - share) * (np.clip(getattr(tabletop, name), *ends) - ends)).tolist()
            )
        return self.model_copy(update=ranges)


def _like(usual: Range, other: Range | None, others_usual: Range) -> Range:
    """One side of a garment, scaled as the recipe scales its other side."""
    scale = sum(other or others_usual) / sum(others_usual)
    return round(scale * usual[0], 3), round(scale * usual[1], 3)


def _fixed(shape: Shape, scene: SceneSettings, stuff: ClothSettings | RopeSettings) -> dict[str, object]:
    pleat = stuff.pleat if isinstance(stuff, ClothSettings) else 0.0
    return {"shape": scene.garment or shape, "vertices": stuff.vertices or USUAL_VERTICES, "pleat": pleat}


def usual_tabletop(shape: Shape, scene: SceneSettings, stuff: ClothSettings | RopeSettings) -> Tabletop:
    """The one in the middle of a scene whose ranges are all filled in."""
    middle = {name: np.mean(getattr(scene, name)) for name in _PLACE}
    return Tabletop.model_validate(
        middle | _fixed(shape, scene, stuff) | {"material": stuff.middle(), "cut": scene.cut}
    )


def draw_tabletop(
    shape: Shape,
    scene: SceneSettings,
    stuff: ClothSettings | RopeSettings,
    rng: np.random.Generator,
    own_mesh: MeshRecord | None = None,
) -> Tabletop:
    """One tabletop from a scene whose ranges are all filled in."""
    place = {name: draw(rng, getattr(scene, name)) for name in _PLACE}
    material, waves = stuff.draw(rng), np.zeros(0)
    if shape == "rope":
        waves = rng.normal(size=_WAVES)
        waves *= np.sqrt(2) * np.radians(draw(rng, scene.waviness_deg)) / np.linalg.norm(waves)
    fixed = _fixed(shape, scene, stuff) | {
        "own_mesh": own_mesh,
        "cut": scene.cut.draw(rng),
        "props": scene.props,
    }
    return Tabletop.model_validate(place | fixed | {"material": material, "waves": waves.tolist()})
