"""Holds that do not follow from a pinch: those that a recording gives, and a fingertip's press."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from foldline.sim1.grasp import (
    GIVE,
    SAMPLES_A_SIDE,
    Grip,
    Hold,
    holds_along,
    holds_beside,
    layers_of,
    pleat_direction,
    rest_places,
)
from foldline.sim1.objects.body import Rope
from foldline.sim1.objects.triangles import barycentric_grid
from foldline.sim1.rigs import Hand
from foldline.sim1.tabletop import Tabletop

REACH = 0.06
"""m from the fingertips, within which a touch finds the object."""
DOUBT = 0.025  # m. Nearer to the table than this, a fitted arm may touch what the real one cleared.
TAUT = 1.005
"""Of the length of the object between two hands: the furthest that they draw apart."""
_STACK = 0.025  # m above and below the nearest layer, within which the others are taken too


@dataclass(frozen=True, kw_only=True)
class Touch:
    """What one hand is doing to the object."""

    kind: Literal["grasp", "press"]
    place: tuple[float, float] | None = None
    """m: the rest coordinates of the point that it takes. None takes the one nearest to its fingertips."""


def take(tabletop: Tabletop, vertices: NDArray[np.floating], hand: Hand, touch: Touch) -> Grip | None:
    """A grasp holds every layer at the fingertips. A press drags what is under them along the table.

    Either keeps the distance from the fingertips at which it found the object, since that is the fit's error.
    """
    body, weights = tabletop.body, barycentric_grid(SAMPLES_A_SIDE)
    if isinstance(body, Rope):
        weights = weights[weights[:, 2] == 0]
    points, tip, turn = (
        weights @ vertices[body.elements],
        hand.pinch_in_world[:3, 3],
        hand.pinch_in_world[:3, :3],
    )
    aim = tabletop.follow(vertices, np.array(touch.place)) if touch.place else tip
    distance = np.linalg.norm(points - aim, axis=2)
    if distance.min() > REACH:
        return None
    # A press's frame stays on the table, and level.
    origin, frame = (tip * (1, 1, 0), np.eye(3)) if touch.kind == "press" else (tip, turn)
    middle = points.reshape(-1, 3)[distance.argmin()]
    offsets, layers = points - middle, []
    aside = np.where(np.abs(offsets[..., 2]) < _STACK, np.linalg.norm(offsets[..., :2], axis=2), np.inf)
    taken = np.flatnonzero(aside.min(axis=1) < max(hand.radius + GIVE, body.spacing / SAMPLES_A_SIDE))
    for rows in (taken[layer] for layer in layers_of(body.elements[taken])):
        row, sample = np.unravel_index(aside[rows].argmin(), aside[rows].shape)
        place = offsets[rows[row], sample] @ frame
        layers.append(Hold(corners=body.elements[rows[row]], weights=weights[sample], place=place))
    if touch.kind == "press":
        between_tips = turn[:, 1] * (1, 1, 0) * (hand.gap + 4 * hand.radius)
        more = holds_beside(body, vertices, layers[0], frame, between_tips)
    else:
        more = holds_along(tabletop, vertices, layers[0], frame, pleat_direction(hand))
    held = rest_places(body, layers)
    return Grip(kind=touch.kind, holds=layers + more, held=held, error=middle - origin, first_turn=turn)
