"""Measuring the fingers: which way they point and close, and where their tips meet."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

from foldline.errors import BadInput
from foldline.sim1.arrays import Floats
from foldline.sim1.rigs.adapting.anatomy import Anatomy, look_up
from foldline.sim1.rigs.adapting.travel import Travel
from foldline.sim1.rigs.description import Point
from foldline.sim1.rigs.frames import matrix, moved, unit
from foldline.sim1.rigs.rig_file import RigFile

_TIP_LENGTH = 0.008  # m
_MOST_CLOSED_GAP = 0.005  # m
_OVERLAP = 0.001  # m by which closed fingertips may pass each other before the travel is shortened
_RADII = (0.003, 0.008)  # m
_LENGTHS = (0.025, 0.05)  # m, of a capsule
_SQUARE = np.cos(np.radians(20))  # A direction this near to an axis of the hand is taken to be that axis.


@dataclass(frozen=True, kw_only=True, eq=False)
class Fingers:
    """A closed gripper, in the hand's frame."""

    travel: Travel
    pinch: Floats
    """[4, 4]. The fingers point along x, and the first is on the side of -y."""
    tip: Floats
    """[3] m: the tool point."""
    radius: float
    """m, of the capsule that stands in for the end of each finger."""
    length: float
    """m, of its straight part."""

    def capsule(self, side: int) -> Floats:
        """[2, 3] m: the root and the tip of one finger's."""
        across = (2 * side - 1) * self.radius
        return moved(self.pinch, [(-self.length, across, 0), (0, across, 0)])


def find_fingers(given: RigFile, anatomy: Anatomy, travel: Travel) -> Fingers:
    """From the fingers' shapes, except for what the rig file gives."""
    axes = _axes(given, anatomy, travel)

    def points(opening: float) -> list[Floats]:
        poses = anatomy.in_hand(travel.at(opening))
        return [anatomy.points(anatomy.finger_bodies(side), poses) @ axes for side in (0, 1)]

    def gap(opening: float) -> float:
        first, second = points(opening)
        return float(second[tips[1], 1].min() - first[tips[0], 1].max())

    tips, opening = _tips(points(0)), 0.0
    if gap(0) > _MOST_CLOSED_GAP:
        raise BadInput(
            f"the closed fingertips are {1000 * gap(0):.0f} mm apart, too far to pinch cloth. Check "
            "fingers and pointing, or give the travel: gripper = { JOINT = [closed, open] }."
        )
    if gap(1) <= 0:
        raise BadInput(
            "the open fingers have no gap between their tips. Check fingers, gripper and pointing."
        )
    if gap(0) < -_OVERLAP:
        opening = brentq(gap, 0, 1, xtol=1e-4)

    closed = points(opening)
    first, second = (finger[tip] for finger, tip in zip(closed, _tips(closed), strict=True))
    low, high = max(first[:, 2].min(), second[:, 2].min()), min(first[:, 2].max(), second[:, 2].max())
    radius = given.finger_radius or float(np.clip((high - low) / 2, *_RADII))
    reach = min(first[:, 0].max(), second[:, 0].max())
    pinch = axes @ (reach - radius, (first[:, 1].max() + second[:, 1].min()) / 2, (low + high) / 2)
    travel = travel.closing_at(opening)
    if given.pinch is not None:
        found, pinch = pinch, _place("pinch", given.pinch, anatomy, travel)
        if (
            min(np.linalg.norm(finger - pinch @ axes, axis=1).min() for finger in closed)
            > 4 * _MOST_CLOSED_GAP
        ):
            raise BadInput(
                f"pinch is not at the fingers. Leave it out, or give a point near {found.round(4).tolist()}, "
                f"in m in the frame of '{anatomy.body_name(anatomy.hand)}'."
            )
    return Fingers(
        travel=travel,
        pinch=matrix(pinch, axes),
        tip=pinch if given.tip is None else _place("tip", given.tip, anatomy, travel),
        radius=radius,
        length=float(np.clip(min(np.ptp(finger[:, 0]) for finger in closed) - 2 * radius, *_LENGTHS)),
    )


def _axes(given: RigFile, anatomy: Anatomy, travel: Travel) -> Floats:
    """[3, 3] whose columns are the way that the fingers point, the way they close, and the third."""
    wrist, wrist_axis = anatomy.wrist()
    closed, ajar = (
        [anatomy.points(anatomy.finger_bodies(side), poses) for side in (0, 1)]
        for poses in (anatomy.in_hand(travel.at(opening)) for opening in (0, 0.05))
    )
    distances = [np.linalg.norm(finger - wrist, axis=1) for finger in closed]
    ends = [distance > distance.max() - _TIP_LENGTH for distance in distances]
    before, after = (
        np.array([finger[end].mean(axis=0) for finger, end in zip(both, ends, strict=True)])
        for both in (closed, ajar)
    )
    pointing = _squared(unit(before.mean(axis=0) - wrist), np.vstack([wrist_axis, np.eye(3)]))
    if given.pointing is not None:
        pointing = unit(np.array(given.pointing))
    parting = unit(np.diff(after - before, axis=0)[0])
    third = np.cross(pointing, parting)
    if np.linalg.norm(third) < 0.3:
        raise BadInput(
            "the fingers must point across the way that they close. Set pointing to their direction, as "
            f"[x, y, z] in the frame of '{anatomy.body_name(anatomy.hand)}'."
        )
    return np.column_stack([pointing, np.cross(unit(third), pointing), unit(third)])


def _squared(direction: Floats, axes: Floats) -> Floats:
    """The first of `axes`, or its opposite, that `direction` is near, or else `direction` itself."""
    return next(
        (axis * np.sign(axis @ direction) for axis in axes if abs(axis @ direction) > _SQUARE), direction
    )


def _tips(fingers: list[Floats]) -> list[np.ndarray]:
    """Which of each finger's points are level with the end of the shorter one."""
    reach = min(finger[:, 0].max() for finger in fingers)
    tips = [np.abs(finger[:, 0] - reach + _TIP_LENGTH / 2) <= _TIP_LENGTH / 2 + 1e-6 for finger in fingers]
    if not all(tip.any() for tip in tips):
        raise BadInput(
            "the fingers do not lie side by side. Check fingers, and set pointing if they are right."
        )
    return tips


def _place(key: str, place: str | Point, anatomy: Anatomy, travel: Travel) -> Floats:
    """[3] m in the hand's frame, for a point or the name of a site or body that the last joint moves."""
    if not isinstance(place, str):
        return np.array(place)
    source, poses, near = anatomy.source, anatomy.in_hand(travel.closed), anatomy.end_bodies()
    places = {name: poses[body, :3, 3] for name, body in source.names("body").items() if body in near}
    for name, site in source.names("site").items():
        if (body := source.model.site_bodyid[site]) in near:
            places[name] = moved(poses[body], source.model.site_pos[site])
    numbers = {name: number for number, name in enumerate(places)}
    return list(places.values())[look_up(key, "site or body of the hand", place, numbers, anatomy.prefix)]
