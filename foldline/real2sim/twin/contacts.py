"""When the hands are at the table, and which of their closings take hold of the object."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy

from foldline.real2sim.twin.clips import Clip, Mask
from foldline.real2sim.twin.kinematics import Kinematics
from foldline.real2sim.twin.model import Guess, Model, Motion
from foldline.real2sim.twin.solver import Quadratic, cauchy
from foldline.sim1.arrays import Floats

_LEAST_SWING = 0.04  # Of the gripper's travel
_SHUT = 0.15  # Of a swing, from its closed end
_SHORTEST = 0.25  # s for which fingers must stay closed
_AT_THE_TABLE = 0.04  # m above a hand's usual lowest point
_LEAST_TRAVEL = 0.05  # m. An arm that moves less is parked, at any height.
_CLEAR = 0.03  # m from where a hand first touches
_HEIGHT_ERROR = 0.003  # m


@dataclass(frozen=True, kw_only=True)
class Closing:
    """The rows from which a gripper is shut, and after which it opens or the episode ends."""

    arm: int
    first: int
    last: int


@dataclass(frozen=True, kw_only=True)
class Touch:
    """A hand's first visit to the table in an episode."""

    arm: int
    row: int
    closes: bool


def find_closings(motion: Motion, grippers: Sequence[int]) -> list[Closing]:
    """In order. They are found by swings and not by levels, since fingers stop on whatever they hold."""
    found = []
    for arm, opening in enumerate(motion.at(motion.time)[:, list(grippers)].T):
        # The slope parts equal troughs, and the padding lets an episode end with the fingers closed.
        padded = np.append(opening + np.linspace(0, 1e-6, len(opening)), opening.max())
        troughs = scipy.signal.find_peaks(-padded, prominence=max(_LEAST_SWING, 0.25 * np.ptp(opening)))[0]
        for before, trough, after in zip([0, *troughs], troughs, [*troughs[1:], len(opening)], strict=False):
            rising, falling = opening[trough:after], opening[before : trough + 1][::-1]
            ends = [
                np.flatnonzero(side > side[0] + _SHUT * (side.max() - side[0])) for side in (falling, rising)
            ]
            reopens = after < len(opening) or np.ptp(rising) > _LEAST_SWING
            first = trough - ends[0].min(initial=len(falling)) + 1
            last = trough + ends[1].min() - 1 if reopens else len(opening) - 1
            if motion.time[last] - motion.time[first] >= _SHORTEST:
                found.append(Closing(arm=arm, first=int(first), last=int(last)))
    return sorted(found, key=lambda closing: closing.first)


def holding(motion: Motion, grippers: Sequence[int]) -> Mask:
    """[T] the rows in or next to a closing that opens again. A gripper may be parked closed, and empty."""
    rows = np.zeros(len(motion.time), bool)
    for closing in find_closings(motion, grippers):
        if closing.last < len(rows) - 1:
            first, last = motion.time[[closing.first, closing.last]]
            rows |= (motion.time > first - _SHORTEST) & (motion.time < last + _SHORTEST)
    return rows


def while_empty(clip: Clip, motion: Motion, kinematics: Kinematics) -> Clip:
    """A wrist's clip without its tracks from while a hand moves something, which may fill the picture."""
    if not (busy := holding(motion, kinematics.rig.grippers)).any():  # Then it may press on something.
        heights = kinematics.fingertips(Guess.usual(kinematics).poses(kinematics, motion.at(motion.time)))[
            ..., 2
        ]
        busy = ((heights < heights.min(axis=0) + _CLEAR / 2) & (heights < heights[0] - _CLEAR)).any(axis=1)
    free = ~busy[clip.rows[clip.frames]]
    # A track is cut short where a hold begins.
    count = free.cumprod(axis=1).sum(axis=1)
    kept = np.flatnonzero(count > 2)
    at = kept[:, None], np.minimum(np.arange(free.shape[1]), count[kept, None] - 1)
    return replace(clip, frames=clip.frames[at], pixels=clip.pixels[at])


def fingertip_paths(model: Model, motion: Motion) -> Floats:
    """[T, arms, 3] m."""
    return model.kinematics.fingertips(model.poses(motion.at(motion.time)))


