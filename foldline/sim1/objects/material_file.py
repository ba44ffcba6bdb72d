"""A material with a range for each uncertain property: a preset, or a material file."""

from pathlib import Path
from typing import Annotated, Literal, Self

import tomli_w
from pydantic import Field, ValidationError, field_validator, model_validator

from foldline import limits
from foldline.datasets import read_text
from foldline.errors import BadInput, unknown_name
from foldline.settings import Range, Settings, parse_toml
from foldline.sim1.objects.material import PRESETS, Fabric, RopeMaterial, beyond_limits
from foldline.storage import atomic

FORMAT_VERSION = 1

_TOWEL = {
    "density": (0.16, 0.28),
    "weft": (50, 100),
    "warp": (50, 100),
    "shear": (20, 50),
    "bending": (3.3e-6, 5.5e-5),  # The middle 90% of real fabrics of that weight
    "bending_ratio": (0.45, 5),
    "thickness": (0.001, 0.002),
    "table_friction": (0.4, 0.7),
}
MEASURED = ("towel", "any_fabric")
"""The presets whose ranges are drawn from as real fabrics are spread."""
_USUAL_RANGES = {
    "towel": _TOWEL,
    "any_fabric": _TOWEL | {"density": (0.031, 0.49), "bending": (1.1e-6, 6.9e-5)},
    "rope": {"bending": (5e-6, 1.5e-5), "table_friction": (0.4, 0.7)},
}

Curvature = Annotated[float, Field(ge=-100, le=100)]


class Marking(Settings):
    """How a recording's markers stand to the object. Only a replay uses these."""

    length_scale: float = Field(default=1.0, ge=0.8, le=1.2)
    """The object's size at rest, over the size that the track gives."""
    kinks: float = Field(default=0.0, ge=0, le=1)
    """The share of a rope's short bends in the first frame that are taken as set in it."""
    set_bends: tuple[tuple[Curvature, Curvature], ...] = Field(default=(), max_length=500)
    """1/m of rest curvature at even steps along a rope: in the plane that it hangs in, and out of it."""
    clamp: float = Field(default=1.0, ge=0.05, le=2)
    """How stiffly a rope leaves a grip of two markers. 1 is a rigid clamp at the inner one."""
    vertices: int = Field(default=0, ge=0, le=81)
    """The resolution that it was fitted at. 0 goes by the markers."""

    @field_validator("vertices")
    @classmethod
    def _enough(cls, vertices: int) -> int:
        if 0 < vertices < 5:
            raise ValueError("give 0, or 5 or more")
        return vertices


class MaterialFile(Settings):
    """The contents of a material file."""

    format_version: Literal[1] = 1
    material: Fabric | RopeMaterial = Field(discriminator="kind")
    range: dict[str, Range] = Field(default_factory=dict)
    """A recipe draws these properties from here, and takes the others from `material`."""
    marking: Marking = Marking()
    fit: dict[str, float | int | str | tuple[str, ...]] = Field(default_factory=dict)
    """How it was calibrated. `calibrate` replaces only a file that has this."""

    @model_validator(mode="after")
    def _ranges_are_of_properties(self) -> Self:
        for name, bounds in self.range.items():
            if name not in self.ranges(exact=True):
                raise ValueError(f"in [range], {unknown_name('property', name, self.ranges(exact=True))}")
            if fault := beyond_limits(type(self.material), name, bounds):
                raise ValueError(f"range.{name} {fault}")
        return self

    def ranges(self, exact: bool = False) -> dict[str, tuple[float, float]]:
        """Every property's range. With `exact`, each is the material's one value."""
        values = self.material.model_dump(exclude={"kind"})
        return {name: (value, value) for name, value in values.items()} | ({} if exact else self.range)


def open_material_file(source: str | Path | None, kind: str | None = None) -> MaterialFile:
    """A preset by name, or a material file. `kind` is `cloth` or `rope`, if it has to be one of them.

    With no `source`, it is the usual one of its kind.
    """
    source = source or ("rope" if kind == "rope" else "towel")
    if str(source) in PRESETS:
        material_file = MaterialFile(material=PRESETS[str(source)], range=_USUAL_RANGES.get(str(source), {}))
    elif Path(source).suffix or Path(source).exists():
        material_file = _read(Path(source))
    else:
        raise BadInput(f"{unknown_name('material', Path(source).name, PRESETS)} Or give a material file.")
    if kind not in (None, material_file.material.kind):
        raise BadInput(f"{source}: this material is for {material_file.material.kind}. Give one for {kind}.")
    return material_file


def write_material_file(path: Path, material_file: MaterialFile) -> None:
    """Write a material file."""
    atomic.write_text(
        path, "# A Foldline material, in SI units.\n" + tomli_w.dumps(material_file.model_dump())
    )


def _read(path: Path) -> MaterialFile:
    fields = parse_toml(read_text(path, limits.TOML), path, "material", FORMAT_VERSION)
    material = fields.get("material")
    if not isinstance(material, dict) or material.get("kind") not in ("cloth", "rope"):
        raise BadInput(f'{path}: a material file needs a [material] section with kind = "cloth" or "rope".')
    try:
        return MaterialFile.model_validate(fields)
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(str(part) for part in fault["loc"] if part not in ("cloth", "rope"))
        cause = fault["msg"].removeprefix("Value error, ").rstrip(".")
        if fault["type"] == "extra_forbidden":
            models = {"material": Fabric if material["kind"] == "cloth" else RopeMaterial, "marking": Marking}
            valid = models.get(str(fault["loc"][0]), MaterialFile).model_fields
            cause = unknown_name("key", str(fault["loc"][-1]), valid).rstrip(".")
        raise BadInput(f"{path}: {key + ': ' if key else ''}{cause}. Values are in SI units.") from error
