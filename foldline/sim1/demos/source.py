"""One demonstration, ready to be warped. Where its object lay was seen in the video, or else is read from
the grasps.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from foldline.datasets import Episode
from foldline.datasets.episode import advancing_rows
from foldline.sim1.arrays import Floats
from foldline.sim1.demos.segments import RATE, Hold, Segment, cut, find_holds, hold_within, resampled
from foldline.sim1.grasp import RELEASE
from foldline.sim1.motion.poses import GAP, HEIGHT, POSITION, ROLL, poses_of
from foldline.sim1.objects.material import Fabric
from foldline.sim1.rigs import Hand, Rig
from foldline.sim1.tabletop import INSET, ROPE_INSET, Tabletop
from foldline.sim1.tasks import Shown, Task

_LONGEST = 600.0  # s
_HIGHEST_GRASP = 0.08  # m
_WIDEST_SHUT = 0.02  # m. Fingers that stop further apart are not taken to hold, unless they were seen to.
_UNMOVED = 0.02  # m
_DEEPER = 0.004  # m by which fingers that give may be sent lower than they were
_MOST_CLEARANCE = 0.01  # m
_SLACK = 0.001  # m between the widest gap that holds and the one that takes hold


class Unusable(Exception):
    """Completes 'Episode N is not used: ...'."""


@dataclass(frozen=True, kw_only=True)
class SeenContact:
    """A hand on the object, between two of an episode's rows that are both included."""

    arm: int
    kind: Literal["grasp", "press"] = "grasp"
    first: int
    last: int
    place: tuple[float, float] | None
    """m: the rest coordinates of what it took, if they are known."""


@dataclass(frozen=True, kw_only=True)
class Seen:
    """What an episode's video shows."""

    tabletop: Tabletop | None
    contacts: Sequence[SeenContact]
    heaped: bool = False
    """Whether it starts in a heap. The tabletop is then how it ends, and the contacts are the last."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Source:
    """Frames are 1 / `segments.RATE` s apart."""

    name: str
    poses: Floats
    """[T, arms, 7]."""
    lowest: Floats
    """[T, arms] m: the height of each hand, turned and opened as it is, with a finger on the table. It is
    less where the fingers gave."""
    joints: Floats
    """[T, J] as they were sent."""
    segments: tuple[Segment, ...]
    tabletop: Tabletop
    """The object, as it is thought to have lain."""
    places: Floats
    """[arms, 2] m: the rest coordinates at which it was first taken. NaN for a hand that takes nothing."""
    closed_gaps: tuple[float, ...]
    """See `Tabletop.closed_gaps`."""
    clearances: tuple[float, ...] = ()
    """See `Tabletop.clearances`."""
    heaped: bool = False
    """See `Seen.heaped`."""
    teaches: bool = True
    """Whether it may be followed. One whose replay misses the goal may not."""

    @property
    def holds(self) -> list[Hold]:
        """In the order in which they begin."""
        return [hold for segment in self.segments for hold in segment.holds]

    @property
    def first_holds(self) -> list[Hold]:
        """Those that take the object as it was laid out."""
        return [
            hold
            for hold in self.segments[0].holds
            if all(
                other.arm != hold.arm and self._carried(other, hold.grasp) < _UNMOVED
                for other in self.holds
                if other.grasp < hold.grasp
            )
        ]

    @property
    def hands(self) -> list[int]:
        """Those that touch the object."""
        return sorted({hold.arm for hold in self.holds})

    @property
    def moves(self) -> list[slice]:
        """The frames through free air, before each segment and after the last."""
        cuts = [0, *(frame for one in self.segments for frame in (one.begin, one.end)), len(self.poses) - 1]
        return [slice(first, last + 1) for first, last in zip(cuts[::2], cuts[1::2], strict=True)]

    def stays(self, hold: Hold) -> bool:
        """Whether the hand only keeps the object where it is."""
        return self._carried(hold, hold.release) < _UNMOVED

    def _carried(self, hold: Hold, until: int) -> float:
        path = self.poses[hold.grasp : min(until, hold.release) + 1, hold.arm, POSITION]
        return float(np.linalg.norm(path - path[0], axis=1).max())


def read_source(episode: Episode, rig: Rig, task: Task, usual: Tabletop, seen: Seen | None = None) -> Source:
    """From an episode in the rig's joints. What it cannot show of the object is from the `usual` one."""
    if len(episode) < 2 or not 0 < np.nanmax(episode.time) - np.nanmin(episode.time) < _LONGEST:
        raise Unusable(f"its timestamps do not span between 0 and {_LONGEST:g} s")
    joints = resampled(episode.time, episode.action.astype(np.float64), smoothing=0)
    # A real arm may go a little past its model's limits. A gripper's value is left, to find the holds by.
    joints[:, rig.arm_joints] = np.clip(joints, *rig.limits)[:, rig.arm_joints]
    poses = poses_of(rig, joints) if len(joints) > RATE else np.zeros((1, len(rig.arms), 7))
    if seen:
        holds, tabletop, places = _as_seen(episode, poses, seen, usual)
    else:
        holds = find_holds(poses)
        tabletop, places = _from_the_hands(poses, holds, task, usual)
    # Real fingers stop on the object, and a gripper's zero is seldom its model's.
    closed, segments = np.zeros(len(rig.arms)), cut(poses, holds)
    if seen and seen.heaped and len(segments) > 1:
        raise Unusable("its hands do not spread the cloth together")
    for hold in (hold for hold in holds if hold.kind == "grasp"):
        gaps = poses[hold.grasp : hold.release + 1, hold.arm, GAP]
        gaps[:] = np.minimum(gaps, shut := gaps[[0, -1]].max() + _SLACK)
        closed[hold.arm] = max(closed[hold.arm], min(shut, np.inf if seen else _WIDEST_SHUT) + _SLACK)
    lowest = np.array([[_lowest(hand) for hand in rig.hands(row)] for row in joints])
    return Source(
        name=episode.name,
        poses=poses,
        lowest=lowest - np.clip(lowest - poses[..., HEIGHT] + _DEEPER, 0, rig.setup.finger_give),
        joints=joints,
        segments=segments,
        tabletop=tabletop,
        places=places,
        closed_gaps=tuple(closed.round(4).tolist()),
        clearances=_clearances(rig, joints, holds, tabletop) if seen else (),
        heaped=bool(seen and seen.heaped),
    )