def find_touches(model: Model, motions: Sequence[Motion], floor: float | None = None) -> list[list[Touch]]:
    """Each episode's: a hand's first closing at the table, or failing any, its first time down there.

    The table is `floor` m high or, while that is unknown, where each hand usually stops.
    """
    paths = [fingertip_paths(model, motion) for motion in motions]
    lowest = np.median([path[..., 2].min(axis=0) for path in paths], axis=0)
    lowest = lowest if floor is None else np.full(len(lowest), floor + model.kinematics.finger_radius)
    touches = []
    for motion, path in zip(motions, paths, strict=True):
        closings, own = find_closings(motion, model.kinematics.rig.grippers), []
        for arm, heights in enumerate(path[..., 2].T):
            rows = [
                c.first for c in closings if c.arm == arm and heights[c.first] < lowest[arm] + _AT_THE_TABLE
            ]
            if rows:
                near = np.flatnonzero(np.abs(motion.time - motion.time[rows[0]]) < _SHORTEST)
                own.append(Touch(arm=arm, row=int(near[heights[near].argmin()]), closes=True))
            elif np.ptp(path[:, arm], axis=0).max() > _LEAST_TRAVEL:
                moved = np.linalg.norm(path[:, arm] - path[0, arm], axis=1) > _CLEAR
                least = heights[moved].min(initial=np.inf)
                if least < lowest[arm] + _AT_THE_TABLE:
                    own.append(
                        Touch(arm=arm, row=int((moved & (heights < least + 0.01)).argmax()), closes=False)
                    )
        touches.append([touch for touch in own if touch.closes] or own)
    return touches


def untouched_rows(path: Floats, touches: Sequence[Touch]) -> int:
    """How many rows pass before a hand comes down to the object, from the fingertips' `path`."""
    rows = len(path)
    for touch in touches:
        before, there = path[: touch.row + 1, touch.arm], path[touch.row, touch.arm]
        clear = (before[:, 2] > there[2] + _CLEAR / 2) | (np.linalg.norm(before - there, axis=1) > 3 * _CLEAR)
        rows = min(rows, 1 + int(np.flatnonzero(clear).max(initial=0)))
    return rows


class TableTerm:
    """Fingers touch at the table, and both bases stand at about one height."""

    def __init__(self, model: Model, motions: Sequence[Motion], touches: Sequence[Sequence[Touch]]) -> None:
        pairs = [(motion, touch) for motion, own in zip(motions, touches, strict=True) for touch in own]
        self.model, self._arms = model, np.array([touch.arm for _, touch in pairs], np.intp)
        rows = [motion.at(motion.time[[touch.row]]) for motion, touch in pairs]
        self._recorded = np.reshape(rows, (len(pairs), len(model.offsets)))

    def __call__(self, values: Floats, derivatives: bool) -> Quadratic:
        model, kinematics, each = self.model, self.model.kinematics, np.arange(len(self._arms))
        poses = model.poses(self._recorded, values)
        ends = kinematics.finger_ends(poses)[each, self._arms]
        lower = ends[..., 2].argmin(axis=1)
        tips, links = ends[each, lower], kinematics.fingers[self._arms, lower]
        up = np.tile([0.0, 0, 1], (len(tips), 1))
        forces = np.concatenate([up, np.cross(tips, up)], axis=1)[:, None]
        rates = model.rates(poses, values, forces, each, kinematics.moves[links])[:, 0]
        level = np.zeros(rates.shape[1])
        level[len(model.offsets) + 2] += 1
        level[-2] -= 1
        usual = kinematics.bases[0, 2] - kinematics.bases[-1, 2]
        step = values[model.bases[0, 2]] - values[model.bases[-1, 2]] - usual
        residuals = np.append(tips[:, 2] - kinematics.finger_radius - 0.001, step) / _HEIGHT_ERROR
        columns = np.append(model.offsets, model.bases) if derivatives else None
        return cauchy(
            residuals, np.append(np.ones(len(tips)), 4), columns, np.vstack([rates, level]) / _HEIGHT_ERROR
        )
