"""Taking gaps, glitches and noise out of measurements, by as much as the measurements themselves call for."""

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import CubicSpline, PchipInterpolator, RBFInterpolator
from scipy.ndimage import median_filter
from scipy.signal import savgol_filter
from scipy.spatial import KDTree

from foldline.sim1.arrays import Floats

_LONGEST_WINDOW = 0.35  # s. An arm's motion is no longer a cubic over more.
_LEAST_GLITCH = 0.004  # m
_MOST_POINTS = 300  # To fit a shape to


def spread(values: Floats) -> float:
    """A standard deviation that glitches do not sway."""
    return float(1.4826 * np.median(np.abs(values - np.median(values)))) if values.size else 0.0


def cleaned_path(time: Floats, path: Floats, wanted: Floats) -> tuple[Floats, float]:
    """One point's `path` [T, 3] at the times `wanted`, and its noise in m. It must have been seen once."""
    seen = np.isfinite(path[:, 0])
    step = float(np.median(np.diff(time))) if len(time) > 1 else np.inf
    time, path, noise = time[seen], path[seen], 0.0
    if len(time) < 2:
        return np.tile(path[0], (len(wanted), 1)), noise
    kept = ~_spikes(path)
    time, path = time[kept], path[kept]
    if len(time) >= 7 and 5 * step <= _LONGEST_WINDOW:
        noise = spread(np.diff(path, 3, axis=0)) / np.sqrt(20)
        kept = ~_glitches(time, path, noise)
        even = np.linspace(time[0], time[-1], max(7, round((time[-1] - time[0]) / step) + 1))
        filled = PchipInterpolator(time[kept], path[kept])(np.clip(even, *time[kept][[0, -1]]))
        time, path = even, _smoothed(filled, noise, int(_LONGEST_WINDOW / step))
    return CubicSpline(time, path)(np.clip(wanted, time[0], time[-1])), noise


def _spikes(path: Floats) -> NDArray[np.bool_]:
    """Single points far from both their neighbours. This is all that can be told at a low frame rate."""
    steps = np.linalg.norm(np.diff(path, axis=0), axis=1)
    out_and_back = np.minimum(steps[:-1], steps[1:]) - np.linalg.norm(path[2:] - path[:-2], axis=1)
    return np.pad(out_and_back > 0.02 + 2 * np.quantile(steps, 0.75), 1)


def _glitches(time: Floats, path: Floats, noise: float) -> NDArray[np.bool_]:
    """Points far from the running median, once the running velocity is taken out."""
    steps = np.diff(time)[:, None]
    velocity = median_filter(np.diff(path, axis=0) / steps, (5, 1), mode="mirror")
    level = path - np.vstack([np.zeros(3), (velocity * steps).cumsum(axis=0)])
    off = np.abs(level - median_filter(level, (7, 1), mode="mirror")).max(axis=1)
    return off > max(_LEAST_GLITCH, 6 * noise, float(np.median(off)))


def _smoothed(path: Floats, noise: float, longest: int) -> Floats:
    """The longest running cubic that leaves no more behind than noise would."""
    best = path
    for window in (5, 7, 11, 15, 21, 27, 35, 51, 75):
        if window > min(longest, len(path)):
            break
        smooth = savgol_filter(path, window, 3, axis=0)
        if window > 5 and np.std(path - smooth) > noise:
            break
        best = smooth
    return best


def strays(rest: Floats, points: Floats) -> tuple[NDArray[np.bool_], float]:
    """Which points [N, 3] are too far from their neighbours to be on the object, and the noise in m."""
    apart, neighbours = KDTree(rest).query(rest, range(2, min(2 + 2 * rest.shape[1], len(rest) + 1)))
    extra = np.linalg.norm(points[:, None] - points[neighbours], axis=2) - apart
    noise = spread(extra[:, 0]) / np.sqrt(2)
    return (extra > 0.25 * apart + 5 * noise).all(axis=1), noise


def fitted(rest: Floats, values: Floats, noise: Floats, wanted: Floats) -> Floats:
    """At `wanted`, the smoothest spline that is within `noise` [N] of `values` [N, 3] on the whole."""
    some = slice(None, None, 1 + len(rest) // _MOST_POINTS)
    size, noise = np.ptp(rest, axis=0).max(), np.maximum(noise[some], 1e-9)
    rest, values = rest[some] / size, values[some]
    kernel, best = "cubic" if rest.shape[1] == 1 else "thin_plate_spline", None
    for smoothing in (0, *np.logspace(-7, 1, 17)):
        spline = RBFInterpolator(
            rest, values, kernel=kernel, smoothing=smoothing * (noise / noise.max()) ** 2
        )
        if best is not None and np.mean(((spline(rest) - values) / noise[:, None]) ** 2) > 0.7:
            break
        best = spline
    assert best is not None
    return best(wanted / size)
