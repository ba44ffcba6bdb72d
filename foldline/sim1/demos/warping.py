"""Moving a demonstration from the object as it lay then to the object as it lies now.

The object's turn, shift and change of size along each side apply to the whole motion. What they leave out is
that the object has bent. So each hand is also steered to its own material point for each grasp, and from
there to its own place for the release. A rigid warp has only the turn and the shift.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from foldline.sim1.arrays import Floats
from foldline.sim1.demos.segments import RATE, Hold
from foldline.sim1.demos.source import Source
from foldline.sim1.motion.path import along, ease
from foldline.sim1.motion.poses import ANGLES, GAP, HEIGHT, POSITION, ROLL, roll_across
from foldline.sim1.motion.situation import Situation
from foldline.sim1.objects.body import Rope
from foldline.sim1.objects.triangles import barycentric_grid
from foldline.sim1.tabletop import Tabletop
from foldline.sim1.touch import TAUT

_AT_TABLE = 0.03  # m. Heights below this are the object's thickness and the fingers', and do not scale.
_LAYERS = 0.01  # m: about the height of a simulated cloth that is folded once
_NEARLY_TAUT = 0.94  # The fitted grasps are a centimetre or so out.
_ROPE_STRAIN, _ROPE_SLACK, _EASING = 0.015, 0.008, 0.6  # Of its length; s
_CORRECTING = round(1.4 * RATE), round(0.1 * RATE)  # Frames before a grasp: from, and to
_LEVER = 0.2  # m for each rad, by which a turn is weighed against a shift
_TURNING_STEPS = 12  # Each is well under a quarter turn.
_LANDING = 0.04  # m. A release farther than this from the cloth is tied to no place on it.


@dataclass(frozen=True, kw_only=True, eq=False)
class Anchor:
    """The material point that a hold is tied to."""

    hold: Hold
    frame: int
    """The first frame from which that point lies still, so that a hand can aim at it."""
    vertices: Floats
    """[V, 3] m: the object then."""
    place: Floats
    """m: its rest coordinates."""
    inset: Floats
    """[3] m from there towards the rest of the object, if it is on an edge or a crease."""
    off: float = 0.0
    """m along a rope by which the hand first aims beside it."""


class Warp:
    """One attempt's motion, which is corrected as each part of the object comes to rest."""

    def __init__(
        self, source: Source, anchors: Sequence[Anchor], poses: Floats, end: Floats | None, now: Situation
    ) -> None:
        """`poses` [T, arms, 7] are the source's, varied. `end` [arms, 7] is where the hands are to finish.

        With none, they are another rig's, and go straight from where they began and back there.
        """
        self._source, self._anchors, self._poses, self._end, self._now = source, anchors, poses, end, now
        self._rigid, self._reached = now.motion.demos.warp == "rigid", dict[Hold, Floats]()
        self._swapped: dict[Hold, float] = {}
        self.path = self._placed()
        """[T, arms, 7] as far as it is known."""

    def aim(self, frame: int) -> None:
        """Plan on from `frame`, where the hands now are, for the holds whose material points lie still."""
        now, usual = self._now, self._placed()
        self.path[frame:] += now.poses - self.path[frame]
        self.path[frame + 1 :, :, GAP] = usual[frame + 1 :, :, GAP] + np.outer(
            np.maximum(1 - np.arange(1, len(usual) - frame) / RATE, 0), (self.path - usual)[frame, :, GAP]
        )
        due = [anchor for anchor in self._anchors if anchor.frame == frame]
        for anchor in due:
            hold = anchor.hold
            steer(
                self.path[:, hold.arm], frame, hold.grasp, self._at_grasp(anchor, usual[hold.grasp, hold.arm])
            )
            self._reached[hold] = self.path[hold.grasp, hold.arm] - usual[hold.grasp, hold.arm]
            if anchor.off and hold.kind == "grasp" and not self._rigid:
                self._come_down_beside(anchor)
        for anchor in due:
            hold = anchor.hold
            goal = usual[hold.release, hold.arm] + self._at_release(anchor, usual[hold.release, hold.arm])
            steer(self.path[:, hold.arm], hold.grasp, hold.release, goal)
            if hold.kind == "press":
                self.path[hold.grasp : hold.release + 1, hold.arm, HEIGHT] = goal[HEIGHT]
        if due and not self._rigid:
            self._keep_to_its_reach(frame)
        for arm in range(len(now.poses)):
            own = [anchor for anchor in self._anchors if anchor.hold.arm == arm]
            free = max([frame, *(anchor.hold.release for anchor in own if anchor.frame <= frame)])
            if not (later := [anchor.frame for anchor in own if anchor.frame > frame]):
                steer(
                    self.path[:, arm],
                    free,
                    len(usual) - 1,
                    (now.home if self._end is None else self._end)[arm],
                )
            elif later[0] - free > RATE:
                steer(self.path[:, arm], free, later[0], usual[later[0], arm])
        later_heights = self.path[frame + 1 :, :, HEIGHT]
        later_heights[:] = np.maximum(later_heights, self._source.lowest[frame + 1 :])

    def _come_down_beside(self, anchor: Anchor) -> None:
        """A policy that has seen only hands on course takes a rope wherever its fingers happen to be."""
        now, (began, ended) = self._now, anchor.hold.grasp - np.array(_CORRECTING)
        if began - anchor.frame > RATE // 2:
            heading = now.tabletop.heading(now.vertices, self._rescaled(anchor.place)[0])
            shares = ease(np.interp(range(len(self.path)), (anchor.frame, began, ended), (0, 1, 0)))
            self.path[:, anchor.hold.arm, :2] += anchor.off * np.outer(
                shares, (np.cos(heading), np.sin(heading))
            )

    def _placed(self) -> Floats:
        """Turned, shifted and scaled with the object. A hand that never touches it is left as it was."""
        before, after, poses = self._source.tabletop, self._now.tabletop, self._poses.copy()
        scale = np.ones(2) if self._rigid else after.size / before.size.clip(1e-6)
        scale = scale[[0, 0]] if after.shape == "rope" else scale
        # An edge that is lifted rises as far as the object is long from that edge.
        edge = np.abs(np.nanmean(self._source.places, axis=0) / before.size.clip(1e-6) - 0.5) + 1e-3
        local = before.local(poses[:, (hands := self._source.hands), POSITION])
        local[..., :2] *= scale
        local[..., 2] += (np.average(scale, weights=edge) - 1) * np.maximum(local[..., 2] - _AT_TABLE, 0)
        poses[:, hands, POSITION] = after.from_local(local)
        if self._end is None:
            for way in (poses[self._source.moves[0], :, :GAP][::-1], poses[self._source.moves[-1], :, :GAP]):
                shares = ease(np.linspace(0, 1, len(way)))[:, None, None]
                way[:] = way[0] + shares * (self._now.home[:, :GAP] - way[0])
        return poses

    def _at_grasp(self, anchor: Anchor, usual: Floats) -> Floats:
        """[7]."""
        now, goal, hand = self._now, usual.copy(), self._now.hands[anchor.hold.arm]
        if self._rigid:
            return goal
        goal[POSITION] = self._now_at(anchor.place, anchor.inset)
        lowest, top = hand.radius + 0.001, max(now.on_top(goal[POSITION])[HEIGHT], 0.001) + hand.radius
        given = max(lowest - self._source.lowest[anchor.hold.grasp, anchor.hold.arm], 0)
        least = (top if anchor.hold.kind == "press" else lowest) - given
        above = now.tabletop.clearance(anchor.hold.arm) if anchor.hold.kind == "grasp" else 0
        goal[HEIGHT] = np.clip(usual[HEIGHT], least, top + above)
        if isinstance(now.tabletop.body, Rope) and anchor.hold.kind == "grasp":
            goal[HEIGHT] = max(now.tabletop.body.material.diameter / 2, lowest)
            across = self._roll_on_rope(anchor, goal)
            # The fingers can take it either way round. The wrist must still have room for what follows.
            ends = np.array([across, self._poses[anchor.hold.release, anchor.hold.arm, ROLL]])
            turns = np.pi * np.array([0, -1, 1])
            turn = turns[np.abs(ends + turns[:, None] - hand.easy_roll).max(axis=1).argmin()]
            goal[ROLL], self._swapped[anchor.hold] = across + turn, turn
        return goal

    def _roll_on_rope(self, anchor: Anchor, goal: Floats) -> float:
        """The demonstration's, turned as far as the rope is there. The short way round could hook its end."""
        now, before, hold = self._now, self._source.tabletop, anchor.hold
        was = before.heading(anchor.vertices, anchor.place[0])
        heading = now.tabletop.heading(now.vertices, self._rescaled(anchor.place)[0])
        headings = np.unwrap([was, np.radians(before.yaw_deg), np.radians(now.tabletop.yaw_deg), heading])
        roll = goal[ROLL]
        for step in np.linspace(headings[0], headings[-1], _TURNING_STEPS):
            roll = roll_across(goal, now.hands[hold.arm].base, step, roll)
        return float(roll)

    def _at_release(self, anchor: Anchor, usual: Floats) -> Floats:
        """[7] from `usual`. Cloth is laid on a place on itself. A rope, or cloth drawn away, on the table."""
        source, hold, grasped = self._source, anchor.hold, self._reached[anchor.hold]
        if self._rigid or hold.kind == "press" or source.stays(hold):
            return grasped
        change = np.zeros_like(usual)
        change[HEIGHT], change[ROLL] = grasped[HEIGHT], self._swapped.get(hold, 0)
        if source.tabletop.shape == "rope":  # The fingers turn with it, or they would leave its end kinked.
            base, was = self._now.hands[hold.arm].base, source.poses[hold.release, hold.arm]
            before = roll_across(was, base, np.radians(source.tabletop.yaw_deg), was[ROLL])
            change[ROLL] += roll_across(usual, base, np.radians(self._now.tabletop.yaw_deg), before) - before
        else:  # Fingers that open on the layers under them would tear at those.
            lowest = source.lowest[hold.release : hold.release + RATE // 2, hold.arm].max() + _LAYERS
            change[HEIGHT] = max(change[HEIGHT], lowest - usual[HEIGHT])
        # A fitted fingertip is not quite at the point that it took, and it is the point that is put down.
        # A rope's curves may be unknown, and its ends are kept apart by its length instead.
        taken = source.tabletop.follow(anchor.vertices, anchor.place) + anchor.inset
        tips = source.poses[[hold.grasp, hold.release], hold.arm, POSITION]
        landing = tips[1] + (taken - tips[0]) * (1, 1, 0) * (source.tabletop.shape != "rope")
        place, point = nearest_point(source.tabletop, anchor.vertices, landing)
        if source.tabletop.shape != "rope" and np.linalg.norm((landing - point)[:2]) < _LANDING:
            change[:2] = (self._now_at(place, landing - point) - usual[POSITION])[:2]
        else:
            change[:2] = self._turned(landing - tips[1])[:2]
            for other, reached in self._reached.items():
                if source.stays(other) and other.grasp < hold.release and hold.grasp < other.release:
                    change[:2] = reached[:2]
        return change

    def _keep_to_its_reach(self, frame: int) -> None:
        """Two hands never draw further apart than the object reaches, and a pull that nearly does, does."""
        known = [one for one in self._anchors if one.frame <= frame and one.hold.kind == "grasp"]
        for left, right in ((a, b) for a in known for b in known if a.hold.arm < b.hold.arm):
            first, last = max(left.hold.grasp, right.hold.grasp), min(left.hold.release, right.hold.release)
            if first >= last or frame not in (left.frame, right.frame):
                continue
            between = np.diff(self.path[first : last + 1, :, POSITION], axis=1)[:, 0]
            apart = np.linalg.norm(between, axis=1, keepdims=True)
            reach = np.linalg.norm(self._rescaled(left.place) - self._rescaled(right.place))
            taut, drawn = TAUT * max(reach, apart[0, 0]), apart - apart[0]
            wanted = np.minimum(apart, taut)
            if drawn.max() > _LANDING and apart.max() > _NEARLY_TAUT * taut:
                wanted = apart[0] + drawn * (taut - apart[0]) / drawn.max()
                if self._now.tabletop.shape == "rope" and not any(self._now.motion.undershoot):
                    wanted = with_margins(wanted[:, 0])[:, None]
            excess = between * (1 - wanted / apart)
            excess = np.pad(excess, ((first, len(self.path) - last - 1), (0, 0)), "edge")
            moves = np.array([not self._source.stays(one.hold) for one in (left, right)]) + 1e-6
            self.path[..., POSITION] += excess[:, None] * ((1, -1) * moves / moves.sum())[:, None]

    def _rescaled(self, place: Floats) -> Floats:
        return rescaled(place, self._source.tabletop, self._now.tabletop)

    def _turned(self, offset: Floats) -> Floats:
        """[3] a level offset, turned with the object."""
        before, after = self._source.tabletop, self._now.tabletop
        return after.from_local(before.local(before.point(0, 0, 0) + offset * (1, 1, 0))) - after.point(
            0, 0, 0
        )

    def _now_at(self, place: Floats, offset: Floats) -> Floats:
        return self._now.at(*self._rescaled(place)) + self._turned(offset)


def with_margins(apart: Floats) -> Floats:
    """[T] m between two hands that pull a rope just taut. They now pull further, and let go with less.

    A learnt policy errs by millimetres. Too little leaves a bow, and a rope that is let go under tension
    springs back.
    """
    peak, taut = int(apart.argmax()), apart.max()
    further = apart + _ROPE_STRAIN * taut * (apart - apart[0]) / (taut - apart[0])
    peak = min(peak, max(len(apart) - round(_EASING * RATE), len(apart) // 2))
    easing = ease(np.linspace(0, 1, len(apart) - peak))
    further[peak:] -= easing * max(further[-1] - (1 - _ROPE_SLACK) * taut, 0)
    return further


def rescaled(place: Floats, before: Tabletop, after: Tabletop) -> Floats:
    """The like place on an object of another size. One near a cloth's edge keeps its distance from it."""
    if before.shape == "rope":
        return place[:1] * after.width / before.width
    moved = []
    for at, old, new in zip(place, before.size, after.size, strict=True):
        margin = min(0.03, old / 3, new / 3)
        moved.append(np.interp(at, (0, margin, old - margin, old), (0, margin, new - margin, new)))
    return np.array(moved)


def steer(path: Floats, first: int, last: int, goal: Floats) -> None:
    """Bring one hand's `path` [T, 7] to `goal` [7] in frame `last`. The change lasts. Fingers are spared."""
    change = goal - path[last]
    moved, turned = change[POSITION], change[ANGLES]
    path[:, POSITION] += np.outer(along(path, first, last, moved, RATE), moved)
    path[:, ANGLES] += np.outer(along(path, first, last, _LEVER * turned, RATE), turned)


def nearest_point(tabletop: Tabletop, vertices: Floats, point: Floats) -> tuple[Floats, Floats]:
    """The rest coordinates of the object's point that is nearest to `point`, and where that is."""
    elements, weights = tabletop.body.elements, barycentric_grid(4)
    if tabletop.shape == "rope":
        weights = weights[weights[:, 2] == 0, : elements.shape[1]]
    points, places = (
        (weights @ each[elements]).reshape(-1, each.shape[1]) for each in (vertices, tabletop.body.rest)
    )
    best = np.linalg.norm(points - point, axis=1).argmin()
    return places[best], points[best]
