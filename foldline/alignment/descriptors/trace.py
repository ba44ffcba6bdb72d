"""An episode's motion and grasps on a common clock, in which frame rate and encoder noise do not show."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from foldline.alignment.arrays import Floats
from foldline.datasets import Episode, Schema
from foldline.datasets.episode import advancing_rows
from foldline.errors import BadInput

DATASET_UNITS = "dataset units"


_LEAST_CLOSING = 3.0
"""% of a gripper's travel. Less is noise or backlash."""
_BRIEFEST = 0.3
"""s. Anything shorter is a servo's overshoot."""


STEP = 0.025
"""s between the samples of a trace."""
_SMOOTHING = 0.1
"""s, the Gaussian's standard deviation: one frame at 10 fps, the slowest rate in common use."""
_LONGEST = 3600.0
"""s. Anything longer has timestamps in another unit."""


@dataclass(frozen=True, kw_only=True)
class Layout:
    """Names and units of the state's columns, and which of them are grippers.

    Episodes of a layout with arms carry `side["tip_position"]`, [T, arms, 3] m in the table frame:
    x right, y away from the robot, z up.
    """

    joints: tuple[str, ...]
    """One name a column, grippers included."""
    units: tuple[str, ...]
    grippers: tuple[int, ...]
    """The column of each arm's gripper, from 0 (closed) to 100 (open)."""
    arms: tuple[str, ...]

    def __post_init__(self) -> None:
        if len(self.units) != len(self.joints) or len(self.grippers) != len(self.arms):
            raise ValueError("a layout has one unit for each joint and one gripper for each arm")
        if not all(0 <= column < len(self.joints) for column in self.grippers):
            raise ValueError(f"gripper columns {self.grippers} are not among {len(self.joints)} joints")

    @classmethod
    def from_schema(cls, schema: Schema) -> Self:
        """The layout of data with no rig: its own names and units, with no grippers or tips."""
        names = schema.state_names
        joints = tuple(name if names.count(name) == 1 else f"{name}_{n}" for n, name in enumerate(names))
        return cls(joints=joints, units=(DATASET_UNITS,) * len(joints), grippers=(), arms=())

    @property
    def arm_joints(self) -> list[int]:
        """The columns that are not grippers."""
        return [column for column in range(len(self.joints)) if column not in self.grippers]

    @property
    def joint_unit(self) -> str:
        """The unit of a figure that pools the arm joints."""
        units = {self.units[column] for column in self.arm_joints}
        return units.pop() if len(units) == 1 else DATASET_UNITS


@dataclass(frozen=True, kw_only=True)
class Grasp:
    """The samples of a trace at which a gripper closes and opens again."""

    start: int
    end: int | None
    """None if it never lets go."""

    @property
    def samples(self) -> slice:
        """From the closing to the opening, both included."""
        return slice(self.start, None if self.end is None else self.end + 1)


def find_grasps(opening: Floats, step: float) -> tuple[Grasp, ...]:
    """Each closing between two openings, or else a last closing that is never undone.

    `opening` is [N] %, `step` s apart. Looking for valleys, not a level, ignores a gripper that is parked
    closed at either end of the episode and finds one that thick cloth holds partly open.
    """
    if not np.ptp(opening) >= _LEAST_CLOSING:
        return ()
    if found := _valleys(opening, step):
        return tuple(Grasp(start=start, end=end) for start, end in found)
    unfinished = _valleys(np.append(opening, opening.max()), step)
    return tuple(Grasp(start=start, end=None) for start, _ in unfinished[-1:])


def _valleys(opening: Floats, step: float) -> list[tuple[int, int]]:
    depth = max(0.2 * float(np.ptp(opening)), _LEAST_CLOSING)
    floors, _ = scipy.signal.find_peaks(-opening, prominence=depth)
    if not len(floors):
        return []
    widths, _, starts, ends = scipy.signal.peak_widths(-opening, floors, rel_height=0.25)
    # A gripper that only narrows on its way to the cloth stays well above where it holds it.
    kept = (opening[floors] <= opening[floors[np.argmax(widths)]] + depth) & (widths * step >= _BRIEFEST)
    found: list[tuple[int, int]] = []
    for start, end in sorted(zip(starts[kept], ends[kept], strict=True)):
        # A floor that touches the same encoder tick twice is found twice.
        if not found or start > found[-1][1]:
            found.append((round(start), round(end)))
    return found


