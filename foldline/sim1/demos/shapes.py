"""The shape of a demonstration's object before each later grasp, found by simulating the earlier ones."""

from collections.abc import Iterator

import numpy as np
from scipy.interpolate import CubicSpline

from foldline.sim1.arrays import Floats
from foldline.sim1.demonstrator import demonstrating
from foldline.sim1.demos.segments import RATE
from foldline.sim1.demos.source import Source
from foldline.sim1.demos.warping import warp
from foldline.sim1.motion.settings import MotionSettings
from foldline.sim1.motion.situation import Situation
from foldline.sim1.simulator import Course, Simulator

_APPROACH = 1.5  # s

_known: dict[bytes, list[Floats | None]] = {}


def finding_shapes(source: Source, simulator: Simulator) -> Course[list[Floats | None]]:
    """For each piece, the vertices [V, 3] as it began, and None for the first. A process finds them once."""
    shapes: list[Floats | None] = [None]

    def replay(now: Situation) -> Iterator[Floats]:
        for number in range(len(source.pieces) - 1):
            piece = warp(source, number, shapes[number], now)
            approach = CubicSpline((0, 1), [now.poses, piece[0]], bc_type="clamped")
            yield np.concatenate([approach(np.linspace(0, 1, round(_APPROACH * RATE))), piece])
            shapes.append(now.vertices)

    if len(source.pieces) == 1:
        return shapes
    rig = simulator.rig
    key = source.poses.tobytes() + repr((source.tabletop, rig.name, rig.setup, simulator.method)).encode()
    if key not in _known:
        rng = np.random.default_rng(0)
        yield from demonstrating(replay, simulator, source.tabletop, rig.start, MotionSettings(), RATE, rng)
        # If its world stopped, the shape before that is the best that is known.
        last = source.tabletop.positions() if shapes[-1] is None else shapes[-1]
        _known[key] = shapes + [last] * (len(source.pieces) - len(shapes))
    return _known[key]
