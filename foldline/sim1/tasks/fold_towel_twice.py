"""Fold a towel in half, and then take the crease by its ends and fold it the same way again."""

from collections.abc import Iterator

import numpy as np

from foldline.sim1.arrays import Floats
from foldline.sim1.motion.bout import Bout
from foldline.sim1.motion.situation import Situation
from foldline.sim1.objects.measures import top_view
from foldline.sim1.tabletop import INSET, Tabletop
from foldline.sim1.tasks import fold_towel
from foldline.sim1.tasks.task import Task

FOOTPRINT = (0.21, 0.33)  # Of the flat towel's area
LEAST_FOURFOLD = 0.6  # Of the footprint, with four layers or more
MOST_HEAPED = 0.15  # Of the footprint, with five or more
MOST_HEIGHT = 0.06  # m
_PUSHED_OUT = 0.002  # m by which the second fold moves the edge of the layer inside it
_TWO_LAYERS = 0.003  # m. The crease stands higher, and gives way under a finger.
_SHORT = 0.01  # m from the far edge, where a held crease is let go so that its loop ends there


def script(now: Situation) -> Iterator[Floats]:
    """The second fold goes by where the first has left the towel."""
    yield fold_towel.fold_in_half(now, _PUSHED_OUT).poses()
    towel, grasps = now.tabletop, []
    for line in _sides(now):
        across, along, _ = line[line[:, 1].argmin()]
        grasps.append(towel.point(across, along + now.rng.uniform(0.006, 0.01), _TWO_LAYERS))
    yield fold_towel.carry_over(now, Bout(now, narrow=True), grasps, _far_edge(now), share=0.8).poses()
    # Two layers are stiff enough to push the towel along the table, so the hands aim again.
    yield Bout(now, narrow=True).carry(_far_edge(now), share=0.2).let_go().go_home().poses()


def _sides(now: Situation) -> list[Floats]:
    """For each hand, [N, 3] m along its side of the towel, in the frame in which that was laid out."""
    towel, along = now.tabletop, np.linspace(0, now.tabletop.length, 41)
    return [towel.local(np.array([now.at(u, v) for v in along])) for u in (INSET, towel.width - INSET)]


def _far_edge(now: Situation) -> list[Floats]:
    """Where each hand lets go of the crease."""
    places = []
    for line, hand in zip(_sides(now), now.hands, strict=True):
        across, along, _ = max(line[[0, -1]], key=lambda end: end[1])
        places.append(now.tabletop.point(across, along - _SHORT, hand.radius + 0.018))
    return places


def judge_shape(towel: Tabletop, vertices: Floats) -> str | None:
    """Whether the towel lies in four layers, however the creases run."""
    found = top_view(towel.mesh, vertices)
    if found.footprint < FOOTPRINT[0] or found.layered(5) > MOST_HEAPED or found.height > MOST_HEIGHT:
        return "crumpled"
    return "not_folded" if found.footprint > FOOTPRINT[1] or found.layered(4) < LEAST_FOURFOLD else None


TASK = Task(
    shape="towel",
    instructions=(
        "Fold the towel in half, and then in half again.",
        "Fold the towel twice, away from you.",
        "Fold the cloth into a strip of four layers.",
    ),
    script=script,
    script_arms=2,
    judge_shape=judge_shape,
    locate=fold_towel.locate,
)
