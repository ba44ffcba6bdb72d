"""The task that demonstrations show, from their replays in the twin."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from foldline.datasets import Episode
from foldline.datasets.cameras import feature_key
from foldline.real2sim.endings import fit_ending
from foldline.real2sim.replay.masks import Region, overlap
from foldline.real2sim.replay.motion import Motion, made_of, replay_motion, untouched_rows
from foldline.real2sim.replay.views import View, spread_rows
from foldline.real2sim.twin.record import EpisodeFit, Twin
from foldline.sim1.mpm.solver import shared_solver
from foldline.sim1.objects.settings import RopeSettings
from foldline.sim1.rigs import Rig
from foldline.sim1.simulator import Simulator
from foldline.sim1.tabletop import Tabletop
from foldline.sim1.tasks.goal import (
    FEWEST_FOR_A_SPREAD,
    Demonstrated,
    Goal,
    Outcome,
    buried_in,
    learn_goals,
    spread_places,
)

LEAST_OVERLAP = 0.6
"""Of a replay's object with the real one, at the end, for the two to agree."""

MOST = 0.75
"""The share of the replays that a goal should hold for."""

_NEARLY = 0.5  # An overlap
_UNLIKE = "ends unlike the others, or as it began"
_LAST_FRAMES = 4
_LEAST_SEEN = 0.005  # Of a picture, which the object must cover for it to count
_STIFFER = (2.5, 6, 16)  # Times the bending, which are tried for a tidier ending
_TIDIER, _ALIKE = 0.7, 0.02  # Of the creases that are left, and of overlap
_RATIO, _POWERS = 1.6, range(-1, 6)  # The bendings among which a steady ending is looked for, over the first
_NEAR = 0.01  # m between two ropes


@dataclass(frozen=True, kw_only=True, eq=False)
class Replay:
    """One demonstration, played in the twin."""

    fit: EpisodeFit
    tabletop: Tabletop
    motion: Motion
    overlap: float | None
    """With the real object once it has been let go. None if no camera shows it then."""

    @property
    def ran(self) -> bool:
        """Whether the object was simulated to the end."""
        return bool(self.motion.played and not self.motion.played.stopped)

    @property
    def fault(self) -> str:
        """Why it teaches nothing, or empty."""
        if not self.ran:
            return "its simulation stopped"
        if self.overlap is not None and self.overlap < LEAST_OVERLAP:
            return f"ends with an overlap of {self.overlap:.2f} with its video"
        return ""

    def reaches(self, task: Demonstrated) -> bool:
        """Whether it ends at the task's goal."""
        played = self.motion.played
        return bool(played and not task.judge_shape(self.tabletop, played.settled.astype(np.float64)))


class Lesson(NamedTuple):
    """What some replays teach."""

    task: Demonstrated | None
    """None unless half of them show one."""
    faults: dict[str, str]
    """By its name, why an episode teaches nothing."""


def replayed(twin: Twin, rig: Rig, episode: Episode, fit: EpisodeFit, tabletop: Tabletop) -> Replay:
    """`episode` is in the rig's joints. Every camera of `fit` is used, and its paths must be absolute."""
    motion = replay_motion(rig, episode, tabletop, fit.contacts)
    if tabletop.shape == "rope":
        return Replay(
            fit=fit, tabletop=tabletop, motion=motion, overlap=_along(twin, rig, episode, fit, motion)
        )
    overlaps = [found for name in fit.cameras if (found := _overlaps(rig, episode, fit, motion, name))]
    mean = float(np.mean([np.median(each) for each in overlaps])) if overlaps else None
    return Replay(fit=fit, tabletop=tabletop, motion=motion, overlap=mean)


def _overlaps(rig: Rig, episode: Episode, fit: EpisodeFit, motion: Motion, name: str) -> list[float]:
    """In one camera, in frames from the later half of the time after the last release."""
    if not (video := episode.videos.get(feature_key(name))):
        return []
    view = View.of_video(name, fit.cameras[name], video, fit.lags.get(name, 0))
    first = (max((contact.last for contact in fit.contacts), default=0) + len(episode)) // 2
    rows, untouched = spread_rows(first, len(episode), _LAST_FRAMES), untouched_rows(fit, len(episode))
    return [
        overlap(real, twin, Region.OBJECT) or 0.0
        for real, twin in view.masks(rig, motion, video, untouched, rows).values()
        if np.mean((real == Region.OBJECT) | (twin == Region.OBJECT)) > _LEAST_SEEN
    ]


def _along(twin: Twin, rig: Rig, episode: Episode, fit: EpisodeFit, motion: Motion) -> float | None:
    """The lesser share of either rope that ends near the other. Masks of so thin a thing seldom overlap."""
    with tempfile.TemporaryDirectory() as scratch:
        real = fit_ending(twin, rig, episode, fit, motion.drawn, Path(scratch)).tabletop
    if not (real and real.shape == "rope" and motion.played):
        return None
    near = cdist(real.positions()[:, :2], motion.played.settled[:, :2]) < _NEAR + real.body.spacing / 2
    return float(min(near.any(axis=axis).mean() for axis in (0, 1)))


