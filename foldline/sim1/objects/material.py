"""What a cloth is made of, in SI units, and the ranges a recipe draws it from."""

from typing import Annotated

import numpy as np
from pydantic import Field

from foldline.settings import Range, Settings, draw, within


class Fabric(Settings):
    """One cloth's mechanical properties."""

    density: float = Field(0.2, gt=0)
    """kg/m²."""
    stretch: float = Field(100.0, gt=0)
    """Force per width and unit strain along warp and weft, N/m."""
    shear: float = Field(20.0, gt=0)
    """Force per width and unit shear strain, N/m."""
    bending: float = Field(4e-6, ge=0)
    """Flexural rigidity, N·m."""
    table_friction: float = Field(0.5, ge=0)
    """Coulomb coefficient against the table."""
    air_drag: float = Field(1.2, ge=0)
    """Drag coefficient for motion along the normal; 0 is a vacuum."""


class ClothSettings(Settings):
    """The recipe's `[cloth]` section. Each range is that of the `Fabric` field of the same name."""

    vertices: int = Field(25, ge=9, le=81)
    """Along each side of the towel."""
    density: Annotated[Range, within(0.02, 2, "kg/m²")] = (0.16, 0.28)
    stretch: Annotated[Range, within(10, 5000, "N/m")] = (50, 100)
    shear: Annotated[Range, within(1, 2000, "N/m")] = (10, 25)
    bending: Annotated[Range, within(0, 1e-3, "N·m")] = (2e-6, 6e-6)
    table_friction: Annotated[Range, within(0, 2)] = (0.4, 0.7)


def draw_fabric(settings: ClothSettings, rng: np.random.Generator) -> Fabric:
    """One fabric from the recipe's ranges."""
    return Fabric(
        density=draw(rng, settings.density),
        stretch=draw(rng, settings.stretch),
        shear=draw(rng, settings.shear),
        bending=draw(rng, settings.bending),
        table_friction=draw(rng, settings.table_friction),
    )
