"""Choosing reference frames. CRAFT found that the best show the arms touching the object."""

import cv2
import numpy as np
from numpy.typing import NDArray

from foldline.craft.backend import Lesson
from foldline.craft.vace.canvas import Picture, resized
from foldline.craft.vace.references import References
from foldline.errors import BadInput
from foldline.settings import Progress

MOMENTS = 4
"""How many are kept, each from another episode. A clip draws one."""
_EPISODES = 12
_ROWS = 6  # Tried in each episode
_DARK, _BRIGHT = 16, 250  # Grey levels
_MOST_CLIPPED = 0.9
_ODD = 2.0  # Times the usual distance from the median picture


def choose_references(lesson: Lesson, progress: Progress | None = None) -> References:
    """Sharp, ordinary moments at which a hand holds the object, seen by every camera at once."""
    episodes = lesson.episodes
    seen = [sum(key in episode.videos for key in lesson.cameras) for episode in episodes]
    whole = [number for number, count in enumerate(seen) if count == max(seen) > 0]
    cameras = [key for key in lesson.cameras if whole and key in episodes[whole[0]].videos]
    whole = [number for number in whole if all(key in episodes[number].videos for key in cameras)]
    tried = sorted(np.random.default_rng(lesson.seed).permutation(whole)[:_EPISODES].tolist())

    places, measures = [], []
    for done, number in enumerate(tried, 1):
        rows = _rows(len(episodes[number]), lesson.holding[number] if lesson.holding else None)
        views = [[_measure(frame) for frame in episodes[number].videos[key].read(rows)] for key in cameras]
        places += [(number, row) for row in rows]
        measures += list(zip(*views, strict=True))
        if progress:
            progress(done, len(tried))
    if not any(sharpness for moment in measures for sharpness, _ in moment):
        raise BadInput(
            "The reference has no frame that is lit and shows something. Set craft.vace.reference to a "
            "picture, or craft.vace.use_reference to false."
        )

    sharp = np.array([[sharpness for sharpness, _ in moment] for moment in measures])
    small = np.array([[thumbnail for _, thumbnail in moment] for moment in measures], np.float32)
    working = sharp.any(axis=0)  # A camera that was always black takes after the others.
    sharp, small = sharp[:, working], small[:, working]
    # A person reaching in, or a light switched off, puts a picture far from the rest.
    distance = np.abs(small - np.median(small, axis=0)).mean(axis=(1, 2, 3, 4))
    ordinary = sharp.all(axis=1) & (distance <= _ODD * np.median(distance) + 1)
    score = (sharp / sharp.max(axis=0)).mean(axis=1)

    best: dict[int, int] = {}
    for index in np.argsort(-score, kind="stable"):
        if (ordinary[index] or not ordinary.any()) and len(best) < MOMENTS:
            best.setdefault(*places[index])
    kept = [cameras[number] for number in np.flatnonzero(working)]
    return References(
        {
            f"episode {episodes[number].name}, frame {row}": {
                key: episodes[number].videos[key].read([row])[0] for key in kept
            }
            for number, row in best.items()
        }
    )


def _rows(length: int, holding: NDArray[np.bool_] | None) -> list[int]:
    """Spread over the time that a hand holds on, or over the middle of the episode if that is not known."""
    rows = np.arange(length // 4, length - length // 4)
    if holding is not None and holding.any():
        rows = np.flatnonzero(holding)
    return np.unique(rows[((np.arange(_ROWS) + 0.5) / _ROWS * len(rows)).astype(int)]).tolist()


def _measure(frame: Picture) -> tuple[float, Picture]:
    """Sharpness, which is 0 for a black or a burnt-out frame, and a thumbnail."""
    grey = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
    lit = ((grey < _DARK) | (grey > _BRIGHT)).mean() < _MOST_CLIPPED
    return float(cv2.Laplacian(grey, cv2.CV_32F).std()) if lit else 0.0, resized(frame, 12, 16)
