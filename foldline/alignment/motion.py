"""Timing and motion descriptors. To add one, add an entry to one of the lists here."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from foldline.alignment.arrays import Floats
from foldline.alignment.descriptors import Descriptor
from foldline.alignment.layout import DATASET_UNITS, Layout
from foldline.alignment.trace import STEP, Trace, speed
from foldline.datasets.lag import best_lag

_NOWHERE = (np.nan, np.nan, np.nan)


@dataclass(frozen=True, kw_only=True)
class Measure:
    """A descriptor, and how to take it from a trace."""

    descriptor: Descriptor
    take: Callable[[Trace], float | np.floating]


def _timing(name: str, unit: str, take: Callable[[Trace], float | np.floating]) -> Measure:
    return Measure(descriptor=Descriptor(name=name, family="timing", unit=unit), take=take)


def _motion(name: str, unit: str, take: Callable[[Trace], float | np.floating]) -> Measure:
    return Measure(descriptor=Descriptor(name=name, family="motion", unit=unit), take=take)


def joint_measures(layout: Layout) -> list[Measure]:
    """What can be measured on any robot."""
    units = {layout.units[column] for column in layout.arm_joints}
    unit = units.pop() if len(units) == 1 else DATASET_UNITS
    return [
        _timing("duration", "s", lambda t: t.duration),
        _timing("idle_share", "%", _idle_share),
        _motion("peak_joint_speed", f"{unit}/s", lambda t: _peak(speed(t.joints))),
        _motion("jerkiness", "1/s", _jerkiness),
        _motion("command_lag", "s", _command_lag),
        *(
            measure
            for n, column in enumerate(layout.arm_joints)
            for measure in _one_joint(n, layout.joints[column], layout.units[column])
        ),
    ]


def end_effector_measures(arms: tuple[str, ...]) -> list[Measure]:
    """What needs a rig, to tell which columns are grippers and where the tips are."""
    measures = [
        _timing("time_to_grasp", "s", lambda t: np.min(_grasp_times(t))),
        _timing("hold_time", "s", lambda t: np.mean(_release_times(t) - _grasp_times(t))),
        _motion(
            "peak_tip_speed", "m/s", lambda t: np.max([_peak(speed(tip)) for tip in t.tips.swapaxes(0, 1)])
        ),
        *(measure for arm, name in enumerate(arms) for measure in _one_arm(arm, name)),
    ]
    if len(arms) == 2:
        measures += [
            _motion("delay_between_grasps", "s", lambda t: np.ptp(_grasp_times(t))),
            _motion("grasp_separation", "m", lambda t: np.linalg.norm(_grasped(t, 0) - _grasped(t, 1))),
            _motion("arm_synchrony", "%", _synchrony),
        ]
    return measures


def _one_joint(joint: int, name: str, unit: str) -> list[Measure]:
    return [
        _motion(f"{name}_mean", unit, lambda t: t.joints[:, joint].mean()),
        _motion(f"{name}_range", unit, lambda t: np.ptp(t.joints[:, joint])),
    ]


def _one_arm(arm: int, name: str) -> list[Measure]:
    return [
        _motion(f"{name}_gripper_opening", "%", lambda t: t.openings[:, arm].max()),
        _motion(f"{name}_path_length", "m", lambda t: speed(t.tips[:, arm]).sum() * STEP),
        _motion(f"{name}_lift_height", "m", lambda t: _lift(t, arm)),
        _motion(f"{name}_grasp_x", "m", lambda t: _grasped(t, arm)[0]),
        _motion(f"{name}_grasp_y", "m", lambda t: _grasped(t, arm)[1]),
        _motion(f"{name}_grasp_height", "m", lambda t: _grasped(t, arm)[2]),
        _motion(f"{name}_release_x", "m", lambda t: _released(t, arm)[0]),
        _motion(f"{name}_release_y", "m", lambda t: _released(t, arm)[1]),
        _motion(f"{name}_release_height", "m", lambda t: _released(t, arm)[2]),
    ]


def _peak(speeds: Floats) -> float:
    """The 95th percentile, which one bad frame does not move."""
    return float(np.percentile(speeds, 95))


def _idle_share(trace: Trace) -> float:
    speeds = speed(trace.joints)
    return 100 * float(np.mean(speeds <= 0.1 * _peak(speeds))) if np.isfinite(speeds).all() else np.nan


def _jerkiness(trace: Trace) -> float:
    """RMS acceleration over RMS speed: the angular frequency, for a sinusoid."""
    velocity = np.gradient(trace.joints, STEP, axis=0)
    if not np.abs(velocity).sum() > 1e-9:
        return np.nan
    return float(np.linalg.norm(speed(velocity)) / np.linalg.norm(velocity))


def _command_lag(trace: Trace) -> float:
    """The delay at which the state best repeats the command, if it does at all."""
    if trace.commands is None:
        return np.nan
    # Finer than this, it would differ between frame rates that are nearly the same.
    return round(STEP * best_lag(trace.joints, trace.commands, STEP), 2)


def _grasp_times(trace: Trace) -> Floats:
    return np.array([np.nan if grasp is None else STEP * grasp.start for grasp in trace.grasps])


def _release_times(trace: Trace) -> Floats:
    return np.array(
        [np.nan if not grasp or grasp.end is None else STEP * grasp.end for grasp in trace.grasps]
    )


def _grasped(trace: Trace, arm: int) -> Floats:
    grasp = trace.grasps[arm]
    return np.array(_NOWHERE) if grasp is None else trace.tips[grasp.start, arm]


def _released(trace: Trace, arm: int) -> Floats:
    grasp = trace.grasps[arm]
    return np.array(_NOWHERE) if grasp is None or grasp.end is None else trace.tips[grasp.end, arm]


def _lift(trace: Trace, arm: int) -> float:
    grasp = trace.grasps[arm]
    if grasp is None:
        return np.nan
    heights = trace.tips[grasp.start : None if grasp.end is None else grasp.end + 1, arm, 2]
    return float(heights.max() - heights[0])


def _synchrony(trace: Trace) -> float:
    """The correlation of the two tips' speeds."""
    first, second = speed(trace.tips[:, 0]), speed(trace.tips[:, 1])
    if not (first.std() > 1e-9 and second.std() > 1e-9):
        return np.nan
    return 100 * float(np.corrcoef(first, second)[0, 1])
