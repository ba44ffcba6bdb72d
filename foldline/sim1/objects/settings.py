"""The recipe's `[cloth]` and `[rope]` sections."""

from collections.abc import Callable
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, ValidationInfo, field_validator

from foldline.settings import Range, Settings, draw
from foldline.sim1.objects.material import Fabric, Material, RopeMaterial, beyond_limits
from foldline.sim1.objects.material_file import open_material_file

USUAL_VERTICES = 25


def _like(model: type[Settings], name: str) -> Any:
    """A field for a range of one of a material's properties."""
    return Field(default=None, description=model.model_fields[name].description)


class _Drawn(Settings):
    """A material, and ranges that replace its own."""

    model: ClassVar[type[Fabric] | type[RopeMaterial]]
    material: str

    @field_validator("*")
    @classmethod
    def _within_the_materials_limits(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, tuple) and (fault := beyond_limits(cls.model, info.field_name or "", value)):
            raise ValueError(f"{fault}, in SI units")
        return value

    def filled(self) -> Self:
        """With a range for every property, after which the material's file is not needed."""
        missing = [name for name in self.model.model_fields if getattr(self, name, 0) is None]
        own = open_material_file(self.material, self.model().kind).ranges() if missing else {}
        return self.model_copy(update={name: own[name] for name in missing})

    def draw(self, rng: np.random.Generator) -> Material:
        """One material from the ranges."""
        return self._chosen(lambda bounds: draw(rng, bounds))

    def middle(self) -> Material:
        """The material in the middle of them."""
        return self._chosen(lambda bounds: sum(bounds) / 2)

    def _chosen(self, choose: Callable[[tuple[float, float]], float]) -> Material:
        ranges = self.filled()
        names = [name for name in self.model.model_fields if name != "kind"]
        return self.model.model_validate({name: choose(getattr(ranges, name)) for name in names})


class ClothSettings(_Drawn):
    """The cloth. A range that is left out is the material's."""

    model = Fabric
    material: str = "towel"
    """A preset such as `denim`, or a material file."""
    vertices: int | None = Field(default=None, ge=9, le=81)
    """Along its longer side. Left out, it is the task's own: 25 for a towel."""
    mesh: str = ""
    """An OBJ, PLY, glTF or USD file to use in place of the task's own shape."""
    units: Literal["m", "dm", "cm", "mm", "in"] | None = None
    """The mesh file's. Left out, they are guessed."""
    up: Literal["x", "y", "z"] | None = None
    """The axis that points up in a sheet's file. Left out, it lies on its thinnest side."""
    piece: int | None = Field(default=None, ge=1)
    """Which of the file's pieces to use, from 1 for the largest. Left out, the one that suits the task."""
    pleat: float = Field(default=0.0, ge=0, le=0.06)
    """m: the length of the fold that closing fingers gather, and hold straight. At 0 they hold one point."""
    density: Range | None = _like(Fabric, "density")
    weft: Range | None = _like(Fabric, "weft")
    warp: Range | None = _like(Fabric, "warp")
    shear: Range | None = _like(Fabric, "shear")
    bending: Range | None = _like(Fabric, "bending")
    table_friction: Range | None = _like(Fabric, "table_friction")
    finger_friction: Range | None = _like(Fabric, "finger_friction")
    air_drag: Range | None = _like(Fabric, "air_drag")
    damping: Range | None = _like(Fabric, "damping")


class RopeSettings(_Drawn):
    """The rope. A range that is left out is the material's."""

    model = RopeMaterial
    material: str = "rope"
    """A material file, or the preset `rope`."""
    vertices: int = Field(default=41, ge=9, le=500)
    """Along the rope."""
    density: Range | None = _like(RopeMaterial, "density")
    diameter: Range | None = _like(RopeMaterial, "diameter")
    stretch: Range | None = _like(RopeMaterial, "stretch")
    bending: Range | None = _like(RopeMaterial, "bending")
    twist: Range | None = _like(RopeMaterial, "twist")
    rest_curvature: Range | None = _like(RopeMaterial, "rest_curvature")
    stuck_bending: Range | None = _like(RopeMaterial, "stuck_bending")
    slip_curvature: Range | None = _like(RopeMaterial, "slip_curvature")
    creep_rate: Range | None = _like(RopeMaterial, "creep_rate")
    table_friction: Range | None = _like(RopeMaterial, "table_friction")
    finger_friction: Range | None = _like(RopeMaterial, "finger_friction")
    self_friction: Range | None = _like(RopeMaterial, "self_friction")
    air_drag: Range | None = _like(RopeMaterial, "air_drag")
    damping: Range | None = _like(RopeMaterial, "damping")
