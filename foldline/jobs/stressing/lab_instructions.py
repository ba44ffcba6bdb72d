"""How a lab would make sure of a parameter's value, with a ruler and scales."""

import math

from foldline.sim1.objects.material import Material, RopeMaterial

_G = 9.81  # m/s²
_DROOP = 0.64  # Of its length: how far the tip of a heavy elastica sinks, if that length is 2 (B / w)^(1/3)
_FRICTIONS = (0.04, 1.5)  # About PTFE's and sticky rubber's. A surface outside these is hard to find.
_LEAST_OVERHANG = 0.01  # m

_SHARED_UNITS = {"damping": "1/s", "creep_rate": "1/s", "rest_curvature": "1/m", "slip_curvature": "1/m"}
UNITS = {
    "cloth": _SHARED_UNITS
    | {"density": "kg/m²", "weft": "N/m", "warp": "N/m", "shear": "N/m", "bending": "N·m"}
    | {"thickness": "m", "crease_deg": "°"},
    "rope": _SHARED_UNITS
    | {"density": "kg/m", "diameter": "m", "stretch": "N"}
    | dict.fromkeys(("bending", "twist", "stuck_bending"), "N·m²"),
}
"""By section and key. The other properties are pure numbers."""


def setup_instruction(key: str, value: float, usual: Material) -> str:
    """An instruction for setting up `key` at `value`, or empty if those tools cannot."""
    section, _, name = key.partition(".")
    thing = "rope" if isinstance(usual, RopeMaterial) else "cloth"
    if section == "scene":
        return _placed(name, value, thing)
    if name in ("table_friction", "finger_friction"):
        if not _FRICTIONS[0] <= value <= _FRICTIONS[1]:
            return ""
        surface = "table" if name == "table_friction" else "fingers"
        return (
            f"Cover the {surface} with something on which the {thing} starts to slide when a 50 cm board "
            f"of it is raised {_length(0.5 * math.sin(math.atan(value)))} at one end"
        )
    if name == "bending":
        return _drooping(f"Use a {thing} of the usual weight", value, usual.density)
    if name == "density":  # With the same rigidity, a heavier one droops sooner. A lab must match that too.
        piece, mass = ("1 m", value) if thing == "rope" else ("a 10 cm square", value / 100)
        return _drooping(f"Use a {thing} of which {piece} weighs {_mass(mass)}", usual.bending, value)
    return _made(name, value)


def _placed(name: str, value: float, thing: str) -> str:
    size, ahead = _length(abs(value)), value > 0
    return {
        "width": f"Use a {thing} that is {size} from left to right, laid straight",
        "length": f"Use a {thing} that is {size} from near to far",
        "x": f"Lay the {thing}'s middle {size} to the robot's {'right' if ahead else 'left'} of the origin",
        "y": f"Lay the {thing}'s middle {size} {'beyond' if ahead else 'short of'} the origin",
        "yaw_deg": f"Lay the {thing} turned {abs(value):g}° {'anti' if ahead else ''}clockwise, from above",
    }.get(name, "")


def _made(name: str, value: float) -> str:
    match name:
        case "weft" | "warp":
            return (
                f"Use a cloth of which a strip 20 cm long and 5 cm wide, cut along the {name}, "
                f"grows by 2 cm under {_mass(value * 0.05 * 0.1 / _G)}"
            )
        case "stretch":
            return f"Use a rope of which 50 cm grows by 2.5 cm under {_mass(value * 0.05 / _G)}"
        case "diameter":
            return f"Use a rope of the usual weight and stiffness that is {_length(value)} thick"
        case "rest_curvature" if value:
            return f"Use a rope that, with no load, curls into a coil {_length(2 / value)} across"
    return ""


def _drooping(choice: str, rigidity: float, density: float) -> str:
    """The cantilever test, read with a ruler in place of a protractor."""
    overhang = 2 * math.cbrt(rigidity / (density * _G))
    if overhang < _LEAST_OVERHANG:
        return ""
    return (
        f"{choice}, whose tip sinks {_length(_DROOP * overhang)} when {_length(overhang)} overhangs an edge"
    )


def _length(metres: float) -> str:
    return f"{1000 * metres:.2g} mm" if metres < 0.01 else f"{round(100 * metres, 1):g} cm"


def _mass(kilograms: float) -> str:
    return f"{float(f'{1000 * kilograms:.2g}'):g} g" if kilograms < 1 else f"{kilograms:.3g} kg"
