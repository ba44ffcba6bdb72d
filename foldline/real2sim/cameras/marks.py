"""A table of marks: pixels in a dataset's frames, and the points that they show."""

import difflib
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from foldline.datasets.cameras import camera_name, feature_key
from foldline.datasets.csv import is_blank, number_in, read_sheet, refuse_thousands, unguarded
from foldline.errors import BadInput, unknown_name
from foldline.real2sim.frames import Recorded
from foldline.sim1.rigs import Rig
from foldline.sim1.rigs.rig import landmark_names, landmarks

_NEEDED = ("camera", "episode", "frame", "u", "v", "point")
_AXES = ("x", "y", "z")
_FARTHEST = 5.0  # m from the table's origin


@dataclass(frozen=True, kw_only=True)
class Mark:
    """One row."""

    line: int
    camera: str
    episode: str
    frame: int
    pixel: tuple[float, float]
    """(u, v): from the left and from the top. The top left pixel's centre is (0, 0)."""
    point: str
    """Its name, in lower case and with underscores for spaces. It may be empty if `place` is given."""
    place: tuple[float, float] | None
    """(x, y) m in the table frame, if the row says."""
    height: float | None
    """m above the table, if the row says."""


def read_marks(path: Path) -> tuple[list[Mark], list[str]]:
    """The marks in a CSV file, and a sentence for each thing that was read past."""
    sheet = read_sheet(path)
    header = [re.sub(r"\s*[(\[](px|pixels?|m)[)\]]$", "", name.lower()) for name in sheet.header]
    _check_header(path, header)
    if not sheet.rows:
        raise BadInput(f"{path}: there are no marks under the header. Add a row for each.")
    rows = {line: dict(zip(header, map(unguarded, cells), strict=True)) for line, cells in sheet.rows.items()}
    numbers = {name: [row.get(name, "") for row in rows.values()] for name in ("u", "v", *_AXES)}
    # Semicolons are what spreadsheets use where the comma is the decimal mark.
    refuse_thousands(path, numbers, [f"line {n}" for n in rows], "," if sheet.delimiter == ";" else ".")
    return [_mark(path, line, row) for line, row in rows.items()], sheet.warnings


def _check_header(path: Path, header: list[str]) -> None:
    for name in (*_NEEDED, *_AXES):
        if header.count(name) > 1:
            raise BadInput(f"{path}: {header.count(name)} columns are called '{name}'. Keep one.")
        if name in _NEEDED and name not in header:
            raise BadInput(
                f"{path}: there is no column '{name}'. On the first line, name the columns "
                f"{', '.join(_NEEDED)}, where u and v "
                "are the pixel, and add x, y and z for points whose place is known."
            )
    for name in header:
        if re.fullmatch(r"[xyz]\W*_?(mm|cm|in)\W*", name):
            raise BadInput(f"{path}: {unknown_name('column', name, _AXES)} Give places in metres.")


def _mark(path: Path, line: int, row: dict[str, str]) -> Mark:
    where = f"{path}, line {line}"

    def number(name: str) -> float:
        if (value := number_in(row[name])) is None or not math.isfinite(value):
            raise BadInput(f"{where}: {name} is '{row[name]}', which is not a number. Correct it.")
        return value

    for name in _NEEDED[:-1]:
        if is_blank(row[name]):
            raise BadInput(f"{where}: {name} is blank. Fill it in, or delete the row.")
    if re.search(r"[.,][0-9]{3}", row["frame"]) or number("frame") % 1 or number("frame") < 0:
        raise BadInput(f"{where}: frame is '{row['frame']}'. Give the frame's number, counting from 0.")
    given = {axis: number(axis) for axis in _AXES if not is_blank(row.get(axis, ""))}
    if ("x" in given) != ("y" in given):
        raise BadInput(f"{where}: only one of x and y is given. Give both, or neither for an unknown point.")
    for axis, value in given.items():
        if abs(value) > _FARTHEST:
            raise BadInput(f"{where}: {axis} is {value:g}, which is far from any table. Give it in metres.")
    point = "" if is_blank(row["point"]) else re.sub(r"[\s-]+", "_", row["point"].lower())
    if not point and "x" not in given:
        raise BadInput(f"{where}: nothing says what is at this pixel. Name the point, or give its x and y.")
    whole = re.fullmatch(r"([0-9]+)(?:[.,]0{1,2})?", row["episode"])  # As a spreadsheet may format it
    return Mark(
        line=line,
        camera=row["camera"],
        episode=str(int(whole[1])) if whole else row["episode"],
        frame=int(number("frame")),
        pixel=(number("u"), number("v")),
        point=point,
        place=(given["x"], given["y"]) if "x" in given else None,
        height=given.get("z"),
    )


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
        if mark.point in landmark_names(rig):
            if mark.place or mark.height is not None:
                raise BadInput(f"{where}: {mark.point} moves with the robot. Leave its x, y and z blank.")
            point = landmarks(rig, joints)[mark.point]
        else:
            place = mark.place or places.get(mark.point, (np.nan, np.nan))
            point = np.array([*place, mark.height or heights.get(mark.point, 0.0)])
        found.setdefault(camera_name(key), []).append(Located(mark=mark, joints=joints, point=point))
    for located in found.values():
        _check_unknown_points(path, [one.mark for one in located if np.isnan(one.point[0])], rig)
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


def _check_unknown_points(path: Path, marks: Sequence[Mark], rig: Rig) -> None:
    frames = Counter(point for point, _, _ in {(mark.point, mark.episode, mark.frame) for mark in marks})
    for mark in marks:
        where = f"{path}, line {mark.line}"
        # Taken for a point on the table, a misspelt landmark would spoil the fit without a word.
        if difflib.get_close_matches(mark.point, landmark_names(rig), cutoff=0.8) or "finger" in mark.point:
            raise BadInput(f"{where}: {unknown_name('place on the robot', mark.point, landmark_names(rig))}")
        if frames[mark.point] < 2:
            raise BadInput(
                f"{where}: '{mark.point}' has no x and y, and is marked in only one of this camera's frames. "
                f"Give its place, mark it in more frames, or name one of {', '.join(landmark_names(rig))}."
            )
