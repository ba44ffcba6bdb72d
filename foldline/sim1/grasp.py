"""Taking hold. Friction alone lets cloth creep out, so pins clamp a patch, and slip at Coulomb's limit.

This chooses the patch, once for each grasp. `batch/grips.py` carries it from then on.
"""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from foldline.sim1.arrays import Floats
from foldline.sim1.objects.body import Body, Cloth, Rope
from foldline.sim1.objects.triangles import barycentric_grid, unit
from foldline.sim1.rigs.rig import Hand
from foldline.sim1.tabletop import Tabletop

RELEASE = 0.003  # m. Fingers let go when they open this much wider than where they take hold.
PAD_LENGTH = 0.025  # m from the fingertip
GIVE = 0.003  # m around a pad: pile and wrinkles that the mesh's surface does not have
MOST_LAYERS = 8
SAMPLES_A_SIDE = 6  # Of an element, among which a point is looked for
TUCK = 0.006  # m by which closing fingers draw flat cloth up between them
SQUEEZED = 0.7  # Of its thickness, which the object keeps between the fingers
_CROWDED = 0.6  # Of the mesh's spacing. Pins that are nearer together would fight over an element's corners.
_MOST_MOMENT = 8  # N·m that a grip passes on, for each N·m of the cloth's flexural rigidity
_MOST_PULL = 60  # m/s² that it gives a vertex. More would drive it through other layers.
_SAMPLE_SPACING = 0.0015  # m


@dataclass(frozen=True, kw_only=True, eq=False)
class Hold:
    """One point of the object, in an element with these corners and barycentric weights."""

    corners: NDArray[np.int32]
    weights: Floats
    place: Floats
    """[3] m, in the hand's frame."""
    limit: float = 0.0
    """N: the pull on all of its hand's holds at which they slip together."""
    couple: bool = False
    """Whether it is no point, but a line that turns with the hand, with no more force than its `limit`."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Grip:
    """What one hand has just taken."""

    kind: Literal["pinch", "grasp", "press"]
    holds: list[Hold]
    held: Floats
    """The rest coordinates of its point in each layer."""
    least_gap: float = 0.0
    """m at which it stops the fingers."""
    bite: float = 0.0
    """m by which it can slip before it has all gone."""
    drawn_in: Floats = field(default_factory=lambda: np.zeros(3))
    """[3] m that the holds are to move in the hand's frame."""
    error: Floats = field(default_factory=lambda: np.zeros(3))
    """[3] m from the fingertips to where they found it, which is kept."""
    first_turn: Floats = field(default_factory=lambda: np.eye(3))
    """[3, 3] of the hand."""


def pinch(tabletop: Tabletop, vertices: NDArray[np.floating], hand: Hand, arm: int) -> Grip | None:
    """What fingers take as they close: the points between their pads, widened to the pads' edge.

    Cloth that lies along the fingers' way is gathered into a tuck, and so lies twice between them. It turns
    with the hand, but may hinge at that edge, since it bends there more sharply than a mesh can.
    """
    body, turn = tabletop.body, hand.pinch_in_world[:3, :3]
    if not (layers := _between_pads(tabletop, vertices, hand, arm)):
        return None
    middle = np.mean([hold.place for hold in layers], axis=0)
    depth = float(np.clip(-middle[0], 0, PAD_LENGTH))
    # The layers move as one. Drawn each to the pads' axis, they would be forced through each other.
    drawn_in, more = (-depth, 0, 0) - middle, []
    if isinstance(body, Rope):
        filling = body.material.diameter
    else:
        a, b, c = vertices[layers[0].corners] @ turn
        normal, edge = unit(np.cross(b - a, c - a)), np.array([0.0, 0.0, 1.0])
        if tucked := abs(normal[1]) < 0.7:
            edge = unit(np.cross(normal, (0, 1, 0)))
            drawn_in = (0, -middle[1], 0) - (TUCK + tabletop.clearance(arm)) * np.sign(normal[0]) * normal
        more = holds_along(tabletop, vertices, layers[0], turn, turn @ edge)
        filling = body.material.thickness * len(layers) * (1 + tucked)
    return Grip(
        kind="pinch",
        holds=layers + more,
        held=rest_places(body, layers),
        least_gap=SQUEEZED * filling,
        bite=max(depth, 2 * TUCK),
        drawn_in=drawn_in,
    )


def rest_places(body: Body, holds: list[Hold]) -> Floats:
    """The rest coordinates of each."""
    return np.reshape([hold.weights @ body.rest[hold.corners] for hold in holds], (-1, body.rest.shape[1]))


