"""Fold a towel in half: each hand takes a near corner, and lays it on the far one."""

from collections.abc import Sequence

import numpy as np

from foldline.settings import draw
from foldline.sim1.motion.path import Detour, Floats, Path, bow
from foldline.sim1.motion.settings import MotionSettings
from foldline.sim1.objects.measures import PLUMB_SPACING, layer_heights
from foldline.sim1.rigs import Hand
from foldline.sim1.scene import Towel
from foldline.sim1.tasks.task import Task

FOOTPRINT = (0.45, 0.60)  # Of the flat towel's area
LEAST_DOUBLED = 0.8  # Of the footprint, with two layers or more
MOST_HEAPED = 0.15  # Of the footprint, with three or more
MOST_HEIGHT = 0.05  # m
MOST_CORNER_MISS = 0.15  # Of the side that was folded

_PHASES = {"reach": 20, "descend": 10, "close": 7, "carry": 36, "open": 7, "rise": 8, "return": 12}
_PAUSE = 0.15  # s for the servos to catch up before the fingers move, and after


def script(
    towel: Towel, hands: Sequence[Hand], duration: float, motion: MotionSettings, rng: np.random.Generator
) -> list[Path]:
    """Reach, pinch, carry over in an arc, let go and withdraw."""
    delays = rng.permutation([0.0, draw(rng, motion.arm_delay)])
    shares = np.array(list(_PHASES.values())) * rng.uniform(0.8, 1.2, len(_PHASES))
    lengths = shares / shares.sum() * (duration - delays.max() - 3 * _PAUSE)
    pauses = [_PAUSE * (phase in ("close", "carry", "open")) for phase in _PHASES]
    ends = np.cumsum(lengths + pauses)
    lift, sway = draw(rng, motion.lift) * towel.length, draw(rng, motion.sway)
    # Both hands drift together, or they would stretch the edge between them.
    drift = towel.point(sway * rng.choice([-1, 1]), 0, 0) - towel.point(0, 0, 0)
    overshoot = rng.uniform(-0.02, 0.01) * towel.length

    paths = []
    for side, hand, delay in zip((-1, 1), hands, delays, strict=True):
        when = dict(zip(_PHASES, np.column_stack([ends - lengths, ends]) + delay, strict=True))
        inset = rng.uniform(0.009, 0.016, 2)
        across, along = side * (towel.width / 2 - inset[0]), towel.length / 2 - inset[1]
        grasp = towel.point(across, -along, hand.radius + 0.001)
        release = towel.point(across, along + overshoot, hand.radius + rng.uniform(0.009, 0.014))
        up = np.array([0, 0, draw(rng, motion.hover)])
        opening, pitch = draw(rng, motion.opening), np.radians(draw(rng, motion.pitch_deg))
        rest, rest_pitch = hand.pinch_in_world[:3, 3], float(-np.arcsin(hand.pinch_in_world[2, 0]))

        path = Path(rest, rest_pitch, 0.0)
        path.move(*when["reach"], position=grasp + up, pitch=pitch, gap=opening, detour=_sway(sway, rng))
        path.move(_early(when["descend"]), when["descend"][1], position=grasp)
        path.move(*when["close"], gap=0.0)
        path.move(*when["carry"], position=release, detour=_arc(lift, drift))
        path.move(*when["open"], gap=opening)
        path.move(*when["rise"], position=release + up)
        back = _early(when["return"]), when["return"][1]
        paths.append(path.move(*back, position=rest, pitch=rest_pitch, detour=_sway(sway, rng)))
    return paths


def _early(phase: Floats) -> float:
    """A start that overlaps the phase before, so that the hand does not stop between them."""
    return float(phase[0] - 0.3 * (phase[1] - phase[0]))


def _sway(size: float, rng: np.random.Generator) -> Detour:
    heading = rng.uniform(0, 2 * np.pi)
    return bow(size * np.array([np.cos(heading), np.sin(heading), 1]))


def _arc(height: float, drift: Floats) -> Detour:
    return bow(drift + np.array([0, 0, height]))


def judge_shape(towel: Towel, vertices: np.ndarray) -> str | None:
    """Whether the towel lies folded in half, in either direction."""
    mesh = towel.mesh()
    layers = np.isfinite(layer_heights(mesh, vertices)).sum(axis=1)
    footprint = len(layers) * PLUMB_SPACING**2 / mesh.areas.sum()
    if footprint < FOOTPRINT[0] or np.mean(layers >= 3) > MOST_HEAPED or vertices[:, 2].max() > MOST_HEIGHT:
        return "crumpled"
    if footprint > FOOTPRINT[1] or np.mean(layers >= 2) < LEAST_DOUBLED:
        return "not_folded"
    places = np.array([[(0, 0), (1, 0)], [(0, 1), (1, 1)]]) * (towel.width, towel.length)
    corners = vertices[np.linalg.norm(mesh.rest - places[:, :, None], axis=3).argmin(axis=2), :2]
    misses = [
        np.linalg.norm(np.diff(corners, axis=axis), axis=2).max() / side
        for axis, side in enumerate((towel.length, towel.width))
    ]
    return "misaligned" if min(misses) > MOST_CORNER_MISS else None


TASK = Task(
    instructions=(
        "Fold the towel in half.",
        "Fold the towel away from you.",
        "Take the near corners of the towel and lay them on the far corners.",
        "Fold the cloth once, edge to edge.",
    ),
    script=script,
    judge_shape=judge_shape,
)
