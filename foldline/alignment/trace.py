"""An episode's motion on a common clock, so that frame rate, encoder steps and noise do not show in it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import find_peaks, peak_widths

from foldline.alignment.arrays import Floats
from foldline.alignment.layout import Layout
from foldline.datasets import Episode
from foldline.datasets.episode import advancing_rows
from foldline.errors import BadInput

STEP = 0.025
"""s between the samples of a trace."""
_SMOOTHING = 0.1
"""s, the Gaussian's standard deviation: one frame at 10 fps, the slowest rate in common use."""
_LONGEST = 3600.0
"""s. Anything longer has timestamps in another unit."""
_LEAST_CLOSING = 3.0
"""% of a gripper's travel. Less is noise or backlash."""


@dataclass(frozen=True, kw_only=True)
class Grasp:
    """The samples of a trace at which a gripper closes and opens again."""

    start: int
    end: int | None
    """None if it never lets go."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Trace:
    """Smoothed signals, `STEP` apart on the recorded timestamps."""

    duration: float
    """s."""
    joints: Floats
    """[N, arm joints] in the layout's units, without the grippers."""
    commands: Floats | None
    """[N, arm joints], or None where actions do not have the state's columns."""
    openings: Floats
    """[N, arms] % open."""
    tips: Floats
    """[N, arms, 3] m in the table frame. NaN where the episode has none."""
    grasps: tuple[Grasp | None, ...]
    """One for each arm."""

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

        def resampled(signal: np.ndarray) -> Floats:
            columns = np.asarray(signal, dtype=float).reshape(len(episode), -1)[rows].T
            even = np.column_stack([_interpolate(clock, time, column) for column in columns])
            return gaussian_filter1d(even, _SMOOTHING / STEP, axis=0, mode="nearest")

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
            openings=openings,
            tips=tips,
            grasps=tuple(_find_grasp(opening) for opening in openings.T),
        )


def speed(signal: Floats) -> Floats:
    """[N] the length of the rate of change of [N, K] `signal`, per second."""
    return np.linalg.norm(np.gradient(signal, STEP, axis=0), axis=1)


def _interpolate(clock: Floats, time: Floats, values: Floats) -> Floats:
    known = np.isfinite(values)
    return np.interp(clock, time[known], values[known]) if known.any() else np.full(len(clock), np.nan)


def _find_grasp(opening: Floats) -> Grasp | None:
    """The longest closing between two openings, or else a last closing that is never undone.

    Looking for a valley, not a level, ignores a gripper that is parked closed at either end of the episode
    and finds one that thick cloth holds partly open.
    """
    if not np.ptp(opening) >= _LEAST_CLOSING:
        return None
    depth = max(0.2 * float(np.ptp(opening)), _LEAST_CLOSING)
    for signal in (opening, np.append(opening, opening.max())):
        valleys, _ = find_peaks(-signal, prominence=depth)
        if len(valleys):
            widths, _, starts, ends = peak_widths(-signal, valleys, rel_height=0.25)
            longest = np.argmax(widths)
            end = round(ends[longest]) if signal is opening else None
            return Grasp(start=round(starts[longest]), end=end)
    return None
