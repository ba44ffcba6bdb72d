"""Gathering what a report can use beyond descriptors: the run, its records, and frames of video."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from foldline.alignment.descriptors.table import Descriptors
from foldline.alignment.evidence import Evidence, Filmstrips
from foldline.alignment.steering.record import RECORD, SteeringRecord, load_before
from foldline.alignment.stress.record import FILE, Sweep
from foldline.datasets import Dataset, Episode
from foldline.datasets.camera_names import camera_name
from foldline.datasets.video.decoding import is_black
from foldline.errors import BadInput
from foldline.jobs.describing import Extras, describe_source
from foldline.jobs.reporting.effects import generator_of
from foldline.jobs.runs.attempts_table import read_attempts, shape_of
from foldline.jobs.runs.run import Run

_MOMENTS = np.array([0.25, 0.45, 0.55, 0.7, 0.99])
"""The shares of an episode at which frames are shown."""


def for_advice(extras: Extras) -> Extras:
    """Episodes that are not scored need only the built-in descriptors, which ranges are read from."""
    return Extras(descriptors="", embeddings="", cache=extras.cache)


def from_run(run: Run, evidence: Evidence, extras: Extras) -> tuple[Evidence, list[str]]:
    """Add what a run holds. A part that cannot be read is left out, with a note that says why."""
    notes, steering, stress = [], run.folder / "steering", run.folder / "stress"
    readers = {
        "generator": lambda: generator_of(run.recipe(), shape_of(run)),
        "attempts": lambda: read_attempts(run),
        "sources": lambda: _sources(run, extras),
        "steering": lambda: SteeringRecord.load(steering) if (steering / RECORD).exists() else None,
        "unsteered": lambda: load_before(steering) if (steering / RECORD).exists() else None,
        "stress": lambda: evidence.stress or (Sweep.load(stress) if (stress / FILE).exists() else None),
    }
    for part, read in readers.items():
        try:
            evidence = replace(evidence, **{part: read()})  # type: ignore[arg-type]
        except BadInput as error:
            notes.append(f"Left out of the report: {error}")
    return evidence, notes


def _sources(run: Run, extras: Extras) -> Descriptors | None:
    """Demonstrations of the same rig that lie on this machine. Nothing is downloaded for this."""
    recipe = run.recipe()
    demos = recipe.motion.demos
    usable = recipe.motion.source == "demos" and demos.rig in ("", recipe.rig)
    if not (usable and demos.path and Path(demos.path).is_dir()):
        return None
    return describe_source(demos.path, recipe, extras=for_advice(extras)).descriptors


def filmstrips(theirs: Dataset | None, ours: Dataset | None, real: str, synthetic: str) -> Filmstrips | None:
    """Frames of two episodes. A camera that both have is preferred, then a lit one, then one on no wrist."""
    sides = (theirs, real), (ours, synthetic)
    episodes = [_named(dataset.episodes, name) if dataset else None for dataset, name in sides]
    keys = [key for episode in episodes if episode for key in episode.videos]
    shared = [key for key in dict.fromkeys(keys) if keys.count(key) == max(map(keys.count, keys))]
    dark = None
    for key in sorted(shared, key=lambda key: "wrist" in key):
        recorded, made = (_frames(episode, key) for episode in episodes)
        if strips := [frames for frames in (recorded, made) if frames is not None]:
            found = Filmstrips(camera=camera_name(key), real=recorded, synthetic=made)
            if not any(map(is_black, strips)):
                return found
            dark = dark or found
    return dark


def _named(episodes: Sequence[Episode], name: str) -> Episode | None:
    """Episodes load one by one, and a name is nearly always the position."""
    if name.isdecimal() and int(name) < len(episodes) and (guess := episodes[int(name)]).name == name:
        return guess
    return next((episode for episode in episodes if episode.name == name), None)


def _frames(episode: Episode | None, key: str) -> NDArray[np.uint8] | None:
    if episode is None or key not in episode.videos or not len(video := episode.videos[key]):
        return None
    try:
        return video.read((_MOMENTS * len(video)).astype(int).tolist())
    except BadInput:  # Describing it has already warned of this.
        return None
