"""Following a demonstration that spreads a heap. No two heaps are alike, so only its last try is followed."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.interpolate import PchipInterpolator

from foldline.sim1.arrays import Floats
from foldline.sim1.demos.library import retimed
from foldline.sim1.demos.segments import RATE
from foldline.sim1.demos.source import Source
from foldline.sim1.demos.warping import rescaled, steer
from foldline.sim1.motion.heaps import HAND_ROOM, TRIES, best_grasps, hanging_length, like_pairs
from foldline.sim1.motion.poses import GAP, HEIGHT, POSITION
from foldline.sim1.motion.situation import Situation
from foldline.sim1.tabletop import Tabletop

_SLACK = 0.98  # Of the cloth between the hands


def spread(
    source: Source, judge: Callable[[Tabletop, Floats], str | None], now: Situation
) -> Iterator[Floats]:
    """A `Demonstrator`, given its first two arguments.

    The hands go to the points like the operator's that they can get at, and try again until it lies flat.
    """
    (segment,), towel, missed = source.segments, now.tabletop, list[Floats]()
    frames = retimed(source, now)
    wanted = np.array([rescaled(place, source.tabletop, towel) for place in source.places])
    pairs, holds = (
        like_pairs(wanted, towel.size, not towel.own_mesh),
        sorted(segment.holds, key=lambda h: h.arm),
    )
    taken, released = max(hold.grasp for hold in holds) + RATE // 6, min(hold.release for hold in holds)
    top = taken + int(source.poses[taken:released, :, HEIGHT].mean(axis=1).argmax())
    # Each try begins where the operator's hands set out for this one, and were last at rest.
    speeds = np.linalg.norm(np.diff(source.poses[: segment.begin + 1, :, POSITION], axis=0), axis=2).max(
        axis=1
    )
    slow = np.flatnonzero(speeds[: max(segment.begin - RATE, 0)] * RATE < 0.02)
    first = int(slow.max(initial=0))

    def between(path: Floats, after: int, last: int) -> Floats:
        return np.asarray(
            PchipInterpolator(np.arange(len(path)), path)(frames[(frames > after) & (frames <= last)])
        )

    def from_here(frame: int) -> Floats:
        path = source.poses + now.poses - source.poses[frame]
        fading = np.clip(1 - (np.arange(len(path)) - frame) / (RATE / 2), 0, 1)
        path[..., GAP] = source.poses[..., GAP] + np.outer(fading, (now.poses - source.poses[frame])[:, GAP])
        return path

    for _ in range(TRIES):
        path, points = from_here(first), best_grasps(now, pairs, missed)[1]
        for hold, point, hand in zip(holds, points, now.hands, strict=True):
            goal = source.poses[hold.grasp, hold.arm].copy()
            goal[POSITION] = point + np.array([0, 0, hand.radius])
            steer(path[:, hold.arm], first, hold.grasp, goal)
        path[..., HEIGHT] = path[..., HEIGHT].clip(min=source.lowest)
        yield between(path, first, taken)
        missed += [point for point, held in zip(points, now.held, strict=True) if not len(held)]
        if all(len(held) for held in now.held):
            path, usual = from_here(taken), _laying(source, top, now)
            for hold in holds:
                steer(path[:, hold.arm], taken, top, usual[top, hold.arm])
                path[top:, hold.arm, :GAP] = usual[top:, hold.arm, :GAP]
            yield between(path, taken, segment.end)
        else:
            yield between(from_here(released), released, segment.end)
        if judge(towel, now.vertices) is None:
            break
    path = from_here(segment.end)
    for arm, home in enumerate(now.home + source.poses[-1] - source.poses[0]):
        steer(path[:, arm], segment.end, len(path) - 1, home)
    if len(rest := between(path, segment.end, len(path))):
        yield rest


def _laying(source: Source, top: int, now: Situation) -> Floats:
    """The source's poses, for as much cloth as these hands have between them and hanging from them."""
    (left, right), poses = now.held, source.poses.copy()
    apart = max(_SLACK * np.linalg.norm(left[:, None] - right, axis=2).min(), HAND_ROOM)
    longer = hanging_length(now.tabletop, left.mean(axis=0), right.mean(axis=0)) / hanging_length(
        source.tabletop, *source.places
    )
    middle = poses[..., POSITION].mean(axis=1, keepdims=True)
    aside = poses[..., POSITION] - middle
    lowest = middle[top:, 0, HEIGHT].min()
    anchor = np.append(middle[top, 0, :2], lowest)
    poses[..., POSITION] = (
        anchor + longer * (middle - anchor) + aside * apart / 2 / np.linalg.norm(aside[top, 0])
    )
    return poses