def _clearances(rig: Rig, joints: Floats, holds: list[Hold], tabletop: Tabletop) -> tuple[float, ...]:
    """A real cloth is rumpled, a hand rises as it gathers one, and a fit is some mm out.

    The recorded height is known to take the cloth on the real table, and a lower one may press into that.
    """
    if not isinstance(cloth := tabletop.material, Fabric):
        return ()
    found = np.zeros(len(rig.arms))
    for hold in reversed([hold for hold in holds if hold.kind == "grasp"]):  # Its first is on one layer.
        hand = rig.hands(joints[hold.grasp])[hold.arm]
        found[hold.arm] = hand.pinch_in_world[HEIGHT, 3] - hand.radius - cloth.thickness
    return tuple(found.clip(0, _MOST_CLEARANCE).round(4).tolist())


def _lowest(hand: Hand) -> float:
    below = hand.pinch_in_world[HEIGHT, 3] - hand.fingers[..., HEIGHT].min()
    return float(hand.radius + max(0.001, below))


def _as_seen(
    episode: Episode, poses: Floats, seen: Seen, usual: Tabletop
) -> tuple[list[Hold], Tabletop, Floats]:
    """The holds, the object, and `Source.places`."""
    if not seen.tabletop:
        raise Unusable("the twin found no object in it")
    if (seen.tabletop.shape == "rope") != (usual.shape == "rope"):
        raise Unusable(f"the twin found a {seen.tabletop.shape} in it, and the task has a {usual.shape}")
    if len(poses) < RATE:
        raise Unusable("it lasts under a second")
    if not seen.contacts:
        raise Unusable("the twin found no grasp or press in it")
    stuff = {"material": usual.material, "vertices": usual.vertices}
    tabletop = Tabletop.model_validate(seen.tabletop.model_dump() | stuff)
    rows = advancing_rows(np.where(np.isfinite(episode.action).all(axis=1), episode.time, np.nan))
    frames = RATE * (episode.time[rows] - episode.time[rows[0]])
    holds, places = [], np.full((poses.shape[1], 2), np.nan)
    for grasp in sorted(seen.contacts, key=lambda grasp: grasp.first):
        if not 0 <= grasp.arm < len(places) or grasp.last < grasp.first:
            raise Unusable("the twin's grasps in it are not this rig's")
        first, last = np.interp((grasp.first, grasp.last), rows, frames).round().clip(0, len(poses) - 1)
        hold, gap = hold_within(poses, grasp.arm, int(first), int(last)), poses[:, grasp.arm, GAP]
        opened = max(gap[[hold.grasp, hold.release]].max() + 2 * _SLACK, usual.closed_gap(hold.arm)) + RELEASE
        if grasp.kind == "press":
            hold = Hold(arm=grasp.arm, grasp=max(int(first), 1), release=int(last), kind="press")
        elif gap[: hold.grasp + 1].max() < opened:
            raise Unusable("it begins with the object already held")
        elif gap[hold.release :].max() < opened:
            raise Unusable("it ends with the object still held")
        if np.isnan(places[hold.arm, 0]):
            apart = np.linalg.norm(tabletop.positions() - poses[hold.grasp, hold.arm, POSITION], axis=1)
            places[hold.arm] = grasp.place or np.append(tabletop.body.rest[apart.argmin()], 0)[:2]
        holds.append(hold)
    return holds, tabletop, places


