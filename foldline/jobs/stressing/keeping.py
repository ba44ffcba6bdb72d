"""One trial as one small file. Whole rollouts, by the thousand, would take gigabytes."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from foldline.alignment.stress.record import Cause
from foldline.alignment.stress.trials import Result
from foldline.atomic import new_file
from foldline.datasets.arrays import ArrayFile, write_arrays
from foldline.errors import BadInput
from foldline.jobs.runs.attempt import load_attempt, load_rollout

_ARMS = ("out_of_reach", "joint_limit", "seam_jump", "too_fast", "hit_arm", "hit_table", "hit_prop")
_CAUSES: dict[str | None, Cause] = {
    **dict.fromkeys(_ARMS, "arms"),
    **dict.fromkeys(("unstable", "crossed", "crashed"), "solver"),
    "already_done": "layout",
}
"""Any other reason, a user's included, is the task's."""

CRASHED = Result(reason="crashed", cause=_CAUSES["crashed"])


def save_trial(path: Path, attempt_folder: Path, seconds: float) -> None:
    """Keep an attempt's verdict, actions and settled shape. The shape is measured from where it was laid."""
    attempt, rollout = load_attempt(attempt_folder), load_rollout(attempt_folder)
    tabletop = attempt.plan.tabletop
    arrays = {
        "reason": np.array(attempt.rejected or ""),
        "stopped": np.array(attempt.stopped),
        "settled": tabletop.local(rollout.settled).astype(np.float32),
        "elements": tabletop.body.elements,
        "action": rollout.action,
        "seconds": np.array(seconds),
    }
    with new_file(path) as scratch:
        write_arrays(scratch, arrays)


def load_trial(path: Path) -> tuple[Result, float] | None:
    """Its result and the seconds that it took. None if it is missing or damaged, and must be run."""
    arrays = ArrayFile(path)
    try:
        reason, seconds = str(arrays["reason"]) or None, float(arrays["seconds"])
        settled = None if str(arrays["stopped"]) else arrays["settled"].astype(np.float64)
        lengths = {} if settled is None else _lengths(settled, arrays["elements"])
    except (BadInput, KeyError):
        return None
    return Result(reason=reason, cause=_CAUSES.get(reason, "task"), settled=settled, lengths=lengths), seconds


def is_rope(elements: NDArray[np.integer]) -> bool:
    """A rope's elements are faces whose last two corners are the same."""
    return bool(elements[0, 1] == elements[0, 2])


def _lengths(settled: NDArray[np.float64], elements: NDArray[np.integer]) -> dict[str, float]:
    if not is_rope(elements):
        across, along, _ = np.ptp(settled, axis=0).tolist()
        height = float(settled[:, 2].max())
        return {
            "greatest height": height,
            "extent from left to right": across,
            "extent from near to far": along,
        }
    chord = settled[-1] - settled[0]
    span = float(np.linalg.norm(chord))
    bow = float(np.linalg.norm(np.cross(settled - settled[0], chord), axis=1).max()) / max(span, 1e-9)
    return {"distance from end to end": span, "greatest distance from the line between its ends": bow}
