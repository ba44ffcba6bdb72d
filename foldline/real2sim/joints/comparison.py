"""Whether recordings are in the units and zeros of a run's episodes, so that the two can be mixed."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from foldline.datasets import Episode, JointColumn, JointMap, Schema
from foldline.datasets.episode import Dataset
from foldline.datasets.joint_map import Units
from foldline.errors import BadInput
from foldline.real2sim.joints.guess import columns_for, own_columns
from foldline.real2sim.joints.units import UnknownUnits
from foldline.sim1.rigs import Rig

_SAME_UNITS = 1.5  # Calibrations differ by less. A normalised wrist roll is 1.7 or more from degrees.


_FACTOR = 15
"""Between two columns' sizes. The nearest units, degrees and radians, are 57 apart."""
_MOST_ANGLE, _GRIPPER = 2.5 * np.pi, (-1.0, 2.5)
_GRIPPER_NOISE = 0.1  # Of its travel
_APART, _FAR_APART = np.radians(30), np.radians(90)

Floats = NDArray[np.floating]


def refuse_other_scales(
    dataset: Dataset, given: Sequence[JointColumn], rig: Rig, units: Units | None, name: str
) -> None:
    """Refuse data whose angles are seen to be in other units than the `given` map's, or the rig's own.

    Degrees and LeRobot's -100 to 100 are of one size, so comparing the values would not show it.
    """
    try:
        found = {entry.column: entry.scale for entry in columns_for(dataset, rig, units)[0]}
    except BadInput as error:
        # Units must show unless the user has given them. Columns that are not the rig's show none.
        if isinstance(error, UnknownUnits) and not given:
            raise
        return
    for entry in given or own_columns(rig):
        scale = found.get(entry.column, entry.scale)
        if not entry.joint.endswith("gripper") and abs(np.log(abs(scale / entry.scale))) > np.log(
            _SAME_UNITS
        ):
            raise BadInput(
                f"{name}: its units or zeros are not the run's, so the two cannot be mixed. Its column "
                f"'{entry.column}' has {abs(scale):.4g} to a radian, and the run's has "
                f"{abs(entry.scale):.4g}. Generate from a recipe that `init --reference` wrote for it."
            )


def refuse_other_units(
    real: Sequence[Episode],
    synthetic: Sequence[Episode],
    schema: Schema,
    joints: Sequence[JointColumn],
    name: str,
) -> None:
    """`joints` is the map in which the synthetic episodes were written. Errors call the real ones `name`."""
    if not joints:
        return
    joint_map = JointMap.build(joints, schema, [entry.joint for entry in joints])
    is_gripper = np.array([entry.joint.endswith("gripper") for entry in joints])
    for kind, conversion in (("state", joint_map.state), ("action", joint_map.action)):
        places, scale, offset = conversion.position, conversion.scale, conversion.offset
        made = np.concatenate([getattr(episode, kind)[:, places] for episode in synthetic])
        recorded = [getattr(episode, kind)[:, places] for episode in real]
        whole = np.concatenate(recorded)
        suspects = [
            (f"episode {episode.name}", values, _foreign_angles(values, made, scale, offset, ~is_gripper))
            for episode, values in zip(real, recorded, strict=True)
        ]
        suspects.append(("its episodes", whole, _foreign_grippers(whole, made, scale, offset, is_gripper)))
        suspects.append(("its episodes", whole, _other_zeros(whole, made, scale, ~is_gripper)))
        for where, values, foreign in suspects:
            for n in np.flatnonzero(foreign)[:1]:
                raise BadInput(
                    f"{name}: its units or zeros are not the run's, so the two cannot be mixed. The {kind}'s "
                    f"column '{conversion.names[places[n]]}' is {_span(values[:, n])} in {where}, and "
                    f"{_span(made[:, n])} in the run. Give data in one set of units, and generate from a "
                    "recipe that `foldline init --reference` wrote for it."
                )


def _foreign_angles(real: Floats, made: Floats, scale: Floats, offset: Floats, is_angle: NDArray) -> NDArray:
    """Larger units show as turns that no joint makes. Smaller ones show only in all the joints together."""
    beyond = np.abs((real - offset) / scale).max(axis=0) > _MOST_ANGLE
    sizes = [np.abs(values / scale).max(axis=0) for values in (real, made)]
    small = is_angle & (_FACTOR * sizes[0] < sizes[1])
    return is_angle & beyond | small & (small.sum() >= 0.4 * is_angle.sum()) & (sizes[0] > 0)


def _foreign_grippers(
    real: Floats, made: Floats, scale: Floats, offset: Floats, is_gripper: NDArray
) -> NDArray:
    """One gripper may rest closed, so smaller units must show in all. Zeros and noise show no unit."""
    opening = (real - offset) / scale
    beyond = (opening.min(axis=0) < _GRIPPER[0]) | (opening.max(axis=0) > _GRIPPER[1])
    sizes = [np.abs(values / scale).max(axis=0) for values in (real, made)]
    small = (_FACTOR * sizes[0] < sizes[1])[is_gripper].all()
    small &= ((sizes[0] > 0) & (sizes[1] > _GRIPPER_NOISE))[is_gripper].any()
    return is_gripper & (beyond | small)


def _other_zeros(real: Floats, made: Floats, scale: Floats, is_angle: NDArray) -> NDArray:
    """One joint may be posed differently, but not by a right angle, and not a third of them."""
    gap = np.maximum(real.min(axis=0) - made.max(axis=0), made.min(axis=0) - real.max(axis=0))
    apart = is_angle & (gap / np.abs(scale) > _APART)
    return apart & ((3 * apart.sum() >= is_angle.sum()) | (gap / np.abs(scale) > _FAR_APART))


def _span(values: Floats) -> str:
    return f"{values.min():.4g} to {values.max():.4g}"
