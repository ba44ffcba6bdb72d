"""Contact sheets: the simulated scene as each camera sees it, beside real frames and with rulers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from foldline.datasets import Episode
from foldline.datasets.video.decoding import is_black
from foldline.jobs.job import Job
from foldline.jobs.runs.plan import Plan, plan_attempt
from foldline.real2sim.frames import Moment, Recorded
from foldline.sim1.render import Frame, Label
from foldline.sim1.render.camera import NEAR
from foldline.sim1.render.viewpoint import FixedJitter, WristJitter
from foldline.sim1.rigs import Rig
from foldline.sim1.rigs.rig import landmarks
from foldline.sim1.video import Shot, stills

Picture = NDArray[np.uint8]
Colour = tuple[int, int, int]

OUTLINES: dict[Label, Colour] = {
    Label.OBJECT: (255, 230, 0),
    Label.PROP: (255, 130, 0),
    Label.LEFT_ARM: (0, 230, 255),
    Label.RIGHT_ARM: (255, 60, 220),
    Label.TABLE: (60, 255, 90),
}
LEFT, TOP = 44, 46
"""Pixels of margin before each picture, for its ruler and its caption."""

_LEAST_SIDE = 440  # Smaller pictures are enlarged by a whole factor, so that each pixel stays a square.
_RIGHT, _BOTTOM, _LINE = 18, 10, 24
_PAPER, _INK = 28, (235, 235, 235)
_FONT, _FONT_SIZE = cv2.FONT_HERSHEY_SIMPLEX, 0.45


_EPISODES = 2
_SHARES = (0.2, 0.45, 0.7)  # Of the way through an episode


@dataclass(frozen=True, kw_only=True, eq=False)
class Row:
    """One instant from one camera."""

    caption: str
    simulated: Frame
    real: Picture | None
    """Of the same size."""
    landmarks: Mapping[str, tuple[float, float]]
    """Pixels, by name."""


def contact_sheet(title: str, rows: Sequence[Row]) -> Picture:
    """A line for each row: real, simulated and overlaid. With no real pictures, three rows share a line."""
    zoom = math.ceil(_LEAST_SIDE / max(rows[0].simulated.rgb.shape[:2]))
    tiles = [tile for row in rows for tile in _tiles(row, zoom)]
    across = min(len(tiles), 3)
    tiles += [np.full_like(tiles[0], _PAPER)] * (-len(tiles) % across)
    body = np.vstack([np.hstack(tiles[start : start + across]) for start in range(0, len(tiles), across)])
    head = np.full((2 * _LINE + 8, body.shape[1], 3), _PAPER, np.uint8)
    _write(head, title, (LEFT, _LINE - 4))
    at = LEFT + _write(head, "Pixels: u across, v down.", (LEFT, 2 * _LINE - 4)) + 24
    if rows[0].real is not None:
        at += _write(head, "Outlines of the simulated:", (at, 2 * _LINE - 4)) + 12
        for label, colour in OUTLINES.items():
            at += _write(head, label.name.lower().replace("_", " "), (at, 2 * _LINE - 4), colour) + 16
    return np.vstack([head, body])


def _tiles(row: Row, zoom: int) -> list[Picture]:
    def enlarged(picture: Picture) -> Picture:
        return picture.repeat(zoom, axis=0).repeat(zoom, axis=1)

    simulated = enlarged(row.simulated.rgb)
    for number, (name, pixel) in enumerate(row.landmarks.items()):
        x, y = (round((value + 0.5) * zoom) for value in pixel)
        cv2.circle(simulated, (x, y), 4, (0, 0, 0), -1, cv2.LINE_AA)
        cv2.circle(simulated, (x, y), 2, _INK, -1, cv2.LINE_AA)
        _tag(simulated, name, (x, y), above=number % 2 == 0)
    if row.real is None:
        return [_ruled(simulated, zoom, f"simulated: {row.caption}")]
    overlaid = outlined(enlarged(row.real), enlarged(row.simulated.mask))
    return [
        _ruled(enlarged(row.real), zoom, f"real: {row.caption}", grid=True),
        _ruled(simulated, zoom, "simulated"),
        _ruled(overlaid, zoom, "simulated outlines on the real"),
    ]


def outlined(picture: Picture, mask: NDArray[np.uint8], width: int = 2) -> Picture:
    """With the `OUTLINES` of a simulated `mask` drawn on it, in place."""
    for label, colour in reversed(OUTLINES.items()):
        # Of the table, only its edge: the rest of its border is other things' outlines.
        region = (mask != Label.BACKGROUND if label == Label.TABLE else mask == label).astype(np.uint8)
        picture[region > cv2.erode(region, np.ones((2 * width + 1,) * 2, np.uint8))] = colour
    return picture


def _ruled(picture: Picture, zoom: int, caption: str, *, grid: bool = False) -> Picture:
    """Ticks are at the centres of the original's pixels."""
    height, width = picture.shape[:2]
    tile = np.full((TOP + height + _BOTTOM, LEFT + width + _RIGHT, 3), _PAPER, np.uint8)
    tile[TOP : TOP + height, LEFT : LEFT + width] = picture
    _write(tile, caption, (LEFT, 15))
    step = next(step for step in (5, 10, 20, 50) if step * zoom >= 40)
    columns, rows = (range(0, side // zoom, step // 5) for side in (width, height))
    for u in columns:
        x, numbered = LEFT + u * zoom + zoom // 2, u % step == 0
        tile[TOP - (9 if numbered else 4) : TOP, x] = _INK
        if numbered:
            _write(tile, str(u), (x - _width(str(u)) // 2, TOP - 12))
    for v in rows:
        y, numbered = TOP + v * zoom + zoom // 2, v % step == 0
        tile[y, LEFT - (9 if numbered else 4) : LEFT] = _INK
        if numbered:
            _write(tile, str(v), (LEFT - 11 - _width(str(v)), y + 4))
    for u in columns[::5] if grid else ():
        for v in rows[::5]:
            x, y = LEFT + u * zoom + zoom // 2, TOP + v * zoom + zoom // 2
            tile[y - 1 : y + 2, x - 1 : x + 2] = 0
            tile[y, x] = 255
    return tile


def _tag(picture: Picture, text: str, at: tuple[int, int], *, above: bool) -> None:
    """Text on a dark patch beside a point, kept within the picture."""
    width = _width(text) + 6
    x = max(min(at[0] + 7, picture.shape[1] - width), 0)
    y = max(min(at[1] + (-22 if above else 5), picture.shape[0] - 17), 0)
    picture[y : y + 17, x : x + width] //= 3
    _write(picture, text, (x + 3, y + 12))


def _width(text: str) -> int:
    return cv2.getTextSize(text, _FONT, _FONT_SIZE, 1)[0][0]


def _write(picture: Picture, text: str, at: tuple[int, int], colour: Colour = _INK) -> int:
    """Also gives the text's width."""
    cv2.putText(picture, text, at, _FONT, _FONT_SIZE, colour, 1, cv2.LINE_AA)
    return _width(text)


def usual_moments(recorded: Recorded, key: str) -> list[Moment]:
    """A few frames from each of a few episodes: ones in which camera `key` shows something, if any does."""

    def frames(episode: Episode) -> list[int]:
        return sorted({int(share * len(episode)) for share in _SHARES})

    episodes = [episode for episode in recorded.episodes.values() if len(episode)]
    filmed, lit = [episode for episode in episodes if key in episode.videos], []
    for episode in filmed:
        if not is_black(episode.videos[key].read(frames(episode))):
            lit.append(episode)
        if len(lit) == _EPISODES:
            break
    return [
        recorded.moment(episode.name, frame, "The reference")
        for episode in (lit or filmed or episodes)[:_EPISODES]
        for frame in frames(episode)
    ]


def middle_plan(job: Job) -> Plan:
    """The first attempt's plan in the usual look, with the object mid-range and no camera jitter."""
    middles = {
        name: (sum(value) / 2,) * 2
        for name, value in job.recipe.scene
        if isinstance(value, tuple) and len(value) == 2 and all(isinstance(end, int | float) for end in value)
    }
    look = job.recipe.look.model_copy(
        update={"fixed_cameras": FixedJitter(), "wrist_cameras": WristJitter(), "randomised_share": 0.0}
    )
    recipe = job.recipe.model_copy(
        update={"scene": job.recipe.scene.model_copy(update=middles), "look": look}
    )
    return plan_attempt(replace(job, recipe=recipe), 0)


def draw_rows(plan: Plan, rig: Rig, key: str, shot: Shot, moments: Sequence[Moment]) -> list[Row]:
    """A row for each moment, or with none, one of the rig at its start. Real frames come all or none."""
    joints: list[NDArray[np.floating]] = [moment.joints for moment in moments] or [rig.start]
    captions = [f"episode {m.episode.name}, frame {m.frame}" for m in moments] or ["the arms at their start"]
    filmed = bool(moments) and all(key in moment.episode.videos for moment in moments)
    reals = [m.episode.videos[key].read([m.frame])[0] for m in moments] if filmed else [None] * len(joints)
    vertices = plan.tabletop.positions()
    drawn = stills(rig, plan.tabletop, plan.look, ((values, vertices) for values in joints), {key: shot})
    taken = shot.varied(plan.look, key)
    return [
        Row(caption=caption, simulated=frames[key], real=real, landmarks=_fingers(rig, taken, values))
        for caption, frames, real, values in zip(captions, drawn, reals, joints, strict=True)
    ]


def _fingers(rig: Rig, shot: Shot, joints: NDArray[np.floating]) -> dict[str, tuple[float, float]]:
    """The pixel of each finger's end that is within the picture, so that its name can be learnt."""
    pose, found = shot.camera_in_world(rig.pose(joints)), {}
    for name, point in landmarks(rig, joints).items():
        u, v, depth = shot.camera.project(pose, point).tolist()
        within = depth > NEAR and 0 <= u < shot.camera.width and 0 <= v < shot.camera.height
        if within and not name.endswith("fingertips"):
            found[name] = u, v
    return found
