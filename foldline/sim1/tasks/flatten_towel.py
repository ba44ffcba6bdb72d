"""Flatten a crumpled towel: take two corners, hold it up between them, and draw it out on to the table."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from foldline.sim1.motion.bout import LEANING_DEG, Bout
from foldline.sim1.motion.path import through
from foldline.sim1.motion.poses import POSITION, Floats
from foldline.sim1.motion.situation import Situation
from foldline.sim1.objects.measures import lie
from foldline.sim1.tabletop import INSET, Crumple, Tabletop
from foldline.sim1.tasks.task import Task

LEAST_FOOTPRINT = 0.9  # Of the flat towel's area
MOST_HEIGHT = 0.03  # m
TRIES = 3
_HAND_ROOM = 0.08  # m between two grasps, with less of which the hands get in each other's way
_CLEAR = 0.018  # m around a grasp, within which the fingers may take other cloth too


def arrange(towel: Tabletop, rng: np.random.Generator) -> Tabletop:
    """Lift it clear of the table by any point that is not near an edge, and drop it."""
    side = float(towel.size.max())
    drop = (*rng.uniform(-0.1, 0.1, 2) * side, rng.uniform(0.15, 0.25) * side)
    crumple = Crumple.model_validate({"place": rng.uniform(0.2, 0.8, 2).tolist(), "lift": side, "drop": drop})
    return towel.model_copy(update={"crumple": crumple})


def _best_corners(now: Situation) -> list[Floats]:
    """The two ends of a side that have the least other cloth at them, left one first."""
    towel, corners = now.tabletop, []
    for corner in np.array([(0, 0), (1, 0), (1, 1), (0, 1)]):
        place = corner * towel.size + (0.5 - corner) * 2 * 0.8 * INSET
        at, other = now.at(*place), np.linalg.norm(towel.mesh.rest - place, axis=1) > 3 * _CLEAR
        near = other & (np.linalg.norm((now.vertices - at)[:, :2], axis=1) < _CLEAR)
        corners.append((at, np.where(now.vertices[near, 2] > at[2], 1.0, 0.3).sum()))

    def cost(ends: tuple[tuple[Floats, float], ...]) -> float:
        apart = np.abs(ends[0][0] - ends[1][0])
        return (
            ends[0][1] + ends[1][1] + 200 * max(0, _HAND_ROOM - np.hypot(apart[0], apart[1] / 2)) - apart[0]
        )

    return sorted((at for at, _ in min(pairwise([*corners, corners[0]]), key=cost)), key=lambda at: at[0])


def script(now: Situation) -> Iterator[Floats]:
    """It spreads whatever it has caught, so a bad grasp still leaves the corners easier to get at."""
    towel = now.tabletop
    for _ in range(TRIES):
        grasps = _best_corners(now)
        yield (
            Bout(now, narrow=True)
            .pinch(grasps, steeper_deg=-15)
            .carry([at + np.array([0, 0, 0.03]) for at in grasps], share=0.15)
            .poses()
        )
        if all(len(held) for held in now.held):
            yield _spread(now).let_go().poses()
        else:
            middle = now.vertices.mean(axis=0)
            outward = [at + 0.3 * (at - middle) * (1, 1, 0) for at in now.poses[:, POSITION]]
            yield Bout(now).carry(outward, share=0.3).let_go().poses()
        if judge_shape(towel, now.vertices) is None:
            break
    yield Bout(now).go_home().poses()


def _spread(now: Situation) -> Bout:
    towel, (left, right) = now.tabletop, now.held
    apart = max(0.98 * np.linalg.norm(left[:, None] - right, axis=2).min(), _HAND_ROOM)
    along = (right.mean(axis=0) - left.mean(axis=0))[::-1] * (-1, 1)
    hanging = np.abs((towel.mesh.rest - left.mean(axis=0)) @ along).max() / max(np.linalg.norm(along), 1e-6)
    way = [(0.5, 1.08), (0.15, 0.8), (-0.35, 0.35), (-0.8, 0.012 / hanging)]
    paths = [[np.array([side * apart / 2, *hanging * np.array(stop)]) for stop in way] for side in (-1, 1)]
    up = [
        through([pose[:3], (pose[:3] + path[0]) / 2 * (1, 1, 1.3), path[0]])
        for pose, path in zip(now.poses, paths, strict=True)
    ]
    bout = Bout(now).carry([path[0] for path in paths], up, share=0.7, pitch_deg=LEANING_DEG)
    return bout.carry(
        [path[-1] for path in paths], [through(path) for path in paths], share=0.8, pitch_deg=60
    )


def judge_shape(towel: Tabletop, vertices: Floats) -> str | None:
    """Whether it covers nearly its whole area, either way up."""
    found = lie(towel.mesh, vertices)
    return "not_flat" if found.footprint < LEAST_FOOTPRINT or found.height > MOST_HEIGHT else None


TASK = Task(
    shape="towel",
    instructions=(
        "Flatten the towel.",
        "Spread the crumpled cloth out on the table.",
        "Take two corners of the towel and lay it flat.",
    ),
    script=script,
    judge_shape=judge_shape,
    arrange=arrange,
)
