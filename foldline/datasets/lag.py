"""How long a robot's state trails its action."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foldline.datasets.episode import Dataset, Schema, spaced_episodes

Floats = NDArray[np.float64]

_EARLIEST, _LATEST = -0.2, 0.6  # s by which the state is tried behind the command
_MOST_EPISODES = 100


@dataclass(frozen=True, kw_only=True)
class Lag:
    """The state in row t + `frames` best repeats the action in row t."""

    frames: float
    """The median over episodes."""
    seconds: float
    """At the rate of the recorded timestamps, which may not be the declared one."""
    copied: bool
    """Whether the actions are exact copies of states, and so say nothing about the servos."""


def best_lag(state: Floats, commands: Floats, step: float) -> float:
    """The samples by which `state` best repeats `commands`, both [N, K] and `step` s apart, or NaN."""
    lags = np.arange(min(round(_EARLIEST / step), -1), max(round(_LATEST / step), 2) + 1)
    if len(state) < 2 * len(lags):
        return np.nan
    rows = np.arange(lags[-1], len(state) + lags[0])
    errors = np.array([(state[rows] - commands[rows - lag]).var(axis=0).sum() for lag in lags])
    best = int(np.argmin(errors))
    # Actions in another space, such as increments or tip poses, never come close to the state.
    if not (0 < best < len(lags) - 1 and errors[best] < 0.2 * state[rows].var(axis=0).sum()):
        return np.nan
    before, at, after = errors[best - 1 : best + 2]
    return float(lags[best] + (before - after) / (2 * (before - 2 * at + after)))


def estimate_lag(dataset: Dataset) -> tuple[Lag | None, str]:
    """The lag of the arms' joints, or None if the data does not show one, and a sentence that says which."""
    cannot = "The lag from action to state cannot be estimated: "
    measured, commanded = _paired_columns(dataset.schema)
    if not measured:
        return None, cannot + "the action's columns are not the state's."
    episodes = spaced_episodes(dataset, _MOST_EPISODES)
    episodes = [episode for episode in episodes if len(episode) > 1 and episode.time[-1] > episode.time[0]]
    if not episodes:
        return None, cannot + "no episode has timestamps that advance."
    step = sum(e.time[-1] - e.time[0] for e in episodes) / sum(len(e) - 1 for e in episodes)
    states = [episode.state[:, measured].astype(np.float64) for episode in episodes]
    actions = [episode.action[:, commanded].astype(np.float64) for episode in episodes]
    scale = _unit_ratio(np.concatenate(states), np.concatenate(actions))
    lags = np.array([best_lag(s, a * scale, step) for s, a in zip(states, actions, strict=True)])
    found = lags[np.isfinite(lags)]
    if 2 * len(found) < len(lags):
        return None, cannot + (
            f"in {len(lags) - len(found)} of {len(lags)} episodes the state does not repeat the action "
            f"within {_LATEST:g} s. They may be too short or too still, or the actions not joint targets."
        )

    frames = float(np.median(found))
    whole = round(frames)
    if whole >= 0 and all(
        np.array_equal(a[: max(len(a) - whole, 0)], s[whole:]) for s, a in zip(states, actions, strict=True)
    ):
        return Lag(frames=whole, seconds=float(whole * step), copied=True), (
            f"Each action is an exact copy of the state {_frames(whole)} later ({whole * step:.3f} s), as "
            "when arms are guided by hand. So the data does not show how the servos lag."
        )
    low, high = np.percentile(found, [10, 90])
    sentence = (
        f"The state trails the action by {frames * step:.3f} s, or {frames:.1f} frames "
        f"({low:.1f} to {high:.1f} in most of {len(found)} episodes)."
    )
    if frames < -0.5:
        sentence += " A state cannot lead its command: check that the two are not exchanged."
    return Lag(frames=frames, seconds=float(frames * step), copied=False), sentence


def _frames(count: int) -> str:
    return f"{count} frame{'s' * (count != 1)}"


def _paired_columns(schema: Schema) -> tuple[list[int], list[int]]:
    """By name, or else by position. Grippers are left out: what they hold stops them following."""
    state, action = schema.state_names, schema.action_names
    pairs = [(index, action.index(name)) for index, name in enumerate(state) if name in action]
    if not pairs and len(state) == len(action):
        pairs = [(index, index) for index in range(len(state))]
    pairs = [pair for pair in pairs if "gripper" not in state[pair[0]].lower()] or pairs
    return [pair[0] for pair in pairs], [pair[1] for pair in pairs]


def _unit_ratio(state: Floats, action: Floats) -> Floats:
    """[K] what puts each action in its state's units. A servo's smoothing is not taken for another unit."""
    spread = action.std(axis=0)
    ratio = np.divide(state.std(axis=0), spread, out=np.ones_like(spread), where=spread > 0)
    return np.where((ratio > 0.8) & (ratio < 1.25), 1.0, ratio)
