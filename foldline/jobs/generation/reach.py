"""Whether a job's scenes lie on the table and in reach. It takes only kinematics, and no physics."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from foldline.jobs.job import Job
from foldline.jobs.runs.plan import Stream, plan_attempt, random_numbers
from foldline.real2sim.twin.record import Twin
from foldline.sim1.arrays import Floats
from foldline.sim1.filters import Commands, joint_at_fault, judge_motion
from foldline.sim1.motion.ik import solve_joints
from foldline.sim1.motion.poses import PITCH, POSITION, poses_of
from foldline.sim1.motion.situation import Situation
from foldline.sim1.rigs import Rig
from foldline.sim1.tabletop import Tabletop
from foldline.sim1.tasks import task_names

LONG_JOB = 20
"""Episodes. A shorter job shows its own rejections soon enough."""

_SCENES = 12
_MOST_MISSED = 2  # Of the scenes
_FPS = 5
_SHIFTS = (0.05, -0.05, 0.1, -0.1, 0.15, 0.2, 0.3, 0.45)  # m towards the bases
_PITCH = np.radians(60)
_BASE_RADIUS = 0.04  # m, which any arm's base covers

_Grasps = dict[int, Floats]
"""By arm, where it first takes the object, in shares of the width and the length."""


def reach_notes(job: Job) -> list[str]:
    """A warning if many of the job's first scenes cannot be done, with a better place for the object."""
    rig, scene = job.recipe.bare_rig(), job.recipe.scene
    tabletops, grasps = [plan_attempt(job, index).tabletop for index in range(_SCENES)], _seen_grasps(job)
    misplaced = Counter(fault for one in tabletops if (fault := _misplaced(rig, one)))
    if misplaced.total() > _MOST_MISSED:
        return [
            f"In {misplaced.total()} of the first {_SCENES} scenes the object "
            f"{misplaced.most_common()[0][0]}. "
            "Check its size and place in [scene], and the table and the bases in [setup]."
        ]
    faults = Counter(_faults(job, rig, tabletops, grasps))
    if faults.total() <= _MOST_MISSED:
        return []
    found = f"{faults.total()} of the first {_SCENES} scenes are out of reach. {faults.most_common()[0][0]}"
    ranges = np.array([scene.x, scene.y], float)
    to_bases = np.mean([(base.x, base.y) for base in rig.bases.values()], axis=0) - ranges.mean(axis=1)
    for shift in np.outer(_SHIFTS, to_bases / max(float(np.linalg.norm(to_bases)), 1e-9)).round(2):
        moved = [one.model_copy(update={"x": one.x + shift[0], "y": one.y + shift[1]}) for one in tabletops]
        if not any(_misplaced(rig, one) for one in moved) and not list(_faults(job, rig, moved, grasps, 1)):
            x, y = (ranges + shift[:, None]).round(3).tolist()
            return [f"{found} All {_SCENES} are in reach with --set scene.x='{x}' --set scene.y='{y}'."]
    return [
        f"{found} Moving the object does not mend it. Check its size in [scene], and the bases in [setup]."
    ]


def _misplaced(rig: Rig, tabletop: Tabletop) -> str:
    """What is wrong with where the object is laid out, or empty."""
    points, (low, high) = tabletop.positions()[:, :2], np.reshape(rig.table, (2, 2)).T
    if (points < low).any() or (points > high).any():
        return "reaches past the table's edge"
    bases = np.array([(base.x, base.y) for base in rig.bases.values()])
    under = np.linalg.norm(points[:, None] - bases, axis=2).min() < _BASE_RADIUS
    return "lies under an arm's base" if under else ""


def _seen_grasps(job: Job) -> _Grasps:
    """The medians over the twin's episodes, if the motion is taken from those."""
    recipe, shares = job.recipe, dict[int, list[Floats]]()
    if recipe.reference.twin and recipe.motion.source == "demos" and not recipe.motion.demos.path:
        for fit in Twin.load(Path(recipe.reference.twin)).episodes:
            for contact in fit.contacts:
                if fit.tabletop and contact.place:
                    shares.setdefault(contact.arm, []).append(contact.place / fit.tabletop.size.clip(1e-9))
    return {arm: np.median(seen, axis=0) for arm, seen in shares.items()}


def _faults(
    job: Job, rig: Rig, tabletops: Sequence[Tabletop], grasps: _Grasps, most: int = _SCENES
) -> Iterator[str]:
    """A sentence for each scene in which a hand misses its path, up to `most` of them."""
    for index, tabletop in enumerate(tabletops):
        # A user's script is run only by workers. A heap's shape is not known without physics.
        known = job.recipe.motion.source == "script" and job.recipe.task in task_names()
        if known and not tabletop.crumple:
            poses = _scripted(job, rig, tabletop, index)
        else:
            poses = _touching(rig, tabletop, grasps)
        joints, misses = solve_joints(rig, rig.start, poses, _FPS)
        commands = Commands(poses=poses, joints=joints, misses=misses, fps=_FPS)
        if (reason := judge_motion(rig, commands, joints[:0], ())) in ("out_of_reach", "joint_limit"):
            yield joint_at_fault(rig, commands, reason)
            if not (most := most - 1):
                return


def _scripted(job: Job, rig: Rig, tabletop: Tabletop, index: int) -> Floats:
    """[T, arms, 7] the script's moves until it first looks at what they did."""
    home, motion = poses_of(rig, [rig.start])[0], job.recipe.motion
    now = Situation(
        tabletop=tabletop,
        motion=motion,
        fps=_FPS,
        rng=random_numbers(job.recipe.seed, index, Stream.MOTION),
        hands=rig.hands(rig.start),
        home=home,
        duration=float(np.mean(motion.duration)),
        poses=home,
        vertices=tabletop.positions(),
        held=tuple(np.zeros((0, tabletop.body.rest.shape[1])) for _ in rig.arms),
    )
    return next(job.task.script(now), home[None]) if job.task.script else home[None]


def _touching(rig: Rig, tabletop: Tabletop, grasps: _Grasps) -> Floats:
    """[T, arms, 7] each hand coming down on its grasp. With none known, the nearest goes to the middle."""
    home, vertices = poses_of(rig, [rig.start])[0], tabletop.positions()
    bases, goal = np.array([hand.base for hand in rig.hands(rig.start)]), home.copy()
    nearest = int(np.linalg.norm(bases - vertices.mean(axis=0), axis=1).argmin())
    for arm, shares in (grasps or {nearest: np.full(2, 0.5)}).items():
        place = (shares * tabletop.size)[: tabletop.body.rest.shape[1]]
        goal[arm, POSITION], goal[arm, PITCH] = tabletop.follow(vertices, place), _PITCH
    return np.linspace(home, goal, 2 * _FPS)
