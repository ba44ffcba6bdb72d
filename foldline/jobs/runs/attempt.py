"""One attempt in one flat folder: `attempt.json` for its plan and verdict, `states.npz` for its rollout."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from foldline.datasets import Episode
from foldline.datasets.arrays import ArrayFile, write_arrays
from foldline.datasets.episode import Scalar
from foldline.errors import BadInput
from foldline.jobs.runs.plan import Plan
from foldline.settings import Settings
from foldline.sim1.rigs import Rig
from foldline.sim1.rollout import Rollout
from foldline.sim1.sensors import Encoders
from foldline.sim1.sensors.keypoints import POINTS, Tracker
from foldline.storage.atomic import new_folder
from foldline.storage.files import first_fault, read_json

_RECORD, _STATES, _DUMP = "attempt.json", "states.npz", "dump.npz"
_ARRAYS = ("state", "action", "vertices", "holding", "settled")


class Attempt(Settings):
    """How an attempt went. The run's `format_version` covers it."""

    plan: Plan
    rejected: str | None
    """One of the tasks' `REASONS` or a user's own, or None if it was accepted."""
    at_fault: str = ""
    """See `Rollout.at_fault`."""
    still_holding: bool = False
    slipped: bool = False
    crossings: int = 0
    stopped: str = ""
    error: str = ""
    """The last error of an attempt that crashed. Such an attempt has no states."""


def save_attempt(folder: Path, plan: Plan, rejected: str | None, rollout: Rollout) -> None:
    """Write an attempt that ran."""
    attempt = Attempt(
        plan=plan,
        rejected=rejected,
        at_fault=rollout.at_fault,
        still_holding=rollout.still_holding,
        slipped=rollout.slipped,
        crossings=rollout.crossings,
        stopped=rollout.stopped,
    )
    with new_folder(folder) as scratch:
        write_arrays(scratch / _STATES, {name: getattr(rollout, name) for name in _ARRAYS})
        if rollout.dump:
            write_arrays(scratch / _DUMP, rollout.dump)
        (scratch / _RECORD).write_text(attempt.model_dump_json(indent=2) + "\n", encoding="utf-8")


def save_crash(folder: Path, plan: Plan, error: str) -> None:
    """Set aside an attempt that could not be run."""
    attempt = Attempt(plan=plan, rejected="crashed", error=error)
    with new_folder(folder) as scratch:
        (scratch / _RECORD).write_text(attempt.model_dump_json(indent=2) + "\n", encoding="utf-8")


def load_attempt(folder: Path) -> Attempt:
    """Its plan and its verdict."""
    try:
        return Attempt.model_validate(read_json(folder / _RECORD))
    except ValidationError as error:
        raise BadInput(
            f"{folder / _RECORD}: {first_fault(error)}. Delete its folder, and run again."
        ) from error


def load_rollout(folder: Path) -> Rollout:
    """Its states."""
    attempt, arrays = load_attempt(folder), ArrayFile(folder / _STATES)
    return Rollout(
        **{name: arrays[name] for name in _ARRAYS},
        at_fault=attempt.at_fault,
        still_holding=attempt.still_holding,
        slipped=attempt.slipped,
        crossings=attempt.crossings,
        stopped=attempt.stopped,
        dump=dict(ArrayFile(folder / _DUMP)) if attempt.stopped else {},
    )


def object_arrays(plan: Plan, rollout: Rollout) -> dict[str, NDArray[Any]]:
    """The side arrays of the object's true mesh."""
    return {"object.vertices": rollout.vertices, "object.elements": plan.tabletop.body.elements}


def tracked(plan: Plan, rollout: Rollout, rig: Rig, fps: float) -> dict[str, NDArray[np.float32]]:
    """The side array of the attempt's keypoints."""
    tracker = Tracker(rig, plan.tabletop, plan.sensors.keypoints, fps)
    return {POINTS: tracker.follow(rollout.state, rollout.vertices)}


def with_physics(episode: Episode) -> Episode:
    """A run's stored episode. One whose provenance names no physics was made by the first."""
    return replace(episode, provenance={"physics": 1, **episode.provenance})


def motion_episode(plan: Plan, rollout: Rollout, fps: float) -> Episode:
    """The attempt as an episode with no pictures, in the rig's joints and units, as the encoders read."""
    made: dict[str, Scalar] = {"simulated": True, "attempt": plan.index, "seed": plan.seed, "style": "plain"}
    made["physics"] = plan.physics
    if disturbance := plan.tabletop.disturbance:
        made |= {"disturbance": disturbance.kind, "disturbed_at": round(disturbance.time, 3)}
    return Episode(
        name=f"{plan.index:06d}-plain",
        task=plan.instruction,
        time=np.arange(len(rollout.state)) / fps,
        state=Encoders(plan.sensors).read(rollout.state),
        action=Encoders(plan.sensors).from_zero(rollout.action),
        group=f"rollout {plan.seed}-{plan.index}",
        provenance=made | ({"source": plan.source} if plan.source else {}),
    )
