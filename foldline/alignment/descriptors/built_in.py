"""From episodes to their descriptors."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from foldline.alignment.descriptors.frames import FrameSample
from foldline.alignment.descriptors.joints import joint_measures, servo_measures
from foldline.alignment.descriptors.measure import Measure
from foldline.alignment.descriptors.object_state import object_state
from foldline.alignment.descriptors.pictures import appearance, imaging
from foldline.alignment.descriptors.table import Descriptor, Descriptors
from foldline.alignment.descriptors.tip_paths import TipPaths
from foldline.alignment.descriptors.tips import end_effector_measures
from foldline.alignment.descriptors.trace import Layout, Trace
from foldline.alignment.wording import listed
from foldline.datasets import Episode

_DECIMALS = {"m": 4, "m^2": 4, "m/s": 3, "s": 3, "1/s": 2, "deg": 1, "deg/s": 1, "%": 1}
"""Rank tests see any consistent difference, however small. Rounding hides those that no robot could."""
_NO_RIG = "they need a recipe with a rig"
_TOO_SHORT = "Too few frames to measure motion"


@dataclass(frozen=True, kw_only=True, eq=False)
class Measured:
    """What was found in one episode. It does not depend on the episode's name, or on the other episodes."""

    values: Mapping[Descriptor, float]
    faults: tuple[str, ...] = ()
    paths: TipPaths | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Row:
    """One episode's place in a table."""

    name: str
    group: str | None
    cameras: tuple[str, ...]
    measured: Measured
    added: Mapping[Descriptor, float] = field(default_factory=dict)
    """Descriptors that are not built in."""


def frame_samples(episode: Episode) -> list[FrameSample]:
    """One for each camera. Nothing is read yet."""
    return [FrameSample(key=key, video=video) for key, video in episode.videos.items()]


def measure_episode(episode: Episode, layout: Layout, seen: Sequence[FrameSample]) -> Measured:
    """Every built-in descriptor that one episode can give."""
    values, faults = {}, []
    if trace := Trace.of(episode, layout):
        for entry in _measures(layout):
            values[entry.descriptor] = _rounded(entry.descriptor, entry.take(trace), entry.decimals)
    else:
        faults.append(_TOO_SHORT)
    found = object_state(episode, layout.arms)
    for frame_sample in seen:
        if frame_sample.bursts:
            found |= appearance(frame_sample) | imaging(frame_sample)
        else:
            faults.append(f"{frame_sample.key} is black or unreadable, so its appearance is left out")
    for descriptor, value in found.items():
        # A camera's noise is a few tenths of a percent. Rounded to those, it would seem never to vary.
        values[descriptor] = _rounded(descriptor, value, 2 if descriptor.family == "sensors" else None)
    return Measured(values=values, faults=tuple(faults), paths=TipPaths.of(trace) if trace else None)


def tabulate(rows: Sequence[Row], layout: Layout) -> Descriptors:
    """The table of these episodes, with the reason for whatever it lacks."""
    # With no rig the end-effector columns are still made, empty, so that the report lists them as unchecked.
    rigless = [] if layout.arms else end_effector_measures(("left", "right"))
    planned = [*_measures(layout), *(replace(entry, lacking=_NO_RIG) for entry in rigless)]
    cells = [{**row.measured.values, **row.added} for row in rows]
    found = dict.fromkeys(column for cell in cells for column in cell)
    columns = list(dict.fromkeys([*(entry.descriptor for entry in planned), *found]))
    values = np.array([[cell.get(c, np.nan) for c in columns] for cell in cells]).reshape(-1, len(columns))
    optional = {entry.descriptor for entry in planned if entry.optional}
    kept = [
        n for n, column in enumerate(columns) if column not in optional or np.isfinite(values[:, n]).any()
    ]

    faults: dict[str, list[str]] = defaultdict(list)
    for row in rows:
        for fault in row.measured.faults:
            faults[fault].append(row.name)
    warnings = [f"{fault}: episode {listed(where)}." for fault, where in faults.items()]
    if not layout.arms:
        warnings.append(f"End-effector and grasp descriptors are unchecked: {_NO_RIG}.")
    reasons = {entry.descriptor.name: entry.lacking for entry in planned if entry.lacking}
    if 2 * len(faults[_TOO_SHORT]) > len(rows):
        reasons |= {entry.descriptor.name: "the episodes have too few frames" for entry in _measures(layout)}
    return Descriptors(
        episodes=tuple(row.name for row in rows),
        groups=tuple(row.group or f"episode {row.name}" for row in rows),
        columns=tuple(columns[n] for n in kept),
        values=values[:, kept],
        warnings=tuple(warnings),
        reasons=reasons,
        family_reasons=_family_reasons(rows, found),
        paths={row.name: row.measured.paths for row in rows if row.measured.paths},
    )


@lru_cache(maxsize=4)
def _measures(layout: Layout) -> list[Measure]:
    on_rig = end_effector_measures(layout.arms) if layout.arms else []
    return [*joint_measures(layout), *on_rig, *servo_measures(layout)]


def _rounded(descriptor: Descriptor, value: float | np.floating, decimals: int | None = None) -> float:
    return round(float(value), _DECIMALS.get(descriptor.unit, 5) if decimals is None else decimals)


def _family_reasons(rows: Sequence[Row], found: Iterable[Descriptor]) -> dict[str, str]:
    names, families = {column.name for column in found}, {column.family for column in found}
    cameras = list(dict.fromkeys(camera for row in rows for camera in row.cameras))
    working = [camera for camera in cameras if f"{camera}_brightness" in names]
    if working:
        pictures = f"cameras are matched by name, and the working ones are {listed(working)}"
    else:
        pictures = "the video is black or unreadable" if cameras else "the episodes have no video"
    reasons = dict.fromkeys(("appearance", "sensors", "embeddings"), pictures)
    if working and "embeddings" not in families:
        reasons["embeddings"] = "no DINOv2 model was named, with --embeddings or alignment.embeddings"
    if "object" not in families:
        reasons["object"] = "the episodes do not record the object's state"
    return reasons
