"""A file's units and its way up, which OBJ and PLY do not record and glTF exporters often get wrong."""

import numpy as np
from scipy.spatial.transform import Rotation

from foldline.errors import BadInput
from foldline.sim1.arrays import Floats

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}
TURNS = {
    "z": np.eye(3),
    "y": np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]]),
    "x": np.array([[0.0, 0, -1], [0, 1, 0], [1, 0, 0]]),
}
"""The rotation that takes each of a file's axes to z."""

_POSSIBLE = (0.01, 10.0)  # m along the longest side
_LIKELY = {"m": (0.05, 3.0), "cm": (0.15, 2.5), "mm": (0.15, 2.5)}  # Inches always look like centimetres.


def scale_to_metres(size: float, units: str | None, notes: list[str]) -> float:
    """The metres in one unit of a file whose cloth is `size` units long."""
    if units is None:
        likely = [name for name, (least, most) in _LIKELY.items() if least <= size * METRES[name] <= most]
        if len(likely) != 1:
            readings = ", ".join(f"{size * scale:.3g} m if {name}" for name, scale in METRES.items())
            raise BadInput(f"its units are unclear: it is {size:.4g} long, which is {readings}. Set `units`.")
        units = likely[0]
        if units != "m":
            length = size * METRES[units]
            notes.append(
                f"Took its units to be {units}, which makes it {length:.3g} m long; `units` overrides."
            )
    if not _POSSIBLE[0] <= size * METRES[units] <= _POSSIBLE[1]:
        raise BadInput(
            f"in units of {units} it is {size * METRES[units]:.3g} m long, and cloth must be "
            f"{_POSSIBLE[0]:g} to {_POSSIBLE[1]:g} m. Correct `units`, or scale it and export it again."
        )
    return METRES[units]


def turn_upright(points: Floats, up: str | None, notes: list[str]) -> Floats:
    """[3, 3] the rotation that takes `up` to z, or else the one that lays the cloth down."""
    if up is not None:
        return TURNS[up]
    extents = {axis: np.ptp(points @ turn[2]) for axis, turn in TURNS.items()}
    up = min(extents, key=lambda axis: extents[axis] * (0.9 if axis == "z" else 1))
    normal = TURNS[up] @ np.linalg.eigh(np.cov(points.T))[1][:, 0]
    normal *= np.copysign(1, normal[2])
    tilt = np.degrees(np.arccos(min(normal[2], 1)))
    if up != "z":
        notes.append(f"Took {up} to be up, because the cloth is thinnest that way; `up` overrides.")
    if tilt < 0.5 or np.ptp(points @ TURNS[up].T @ normal) > extents[up] / 2:
        return TURNS[up]
    notes.append(f"Levelled it, from a tilt of {tilt:.1f} degrees; `up` overrides.")
    return Rotation.align_vectors([0, 0, 1], normal)[0].as_matrix() @ TURNS[up]
