"""Stopping short of a release, and creeping the rest of the way.

Motion that always arrives exactly never shows a policy what to do when it has not. It then learns to let go
wherever its own errors have left it.
"""

from collections.abc import Sequence

import numpy as np

from foldline.sim1.arrays import Floats
from foldline.sim1.motion.poses import GAP

_CLOSED = 1e-3  # m between the fingertips
_MOST = 0.5  # Of the way that a hand has come
_SLOWING = 0.02  # m/s² at which the creep comes to rest
_LEVEL = slice(0, 2)


def undershot(poses: Floats, holding: Sequence[bool], distance: float, fps: float) -> Floats:
    """`poses` [T, arms, 7], with the first release that they have approached from `distance` m short of it.

    `holding` is whether each hand has the object as they begin. Hands that carry together wait together.
    """
    holds = {arm: hold for arm, has in enumerate(holding) if (hold := _first_hold(poses[:, arm, GAP], has))}
    if not holds:
        return poses
    stop = min(release for _, release in holds.values())
    short = np.zeros_like(poses[: stop + 1])
    for arm, (grasp, _) in holds.items():
        if grasp < stop:
            way = poses[grasp : stop + 1, arm, _LEVEL] - poses[grasp, arm, _LEVEL]
            short[grasp:, arm, _LEVEL] = way * min(distance / (np.linalg.norm(way[-1]) + 1e-9), _MOST)
    # A creep's speed and its end follow from what is left of it, and never from a clock that a policy could
    # learn instead. Slowing to rest leaves time for one that sees the object late.
    seconds = np.sqrt(2 * np.linalg.norm(short[-1], axis=1).max() / _SLOWING)
    left = np.linspace(1, 0, int(np.ceil(seconds * fps)) + 1)[1:, None, None] ** 2
    return np.concatenate([poses[: stop + 1] - short, poses[stop] - left * short[-1], poses[stop + 1 :]])


def _first_hold(gaps: Floats, holding: bool) -> tuple[int, int] | None:
    """The first and the last frame for which the fingers are closed on something, if they open again."""
    change = np.diff(np.insert(gaps < _CLOSED, 0, not holding).astype(int))
    closings, openings = np.flatnonzero(change > 0), np.flatnonzero(change < 0)
    later = openings[openings > closings[0]] if len(closings) else closings
    return (int(closings[0]), int(later[0]) - 1) if len(later) else None