def holds_along(
    tabletop: Tabletop, vertices: NDArray[np.floating], hold: Hold, turn: Floats, edge: Floats
) -> list[Hold]:
    """What makes a cloth turn with the pads' `edge` [3] at `hold`. It is fixed in the frame `turn` [3, 3].

    Real cloth wrinkles around a grip under a small moment. Held rigidly, a mesh could not be folded over.
    """
    body = tabletop.body
    if not isinstance(body, Cloth) or tabletop.pleat:
        return holds_beside(body, vertices, hold, turn, max(tabletop.pleat, 1.5 * body.spacing) * edge)
    middle, place = hold.weights @ vertices[hold.corners], hold.weights @ body.rest[hold.corners]
    elsewhere = np.linalg.norm(body.rest - place, axis=1) > 2 * body.spacing
    a, b = (
        np.where(elsewhere, np.inf, np.linalg.norm(vertices - middle - side * edge, axis=1)).argmin()
        for side in (body.spacing, -body.spacing)
    )
    if (length := float(np.linalg.norm(span := vertices[a] - vertices[b]))) <= _CROWDED * body.spacing:
        return []
    fabric = body.material
    limit = min(_MOST_MOMENT * fabric.bending / length, _MOST_PULL * fabric.density * body.spacing**2)
    ends = {"corners": np.array([a, b, b]), "weights": np.array([1.0, -1.0, 0.0])}
    return [Hold(**ends, place=span @ turn, limit=limit, couple=True)]


def holds_beside(
    body: Body, vertices: NDArray[np.floating], hold: Hold, turn: Floats, span: Floats
) -> list[Hold]:
    """The ends of a line `span` [3] m through `hold`, in its own layer of a cloth and the frame `turn` [3,
    3].

    Lines in several layers would force them through each other.
    """
    if isinstance(body, Rope) or not (length := float(np.linalg.norm(span))):
        return []
    weights, holds = barycentric_grid(SAMPLES_A_SIDE), []
    points, rest = weights @ vertices[body.elements], weights @ body.rest[body.elements]
    middle, place = hold.weights @ vertices[hold.corners], hold.weights @ body.rest[hold.corners]
    elsewhere = np.linalg.norm(rest - place, axis=2) > length / 2 + body.spacing
    for end in (middle - span / 2, middle + span / 2):
        away = np.where(elsewhere, np.inf, np.linalg.norm(points - end, axis=2))
        element, sample = np.unravel_index(away.argmin(), away.shape)
        beside = (points[element, sample] - middle) @ turn
        if np.linalg.norm(beside) > _CROWDED * body.spacing:
            corners = body.elements[element]
            holds.append(replace(hold, corners=corners, weights=weights[sample], place=hold.place + beside))
    return holds


def _between_pads(tabletop: Tabletop, vertices: NDArray[np.floating], hand: Hand, arm: int) -> list[Hold]:
    """One hold on each separate patch between the pads, at its point nearest to their middle."""
    body, gap, reach = tabletop.body, tabletop.closed_gap(arm), hand.radius + GIVE + tabletop.clearance(arm)
    elements, spacing = body.elements, body.spacing
    corners = ((vertices - hand.pinch_in_world[:3, 3]) @ hand.pinch_in_world[:3, :3])[elements]
    near = np.flatnonzero(np.linalg.norm(corners, axis=2).min(axis=1) < PAD_LENGTH + 2 * spacing)
    weights = barycentric_grid(int(np.ceil(1.5 * spacing / _SAMPLE_SPACING)))
    if isinstance(body, Rope):
        weights, reach = weights[weights[:, 2] == 0], reach + body.material.diameter / 2
    points = weights @ corners[near]
    along, across, above = np.moveaxis(points, 2, 0)
    off_pad = np.hypot(along - np.clip(along, -PAD_LENGTH, 0), above)
    if tabletop.closed_gaps:  # An operator's fingers are seldom level, and the lower one gathers.
        reach += max(hand.pinch_in_world[2, 3] - hand.fingers[..., 2].min(), 0)
    between = (np.abs(across) <= gap / 2) & (off_pad <= reach)
    distance = np.where(between, np.hypot(off_pad, across), np.inf)

    taken, limit, holds = (
        np.flatnonzero(between.any(axis=1)),
        2 * body.material.finger_friction * hand.force,
        [],
    )
    for layer in layers_of(elements[near[taken]]) if len(taken) else ():
        row, sample = np.unravel_index(distance[taken[layer]].argmin(), (len(layer), len(weights)))
        at = taken[layer[row]]
        holds.append(
            Hold(corners=elements[near[at]], weights=weights[sample], place=points[at, sample], limit=limit)
        )
    return holds


def pleat_direction(hand: Hand) -> Floats:
    """[3] level, and of length 1. Fingers that close sideways gather a fold between them, across that way."""
    closing, across = hand.pinch_in_world[:3, 1:3].T * (1, 1, 0)
    along = np.cross(closing, (0, 0, 1)) if np.linalg.norm(closing) > 0.7 else across
    return np.asarray(along / np.linalg.norm(along))


def layers_of(elements: NDArray[np.int32]) -> list[NDArray[np.intp]]:
    """The rows of `elements` [N, 3] in each patch that they form, for at most `MOST_LAYERS` patches."""
    rows = np.repeat(range(len(elements)), 3)
    touching = coo_array((np.ones(len(rows)), (rows, elements.ravel())))
    count, patch = connected_components(touching @ touching.T)
    return [np.flatnonzero(patch == number) for number in range(min(count, MOST_LAYERS))]
