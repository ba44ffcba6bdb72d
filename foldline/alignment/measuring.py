"""From episodes to their descriptors."""

from collections import defaultdict
from collections.abc import Iterable, Sized

import numpy as np

from foldline.alignment.appearance import appearance
from foldline.alignment.descriptors import Descriptor, Descriptors
from foldline.alignment.layout import Layout
from foldline.alignment.motion import end_effector_measures, joint_measures
from foldline.alignment.trace import Trace
from foldline.alignment.wording import listed
from foldline.datasets import Episode
from foldline.errors import BadInput
from foldline.settings import Progress

_DECIMALS = {"m": 4, "m/s": 3, "s": 3, "1/s": 2, "deg": 1, "deg/s": 1, "%": 1}
"""Rank tests see any consistent difference, however small. Rounding hides those that no robot could."""


def describe(episodes: Iterable[Episode], layout: Layout, progress: Progress | None = None) -> Descriptors:
    """Measure each episode, holding one at a time. `progress` is told a total of 0 if there is no `len`."""
    # With no rig the end-effector columns are still made, empty, so that the report lists them as unchecked.
    end_effector = end_effector_measures(layout.arms or ("left", "right"))
    measures = joint_measures(layout) + (end_effector if layout.arms else [])
    total = len(episodes) if isinstance(episodes, Sized) else 0
    names, groups, rows = [], [], []
    faults: dict[str, list[str]] = defaultdict(list)
    for episode in episodes:
        row: dict[Descriptor, float] = {}
        if trace := Trace.of(episode, layout):
            row = {measure.descriptor: float(measure.take(trace)) for measure in measures}
        else:
            faults["Too few frames to measure motion"].append(episode.name)
        for camera, video in episode.videos.items():
            try:
                look = appearance(camera, video)
            except BadInput:
                look = None
            if look is None:
                faults[f"{camera} is black or unreadable, so its appearance is left out"].append(episode.name)
            row |= look or {}
        names.append(episode.name)
        groups.append(episode.group or f"episode {episode.name}")
        rows.append(row)
        if progress:
            progress(len(rows), total)

    planned = [measure.descriptor for measure in measures + end_effector]
    columns = tuple(dict.fromkeys([*planned, *(column for row in rows for column in row)]))
    values = [[round(row.get(c, np.nan), _DECIMALS.get(c.unit, 5)) for c in columns] for row in rows]
    warnings = [f"{fault}: episode {listed(where)}." for fault, where in faults.items()]
    if not layout.arms:
        warnings.append("End-effector and grasp descriptors are unchecked: they need a recipe with a rig.")
    return Descriptors(
        episodes=tuple(names),
        groups=tuple(groups),
        columns=columns,
        values=np.reshape(values, (len(rows), len(columns))),
        warnings=tuple(warnings),
    )