def _from_the_hands(poses: Floats, holds: list[Hold], task: Task, usual: Tabletop) -> tuple[Tabletop, Floats]:
    """The object and `Source.places`, if two hands take it where the task expects."""
    if not holds:
        raise Unusable("no gripper opens, closes and opens again")
    left, right = (next((hold for hold in holds if hold.arm == arm), None) for arm in range(2))
    if not (left and right):
        raise Unusable("one of its hands never takes hold")
    grasps = np.array([poses[hold.grasp, hold.arm, POSITION] for hold in (left, right)])
    if np.abs(grasps[:, HEIGHT]).max() > _HIGHEST_GRASP:
        heights = " and ".join(f"{height:.2f}" for height in grasps[:, HEIGHT])
        raise Unusable(f"its hands close {heights} m above the table")
    carried = poses[min(left.grasp, right.grasp) : max(left.release, right.release) + 1, :, POSITION]
    return _locate(task, usual, grasps, carried)


def _locate(task: Task, usual: Tabletop, grasps: Floats, carried: Floats) -> tuple[Tabletop, Floats]:
    shown = task.locate(carried) if task.locate else Shown()
    shares, inset = np.array(shown.grasps, float), ROPE_INSET if task.shape == "rope" else INSET
    inward, between = inset * ((shares == 0) * 1.0 - (shares == 1)), (grasps[1] - grasps[0])[:2]
    width, length = shown.width, shown.length
    if width is None and task.shape != "rope" and shares[0, 1] == shares[1, 1]:
        width = (np.linalg.norm(between) - (inward[1] - inward[0])[0]) / (shares[1] - shares[0])[0]
    width = width or usual.width
    size = np.array([width, length or usual.length * width / usual.width])
    if size.min() < 0.05:
        raise Unusable(f"its hands would put the object's size at {size[0]:.2f} by {size[1]:.2f} m")
    places = shares * size + inward
    offsets = (places - size / 2) * (1, task.shape != "rope")
    yaw = np.angle(complex(*between) / complex(*(offsets[1] - offsets[0])))
    centre = complex(*grasps[:, :2].mean(axis=0)) - complex(*offsets.mean(axis=0)) * np.exp(1j * yaw)
    found = {
        "width": size[0],
        "length": size[1],
        "x": centre.real,
        "y": centre.imag,
        "yaw_deg": np.degrees(yaw),
    }
    fields = (
        usual.model_dump()
        | {name: float(value) for name, value in found.items()}
        | {"waves": (), "props": ()}
    )
    return Tabletop.model_validate(fields), places


def for_rig(source: Source, rig: Rig) -> Source:
    """With the fingers swapped over wherever that suits this rig's wrist better."""
    turned, easy = source.poses.copy(), np.radians(rig.description.easy_roll_deg)
    turned[..., ROLL] -= np.pi * np.round((np.median(turned[..., ROLL], axis=0) - easy) / np.pi)
    return replace(
        source, poses=turned, lowest=source.lowest.clip(min=rig.hands(rig.start)[0].radius + 0.001)
    )
