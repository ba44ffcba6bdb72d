"""Fold a towel in half: each hand takes a near corner, and lays it on the far one.

One hand alone takes the middle of the near edge.
"""

from collections.abc import Iterator

import numpy as np

from foldline.settings import draw
from foldline.sim1.arrays import Floats
from foldline.sim1.motion.bout import Bout, Places
from foldline.sim1.motion.path import arch
from foldline.sim1.motion.situation import Situation
from foldline.sim1.objects.measures import top_view
from foldline.sim1.objects.settings import USUAL_VERTICES
from foldline.sim1.tabletop import INSET, Tabletop
from foldline.sim1.tasks.task import OneHanded, Shown, Task

FOOTPRINT = (0.45, 0.60)  # Of the flat towel's area
LEAST_DOUBLED = 0.8  # Of the footprint, with two layers or more
MOST_HEAPED = 0.15  # Of the footprint, with three or more
MOST_HEIGHT = 0.05  # m
MOST_CORNER_MISS = 0.15  # Of the side that was folded
_UNCURLING = 0.005  # m that an edge falls forward as it is let go
_STEEPER_ALONE = 15  # Degrees. A lone arm reaches straight out, where leaning would straighten its wrist.


def fold_over(now: Situation, bout: Bout, grasps: Places, releases: Places, share: float = 1.0) -> Bout:
    """Pinch, carry over, and let go."""
    return carry_over(now, bout, grasps, releases, share).let_go()


def carry_over(
    now: Situation, bout: Bout, grasps: Places, releases: Places, share: float, *, low_landing: bool = False
) -> Bout:
    """Pinch, and carry over in an arc that suits the distance."""
    # Both hands drift together, or they would stretch the edge between them.
    drift = draw(now.rng, now.motion.sway) * now.rng.choice([-1, 1]) * share
    ways = [
        np.subtract(b, a) for a, b in zip(grasps, releases, strict=True) if a is not None and b is not None
    ]
    height = 1.08 * draw(now.rng, now.motion.lift) * np.linalg.norm(ways, axis=1).mean()
    arc = arch(now.tabletop.point(drift, 0, height) - now.tabletop.point(0, 0, 0), low_landing=low_landing)
    steeper = _STEEPER_ALONE if len(grasps) == 1 else 0
    return bout.pinch(grasps, steeper_deg=steeper).carry(releases, [arc, arc], share=share)


def fold_in_half(now: Situation, short: float = 0.0) -> Bout:
    """Lay the near corners on the far ones, or `short` m before them."""
    towel, rng, grasps, releases = now.tabletop, now.rng, [], []
    overshoot = rng.uniform(-0.02, 0.01) * towel.length - short - _UNCURLING
    corners = towel.mesh.rest[_corners(towel)[0]] - towel.size / 2
    places = corners if len(now.hands) > 1 else [corners.mean(axis=0) * (0, 1)]
    for place, hand in zip(places, now.hands, strict=True):
        across, along = place - np.sign(place) * rng.uniform(0.009, 0.016, 2)
        grasps.append(towel.point(across, along, 0))
        releases.append(towel.point(across, overshoot - along, hand.radius + rng.uniform(0.009, 0.014)))
    fine = towel.vertices >= USUAL_VERTICES  # A low pull drags a coarser mesh's bottom layer by whole rows.
    return carry_over(now, Bout(now), grasps, releases, 1.0, low_landing=fine).let_go()


def script(now: Situation) -> Iterator[Floats]:
    """Fold it, and withdraw."""
    yield fold_in_half(now).go_home().poses()


def locate(carried: Floats) -> Shown:
    """Corners that are carried over travel the towel's length.

    Hands that go up and come back can lay it edge to edge only if it hangs from its middle.
    """
    travel = float(np.linalg.norm((carried[-1] - carried[0]).mean(axis=0)))
    if travel > np.ptp(carried[..., 2].mean(axis=1)) / 2:
        return Shown(length=travel + 2 * INSET)
    return Shown(grasps=((0, 0.5), (1, 0.5)))


def _corners(towel: Tabletop) -> np.ndarray:
    """[near or far, left or right] the vertices nearest to the corners of its bounding rectangle."""
    places = np.array([[(0, 0), (1, 0)], [(0, 1), (1, 1)]]) * towel.size
    return np.linalg.norm(towel.mesh.rest - places[:, :, None], axis=3).argmin(axis=2)


def judge_shape(towel: Tabletop, vertices: Floats) -> str | None:
    """Whether the towel lies folded in half, in either direction."""
    found = top_view(towel.mesh, vertices)
    if found.footprint < FOOTPRINT[0] or found.layered(3) > MOST_HEAPED or found.height > MOST_HEIGHT:
        return "crumpled"
    if found.footprint > FOOTPRINT[1] or found.layered(2) < LEAST_DOUBLED:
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
    locate=locate,
    # Carried by one point, a wide or a limp towel's corners fall in and are folded under.
    one_handed=OneHanded(size=(0.5, 1.0), bending=(5e-5, 1e-4)),
)
