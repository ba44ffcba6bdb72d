"""Moving a piece of a demonstration from the object as it lay then to the object as it lies now.

The object's turn, shift and change of size along each side apply to the whole piece. What they leave out is
that the object has bent. So each hand is also displaced, by what brings it to its own place on the object
at the grasp, blending into what does so at the release. A rigid warp has only the turn and the shift.
"""

from dataclasses import dataclass

import numpy as np

from foldline.sim1.arrays import Floats
from foldline.sim1.demos.segments import Hold, Piece
from foldline.sim1.demos.source import Source
from foldline.sim1.motion.path import ease
from foldline.sim1.motion.poses import HEIGHT, POSITION, ROLL, roll_across
from foldline.sim1.motion.situation import Situation
from foldline.sim1.objects.body import Rope
from foldline.sim1.tabletop import Tabletop

_AT_TABLE = 0.03  # m. Heights below this are the object's thickness and the fingers', and do not scale.
_LANDING = 0.04  # m. A release farther than this from the cloth is tied to no place on it.


@dataclass(frozen=True, kw_only=True, eq=False)
class _Tie:
    shift: Floats
    """[3] m."""
    roll: float = 0.0


def warp(source: Source, number: int, then: Floats | None, now: Situation) -> Floats:
    """[T, arms, 7] piece `number`. `then` are the source's vertices as it began, or None for the first."""
    piece, rigid = source.pieces[number], now.motion.demos.warp == "rigid"
    poses = source.poses[piece.begin : piece.end + 1].copy()
    scale = np.ones(2) if rigid else now.tabletop.size / source.tabletop.size
    if isinstance(now.tabletop.body, Rope):
        scale = scale[[0, 0]]
    local = source.tabletop.local(poses[..., POSITION])
    local[..., :2] *= scale
    local[..., 2] += (scale[1] - 1) * np.maximum(local[..., 2] - _AT_TABLE, 0)
    poses[..., POSITION] = np.reshape([now.tabletop.point(*at) for at in local.reshape(-1, 3)], local.shape)
    if not rigid:
        for arm in {hold.arm for hold in piece.holds}:
            _tie(poses[:, arm], [hold for hold in piece.holds if hold.arm == arm], piece, source, then, now)
    poses[..., HEIGHT] = np.maximum(poses[..., HEIGHT], now.hands[0].radius + 0.001)
    return poses


def _tie(
    path: Floats, holds: list[Hold], piece: Piece, source: Source, then: Floats | None, now: Situation
) -> None:
    """Displace one hand's `path` [T, 7] in place."""
    frames, ties = [], []
    for hold in holds:
        grasp, release = hold.grasp - piece.begin, hold.release - piece.begin
        first = then is None and hold is holds[0]
        frames += [grasp, release]
        ties.append(_at_grasp(path[grasp], source, hold, None if first else then, now))
        ties.append(_at_release(path[release], source, hold, then, now, ties[-1]))
    # A tie changes with distance travelled, so that a hand which waits stays still.
    travel = np.cumsum(
        np.linalg.norm(np.diff(path[:, POSITION], axis=0, prepend=path[:1, POSITION]), axis=1) + 1e-6
    )
    place = np.interp(travel, travel[frames], np.arange(len(frames)))
    place = np.floor(place) + ease(place % 1)
    table = np.array([(*tie.shift, tie.roll) for tie in ties])
    changes = np.column_stack([np.interp(place, np.arange(len(frames)), column) for column in table.T])
    path[:, POSITION] += changes[:, :3]
    path[:, ROLL] += changes[:, 3]


def _rescaled(place: Floats, before: Tabletop, after: Tabletop) -> Floats:
    """The like place on an object of another size. One near an edge keeps its distance from that edge."""
    moved = []
    for at, old, new in zip(place, before.size, after.size, strict=False):
        margin = min(0.03, old / 3, new / 3)
        moved.append(np.interp(at, (0, margin, old - margin, old), (0, margin, new - margin, new)))
    return np.array(moved)


def _nearest(tabletop: Tabletop, vertices: Floats, point: Floats) -> tuple[Floats, Floats]:
    """The rest coordinates of the vertex nearest to `point`, and the level offset from it."""
    vertex = np.linalg.norm(vertices - point, axis=1).argmin()
    return tabletop.body.rest[vertex], (tabletop.local(point) - tabletop.local(vertices[vertex])) * (1, 1, 0)


def _now_at(place: Floats, offset: Floats, source: Source, now: Situation) -> Floats:
    at = now.at(*_rescaled(place, source.tabletop, now.tabletop))
    return at + now.tabletop.point(*offset) - now.tabletop.point(0, 0, 0)


def _at_grasp(pose: Floats, source: Source, hold: Hold, then: Floats | None, now: Situation) -> _Tie:
    place, offset = source.places[hold.arm], np.zeros(3)
    if then is not None:
        place, offset = _nearest(source.tabletop, then, source.poses[hold.grasp, hold.arm, POSITION])
    target, hand = _now_at(place, offset, source, now), now.hands[hold.arm]
    target[HEIGHT], roll = max(now.on_top(target)[HEIGHT], 0.001) + hand.radius, pose[ROLL]
    if isinstance(now.tabletop.body, Rope):
        target[HEIGHT] = max(now.tabletop.body.material.diameter / 2, hand.radius + 0.001)
        heading = now.tabletop.heading(now.vertices, _rescaled(place, source.tabletop, now.tabletop)[0])
        roll = roll_across(np.append(target, pose[3:]), hand.base, heading, (roll + hand.easy_roll) / 2)
    return _Tie(shift=target - pose[POSITION], roll=roll - pose[ROLL])


def _at_release(
    pose: Floats, source: Source, hold: Hold, then: Floats | None, now: Situation, grasp: _Tie
) -> _Tie:
    """Cloth is laid on a place on itself. The goal of a rope, or of cloth drawn away, is on the table."""
    was = source.poses[hold.release, hold.arm, POSITION]
    if isinstance(now.tabletop.body, Rope):
        ends = now.tabletop.width - source.tabletop.width
        inset = min(source.places[hold.arm, 0], source.tabletop.width - source.places[hold.arm, 0])
        # The ends beyond the hands do not grow with the rope.
        outward = (
            np.sign(source.places[hold.arm, 0] - source.tabletop.width / 2)
            * inset
            * ends
            / source.tabletop.width
        )
        shift = now.tabletop.point(outward, 0, 0) - now.tabletop.point(0, 0, 0)
        return _Tie(shift=np.append(shift[:2], grasp.shift[HEIGHT]), roll=np.pi * round(grasp.roll / np.pi))
    place, offset = _nearest(source.tabletop, source.tabletop.positions() if then is None else then, was)
    shift = _now_at(place, offset, source, now) - pose[POSITION]
    return _Tie(shift=np.append(shift[:2] * (np.linalg.norm(offset) < _LANDING), grasp.shift[HEIGHT]))
