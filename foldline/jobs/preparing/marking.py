"""Checking a table of marks against the recordings, and working out what each one points to."""

import difflib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from foldline.datasets.camera_names import camera_name, feature_key
from foldline.datasets.tables.marks import Mark, read_marks
from foldline.errors import BadInput, unknown_name
from foldline.jobs.preparing.recorded import Recorded
from foldline.sim1.rigs import Rig
from foldline.sim1.rigs.landmarks import LANDMARKS, landmarks


@dataclass(frozen=True, kw_only=True, eq=False)
class Located:
    """A mark, with what the rig says about its frame."""

    mark: Mark
    joints: NDArray[np.float32]
    """[J] in the rig's order and units."""
    point: NDArray[np.float64]
    """[3] m in the table frame. x and y are NaN if they are unknown."""


def locate_marks(path: Path, recorded: Recorded, rig: Rig) -> tuple[dict[str, list[Located]], list[str]]:
    """The marks in a file by camera name, and a sentence for each thing that was read past."""
    marks, notes = read_marks(path)
    sizes = recorded.sizes
    places, heights = _said_once(path, marks)
    found: dict[str, list[Located]] = {}
    for mark in marks:
        where, key = f"{path}, line {mark.line}", feature_key(mark.camera)
        if key not in sizes:
            key = next((other for other in sizes if other.lower() == key.lower()), key)
        if key not in sizes:
            raise BadInput(f"{where}: {unknown_name('camera', mark.camera, map(camera_name, sizes))}")
        (u, v), size = mark.pixel, sizes[key]
        if not (-0.5 <= u <= size.width and -0.5 <= v <= size.height):
            raise BadInput(
                f"{where}: pixel ({u:g}, {v:g}) is outside {camera_name(key)}'s {size.width}x{size.height} "
                "picture. Give u from the left and v from the top, in the recorded video's own pixels."
            )
        joints = recorded.moment(mark.episode, mark.frame, where).joints
        if mark.point in LANDMARKS:
            if mark.place or mark.height is not None:
                raise BadInput(f"{where}: {mark.point} moves with the robot. Leave its x, y and z blank.")
            point = landmarks(rig, joints)[mark.point]
        else:
            place = mark.place or places.get(mark.point, (np.nan, np.nan))
            point = np.array([*place, mark.height or heights.get(mark.point, 0.0)])
        found.setdefault(camera_name(key), []).append(Located(mark=mark, joints=joints, point=point))
    for located in found.values():
        _check_unknown_points(path, [one.mark for one in located if np.isnan(one.point[0])])
    return found, notes


def _said_once(path: Path, marks: Sequence[Mark]) -> tuple[dict[str, tuple[float, float]], dict[str, float]]:
    """Named points' places and heights. One row may give them for all the rows with that name."""
    places: dict[str, tuple[float, float]] = {}
    heights: dict[str, float] = {}
    for mark in (mark for mark in marks if mark.point):
        if (mark.place and places.setdefault(mark.point, mark.place) != mark.place) or (
            mark.height is not None and heights.setdefault(mark.point, mark.height) != mark.height
        ):
            raise BadInput(
                f"{path}, line {mark.line}: an earlier line puts '{mark.point}' somewhere else. "
                "Give each point a name of its own."
            )
    return places, heights


def _check_unknown_points(path: Path, marks: Sequence[Mark]) -> None:
    frames = Counter(point for point, _, _ in {(mark.point, mark.episode, mark.frame) for mark in marks})
    for mark in marks:
        where = f"{path}, line {mark.line}"
        # Taken for a point on the table, a misspelt landmark would spoil the fit without a word.
        if difflib.get_close_matches(mark.point, LANDMARKS, cutoff=0.8) or "finger" in mark.point:
            raise BadInput(f"{where}: {unknown_name('place on the robot', mark.point, LANDMARKS)}")
        if frames[mark.point] < 2:
            raise BadInput(
                f"{where}: '{mark.point}' has no x and y, and is marked in only one of this camera's frames. "
                f"Give its place, mark it in more frames, or name one of {', '.join(LANDMARKS)}."
            )
