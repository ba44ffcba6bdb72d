"""Which of a video's frames each of an episode's rows shows.

LeRobot takes the frame at a row's timestamp. Some recorders instead write a frame for each row at the
declared rate and stamp the rows by the wall clock, so that the two drift apart. Their frames are counted.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from foldline.datasets.video.mp4 import frame_times, read_header

_ON_A_FRAME = 0.25  # Of the time between frames
_SAME_PACE = (0.75, 1.33)  # Frames in the time between rows, for there to be one a row
_CUT = 1.75  # Usual steps between two rows, beyond which rows have been cut out there
_PAUSE = 10  # Frames for which a recorder may stall
_SLACK = 2  # Frames by which a recorder's video and rows may differ at an end


@dataclass(frozen=True, kw_only=True, eq=False)
class RowTimes:
    """When an episode's rows were recorded."""

    stamps: NDArray[np.float64]
    """[T] s into the episode's video, increasing. Trimmed rows do not start at 0."""
    indices: NDArray[np.intp] | None = None
    """[T] their `frame_index`, if it shows that rows were removed."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Span:
    """An episode's part of a video file, in s. In v2 it is all of it."""

    begins: float = 0
    ends: float = np.inf
    """As declared. LeRobot does not read this, so edits can leave it wrong."""
    next_begins: float = np.inf
    """Where the next episode's part does, if there is one."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Match:
    """A frame for each row."""

    numbers: NDArray[np.intp]
    """[T] in the file, never decreasing."""
    spare: int = 0
    """How many of the episode's frames no row shows."""
    counted: bool = False
    """Whether the timestamps were seen not to keep the video's time."""


def match_frames(path: Path, span: Span, rows: RowTimes, *, counted: bool = False) -> Match | None:
    """None if the video ends too soon. `counted` is whether that was so of the dataset's other episodes."""
    header, length = read_header(path), len(rows.stamps)
    bounds = np.array([span.begins, span.ends, max(span.ends, span.next_begins)])
    if header.frames and header.fps:  # The usual case needs no pass over the file.
        first, declared, last = (round(min(time * header.fps, header.frames)) for time in bounds)
        if (
            declared - first == length
            and rows.stamps[0] * header.fps < 0.5
            and (declared == last or rows.stamps[-1] * header.fps < length - 0.5)
        ):
            drifts = abs(np.ptp(rows.stamps) * header.fps - (length - 1)) > _SLACK
            return Match(numbers=first + np.arange(length), counted=bool(drifts))
    if not len(times := frame_times(path)):
        return None
    step = float(np.median(np.diff(times))) if len(times) > 1 else 1 / (header.fps or 1)
    # A stream may start late. Rows that start before it count from its first frame.
    times = times - (times[0] if span.begins + rows.stamps[0] < times[0] - step / 2 else 0)
    first, declared, last = np.searchsorted(times, bounds - step / 2).tolist()
    if first >= last:
        return None
    times = times[first:last] - (times[first] if span.begins else 0)
    own = times[: max(declared - first, length)]
    exact = _on_frames(times, rows.stamps, step) if len(times) != length else None
    if (found := _off_frames(own, rows, step, counted) if exact is None else (exact, False)) is None:
        return None
    numbers, counted = found
    return Match(numbers=first + numbers, spare=len(own) - len(np.unique(numbers)), counted=counted)


def _nearest(times: NDArray[np.float64], stamps: NDArray[np.float64]) -> NDArray[np.intp]:
    return np.searchsorted((times[1:] + times[:-1]) / 2, stamps)


def _on_frames(
    times: NDArray[np.float64], stamps: NDArray[np.float64], step: float
) -> NDArray[np.intp] | None:
    """The frames at the timestamps, if each has one."""
    numbers = _nearest(times, stamps)
    return numbers if np.abs(times[numbers] - stamps).max() <= _ON_A_FRAME * step else None


def _off_frames(
    times: NDArray[np.float64], rows: RowTimes, step: float, counted: bool
) -> tuple[NDArray[np.intp], bool] | None:
    """The frames for timestamps that fall between them, and whether they were counted."""
    stamps, spare = rows.stamps, len(times) - len(rows.stamps)
    ends_together = abs(stamps[-1] - times[-1]) <= _SLACK * step
    if not spare:  # A frame for each row, unless trimmed rows and a slower video are as many by chance.
        by_chance = ends_together and stamps[0] > 2 * _SLACK * step
        return _nearest(times, stamps) if by_chance else np.arange(len(stamps)), False
    if stamps[0] > times[-1] + np.ptp(stamps):  # They count from the session's start, or from 1970.
        stamps = stamps - stamps[0]
    by_time = (_nearest(times, stamps), False) if stamps[-1] < times[-1] + 0.99 * step else None
    numbers = _counted(stamps, rows.indices, step, spare)
    if numbers is None:
        return by_time
    if abs(numbers[-1] - (len(times) - 1)) <= _SLACK and numbers[-1] < len(times):
        return numbers, True
    if not counted and ends_together and abs(spare) > _SLACK:
        return _nearest(times, stamps), False
    return (numbers, True) if numbers[-1] < len(times) else None


def _counted(
    stamps: NDArray[np.float64], indices: NDArray[np.intp] | None, step: float, spare: int
) -> NDArray[np.intp] | None:
    """Each row's number before any were removed. None unless a frame was recorded for each row."""
    if len(stamps) < 2:
        return None
    steps = np.diff(stamps)
    if indices is not None and _SAME_PACE[0] < np.ptp(stamps) / np.ptp(indices) / step < _SAME_PACE[1]:
        return indices
    if not _SAME_PACE[0] < np.median(steps) / step < _SAME_PACE[1]:
        return None
    cuts = steps > _CUT * np.median(steps)
    removed = np.rint(np.append(stamps[0], steps * cuts) / steps[~cuts].mean()) - np.append(0, cuts)
    removed[removed < 2] = 0  # A recorder may stamp each row as its step ends, or be a step late.
    # The video's length says how many rows are gone. The longest gaps are those, and others are pauses.
    longest = np.argsort(-removed)
    totals = np.append(0, removed[longest].cumsum())
    taken = int(np.abs(totals - spare).argmin())
    removed[longest[taken:]] = 0
    if taken and abs(excess := totals[taken] - spare) <= _SLACK + 0.05 * spare:
        removed[longest[0]] = max(removed[longest[0]] - excess, 0)
    else:
        removed[1:] *= removed[1:] > _PAUSE
    return (np.arange(len(stamps)) + removed.cumsum()).astype(np.intp)
