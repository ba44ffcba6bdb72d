"""What each of a demonstration's holds took. Once the object has been moved, only a replay shows that."""

import numpy as np

from foldline.sim1.arrays import Floats
from foldline.sim1.demos.segments import RATE, Hold
from foldline.sim1.demos.source import Source
from foldline.sim1.demos.warping import Anchor, nearest_point
from foldline.sim1.motion.ik import solve_joints
from foldline.sim1.motion.poses import POSITION
from foldline.sim1.playback import Playback
from foldline.sim1.simulator import Course, Simulator
from foldline.sim1.touch import Touch

_STILL = 0.008  # m that a point of the object may move, and be where a hand expects it
_SHORTEST_AIM = round(0.5 * RATE)


_known: dict[bytes, list[Anchor]] = {}


def finding_anchors(source: Source, simulator: Simulator, own_rig: bool) -> Course[list[Anchor]]:
    """One for each hold, in order. A process replays a demonstration once, and only if it must."""
    rig, flat = simulator.rig, source.tabletop.positions()
    first = [
        Anchor(hold=hold, frame=0, vertices=flat, place=source.places[hold.arm], inset=np.zeros(3))
        for hold in source.first_holds
    ]
    if len(first) == len(source.holds):
        return first
    key = source.poses.tobytes() + repr((source.tabletop, rig.name, rig.setup, simulator.method)).encode()
    if key not in _known:
        end = source.holds[-1].grasp + 1
        joints = source.joints[:end] if own_rig else solve_joints(rig, rig.start, source.poses[:end], RATE)[0]
        touches = np.full((end, len(rig.arms)), None, object)
        for hold in source.holds:
            place = tuple(source.places[hold.arm]) if hold in source.first_holds else None
            touches[hold.grasp : hold.release + 1, hold.arm] = Touch(kind=hold.kind, place=place)
        course = Playback(rig, method=simulator.method).following
        played = yield from course(source.tabletop, np.arange(end) / RATE, joints, touches.tolist())
        later = (hold for hold in source.holds if hold not in source.first_holds)
        _known[key] = [_anchor(source, hold, played.vertices.astype(np.float64)) for hold in later]
    return sorted([*first, *_known[key]], key=lambda anchor: anchor.hold.grasp)


def _anchor(source: Source, hold: Hold, vertices: Floats) -> Anchor:
    """`vertices` are the replay's, [T, V, 3]."""
    body, tip = source.tabletop.body, source.poses[hold.grasp, hold.arm, POSITION]
    vertex = np.linalg.norm(vertices[hold.grasp] - tip, axis=1).argmin()
    moving = np.linalg.norm(vertices[: hold.grasp, vertex] - vertices[hold.grasp, vertex], axis=1) > _STILL
    frame = min(int(np.flatnonzero(moving).max(initial=0)) + RATE // 3, hold.grasp - _SHORTEST_AIM)
    releases = [one.release for one in source.holds if one.arm == hold.arm and one.grasp < hold.grasp]
    frame = min(max([frame, 0, *releases]), hold.grasp - 1)
    then = vertices[hold.grasp]
    place, point = nearest_point(source.tabletop, then, tip)
    weights = np.exp(-((np.linalg.norm(body.rest - place, axis=1) / body.spacing) ** 2))
    inset = (weights @ then / weights.sum() - point) * (1, 1, 0)
    return Anchor(hold=hold, frame=frame, vertices=then, place=place, inset=inset)
