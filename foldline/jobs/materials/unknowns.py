"""Which of a material's properties a calibration fits, within what bounds, and how they make a material."""

from collections.abc import Mapping, Sequence

from foldline.alignment.fitting import Fit, Unknown
from foldline.parameters import Parameter
from foldline.sim1.objects.material import Cord, Fabric
from foldline.sim1.objects.stock import Marking, Stock
from foldline.sim1.replay.drive import Drive

_OVER_BENDING = ("twist", "stuck_bending")  # These are searched as ratios to it, which vary far less.


def unknowns(start: Stock, drives: Sequence[Drive]) -> list[Unknown]:
    """Bending comes first. Motion shows only force over mass, so bounds go with the density."""
    material, density = start.material, start.material.density

    def factor(name: str, low: float, high: float, step: float, guess: float | None = None) -> Unknown:
        usual = getattr(start.marking if name in Marking.model_fields else material, name)
        usual /= max(material.bending, 1e-12) if name in _OVER_BENDING else 1
        parameter = Parameter(key=name, span=(guess or usual,) * 2, limits=(low, high), scaling=True)
        return Unknown(parameter=parameter, usual=usual, step=step)

    def amount(name: str, low: float, high: float, step: float, guess: float) -> Unknown:
        usual = getattr(start.marking if name in Marking.model_fields else material, name)
        parameter = Parameter(key=name, span=(guess, guess), limits=(low, high))
        return Unknown(parameter=parameter, usual=usual, step=step)

    if isinstance(material, Fabric):
        found = [
            factor("bending", 1e-6 * density, min(2e-2 * density, 0.01), 2.5),
            factor("weft", max(50 * density, 1), 2000 * density, 2.5),
            factor("warp", max(50 * density, 1), 2000 * density, 2.5),
            factor("shear", max(5 * density, 0.1), 500 * density, 2.5),
            factor("air_drag", 0.05, 10, 2),
            factor("damping", 0.02, 20, 3, guess=0.3),
            amount("length_scale", 0.85, 1.15, 0.02, 1),
        ]
    else:
        found = [
            factor("bending", 2e-5 * density, min(density, 0.2), 1.8),
            factor("stretch", 200 * density, 3000 * density, 2.5),
            factor("twist", 0.1, 4, 2.5),
            factor("stuck_bending", 0.02, 5, 2.5, guess=0.7),
            factor("slip_curvature", 0.1, 4, 2.5),
            factor("creep_rate", 0.1, 50, 4, guess=3),
            amount("rest_curvature", 0, 10, 1.5, 0.5),
            factor("air_drag", 0.1, 20, 2.5),
            factor("damping", 0.02, 10, 2.5),
            amount("length_scale", 0.95, 1.05, 0.008, 0.997),
            amount("kinks", 0, 1, 0.3, 0.6),
        ]
        if any(drive.clamped.any() for drive in drives):
            found.append(factor("clamp", 0.1, 2, 1.8, guess=0.7))
    if any(drive.surroundings.table for drive in drives):
        found.append(factor("table_friction", 0.05, 2, 1.6))
    return found


def stock_with(start: Stock, values: Mapping[str, float]) -> Stock:
    """`start`, with the values of `unknowns`."""
    marks = {name: value for name, value in values.items() if name in Marking.model_fields}
    own = {name: _absolute(name, value, values) for name, value in values.items() if name not in marks}
    return Stock(
        material=start.material.model_copy(update=own), marking=start.marking.model_copy(update=marks)
    )


def fitted_stock(start: Stock, fit: Fit) -> Stock:
    """The material that a fit found, to three figures, with its ranges."""
    exact = stock_with(start, fit.values)
    material, marking = (
        {name: _short(value) if name in fit.values else value for name, value in part}
        for part in (exact.material, exact.marking)
    )
    ranges = {
        name: [_short(_absolute(name, value, fit.values)) for value in bounds]
        for name, bounds in fit.ranges.items()
        if name in material
    }
    return Stock.model_validate({"material": material, "marking": marking, "range": ranges})


def never_fitted(start: Stock, fit: Fit) -> list[str]:
    """The properties that no recording of this kind could show."""
    model = Cord if isinstance(start.material, Cord) else Fabric
    return [name for name in model.model_fields if name != "kind" and name not in fit.values]


def _absolute(name: str, value: float, values: Mapping[str, float]) -> float:
    return min(value * values["bending"], 1.0) if name in _OVER_BENDING else value


def _short(value: float) -> float:
    return float(f"{value:.3g}")
