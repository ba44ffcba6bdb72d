"""Fold a T-shirt that lies with its hem nearest: both sleeves in, and then the hem up to the shoulders."""

from collections.abc import Iterator

import numpy as np

from foldline.sim1.motion.bout import Bout
from foldline.sim1.motion.poses import Floats
from foldline.sim1.motion.situation import Situation
from foldline.sim1.objects.measures import lie
from foldline.sim1.tabletop import INSET, Tabletop
from foldline.sim1.tasks.fold_towel import fold_over
from foldline.sim1.tasks.task import Shown, Task

MOST_WIDTH = 1.2  # Of the hem's
MOST_LENGTH = 0.62  # Of its own
LEAST_FOOTPRINT = 0.8  # Of half the body's
MOST_HEM_MISS = 0.2  # Of its length, from each corner of the hem to its shoulder
MOST_HEIGHT = 0.07  # m

# In shares of the width from the middle, and of the length from the hem. They suit the built-in shirt.
_BODY, _CUFF, _SHOULDER = 0.29, (0.425, 0.7), 0.94
_SIDES = (-1, 1)
_REACHES = (0.01, -0.02, -0.05)  # Where a cuff is laid, on each try
_GLANCE, _CREEP = 0.3, 0.005  # s between looks at the sleeves, and m/s below which they will stay
_TWO_LAYERS = 0.006  # m by which the front may stand above a grasp


def _place(shirt: Tabletop, across: float, along: float) -> Floats:
    return np.array([0.5 + across, along]) * shirt.size


def _both_layers(point: Floats) -> Floats:
    """Low enough to catch the back as well as the front."""
    return np.append(point[:2], 0.003)


def _cuff(now: Situation, arm: int, along: float = 0.0) -> Floats:
    return now.at(*_place(now.tabletop, _SIDES[arm] * _CUFF[0], _CUFF[1] + along))


def _fold_sleeve(now: Situation, arm: int, reach: float) -> Bout:
    """Slanting towards the hem, which keeps the crease off the hem's corner."""
    shirt, rng, side = now.tabletop, now.rng, _SIDES[arm]
    cuff = _cuff(now, arm, rng.uniform(-0.015, 0.015))
    across = side * (reach + rng.uniform(-0.01, 0.01)) * shirt.width
    inside = shirt.point(across, shirt.local(cuff)[1] - 0.06 * shirt.length, now.hands[arm].radius + 0.014)
    clear = now.at(*_place(shirt, side * _BODY, 0)) + np.array([0, 0, 0.1])
    grasps, releases, aside = (
        [at if hand == arm else None for hand in range(2)] for at in (_both_layers(cuff), inside, clear)
    )
    return fold_over(now, Bout(now, narrow=True), grasps, releases, share=0.6).carry(aside, share=0.35)


def _hem_grasp(now: Situation, arm: int) -> Floats:
    """The point nearest to this hand's corner of the hem on which the folded side does not lie."""
    shirt = now.tabletop
    shares = _SIDES[arm] * np.linspace(_BODY - INSET / shirt.width, 0.4 * _BODY, 16)
    points = np.array([_both_layers(now.at(*_place(shirt, s, INSET / shirt.length))) for s in shares])
    covered = (now.buried(points, now.hands[arm]) - _TWO_LAYERS).clip(min=0)
    return points[np.argmax(_SIDES[arm] * shirt.local(points)[:, 0] - 10 * covered)]


def _sticks_out(now: Situation, arm: int) -> bool:
    return bool(abs(now.tabletop.local(_cuff(now, arm))[0]) > 0.8 * _BODY * now.tabletop.width)


def _watch(now: Situation) -> Iterator[Floats]:
    """Keep still for as long as a crease is rolling open."""
    for _ in range(8):
        before = now.vertices
        yield np.repeat(now.poses[None], round(_GLANCE * now.fps), axis=0)
        if np.abs(now.vertices - before).max() < _CREEP * _GLANCE:
            return


def script(now: Situation) -> Iterator[Floats]:
    """A sleeve at a time. A short flap of stiff cloth springs back, and is then taken further."""
    shirt, order = now.tabletop, now.rng.permutation(2)
    for reach in _REACHES:
        out = [arm for arm in order if _sticks_out(now, arm)]
        for arm in out:
            yield _fold_sleeve(now, arm, reach).poses()
        if out:
            yield from _watch(now)

    corners = [_hem_grasp(now, arm) for arm in range(2)]
    top = (_SHOULDER - 0.5 + now.rng.uniform(-0.02, 0.01)) * shirt.length - INSET
    shoulders = [shirt.point(shirt.local(corner)[0], top, now.hands[0].radius + 0.03) for corner in corners]
    yield fold_over(now, Bout(now, narrow=True), corners, shoulders).go_home().poses()


def judge_shape(shirt: Tabletop, vertices: Floats) -> str | None:
    """Whether it lies in a rectangle of the body's width and half its length, hem to shoulders."""
    hem, shoulders = (
        np.array([shirt.follow(vertices, _place(shirt, side * _BODY, along))[:2] for side in _SIDES])
        for along in (0, _SHOULDER)
    )
    across = (shoulders[1] - shoulders[0]) / np.linalg.norm(shoulders[1] - shoulders[0])
    width, length = np.ptp(vertices[:, :2] @ np.array([across, across[::-1] * (-1, 1)]).T, axis=0)
    found, body = lie(shirt.mesh, vertices), 2 * _BODY * shirt.width
    if length > MOST_LENGTH * shirt.length:
        return "not_folded"
    if width > MOST_WIDTH * body:
        return "sleeves_out"
    covered = found.footprint * shirt.mesh.areas.sum()
    if covered < LEAST_FOOTPRINT * body * shirt.length / 2 or found.height > MOST_HEIGHT:
        return "crumpled"
    return (
        "misaligned" if np.linalg.norm(hem - shoulders, axis=1).max() > MOST_HEM_MISS * shirt.length else None
    )


TASK = Task(
    shape="t_shirt",
    instructions=(
        "Fold the shirt.",
        "Fold the sleeves in, and then fold the shirt in half.",
        "Tuck in both sleeves, and bring the hem up to the shoulders.",
    ),
    script=script,
    judge_shape=judge_shape,
    size=(1.75, 1.3),
    locate=lambda carried: Shown(grasps=((0.5 - _CUFF[0], _CUFF[1]), (0.5 + _CUFF[0], _CUFF[1]))),
)
