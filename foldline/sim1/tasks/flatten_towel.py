"""Flatten a crumpled towel: take two corners, hold it up between them, and draw it out on to the table."""

from collections.abc import Iterator

import numpy as np

from foldline.sim1.arrays import Floats
from foldline.sim1.motion.bout import LEANING_DEG, Bout
from foldline.sim1.motion.heaps import HAND_ROOM, TRIES, best_grasps, hanging_length, like_pairs
from foldline.sim1.motion.path import through
from foldline.sim1.motion.situation import Situation
from foldline.sim1.objects.measures import top_view
from foldline.sim1.tabletop import Crumple, Tabletop
from foldline.sim1.tasks.task import Task

LEAST_FOOTPRINT = 0.9  # Of the flat towel's area
MOST_HEIGHT = 0.03  # m


def arrange(towel: Tabletop, rng: np.random.Generator) -> Tabletop:
    """Lift it clear of the table by any point that is not near an edge, and drop it."""
    side = float(towel.size.max())
    drop = (*rng.uniform(-0.1, 0.1, 2) * side, rng.uniform(0.15, 0.25) * side)
    crumple = Crumple.model_validate({"place": rng.uniform(0.2, 0.8, 2).tolist(), "lift": side, "drop": drop})
    return towel.model_copy(update={"crumple": crumple})


def script(now: Situation) -> Iterator[Floats]:
    """It spreads whatever it has caught, so a poor grasp still leaves the corners easier to get at."""
    missed, size = list[Floats](), now.tabletop.size
    sides = like_pairs(np.array([(0, 0), (size[0], 0)]), size, turned=True)
    for _ in range(TRIES):
        grasps = list(best_grasps(now, sides, missed)[1])
        yield Bout(now, narrow=True).pinch(grasps, steeper_deg=-10).poses()
        missed += [at for at, held in zip(grasps, now.held, strict=True) if not len(held)]
        if all(len(held) for held in now.held):
            yield _spread(now).let_go().poses()
        else:
            yield Bout(now).let_go().poses()
        if judge_shape(now.tabletop, now.vertices) is None:
            break
    yield Bout(now).go_home().poses()


def _spread(now: Situation) -> Bout:
    towel, (left, right) = now.tabletop, now.held
    # What is held lies some way up the fingers, which lean apart.
    behind = sum(
        np.linalg.norm(now.at(*held[0]) - pose[:3]) for held, pose in zip(now.held, now.poses, strict=True)
    )
    taut = 0.97 if len(left) == len(right) == 1 else 0.85  # With more layers, it is wound round itself.
    apart = max(taut * np.linalg.norm(left[:, None] - right, axis=2).min() - behind, HAND_ROOM)
    hanging = hanging_length(towel, left.mean(axis=0), right.mean(axis=0))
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
    found = top_view(towel.mesh, vertices)
    return "not_flat" if found.footprint < LEAST_FOOTPRINT or found.height > MOST_HEIGHT else None


TASK = Task(
    shape="towel",
    instructions=(
        "Flatten the towel.",
        "Spread the crumpled cloth out on the table.",
        "Take two corners of the towel and lay it flat.",
    ),
    script=script,
    script_arms=2,
    judge_shape=judge_shape,
    arrange=arrange,
)
