"""Telling which arm carries a camera: its picture changes when that arm moves."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from foldline.datasets.episode import Episode

_EPISODES = 8
_PAIRS = 32  # Of frames, from each episode
_APART = 0.15  # s between the frames of a pair: enough for a late or repeated frame to matter little
_FEWEST_PAIRS = 30
_SIZE = (16, 16)  # In finer pictures, a small move changes a pattern as much as a large one does.
_STILL = 0.01  # Grey levels within a pair. Video that changes less is black or frozen.
_LEAST_CORRELATION = 0.3


def carrying_arm(episodes: Sequence[Episode], key: str, arms: Sequence[Sequence[int]]) -> int | None:
    """Which of two `arms`, each a list of state columns, carries camera `key`. None if video does not show.

    Arms often move together, so each one's speed is ranked against the picture's change with the other's
    held fixed: a partial rank correlation.
    """
    from scipy.stats import rankdata  # It is slow to import, and most readers of data never need it.

    filmed = [episode for episode in episodes if key in episode.videos and len(episode) > 1]
    samples = [_samples(episode, key, arms) for episode in filmed[:_EPISODES]]
    samples = [sample for sample in samples if sample[:, 0].mean() > _STILL]
    if sum(map(len, samples)) < _FEWEST_PAIRS:
        return None
    ranks = rankdata(np.concatenate(samples), axis=0)
    if not (np.ptp(ranks, axis=0) > 0).all() or np.linalg.det(correlation := np.corrcoef(ranks.T)) < 1e-6:
        return None
    precision = np.linalg.inv(correlation)
    partial = -precision[0, 1:] / np.sqrt(precision[0, 0] * precision.diagonal()[1:])
    # Three standard errors keep chance out of a short recording.
    clear = partial.max() > max(_LEAST_CORRELATION, 3 / np.sqrt(len(ranks)), 2.5 * partial.min())
    return int(partial.argmax()) if clear else None


def _samples(episode: Episode, key: str, arms: Sequence[Sequence[int]]) -> NDArray[np.float64]:
    """[pairs, 3] how much the picture changes between two frames, and how far each arm moves."""
    import cv2

    last = len(episode) - 1
    gap = int(np.clip(np.searchsorted(episode.time - episode.time[0], _APART), 1, max(last // 4, 1)))
    rows = np.unique(np.linspace(0, last - gap, _PAIRS).astype(int))
    frames = episode.videos[key].read([*rows, *(rows + gap)])
    before, after = np.split(
        np.array([cv2.resize(f, _SIZE, interpolation=cv2.INTER_AREA) for f in frames], float), 2
    )
    steps = episode.state[rows + gap].astype(np.float64) - episode.state[rows]
    moved = [np.linalg.norm(steps[:, list(arm)], axis=1) for arm in arms]
    return np.column_stack([np.abs(after - before).mean(axis=(1, 2, 3)), *moved])
