"""Command delay, backlash and encoder noise, from the joints."""

import math
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import NDArray
from scipy.interpolate import make_interp_spline

from foldline.datasets import Episode
from foldline.sim1.arrays import Floats
from foldline.sim1.rigs import Rig, Servos
from foldline.sim1.sensors.joints import through_backlash
from foldline.sim1.sensors.settings import LONGEST_DELAY, MOST_BACKLASH_DEG

_WINDOW = 12  # Readings, over which slow motion is about a cubic
_ORDER = 6  # Of the differences that leave noise, and no motion even at 10 fps
_BY_CHANCE = 0.01  # Of episodes, whose noise leaves a row so quiet
_DELAYS = (-0.2, LONGEST_DELAY + 0.05, 0.005)  # s. Servos that are quicker than the rig's give one below 0.
_WIDTHS = 26
_LONGEST = 30.0  # s of an episode
_LEAST_TRAVEL = math.radians(8)  # Each way, or backlash looks like an offset.
_UNEXPLAINED = 0.05  # Of a joint's variance


def find_scatter(readings: NDArray[np.float32]) -> float:
    """Their standard deviation about a smooth path, in the third of the episode where the joint moves least.

    Stillness is judged by a fitted cubic, which does not depend on the noise that is left around it.
    """
    if len(readings) < 3 * _WINDOW:
        return math.nan
    windows = np.lib.stride_tricks.sliding_window_view(readings.astype(np.float64), _WINDOW)
    basis = np.linalg.qr(np.vander(np.linspace(-1, 1, _WINDOW), 4, increasing=True))[0]
    stillest = np.argsort(np.linalg.norm(windows @ basis[:, 1:], axis=1), kind="stable")[: len(windows) // 3]
    return math.sqrt((np.diff(windows[stillest], _ORDER) ** 2).mean() / math.comb(2 * _ORDER, _ORDER))


def most_noise(readings: NDArray[np.float32]) -> float:
    """The most that noise in [T, joints] readings can be, given how little the quietest row changes.

    An uneven clock or a stop-and-go controller scatters a moving joint too, but not one that rests.
    """
    changes = (np.diff(readings.astype(np.float64), axis=0) ** 2).sum(axis=1)
    if not len(changes := changes[changes > 0]):  # A recorder may repeat a row.
        return math.inf
    quietest = scipy.stats.chi2.ppf(_BY_CHANCE / len(changes), readings.shape[1])
    return math.sqrt(changes.min() / (2 * quietest))


def noise_beyond(scatter: float, step: float) -> float:
    """What rounding to `step` does not explain (Sheppard's correction)."""
    return math.sqrt(max(scatter**2 - step**2 / 12, 0))


@dataclass(frozen=True, kw_only=True, eq=False)
class ServoFit:
    """What one episode shows."""

    delay: float
    """s."""
    backlash_deg: Floats
    """[J], and NaN for grippers and for joints that do not move far both ways."""


def find_drive(rig: Rig, episode: Episode) -> ServoFit:
    """Send an episode's actions, in the rig's joints, to the rig's servos, and fit what is left over.

    A servo that stops short under friction looks the same as backlash, and is counted with it.
    """
    rows = int(np.searchsorted(episode.time - episode.time[0], _LONGEST))
    state, action = (each[:rows].astype(np.float64) for each in (episode.state, episode.action))
    backlash = np.full(len(rig.joints), np.nan)
    step = (episode.time[rows - 1] - episode.time[0]) / max(rows - 1, 1)
    if rows < 10 or step * rows < 2 * (_DELAYS[1] - _DELAYS[0]):
        return ServoFit(delay=math.nan, backlash_deg=backlash)
    ideal = _followed(rig, state[0], action, step)
    used = np.flatnonzero(np.minimum(np.ptp(ideal, axis=0), np.ptp(state, axis=0)) > _LEAST_TRAVEL)
    used = np.setdiff1d(used, rig.grippers)  # What they hold stops them following.
    if not len(used):
        return ServoFit(delay=math.nan, backlash_deg=backlash)

    delays, widths = np.arange(*_DELAYS), MOST_BACKLASH_DEG * np.linspace(0, 1, _WIDTHS) ** 2
    paths = _with_backlash(ideal[:, used], action[:, used], np.radians(widths))
    time = np.arange(rows) * step
    path_at = make_interp_spline(time, paths, 1)
    inside = (time >= delays[-1]) & (time <= time[-1] + delays[0])
    seen = state[inside][:, used]
    errors = np.array([_unexplained(seen, path_at(time[inside] - delay)) for delay in delays])
    followed = errors.min(axis=(0, 1)) < _UNEXPLAINED
    # Logarithms let each joint count by how well it fits, so that one which hit something counts little.
    best = int(np.log(errors[..., followed].min(axis=1) + 1e-12).sum(axis=1).argmin())
    if not 0 < best < len(delays) - 1:
        return ServoFit(delay=math.nan, backlash_deg=backlash)
    up, down = (np.ptp(bound.accumulate(seen) - seen, axis=0) for bound in (np.minimum, np.maximum))
    shown = followed & (np.minimum(up, down) > _LEAST_TRAVEL)
    backlash[used[shown]] = widths[errors[best].argmin(axis=0)][shown]
    return ServoFit(delay=float(delays[best]), backlash_deg=backlash)


def _followed(rig: Rig, start: Floats, actions: Floats, step: float) -> Floats:
    servos, states = Servos(rig, start), []
    for action in actions:
        states.append(servos.state)
        servos.follow(action, step)
    return np.array(states)


def _with_backlash(ideal: Floats, actions: Floats, widths: Floats) -> Floats:
    """[T, widths, K] where servos that went through `ideal` [T, K] would go with each width of backlash.

    What it takes from the commands is small, so they are taken to follow that with a first-order lag.
    """
    behind = actions[:-1] - ideal[:-1]
    behind -= behind.mean(axis=0)
    rate = ((behind * np.diff(ideal, axis=0)).sum(axis=0) / ((behind**2).sum(axis=0) + 1e-30)).clip(0.01, 1)
    lost = through_backlash(actions[:, None], ideal[:1], widths[:, None]) - actions[:, None]
    short = np.zeros_like(lost)
    for row in range(1, len(short)):
        short[row] = short[row - 1] + rate * (lost[row - 1] - short[row - 1])
    return ideal[:, None] + short


def _unexplained(seen: Floats, paths: Floats) -> Floats:
    """[widths, K] the share of the variance of `seen` [T, K] that `paths` [T, widths, K] leave.

    Each joint may have a gain and an offset of its own, as a sagging or a badly calibrated one does.
    """
    seen, paths = seen - seen.mean(axis=0), paths - paths.mean(axis=0)
    spreads = np.einsum("twk,twk->wk", paths, paths) * (seen**2).sum(axis=0)
    return np.asarray(1 - np.einsum("twk,tk->wk", paths, seen).clip(0) ** 2 / (spreads + 1e-30)).clip(0)
