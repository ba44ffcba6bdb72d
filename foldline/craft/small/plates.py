"""Plates: stills of the reference with the object and the robot cut out, which leaves their surroundings."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from foldline.craft.small.foreground import find_work

SIDE = 224

_PLATES = 32  # For each camera, or one for each video if that is more
_LEAST_SHARE = 0.15  # Of the picture
_FEATHER, _EVEN = 3.0, 40.0  # px


@dataclass(frozen=True, kw_only=True, eq=False)
class Plates:
    """Those of one video."""

    pictures: NDArray[np.uint8]
    """[N, SIDE, SIDE, 4] RGBA."""
    table: NDArray[np.float32]
    """[3] their commonest colour, which is taken for the table's."""


def still(frame: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """An RGB frame at a plate's size."""
    return np.asarray(cv2.resize(frame, (SIDE, SIDE), interpolation=cv2.INTER_AREA), np.uint8)


def cut_plates(videos: Sequence[NDArray[np.uint8]], rng: np.random.Generator) -> list[Plates]:
    """For each of one camera's videos, from its [S, SIDE, SIDE, 3] stills."""
    cut = []
    for stills, work in zip(videos, find_work(videos, rng) if videos else (), strict=True):
        plates = [
            _plate(*pair) for pair in zip(stills, work, strict=True) if 1 - pair[1].mean() > _LEAST_SHARE
        ]
        table = _commonest(plates)
        # The fullest of each part of the video, since neighbours show the same things.
        parts = np.array_split(np.arange(len(plates)), -(-_PLATES // len(videos)))
        best = [
            _levelled(max((plates[n] for n in part), key=_fullness), table) for part in parts if len(part)
        ]
        cut.append(Plates(pictures=np.array(best, np.uint8).reshape(-1, SIDE, SIDE, 4), table=table))
    return cut


def relit(plates: NDArray[np.uint8], gain: NDArray[np.floating]) -> NDArray[np.uint8]:
    """[..., 4] plates, with their colours times a [..., 3] gain."""
    colours = np.clip(plates[..., :3] * gain.astype(np.float32) + 0.5, 0, 255).astype(np.uint8)
    return np.concatenate([colours, plates[..., 3:]], axis=-1)


def _plate(picture: NDArray[np.uint8], work: NDArray[np.bool_]) -> NDArray[np.uint8]:
    """Nothing of the work is stored, even under zero opacity."""
    kept = cv2.resize((~work).astype(np.float32), (SIDE, SIDE))
    opacity = np.rint(255 * np.clip(2 * cv2.GaussianBlur(kept, (0, 0), _FEATHER) - 1, 0, 1)).astype(np.uint8)
    return np.dstack([picture * (opacity > 0)[..., None], opacity])


def _commonest(plates: Sequence[NDArray[np.uint8]]) -> NDArray[np.float32]:
    """[3] the mode of the plates' colours, by mean shift from the likeliest of a few."""
    pixels = np.array([plate[::8, ::8] for plate in plates], np.float32).reshape(-1, 4)
    colours = pixels[pixels[:, 3] > 0, :3]
    if not len(colours):
        return np.zeros(3, np.float32)
    mode = max(colours[:: len(colours) // 32 + 1], key=lambda colour: _likeness(colours, colour).sum())
    for _ in range(8):
        mode = np.average(colours, axis=0, weights=_likeness(colours, mode))
    return np.asarray(mode, np.float32)


def _likeness(colours: NDArray[np.float32], colour: NDArray[np.float32]) -> NDArray[np.float32]:
    """From 0 to 1. Light changes brightness more than hue."""
    change = np.log((colours + 16) / (colour + 16))
    return np.asarray(
        np.exp(-np.square(change.mean(axis=-1) / 0.35) - change.var(axis=-1) / 0.1**2), np.float32
    )


def _levelled(plate: NDArray[np.uint8], table: NDArray[np.float32]) -> NDArray[np.uint8]:
    """With its table evenly lit, or every join between two plates would look like an edge of something."""
    small = cv2.resize(plate, (SIDE // 4, SIDE // 4), interpolation=cv2.INTER_NEAREST).astype(np.float32)
    weight = (_likeness(small[..., :3], table) * (small[..., 3] > 0))[..., None]
    total, share = (cv2.GaussianBlur(each, (0, 0), _EVEN / 4) for each in (small[..., :3] * weight, weight))
    local = (total + 0.01 * table) / (share[..., None] + 0.01)
    return relit(plate, cv2.resize((table + 1) / (local + 1), (SIDE, SIDE)).astype(np.float32))


def _fullness(plate: NDArray[np.uint8]) -> float:
    """How much there is to see: the edges well inside what is opaque."""
    inside = cv2.erode(plate[..., 3], np.ones((9, 9), np.uint8)) == 255
    edges = cv2.morphologyEx(plate[..., 1], cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    return float(np.sqrt(edges[inside], dtype=np.float32).sum())