@dataclass(frozen=True, kw_only=True, eq=False)
class Trace:
    """Smoothed signals, `STEP` apart on the recorded timestamps."""

    duration: float
    """s."""
    joints: Floats
    """[N, arm joints] in the layout's units, without the grippers."""
    commands: Floats | None
    """[N, arm joints], or None where actions do not have the state's columns."""
    guided: bool
    """Whether the actions are exact copies of states, as when the arms are guided by hand."""
    openings: Floats
    """[N, arms] % open."""
    tips: Floats
    """[N, arms, 3] m in the table frame. NaN where the episode has none."""
    grasps: tuple[tuple[Grasp, ...], ...]
    """Each arm's, in order."""
    readings: Floats
    """[T, arm joints] as they were recorded: not resampled, and not smoothed."""

    @classmethod
    def of(cls, episode: Episode, layout: Layout) -> Self | None:
        """The episode's trace, or None if it has fewer than three usable frames."""
        if episode.state.shape[1] != len(layout.joints):
            raise BadInput(
                f"episode {episode.name} has {episode.state.shape[1]} state columns where "
                f"{len(layout.joints)} are expected. Check that the rig is the one that recorded it."
            )
        rows = advancing_rows(episode.time)
        if len(rows) < 3:
            return None
        time = episode.time[rows] - episode.time[rows[0]]
        if time[-1] > _LONGEST:
            raise BadInput(f"episode {episode.name} lasts {time[-1]:g} s. Give its timestamps in seconds.")
        clock = STEP * np.arange(max(round(time[-1] / STEP) + 1, 3))
        # Interpolating between frames is itself a blur, of this variance. The Gaussian adds only the rest.
        blurred = np.median(np.diff(time)) ** 2 / 6
        smoothing = np.sqrt(max(_SMOOTHING**2 - blurred, STEP**2))

        def resampled(signal: np.ndarray) -> Floats:
            columns = np.asarray(signal, dtype=float).reshape(len(episode), -1)[rows].T
            even = np.column_stack([_interpolate(clock, time, column) for column in columns])
            return gaussian_filter1d(even, smoothing / STEP, axis=0, mode="nearest")

        state = resampled(episode.state)
        comparable = episode.action.shape == episode.state.shape
        tips = np.full((len(clock), len(layout.arms), 3), np.nan)
        if layout.arms and "tip_position" in episode.side:
            tips = resampled(episode.side["tip_position"]).reshape(tips.shape)
        openings = state[:, list(layout.grippers)]
        return cls(
            duration=float(time[-1]),
            joints=state[:, layout.arm_joints],
            commands=resampled(episode.action)[:, layout.arm_joints] if comparable else None,
            guided=any(
                np.array_equal(episode.action[: len(episode) - n], episode.state[n:]) for n in range(3)
            ),
            openings=openings,
            tips=tips,
            grasps=tuple(find_grasps(opening, STEP) for opening in openings.T),
            readings=episode.state[rows][:, layout.arm_joints].astype(float),
        )

    def holds(self, arm: int) -> list[Grasp]:
        """An arm's grasps without its fumbles: those under a quarter as long as its longest."""
        lengths = [len(self.tips[grasp.samples]) for grasp in self.grasps[arm]]
        return [grasp for grasp, n in zip(self.grasps[arm], lengths, strict=True) if 4 * n >= max(lengths)]

    def holding(self, arm: int) -> NDArray[np.bool_]:
        """[N] whether the arm is in one of its `holds`."""
        held = np.zeros(len(self.joints), bool)
        for grasp in self.holds(arm):
            held[grasp.samples] = True
        return held


def speed(signal: Floats) -> Floats:
    """[N] the length of the rate of change of [N, K] `signal`, per second."""
    return np.linalg.norm(np.gradient(signal, STEP, axis=0), axis=1)


def peak(speeds: Floats) -> float:
    """The 95th percentile, which one bad frame does not move."""
    return float(np.percentile(speeds, 95))


def _interpolate(clock: Floats, time: Floats, values: Floats) -> Floats:
    known = np.isfinite(values)
    return np.interp(clock, time[known], values[known]) if known.any() else np.full(len(clock), np.nan)
