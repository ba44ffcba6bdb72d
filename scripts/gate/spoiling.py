"""Clips spoiled on purpose. Each starts from another look, so the render's colours are no help."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.random import Generator

from foldline.datasets.episode import Label
from scripts.gate.painting import added_objects, changed_outlines
from scripts.gate.recolouring import colour_map, degraded, gamma
from scripts.gate.takes import SHIFT, Take, Video

BEYOND_THE_TARGET = ("any, for 40% of the clip", "table stuck to the picture")

_LATE = 3
_PART = 0.4


def spoiled(take: Take, wrong: Take, rng: Generator) -> Iterator[tuple[str, Video]]:
    """Each kind by name, recoloured once more. A fault that this view cannot see at all is left out."""
    true, rows = take.repainted, np.arange(len(take.repainted))
    start = rng.integers(round((1 - _PART) * len(true)))
    faults = {
        "shifted": shifted(true, rng.uniform(0, 2 * np.pi)),
        "late": true[np.maximum(rows - _LATE, 0)],
        "frozen": true[np.full_like(rows, start)],
        "object erased": take.no_object,
        "wrong episode": wrong.repainted[np.minimum(rows, len(wrong.repainted) - 1)],
        "flicker": flickering(true, take.render.mask, rng),
        "gripper moved": take.gripper_moved,
    }
    brief, part = true.copy(), slice(start, start + round(_PART * len(true)))
    brief[part] = list(faults.values())[rng.integers(len(faults))][part]
    faults[BEYOND_THE_TARGET[0]] = brief
    if take.view == "wrist":
        table = (take.render.mask == int(Label.TABLE))[..., None]
        faults[BEYOND_THE_TARGET[1]] = np.where(table, take.no_object[start], true)
    for kind, video in faults.items():
        if not np.array_equal(video, true):
            yield kind, (colour_map, gamma, degraded)[rng.integers(3)](video, rng)


def locally_spoiled(take: Take, rng: Generator) -> Iterator[tuple[str, Video]]:
    """Added objects and changed outlines. False colours are left out, since they make shadows look solid."""
    for kind, video in (*added_objects(take, rng), *changed_outlines(take, rng)):
        yield kind, (gamma, degraded)[rng.integers(2)](video, rng)


def shifted(video: Video, angle: float) -> Video:
    """The border is mirrored, so that it draws no line."""
    _, height, width, _ = video.shape
    move = np.column_stack([np.eye(2), SHIFT * width * np.array([np.cos(angle), np.sin(angle)])])
    return np.stack([cv2.warpAffine(f, move, (width, height), borderMode=cv2.BORDER_REFLECT) for f in video])


def flickering(video: Video, mask: Video, rng: Generator) -> Video:
    """Each frame's channels are off by a normal 10 levels: everywhere, or only on the object."""
    only_object, changed = rng.random() < 0.5, video.copy()
    for frame, labels in zip(changed, mask, strict=True):
        where = (labels == int(Label.OBJECT)).view(np.uint8) if only_object else None
        cv2.add(frame, (*np.round(rng.normal(0, 10, 3)).tolist(), 0), dst=frame, mask=where)
    return changed
