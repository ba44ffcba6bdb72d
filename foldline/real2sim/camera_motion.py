"""Where a camera is, from its video: a fixed one keeps its background, and a wrist's moves with that arm."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldline.datasets.episode import Episode
from foldline.errors import BadInput

Floats = NDArray[np.float64]

_EPISODES = 6
_ALONG_A_PATH = 16  # Frames, from each episode and for each arm
_PAIRS = 48  # Of frames, from each episode
_FRAMES_AT_ONCE = 48  # At their full size
_APART = 0.149  # s between the frames of a pair: enough for a late or repeated frame to matter little
_SIZE, _CELLS = 64, 8  # Pixels and cells along a side
_BLANK = 2.0  # Grey levels. A picture with less contrast is black, or covered.
_NOISE = 0.25  # (grey levels a pixel)², below which a cell's edges have not changed
_FIXED, _MOVING = 0.62, 0.7  # The share of the cells that change. Arms cover less, and fingers hide less.
_ACTIVE = 0.25  # Of the most that any arm travels in an episode
_LEAST_CORRELATION = 0.3
_LEAST_LEAD = 0.08  # Of the flow's variance
_FEWEST_EPISODES = 3  # For holding one out


@dataclass(frozen=True, kw_only=True)
class CameraMotion:
    """What a camera's video shows."""

    moves: bool | None = None
    """None if there is no picture, or it does not show."""
    arm: int | None = None
    """For one that moves, the arm that explains that better."""
    clear: bool = False
    """Whether any other arm is ruled out."""
    idle: tuple[int, ...] = ()
    """Arms that hardly moved, and on which it would look fixed."""


@dataclass(frozen=True, kw_only=True, eq=False)
class _Watched:
    changed: Floats
    """[arms] the share of the picture that changes as each one moves."""
    travel: Floats
    """[arms] the extent of each one's motion."""
    steps: list[Floats]
    """For each arm, [pairs, joints] how it moves between two frames."""
    flow: Floats
    """[pairs, 32] the optical flow between them, on a 4 by 4 grid."""
    difference: Floats
    """[pairs] grey levels between them."""


def camera_motion(episodes: Sequence[Episode], key: str, arms: Sequence[Sequence[int]]) -> CameraMotion:
    """Of camera `key`, from episodes whose `arms` are each a list of state columns."""
    watched: list[_Watched] = []
    for episode in episodes:
        if len(watched) < _EPISODES and key in episode.videos and len(episode) > 4:
            watched += filter(None, [_watch(episode, key, arms)])
    if not watched or not (travel := np.array([each.travel for each in watched])).any():
        return CameraMotion()
    # A wrist camera is still while the other arm works alone.
    active, changed = (travel > _ACTIVE * travel.max()).T, np.transpose([each.changed for each in watched])
    shares = np.array(
        [np.median(own[when]) if when.any() else 0 for own, when in zip(changed, active, strict=True)]
    )
    idle = tuple(np.flatnonzero(~active.any(axis=1)).tolist())
    if shares.max() <= _MOVING:
        return CameraMotion(moves=False if shares.max() < _FIXED else None, idle=idle)
    if len(arms) == 1 or shares.min() < _FIXED:
        return CameraMotion(moves=True, arm=int(shares.argmax()), clear=True, idle=idle)
    signs = [_by_speed(watched), _by_direction(watched)]
    clear = {lead < 0 for lead, sure in signs if sure}
    second = min(clear) if len(clear) == 1 else sum(lead for lead, _ in signs) < 0
    return CameraMotion(moves=True, arm=int(second), clear=len(clear) == 1, idle=idle)


