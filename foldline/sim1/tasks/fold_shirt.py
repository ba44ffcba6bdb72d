"""Fold a T-shirt that lies with its hem nearest: both sleeves in, and then the hem up to the shoulders."""

from collections.abc import Iterator

import numpy as np

from foldline.settings import draw
from foldline.sim1.arrays import Floats
from foldline.sim1.motion.bout import LEANING_DEG, Bout
from foldline.sim1.motion.path import bow
from foldline.sim1.motion.situation import Situation
from foldline.sim1.objects.measures import top_view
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
_FLAP = 7.6  # Bending lengths. A shorter flap of two layers springs back.
_HAND_ROOM = 0.036  # m between the fingertips as they let the cuffs go
# m: heights at which fingers catch the back too, and the front alone. On the hem, the first drags it taut.
_BOTH_LAYERS, _FRONT = 0.003, 0.0045


def _place(shirt: Tabletop, across: float, along: float) -> Floats:
    return np.array([0.5 + across, along]) * shirt.size


def _fold_sleeves(now: Situation) -> Bout:
    """As far as the cloth's stiffness needs, and slanting towards the hem, which keeps its corners clear."""
    shirt, rng, fabric = now.tabletop, now.rng, now.tabletop.body.material
    travel = 2 * _FLAP * np.cbrt(fabric.bending / (9.81 * fabric.density))
    cuff = _CUFF[0] * shirt.width
    inward = np.clip(travel, cuff - 0.07 * shirt.width, cuff - _HAND_ROOM / 2)
    down = np.clip(np.sqrt(max(travel**2 - inward**2, 0)), 0.1 * shirt.length, 0.15 * shirt.length)
    cuffs, inside = [], []
    for side, hand in zip(_SIDES, now.hands, strict=True):
        cuffs.append(now.at(*_place(shirt, side * _CUFF[0], _CUFF[1] + rng.uniform(-0.015, 0.015))))
        across = side * (cuff - inward + rng.uniform(-0.002, 0.002))
        inside.append(shirt.point(across, shirt.local(cuffs[-1])[1] - down, hand.radius + 0.014))
    arc = bow(np.array([0, 0, draw(rng, now.motion.lift) * np.hypot(inward, down)]))
    bout = Bout(now, narrow=True).pinch([np.append(at[:2], _BOTH_LAYERS) for at in cuffs])
    return bout.carry(inside, [arc, arc], share=0.6, pitch_deg=LEANING_DEG).let_go()


def _hem_grasp(now: Situation, arm: int) -> Floats:
    """The point nearest to this hand's corner of the hem on which the folded side does not lie."""
    shirt = now.tabletop
    shares = _SIDES[arm] * np.linspace(_BODY - INSET / shirt.width, 0.4 * _BODY, 16)
    points = np.array(
        [np.append(now.at(*_place(shirt, s, INSET / shirt.length))[:2], _FRONT) for s in shares]
    )
    covered = (now.buried(points, now.hands[arm]) - _FRONT).clip(min=0)
    return points[np.argmax(_SIDES[arm] * shirt.local(points)[:, 0] - 10 * covered)]


def script(now: Situation) -> Iterator[Floats]:
    """Both sleeves at once, and then the hem: a short flap rolls open unless something soon lies on it."""
    shirt = now.tabletop
    yield _fold_sleeves(now).poses()
    corners = [_hem_grasp(now, arm) for arm in range(2)]
    top = (_SHOULDER - 0.5 + now.rng.uniform(-0.005, 0.02)) * shirt.length - INSET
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
    found, body = top_view(shirt.mesh, vertices), 2 * _BODY * shirt.width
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
    script_arms=2,
    judge_shape=judge_shape,
    size=(1.75, 1.3),
    vertices=32,  # With fewer, a sleeve is too few faces long to stay folded.
    locate=lambda carried: Shown(grasps=((0.5 - _CUFF[0], _CUFF[1]), (0.5 + _CUFF[0], _CUFF[1]))),
)
