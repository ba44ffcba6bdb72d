"""Weave a rope through a row of three pegs: behind the outer two, and in front of the middle one."""

from collections.abc import Iterator

import numpy as np

from foldline.sim1.arrays import Floats
from foldline.sim1.motion.bout import LEANING_DEG
from foldline.sim1.motion.path import through
from foldline.sim1.motion.situation import Situation
from foldline.sim1.props import Prop
from foldline.sim1.tabletop import Tabletop
from foldline.sim1.tasks.straighten_rope import pinch_ends
from foldline.sim1.tasks.task import Shown, Task

BEHIND = (True, False, True)
MOST_HEIGHT = 0.02  # m. Any higher, and it lies on a peg.
LEAST_PAST = 0.02  # m by which each end must pass its outer peg
_ROOM = 0.045  # m between the rope and the row at the start


def arrange(rope: Tabletop, rng: np.random.Generator) -> Tabletop:
    """Stand the pegs where the rope was drawn, and move the rope to just in front of them."""
    spacing, pegs = rng.uniform(0.22, 0.26) * rope.width, []
    for place in (-1, 0, 1):
        x, y, _ = rope.point(place * spacing + rng.uniform(-0.01, 0.01), 0.04 + rng.uniform(-0.01, 0.01), 0)
        pegs.append(Prop(shape="peg", x=x, y=y, width=0.016, height=0.035))
    x, y, _ = rope.point(0, 0.04 - _ROOM - rope.local(rope.positions())[:, 1].max(), 0)
    return rope.model_copy(update={"x": x, "y": y, "props": (*rope.props, *pegs)})


def _pegs(rope: Tabletop) -> Floats:
    return rope.local(np.array([(peg.x, peg.y, 0) for peg in rope.props[-len(BEHIND) :]]))


def script(now: Situation) -> Iterator[Floats]:
    """Lift the ends, take them between the pegs, and draw them apart behind the outer ones."""
    rope, (bout, reach), pegs = now.tabletop, pinch_ends(now), _pegs(now.tabletop)
    low, paths = now.hands[0].radius + 0.004, []
    # In shares of the rope on each side: outward from the middle peg, beyond it, and up.
    way = np.array([(0.3, -0.2, 0.55), (0.28, 0.2, 0.55), (0.5, 0.4, 0.3), (0.78, 0.3, 0.1), (0.9, 0.1, 0)])
    way[:-1] += now.rng.uniform(-0.02, 0.02, way[:-1].shape)
    for half in reach:
        stops = pegs[1] + way * (half, abs(half), abs(half)) + (0, 0, low)
        paths.append([rope.point(*stop) for stop in stops])
    along = np.radians(rope.yaw_deg)
    bout.carry([path[0] for path in paths], across=[along, along], share=0.7, pitch_deg=LEANING_DEG)
    bout.carry([path[-1] for path in paths], [through(path) for path in paths], share=1.3, pitch_deg=60)
    yield bout.let_go().go_home().poses()


def judge_shape(rope: Tabletop, vertices: Floats) -> str | None:
    """A rope is behind a peg if it crosses the line back from that peg an odd number of times."""
    points, pegs = rope.local(vertices), _pegs(rope)
    for (x, y, _), wanted in zip(pegs, BEHIND, strict=True):
        crossing = np.flatnonzero(np.diff(points[:, 0] > x))
        if ((points[crossing, 1] + points[crossing + 1, 1]) / 2 > y).sum() % 2 != wanted:
            return "wrong_side"
    past = min(pegs[0, 0] - points[0, 0], points[-1, 0] - pegs[-1, 0])
    return "wrong_side" if past < LEAST_PAST or points[:, 2].max() > MOST_HEIGHT else None


TASK = Task(
    shape="rope",
    instructions=(
        "Route the rope around the pegs.",
        "Weave the rope behind the outer pegs and in front of the middle one.",
        "Thread the cord through the row of pegs.",
    ),
    script=script,
    script_arms=2,
    judge_shape=judge_shape,
    size=(1.8, 1.0),
    arrange=arrange,
    locate=lambda carried: Shown(),
)
