"""Descriptors of tips and grippers, which need a rig. To add one, add an entry to one of the lists here."""

from collections.abc import Callable, Iterable

import numpy as np

from foldline.alignment.arrays import Floats
from foldline.alignment.descriptors.measure import Measure, measure
from foldline.alignment.descriptors.trace import STEP, Trace, peak, speed

_NO_GRASP = "no gripper is seen to close on anything"
_NO_RELEASE = "no gripper is seen to close and open again"
_ONE_HANDED = "the two arms are not seen to hold at the same time"
_ONE_GRASP = "the arm grasps only once"


def end_effector_measures(arms: tuple[str, ...]) -> list[Measure]:
    """What needs a rig, to tell which columns are grippers and where the tips are."""
    each = range(len(arms))
    measures = [
        measure("timing:time_to_grasp [s]", lambda t: _over(min, (_closed(t, a) for a in each)), _NO_GRASP),
        measure("timing:hold_time [s]", lambda t: _over(np.mean, (_held(t, a) for a in each)), _NO_RELEASE),
        measure(
            "timing:time_after_release [s]",
            lambda t: t.duration - _over(max, (_opened(t, a) for a in each)),
            _NO_RELEASE,
        ),
        measure("paths:peak_tip_speed [m/s]", lambda t: np.max([peak(speed(t.tips[:, a])) for a in each])),
        measure("grasps:grasp_count", lambda t: sum(map(len, t.grasps))),
        *(entry for arm, name in enumerate(arms) for entry in _one_arm(arm, name)),
    ]
    return measures + (_two_arms() if len(arms) == 2 else [])


def _one_arm(arm: int, name: str) -> list[Measure]:
    no_grasp = f"the {name} gripper is not seen to close on anything"
    no_release = f"the {name} gripper is not seen to close and open again"

    def place(event: str, find: Callable[[Trace], Floats], lacking: str) -> list[Measure]:
        def along(axis: int) -> Callable[[Trace], float]:
            return lambda t: find(t)[axis]

        return [
            measure(
                f"grasps:{name}_{event}_{label} [m]", along(axis), lacking, optional=lacking == _ONE_GRASP
            )
            for axis, label in enumerate(("x", "y", "height"))
        ]

    def if_regrasped(find: Callable[[Trace], Floats]) -> Callable[[Trace], Floats]:
        return lambda t: find(t) if len(t.holds(arm)) > 1 else np.full(3, np.nan)

    return [
        measure(f"paths:{name}_path_length [m]", lambda t: speed(t.tips[:, arm]).sum() * STEP),
        measure(
            f"paths:{name}_lift_height [m]", lambda t: _over(max, map(_rise, _carried(t, arm))), no_grasp
        ),
        measure(
            f"paths:{name}_carry_distance [m]", lambda t: _over(max, map(_shift, _carried(t, arm))), no_grasp
        ),
        measure(f"grasps:{name}_gripper_opening [%]", lambda t: t.openings[:, arm].max()),
        *place("grasp", lambda t: _tip(t, arm, _closed(t, arm)), no_grasp),
        *place("release", lambda t: _tip(t, arm, _opened(t, arm)), no_release),
        *place("first_release", if_regrasped(lambda t: _tip(t, arm, _opened(t, arm, 0))), _ONE_GRASP),
        *place("last_grasp", if_regrasped(lambda t: _tip(t, arm, _closed(t, arm, -1))), _ONE_GRASP),
    ]


def _two_arms() -> list[Measure]:
    one_arm = "the two grippers are not both seen to close and open again"
    return [
        measure(
            "coordination:delay_between_grasps [s]", lambda t: abs(_closed(t, 0) - _closed(t, 1)), one_arm
        ),
        measure(
            "coordination:delay_between_releases [s]", lambda t: abs(_opened(t, 0) - _opened(t, 1)), one_arm
        ),
        measure(
            "coordination:grasp_separation [m]",
            lambda t: np.linalg.norm(_tip(t, 0, _closed(t, 0)) - _tip(t, 1, _closed(t, 1))),
            one_arm,
        ),
        measure(
            "coordination:separation_range [m]",
            lambda t: _over(np.ptp, np.linalg.norm(_apart(t), axis=1)),
            _ONE_HANDED,
        ),
        measure(
            "coordination:height_mismatch [m]", lambda t: _over(np.mean, np.abs(_apart(t)[:, 2])), _ONE_HANDED
        ),
        measure("coordination:arm_synchrony [%]", _synchrony, "one arm does not move"),
    ]


def _over(combine: Callable[[Floats], float | np.floating], values: Iterable[float]) -> float:
    """Combine those that are known, so that a task done with one arm is still measured."""
    found = np.fromiter(values, float)
    known = found[np.isfinite(found)]
    return float(combine(known)) if len(known) else np.nan


def _closed(trace: Trace, arm: int, which: int = 0) -> float:
    """s at which an arm takes hold, by default for the first time."""
    holds = trace.holds(arm)
    return STEP * holds[which].start if holds else np.nan


def _opened(trace: Trace, arm: int, which: int = -1) -> float:
    """s at which an arm lets go, by default for the last time."""
    holds = trace.holds(arm)
    end = holds[which].end if holds else None
    return np.nan if end is None else STEP * end


def _held(trace: Trace, arm: int) -> float:
    return _over(sum, (STEP * (hold.end - hold.start) for hold in trace.holds(arm) if hold.end is not None))


def _tip(trace: Trace, arm: int, time: float) -> Floats:
    return np.full(3, np.nan) if np.isnan(time) else trace.tips[round(time / STEP), arm]


def _carried(trace: Trace, arm: int) -> list[Floats]:
    """The tip's path, [n, 3], during each hold."""
    return [trace.tips[hold.samples, arm] for hold in trace.holds(arm)]


def _rise(path: Floats) -> float:
    return float(path[:, 2].max() - path[0, 2])


def _shift(path: Floats) -> float:
    return float(np.linalg.norm(path[:, :2] - path[0, :2], axis=1).max())


def _apart(trace: Trace) -> Floats:
    """[n, 3] from one tip to the other, while both hold."""
    both = trace.tips[trace.holding(0) & trace.holding(1)]
    return both[:, 1] - both[:, 0]


def _synchrony(trace: Trace) -> float:
    """The correlation of the two tips' speeds."""
    first, second = speed(trace.tips[:, 0]), speed(trace.tips[:, 1])
    if not (first.std() > 1e-9 and second.std() > 1e-9):
        return np.nan
    return 100 * float(np.corrcoef(first, second)[0, 1])