def steadier_bending(replay: Replay, again: Callable[[float], Replay]) -> float | None:
    """Another bending, if the ending turns on this one: the middle of the widest range that ends alike.

    People demonstrate what works reliably. So an ending that a slightly different cloth misses is luck.
    """
    if replay.overlap is None:
        return None
    known, least = replay.tabletop.material.bending, replay.overlap - _ALIKE

    @cache
    def at(power: int) -> Replay:
        return again(known * _RATIO**power) if power else replay

    def is_steady(power: int) -> bool:
        task = learn_task([at(power)]).task if (at(power).overlap or 0) > least else None
        return bool(task and at(power - 1).reaches(task) and at(power + 1).reaches(task))

    if is_steady(0):
        return None
    runs = [list(powers) for steady, powers in groupby(_POWERS, is_steady) if steady]
    return float(known * _RATIO ** np.mean(max(runs, key=len))) if runs else None


def tidier_bending(replay: Replay, again: Callable[[float], Replay]) -> float | None:
    """A stiffer cloth's bending, if its replay fits the video as well and is clearly less creased.

    An outline does not show a corner that has flopped over. But people keep the attempts that end neatly.
    """
    if replay.fault or replay.overlap is None:
        return None
    least, found = _TIDIER * _creases(replay), None
    for bending in replay.tabletop.material.bending * np.array(_STIFFER):
        other = again(float(bending))
        if not other.fault and (other.overlap or 0) > replay.overlap - _ALIKE and _creases(other) < least:
            least, found = _creases(other), float(bending)
    return found


def _creases(replay: Replay) -> float:
    """m rad: the length of each edge, by the angle between its faces."""
    import trimesh  # It takes a second to import.

    assert replay.motion.played
    cloth = trimesh.Trimesh(replay.motion.played.settled, replay.tabletop.mesh.faces, process=False)
    lengths = np.linalg.norm(np.diff(cloth.vertices[cloth.face_adjacency_edges], axis=1)[:, 0], axis=1)
    return float(lengths @ cloth.face_adjacency_angles)


def stiffest_rope(rig: Rig, ropes: Sequence[Tabletop], settings: RopeSettings) -> float:
    """The most bending in the settings' range, in N m², at which most `ropes` keep their curves."""
    filled = settings.filled()
    (low, bending), friction = filled.bending or (0, 0), float(np.mean(filled.table_friction or 0))
    simulator = Simulator(rig, shared_solver(max(rope.vertices for rope in ropes)))

    def straightens(rope: Tabletop) -> bool:
        own = {"bending": (bending, bending), "table_friction": (friction, friction)}
        simulator.reset(laid := made_of(rope, settings.model_copy(update=own)), rig.start)
        return bool(np.abs(simulator.vertices - laid.positions()).max() > 2 * _NEAR)

    while bending > 2 * low and 2 * sum(map(straightens, ropes)) > len(ropes):
        bending /= 2
    return float(f"{bending:.2g}")


def _taught(goals: Sequence[tuple[Goal, list[int]]]) -> int:
    return sum(len(members) for _, members in goals)


def learn_task(replays: Sequence[Replay]) -> Lesson:
    """The goal that they share.

    An overlap is rough, above all from a wrist. So where several replays agree with their video, one that
    nearly does may teach too, if it ends as they do.
    """
    sure = {one.fit.name for one in replays if not one.fault}
    if len(sure) >= FEWEST_FOR_A_SPREAD:
        near = [one for one in replays if not one.fault or (one.ran and (one.overlap or 0) >= _NEARLY)]
        lesson = _lesson(replays, near)
        if lesson.task and 2 * sum(lesson.faults.get(name) == _UNLIKE for name in sure) <= len(sure):
            return lesson
    return _lesson(replays, [one for one in replays if not one.fault])


def _lesson(replays: Sequence[Replay], agreeing: Sequence[Replay]) -> Lesson:
    faults = {one.fit.name: one.fault for one in replays if one not in agreeing}
    if not agreeing:
        return Lesson(None, faults)
    places = spread_places(agreeing[0].tabletop)
    starts, ends = (
        [Outcome.of(one.tabletop, vertices.astype(np.float64), places) for one, vertices in pairs]
        for pairs in (
            [(one, one.tabletop.positions()) for one in agreeing],
            [(one, one.motion.played.settled) for one in agreeing if one.motion.played],
        )
    )
    goals = learn_goals(starts, ends)
    if len(ends) >= FEWEST_FOR_A_SPREAD and all(one.overlap is not None for one in agreeing):
        # These are successes, as their video shows. A goal that many of them miss asks for too much.
        looser = learn_goals(starts, ends, buried_in(ends))
        if _taught(goals) < min(MOST * len(ends), _taught(looser)):
            goals = looser
    teaching = [agreeing[k] for k in sorted(k for _, members in goals for k in members)]
    faults |= {one.fit.name: _UNLIKE for one in agreeing if one not in teaching}
    # Replays that land at random also fall into groups, so several groups need more than half.
    if len(teaching) < len(replays) * (MOST if len(goals) > 1 else 0.5):
        return Lesson(None, faults)
    task = Demonstrated(
        shape=agreeing[0].tabletop.shape,
        places=places.round(4).tolist(),
        goals=[goal for goal, _ in goals],
    )
    # One at the edge of its group may still miss the goal, and so would most attempts that followed it.
    reaching = [one for one in teaching if one.reaches(task)] or teaching
    faults |= {one.fit.name: "misses the goal that they set" for one in teaching if one not in reaching}
    return Lesson(task.model_copy(update={"episodes": tuple(one.fit.signature for one in reaching)}), faults)
