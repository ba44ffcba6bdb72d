"""Fold a towel in half: each hand takes a near corner, and lays it on the far one."""

from collections.abc import Sequence

import numpy as np

from foldline.settings import draw
from foldline.sim1.motion.path import Path, bow
from foldline.sim1.motion.picking import pick_and_place, timetables
from foldline.sim1.motion.settings import MotionSettings
from foldline.sim1.objects.measures import PLUMB_SPACING, layer_heights
from foldline.sim1.rigs import Hand
from foldline.sim1.tabletop import Tabletop
from foldline.sim1.tasks.task import Task

FOOTPRINT = (0.45, 0.60)  # Of the flat towel's area
LEAST_DOUBLED = 0.8  # Of the footprint, with two layers or more
MOST_HEAPED = 0.15  # Of the footprint, with three or more
MOST_HEIGHT = 0.05  # m
MOST_CORNER_MISS = 0.15  # Of the side that was folded


def script(
    towel: Tabletop,
    vertices: np.ndarray,
    hands: Sequence[Hand],
    duration: float,
    motion: MotionSettings,
    rng: np.random.Generator,
) -> list[Path]:
    """Reach, pinch, carry over in an arc, let go and withdraw."""
    whens = timetables(duration, motion, rng)
    # Both hands drift together, or they would stretch the edge between them.
    drift = draw(rng, motion.sway) * rng.choice([-1, 1])
    arc = bow(towel.point(drift, 0, draw(rng, motion.lift) * towel.length) - towel.point(0, 0, 0))
    overshoot = rng.uniform(-0.02, 0.01) * towel.length
    near_corners = towel.mesh.rest[_corners(towel)[0]] - (towel.width / 2, towel.length / 2)

    paths = []
    for corner, hand, when in zip(near_corners, hands, whens, strict=True):
        across, along = corner - np.sign(corner) * rng.uniform(0.009, 0.016, 2)
        grasp = towel.point(across, along, hand.radius + 0.001)
        release = towel.point(across, overshoot - along, hand.radius + rng.uniform(0.009, 0.014))
        pitch = np.radians(draw(rng, motion.pitch_deg))
        paths.append(pick_and_place(hand, when, grasp, release, arc, motion, rng, pitch=pitch))
    return paths


def _corners(towel: Tabletop) -> np.ndarray:
    """[near or far, left or right] the vertices nearest to the corners of its bounding rectangle."""
    places = np.array([[(0, 0), (1, 0)], [(0, 1), (1, 1)]]) * (towel.width, towel.length)
    return np.linalg.norm(towel.mesh.rest - places[:, :, None], axis=3).argmin(axis=2)


def judge_shape(towel: Tabletop, vertices: np.ndarray) -> str | None:
    """Whether the towel lies folded in half, in either direction."""
    mesh = towel.mesh
    layers = np.isfinite(layer_heights(mesh, vertices)).sum(axis=1)
    footprint = len(layers) * PLUMB_SPACING**2 / mesh.areas.sum()
    if footprint < FOOTPRINT[0] or np.mean(layers >= 3) > MOST_HEAPED or vertices[:, 2].max() > MOST_HEIGHT:
        return "crumpled"
    if footprint > FOOTPRINT[1] or np.mean(layers >= 2) < LEAST_DOUBLED:
        return "not_folded"
    corners = vertices[_corners(towel), :2]
    misses = [
        np.linalg.norm(np.diff(corners, axis=axis), axis=2).max() / side
        for axis, side in enumerate((towel.length, towel.width))
    ]
    return "misaligned" if min(misses) > MOST_CORNER_MISS else None


TASK = Task(
    shape="towel",
    instructions=(
        "Fold the towel in half.",
        "Fold the towel away from you.",
        "Take the near corners of the towel and lay them on the far corners.",
        "Fold the cloth once, edge to edge.",
    ),
    script=script,
    judge_shape=judge_shape,
)
