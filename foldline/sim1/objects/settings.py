"""The recipe's `[cloth]` and `[rope]` sections."""

import math
from collections.abc import Iterator
from itertools import repeat
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, ValidationInfo, field_validator, model_validator

from foldline.settings import Range, Settings, Watched
from foldline.sim1.objects.material import Fabric, Material, RopeMaterial, beyond_limits, measured_spread
from foldline.sim1.objects.material_file import MEASURED, open_material_file

USUAL_VERTICES = 25
_FIRST_TOWEL = {"shear": (10.0, 25.0), "bending": (2e-6, 6e-6), "finger_friction": (0.5, 0.5)}
# The keys of `[cloth]` that are filled in, and that work stored by 0.1.0 lacks.
LATER_PROPERTIES = {"distribution", "bending_ratio", "hysteresis", "slip_curvature", "crease_deg"}
LATER_PROPERTIES |= {"stiffening_strain", "thickness", "self_friction"}


def _like(model: type[Settings], name: str) -> Any:
    """A field for a range of one of a material's properties."""
    field = model.model_fields[name]
    low, high = field.metadata
    return Field(default=None, description=f"{field.description} From {low.ge:g} to {high.le:g}.")


class _Drawn(Settings):
    """A material, and ranges that replace its own."""

    model: ClassVar[type[Fabric] | type[RopeMaterial]]
    material: str

    @field_validator("*")
    @classmethod
    def _within_the_materials_limits(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, tuple) and (fault := beyond_limits(cls.model, info.field_name or "", value)):
            in_degrees = (info.field_name or "").endswith("_deg")
            raise ValueError(f"{fault} degrees" if in_degrees else f"{fault}, in SI units")
        return value

    def filled(self) -> Self:
        """With a range for every property, after which the material's file is not needed."""
        missing = [name for name in self.model.model_fields if getattr(self, name, 0) is None]
        own = open_material_file(self.material, self.model().kind).ranges() if missing else {}
        return self.model_copy(update={name: own[name] for name in missing})

    def draw(self, rng: np.random.Generator) -> Material:
        """One material from the ranges."""
        material = self._at(iter(rng.random, None))
        for name in self._names():
            if isinstance(bounds := getattr(self, name), Watched):
                bounds.drawn.append(getattr(material, name))
        return material

    def middle(self) -> Material:
        """The material with the median of each."""
        return self._at(repeat(0.5))

    def _names(self) -> list[str]:
        return [name for name in self.model.model_fields if name != "kind"]

    def _at(self, shares: Iterator[float]) -> Material:
        """With each property in turn at the next of these quantiles."""
        filled = self.filled()
        ranges = {name: getattr(filled, name) for name in self._names()}
        return self.model.model_validate({n: a + next(shares) * (b - a) for n, (a, b) in ranges.items()})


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
    """m: the length of the fold that closing fingers gather, if it is more than about a pad's width."""
    distribution: Literal["measured", "uniform"] | None = None
    """How `density`, `bending` and `bending_ratio` are drawn within their ranges. Left out, it is as real
    fabrics are spread for `towel` and `any_fabric`. It is uniform for others, or if you give `bending`,
    which then holds in both directions unless you give `bending_ratio` too."""
    density: Range | None = _like(Fabric, "density")
    weft: Range | None = _like(Fabric, "weft")
    warp: Range | None = _like(Fabric, "warp")
    shear: Range | None = _like(Fabric, "shear")
    bending: Range | None = _like(Fabric, "bending")
    bending_ratio: Range | None = _like(Fabric, "bending_ratio")
    hysteresis: Range | None = _like(Fabric, "hysteresis")
    slip_curvature: Range | None = _like(Fabric, "slip_curvature")
    crease_deg: Range | None = _like(Fabric, "crease_deg")
    stiffening_strain: Range | None = _like(Fabric, "stiffening_strain")
    thickness: Range | None = _like(Fabric, "thickness")
    table_friction: Range | None = _like(Fabric, "table_friction")
    finger_friction: Range | None = _like(Fabric, "finger_friction")
    self_friction: Range | None = _like(Fabric, "self_friction")
    air_drag: Range | None = _like(Fabric, "air_drag")
    damping: Range | None = _like(Fabric, "damping")

    @model_validator(mode="after")
    def _piece_of_a_file(self) -> Self:
        if self.piece and not self.mesh:
            raise ValueError(
                "`piece` chooses among the pieces of a file. Give cloth.mesh too, or leave it out"
            )
        return self

    def filled(self) -> Self:
        """With a range for every property, and a distribution."""
        usual = "measured" if self.material in MEASURED and not self.bending else "uniform"
        own: dict[str, Any] = {"distribution": self.distribution or usual}
        if self.material in MEASURED and own["distribution"] == "uniform" and not self.bending_ratio:
            own["bending_ratio"] = (1.0, 1.0)
        return super().filled().model_copy(update=own)

    def as_first_released(self) -> Self:
        """With the ranges that `towel` had in 0.1.0, where none are given. Work begun then keeps them."""
        first = _FIRST_TOWEL if self.material == "towel" else {}
        return self.model_copy(update={name: getattr(self, name) or first[name] for name in first})

    def _at(self, shares: Iterator[float]) -> Material:
        ranges, values = self.filled(), {"density": 1.0}
        for name in self._names():
            (low, high), share = getattr(ranges, name), next(shares)
            spread = measured_spread(name, values["density"]) if ranges.distribution == "measured" else None
            values[name] = low + share * (high - low)
            if spread and 0 < low < high:
                least, most = spread.cdf(math.log(low)), spread.cdf(math.log(high))
                if most - least > 1e-6:  # Or else the range lies beyond every real fabric.
                    quantile = min(least + share * (most - least), 1 - 1e-12)
                    values[name] = min(max(math.exp(spread.inv_cdf(max(quantile, 1e-12))), low), high)
        return Fabric.model_validate(values)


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
