"""Refusing a mix whose real and synthetic episodes hold one column in two units."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from foldline.datasets import Episode, JointColumn, JointMap, Schema
from foldline.errors import BadInput

_FACTOR = 15
"""Between two columns' sizes. The nearest units, degrees and radians, are 57 apart."""
_MOST_ANGLE, _GRIPPER = 2.5 * np.pi, (-1.0, 2.5)
_APART = np.radians(30)

Floats = NDArray[np.floating]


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
    """One gripper may rest closed, so smaller units must show in all."""
    opening = (real - offset) / scale
    beyond = (opening.min(axis=0) < _GRIPPER[0]) | (opening.max(axis=0) > _GRIPPER[1])
    small = (_FACTOR * np.abs(real).max(axis=0) < np.abs(made).max(axis=0))[is_gripper].all()
    return is_gripper & (beyond | small)


def _other_zeros(real: Floats, made: Floats, scale: Floats, is_angle: NDArray) -> NDArray:
    """One joint may be posed differently. A third of them that never come near have other zeros."""
    gap = np.maximum(real.min(axis=0) - made.max(axis=0), made.min(axis=0) - real.max(axis=0))
    apart = is_angle & (gap / np.abs(scale) > _APART)
    return apart & (3 * apart.sum() >= is_angle.sum())


def _span(values: Floats) -> str:
    return f"{values.min():.4g} to {values.max():.4g}"
