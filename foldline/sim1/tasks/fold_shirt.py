"""Fold a shirt that lies with its hem nearest: both sleeves in, and then the hem up to the shoulders."""

from collections.abc import Iterator
from dataclasses import dataclass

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

_SIDES = {"left": -1, "right": 1}
# The child's right half, in shares of its width from the middle, and of its length. They stand in for the
# landmarks of a mesh that has no openings, such as the outline that a twin sees.
_CHILDS = {"hem": (0.29, 0.0), "armpit": (0.29, 0.66), "cuff": (0.455, 0.68), "shoulder": (0.3, 0.94)}
_HAND_ROOM = 0.05  # m between the fingertips as they let the cuffs go
_FLAP = 0.08  # m from the cuff to the fold, under which a sleeve is too short to lie down
_SLACK = 0.025  # m of a sleeve that its fold and the fingers take up


@dataclass(frozen=True, kw_only=True)
class _Half:
    """One half's landmarks in rest coordinates, as complex numbers."""

    side: int
    hem: complex
    armpit: complex
    cuff: complex
    shoulder: complex


def _halves(shirt: Tabletop) -> list[_Half]:
    def place(part: str, name: str) -> complex:
        across, along = _CHILDS[part]
        usual = (0.5 + _SIDES[name] * across) * shirt.width, along * shirt.length
        return complex(*shirt.mesh.landmarks.get(f"{part}_{name}", usual))

    return [
        _Half(side=side, **{part: place(part, name) for part in _CHILDS}) for name, side in _SIDES.items()
    ]


def _over_the_hem(half: _Half) -> complex:
    """Where this corner of the hem belongs: on the shoulder, and no further out than the hem is."""
    return complex(
        half.side * min(half.side * half.hem.real, half.side * half.shoulder.real), half.shoulder.imag
    )


def _sleeve_fold(shirt: Tabletop, half: _Half, grasp: complex, middle: float) -> complex:
    """Where `grasp` lands. The fold runs down from the shoulder, and slants if the sleeve is long."""
    body, side = abs(half.hem.real - middle), half.side
    insets, slants = np.meshgrid(np.linspace(0, 0.6, 25), np.radians(np.linspace(-5, 35, 21)))
    starts = (half.shoulder - side * body * insets).reshape(-1, 1)
    outward = (side * np.exp(1j * side * slants)).reshape(-1, 1)
    places = np.append(shirt.mesh.rest @ (1, 1j), grasp)
    beyond = ((places - starts) / outward).real.clip(min=0)
    folded = places - 2 * beyond * outward
    landing, reach = folded[:, -1], (side * (folded.real - middle)).max(axis=1)
    faults = (
        (reach - body).clip(min=0)
        + 3 * (_HAND_ROOM / 2 - side * (landing.real - middle)).clip(min=0)
        + (0.15 * shirt.length - landing.imag).clip(min=0)
        + (_FLAP - beyond[:, -1]).clip(min=0)
        + 2 * beyond[:, np.abs(places - half.hem).argmin()]
        + 0.2 * body * insets.ravel()
    )
    return complex(landing[faults.argmin()])


def _fold_sleeves(now: Situation, halves: list[_Half]) -> Bout:
    shirt, middle, cuffs, inside = now.tabletop, sum(half.hem.real for half in halves) / 2, [], []
    for half, hand in zip(halves, now.hands, strict=True):
        inward = (half.armpit + half.shoulder) / 2 - half.cuff
        grasp = half.cuff + inward / abs(inward) * complex(1.2 * INSET, now.rng.uniform(-0.005, 0.005))
        travel = _sleeve_fold(shirt, half, grasp, middle) - grasp
        travel *= 1 - _SLACK / abs(travel)
        cuffs.append(now.at(grasp.real, grasp.imag) * (1, 1, 0))
        inside.append(
            cuffs[-1] + shirt.point(travel.real, travel.imag, hand.radius + 0.014) - shirt.point(0, 0, 0)
        )
    height = draw(now.rng, now.motion.lift) * np.linalg.norm(np.subtract(inside, cuffs), axis=1).mean()
    arc, close = bow(np.array([0, 0, height])), np.linalg.norm(inside[0] - inside[1]) < 0.15
    bout = Bout(now, narrow=True).pinch(cuffs)
    return bout.carry(inside, [arc, arc], share=0.6, pitch_deg=LEANING_DEG if close else None).let_go()


def _fold_hem(now: Situation, halves: list[_Half]) -> Bout:
    corners, shoulders, overshoot = [], [], now.rng.uniform(-0.005, 0.02) * now.tabletop.length
    for half, hand in zip(halves, now.hands, strict=True):
        grasp = half.hem + INSET * complex(-half.side, 1)
        corners.append(now.at(grasp.real, grasp.imag) * (1, 1, 0))
        along = half.shoulder.imag - now.tabletop.length / 2 + overshoot - INSET
        shoulders.append(now.tabletop.point(now.tabletop.local(corners[-1])[0], along, hand.radius + 0.03))
    return fold_over(now, Bout(now, narrow=True), corners, shoulders)


def script(now: Situation) -> Iterator[Floats]:
    """Both sleeves at once, and then the hem."""
    halves = _halves(now.tabletop)
    yield _fold_sleeves(now, halves).poses()
    yield _fold_hem(now, halves).go_home().poses()


def judge_shape(shirt: Tabletop, vertices: Floats) -> str | None:
    """Whether it lies in a rectangle of the body's width and half its length, hem to shoulders."""
    halves = _halves(shirt)
    hem, shoulders = (
        np.array([shirt.follow(vertices, np.array([at.real, at.imag]))[:2] for at in pair])
        for pair in ([half.hem for half in halves], map(_over_the_hem, halves))
    )
    across = (shoulders[1] - shoulders[0]) / np.linalg.norm(shoulders[1] - shoulders[0])
    width, length = np.ptp(vertices[:, :2] @ np.array([across, across[::-1] * (-1, 1)]).T, axis=0)
    found, body = top_view(shirt.mesh, vertices), abs(halves[1].hem - halves[0].hem)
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
    garments_only=True,
    judge_shape=judge_shape,
    size=(1.75, 1.3),
    vertices=32,  # With fewer, a sleeve is too few faces long to stay folded.
    locate=lambda carried: Shown(grasps=((0.075, 0.7), (0.925, 0.7))),
)
