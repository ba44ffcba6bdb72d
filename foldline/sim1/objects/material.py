"""What a cloth or a rope is made of, in SI units."""

from math import log
from statistics import NormalDist
from typing import Literal

from pydantic import Field

from foldline.settings import Settings


class Fabric(Settings):
    """One cloth's mechanical properties. The defaults are a thin towel's, chosen and not measured."""

    kind: Literal["cloth"] = "cloth"
    density: float = Field(default=0.2, ge=0.005, le=5)
    """kg/m²."""
    weft: float = Field(default=100.0, ge=1, le=20000)
    """Force per width and unit strain along the weft, N/m."""
    warp: float = Field(default=100.0, ge=1, le=20000)
    """The same along the warp, N/m."""
    shear: float = Field(default=20.0, ge=0.1, le=5000)
    """Force per width and unit shear strain, N/m."""
    bending: float = Field(default=4e-6, ge=0, le=0.01)
    """Flexural rigidity in a gentle bend, N·m: the geometric mean of the warp's and the weft's."""
    bending_ratio: float = Field(default=1.0, ge=0.1, le=10)
    """The warp's flexural rigidity over the weft's."""
    hysteresis: float = Field(default=0.4, ge=0, le=0.9)
    """The share of the rigidity that is friction between threads, and does not spring back."""
    slip_curvature: float = Field(default=40.0, ge=0, le=500)
    """The change of curvature at which those threads slip, 1/m."""
    crease_deg: float = Field(default=30.0, ge=0, le=120)
    """The bend that stays where a fold was pressed flat: 180 less the crease recovery angle."""
    stiffening_strain: float = Field(default=0.02, ge=0.005, le=1)
    """The strain at which the threads have straightened. Beyond it the cloth stiffens steeply."""
    thickness: float = Field(default=0.0015, ge=0.0001, le=0.02)
    """m."""
    table_friction: float = Field(default=0.5, ge=0, le=3)
    """Coulomb coefficient against the table and props."""
    finger_friction: float = Field(default=0.5, ge=0, le=3)
    """The same against fingers and links."""
    self_friction: float = Field(default=0.4, ge=0, le=3)
    """The same against itself."""
    air_drag: float = Field(default=1.2, ge=0, le=20)
    """Drag coefficient for motion along the normal. 0 is a vacuum."""
    damping: float = Field(default=0.0, ge=0, le=50)
    """The rate at which any velocity decays, 1/s."""


class RopeMaterial(Settings):
    """One rope's mechanical properties. The defaults are a limp 8 mm braid's, chosen and not measured."""

    kind: Literal["rope"] = "rope"
    density: float = Field(default=0.035, ge=0.0005, le=2)
    """kg/m."""
    diameter: float = Field(default=0.008, ge=0.001, le=0.06)
    """m."""
    stretch: float = Field(default=70.0, ge=0.1, le=20000)
    """Force per unit strain, N."""
    bending: float = Field(default=1e-5, ge=0, le=1)
    """Flexural rigidity once the fibres slip, N·m²."""
    twist: float = Field(default=1e-5, ge=0, le=1)
    """Torsional rigidity, N·m²."""
    rest_curvature: float = Field(default=0.0, ge=0, le=50)
    """Of the coil that it takes with no load, 1/m."""
    stuck_bending: float = Field(default=0.0, ge=0, le=1)
    """The rigidity that friction between the fibres adds until they slip, N·m²."""
    slip_curvature: float = Field(default=1.0, ge=0, le=100)
    """The change of curvature at which they slip, 1/m."""
    creep_rate: float = Field(default=0.5, ge=0, le=100)
    """The rate at which the load that they hold decays, 1/s."""
    table_friction: float = Field(default=0.5, ge=0, le=3)
    """Coulomb coefficient against the table and props."""
    finger_friction: float = Field(default=0.5, ge=0, le=3)
    """The same against fingers and links."""
    self_friction: float = Field(default=0.5, ge=0, le=3)
    """The same against itself."""
    air_drag: float = Field(default=1.2, ge=0, le=50)
    """Drag coefficient for motion across it. 0 is a vacuum."""
    damping: float = Field(default=0.3, ge=0, le=50)
    """The rate at which any velocity decays, 1/s."""


Material = Fabric | RopeMaterial


def beyond_limits(kind: type[Material], name: str, bounds: tuple[float, float]) -> str:
    """What is wrong with this range of a property, or empty."""
    low, high = kind.model_fields[name].metadata
    return f"must lie between {low.ge:g} and {high.le:g}" if bounds[0] < low.ge or bounds[1] > high.le else ""


def _measured(density: float, bending: tuple[float, float], weft: float, warp: float, shear: float) -> Fabric:
    knit = warp < 200  # Its loops open much further than a weave's crimp.
    mean, ratio = (
        float(f"{v:.3g}") for v in (1e-6 * (bending[0] * bending[1]) ** 0.5, bending[1] / bending[0])
    )
    fabric = Fabric(density=density, bending=mean, bending_ratio=ratio, weft=weft, warp=warp, shear=shear)
    return fabric.model_copy(update={"stiffening_strain": 0.2}) if knit else fabric


def measured_spread(name: str, density: float) -> NormalDist | None:
    """How the logarithm of a property is spread among real fabrics of this density, if that is known.

    It is a fit to the 618 cantilever tests of Feng, Huang, Xu and Wang 2022.
    """
    return {
        "density": NormalDist(log(0.167), 0.81),
        "bending": NormalDist(log(1.03e-5) + 1.18 * log(density / 0.167), 0.85),
        "bending_ratio": NormalDist(log(1.5), 0.73),
    }.get(name)


_USUAL = Fabric(bending=1.3e-5, bending_ratio=1.5, finger_friction=0.8)

# The named fabrics are Wang, O'Brien and Ramamoorthi's (2011), at small strain. They give bending in two
# directions, in µN·m, by a convention that may differ by a constant from flexural rigidity.
PRESETS: dict[str, Material] = {
    "towel": _USUAL,
    "any_fabric": _USUAL,
    "denim": _measured(0.324, (64, 97), 205, 1014, 53),
    "ponte_roma": _measured(0.284, (36, 37), 31, 44, 32),
    "interlock": _measured(0.187, (23, 14), 17, 35, 37),
    "rib_knit": _measured(0.276, (46, 32), 43, 65, 83),
    "jet_set": _measured(0.113, (14, 20), 43, 171, 14),
    "white_dots": _measured(0.128, (52, 31), 2002, 2028, 19),
    "rope": RopeMaterial(),
}