def _watch(episode: Episode, key: str, arms: Sequence[Sequence[int]]) -> _Watched | None:
    import cv2  # Slow to import.

    last = len(episode) - 1
    joints = [np.nan_to_num(episode.state[:, list(arm)].astype(np.float64)) for arm in arms]
    gap = int(np.clip(np.searchsorted(episode.time - episode.time[0], _APART), 1, max(last // 4, 1)))
    pairs = np.unique(np.linspace(0, last - gap, _PAIRS).astype(int))
    # These are spread along each arm's path and not over time, since it may be parked for most of that.
    paths = [np.cumsum(np.abs(np.diff(own, axis=0)).sum(axis=1)) for own in joints]
    along = [np.searchsorted(path, np.linspace(0, path[-1], _ALONG_A_PATH)) for path in paths]
    rows = np.unique(np.concatenate([pairs, pairs + gap, *along]))

    def shrunk(pictures: Iterable[NDArray[Any]], side: int) -> NDArray[Any]:
        return np.array([cv2.resize(each, (side, side), interpolation=cv2.INTER_AREA) for each in pictures])

    batches = np.array_split(rows, -(-len(rows) // _FRAMES_AT_ONCE))
    try:
        frames = np.concatenate([shrunk(episode.videos[key].read(some.tolist()), _SIZE) for some in batches])
    except BadInput:  # The other episodes may be enough.
        return None
    grey = np.array([cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames])
    if grey.std(axis=(1, 2)).mean() < _BLANK:
        return None
    before, after = grey[rows.searchsorted(pairs)], grey[rows.searchsorted(pairs + gap)]
    flows = (
        cv2.calcOpticalFlowFarneback(a, b, np.zeros((_SIZE, _SIZE, 2), np.float32), 0.5, 2, 11, 3, 5, 1.1, 0)
        for a, b in zip(before, after, strict=True)
    )
    return _Watched(
        changed=np.array([_changed_share(grey[rows.searchsorted(own)].astype(np.float64)) for own in along]),
        travel=np.array([np.linalg.norm(np.ptp(own, axis=0)) for own in joints]),
        steps=[own[pairs + gap] - own[pairs] for own in joints],
        flow=shrunk(flows, 4).reshape(len(pairs), -1).astype(np.float64),
        # In finer pictures, a small move changes a pattern as much as a large one does.
        difference=np.abs(shrunk(after, 16).astype(np.float64) - shrunk(before, 16)).mean(axis=(1, 2)),
    )


def _changed_share(frames: Floats) -> float:
    """The cells whose edges mostly differ from their usual ones. Edges are indifferent to the exposure."""
    gradients = np.array(np.gradient(frames, axis=(1, 2)))
    usual = np.median(gradients, axis=1, keepdims=True)
    lasting, passing = (
        (part**2).sum(axis=0).reshape(-1, _CELLS, _SIZE // _CELLS, _CELLS, _SIZE // _CELLS).mean(axis=(2, 4))
        for part in (usual, gradients - usual)
    )
    return float(np.mean(np.median(passing, axis=0) > np.maximum(lasting, _NOISE)))


def _by_speed(watched: Sequence[_Watched]) -> tuple[float, bool]:
    """The first arm's lead over the second, and whether that is clear.

    Arms often move together, so each one's speed is ranked against the picture's change with the other's
    held fixed: a partial rank correlation.
    """
    from scipy.stats import rankdata  # It is slow to import, and most readers of data never need it.

    samples = [
        np.column_stack([e.difference, *(np.linalg.norm(own, axis=1) for own in e.steps)]) for e in watched
    ]
    ranks = rankdata(np.concatenate(samples), axis=0)
    if not (np.ptp(ranks, axis=0) > 0).all() or np.linalg.det(correlation := np.corrcoef(ranks.T)) < 1e-6:
        return 0.0, False
    precision = np.linalg.inv(correlation)
    partial = -precision[0, 1:] / np.sqrt(precision[0, 0] * precision.diagonal()[1:])
    # Three standard errors keep chance out of a short recording.
    clear = partial.max() > max(_LEAST_CORRELATION, 3 / np.sqrt(len(ranks)), 2.5 * partial.min())
    return float(partial[0] - partial[1]), bool(clear)


def _by_direction(watched: Sequence[_Watched]) -> tuple[float, bool]:
    """The same, from how well each arm's joints predict the flow in an episode that is held out."""
    flows = [_directions(each.flow) for each in watched]
    if len(watched) < _FEWEST_EPISODES or not all(flow.any() for flow in flows):
        return 0.0, False

    def unexplained(arm: int, held: int) -> float:
        steps = [_directions(each.steps[arm]) for each in watched]
        inputs, outputs = (np.concatenate(rows[:held] + rows[held + 1 :]) for rows in (steps, flows))
        gram = inputs.T @ inputs
        ridge = (0.01 * gram.diagonal().mean() + 1e-12) * np.eye(len(gram))
        predicted = steps[held] @ np.linalg.solve(gram + ridge, inputs.T @ outputs)
        return float(((flows[held] - predicted) ** 2).sum() / (flows[held] ** 2).sum())

    leads = np.array([unexplained(1, held) - unexplained(0, held) for held in range(len(watched))])
    return float(leads.mean()), bool(abs(leads.mean()) > _LEAST_LEAD and (leads * leads.mean() > 0).all())


def _directions(rows: Floats) -> Floats:
    """Large rows at about unit length: how fast the picture flows depends on how near the scene is."""
    sizes = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.asarray(rows / (sizes + 0.3 * sizes.mean() + 1e-12))
