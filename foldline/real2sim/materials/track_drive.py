"""From a track to a drive. Only the first two frames and the held points are read."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import CubicSpline, PchipInterpolator, RBFInterpolator
from scipy.ndimage import median_filter
from scipy.signal import savgol_filter
from scipy.spatial import ConvexHull, Delaunay, KDTree

from foldline.datasets import Track
from foldline.errors import BadInput
from foldline.real2sim.materials.drive import PinTrajectory
from foldline.sim1.arrays import Floats
from foldline.sim1.mpm.controls import MAX_PINS, Pins, Surroundings
from foldline.sim1.objects.mesh import ClothMesh, towel

_LONGEST_WINDOW = 0.35  # s. An arm's motion is no longer a cubic over more.
_LEAST_GLITCH = 0.004  # m
_MOST_POINTS = 300  # To fit a shape to


LONGEST_TICK = 0.02  # s for which a held point is taken to move in a straight line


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


def rope_arc(markers: Floats, held: Floats, vertices: int) -> Floats:
    """[about `vertices`] arc lengths that span the markers', with one at each `held` that has room."""
    first, last = markers.min(), markers.max()
    step, knots = (last - first) / (vertices - 1), [first]
    for place in np.sort(held):
        if min(place - knots[-1], last - place) > 0.6 * step:
            knots.append(place)
    spans = zip(knots, [*knots[1:], last], strict=True)
    return np.concatenate(
        [*(np.linspace(a, b, max(1, round((b - a) / step)) + 1)[:-1] for a, b in spans), [last]]
    )


def on_rope(arc: Floats, markers: Floats) -> tuple[NDArray[np.intp], Floats]:
    """Each marker's segment, as [N, 3] corners, and its [N, 3] weights."""
    segment = np.clip(np.searchsorted(arc, markers + 1e-9) - 1, 0, len(arc) - 2)
    along = (markers - arc[segment]) / np.diff(arc)[segment]
    return segment[:, None] + (0, 1, 1), np.column_stack([1 - along, along, 0 * along])


def cloth_mesh(markers: Floats, vertices: int) -> ClothMesh:
    """The cells of a grid over the markers [N, 2] that lie in their convex hull."""
    low, size = markers.min(axis=0), np.ptp(markers, axis=0)
    grid = towel(*size, *(max(3, 1 + round((vertices - 1) * side / size.max())) for side in size))
    faces = grid.faces
    if ConvexHull(markers).volume < 0.9 * size.prod():
        cells = faces.reshape(-1, 6)
        middles = (grid.rest[cells].min(axis=1) + grid.rest[cells].max(axis=1)) / 2
        inside = Delaunay(markers).find_simplex(low + middles) >= 0
        faces = cells[inside].reshape(-1, 3) if inside.any() else faces
    used, renumbered = np.unique(faces, return_inverse=True)
    return ClothMesh(rest=low + grid.rest[used], faces=renumbered.reshape(-1, 3).astype(np.int32))


def on_cloth(mesh: ClothMesh, markers: Floats) -> tuple[NDArray[np.intp], Floats]:
    """Each marker's nearest face, as [N, 3] corners, and its [N, 3] weights."""
    others = np.einsum(
        "fab,nfb->nfa", np.linalg.inv(mesh.spans), markers[:, None] - mesh.rest[mesh.faces[:, 0]]
    )
    weights = np.concatenate([1 - others.sum(axis=2, keepdims=True), others], axis=2)
    face = weights.min(axis=2).argmax(axis=1)
    return mesh.faces[face].astype(np.intp), weights[np.arange(len(markers)), face]


def usual_vertices(track: Track) -> int:
    """Along a rope, or along a cloth's longer side: enough to resolve what its markers can show."""
    count = len(track.rest)
    return int(np.clip(count, 22, 41) if track.kind == "rope" else np.clip(np.sqrt(count), 11, 21))


def make_drive(track: Track, vertices: int | None = None) -> PinTrajectory:
    """Clean what a replay may read of `track`, and put it on a mesh."""
    track, vertices = track.given(), vertices or usual_vertices(track)
    origin = np.nanmean(track.points[:2], axis=(0, 1))
    origin[2] = origin[2] if track.table_height is None else track.table_height
    track = replace(track, points=track.points - origin, time=track.time - track.time[0])
    counts = np.ceil(np.diff(track.time) / LONGEST_TICK - 0.05).clip(1).astype(int)
    frames = np.append(0, counts.cumsum())
    ticks = np.interp(np.arange(frames[-1] + 1), frames, track.time)

    carried = np.flatnonzero(track.held.any(axis=0))
    carried = carried[np.lexsort(track.rest[carried].T)]
    paths, noise = _held_paths(track, carried, ticks)
    known = np.full_like(track.points, np.nan)
    known[:, carried] = np.where(track.held[:, carried, None], paths[frames] + origin, np.nan)
    holding = np.repeat((track.held[:-1] & track.held[1:])[:, carried], counts, axis=0)
    first = _first_frames(track, carried, paths[frames[:2]], noise)

    places, grips, clamped = track.rest[carried], np.zeros(len(carried), bool), np.zeros(0, bool)
    shape: ClothMesh | Floats
    if track.kind == "rope":
        shape, places, paths, grips = _rope(track, carried, paths, vertices)
        clamped = np.zeros(len(shape) - 1, bool)
        for pin in np.flatnonzero(grips & holding.all(axis=0) & np.roll(holding.all(axis=0), -1)):
            clamped |= (shape[:-1] > places[pin] - 1e-6) & (shape[1:] < places[pin + 1] + 1e-6)
        rest = shape[:, None]
        markers = on_rope(shape, track.rest[:, 0])
        held = on_rope(shape, places)
    else:
        shape = cloth_mesh(track.rest, vertices)
        rest, markers, held = shape.rest, on_cloth(shape, track.rest), on_cloth(shape, places)

    start, velocity = _start(track, *first, rest)
    some = _one_a_vertex(*held, holding)
    zeros = np.zeros((len(carried), 3))
    return PinTrajectory(
        origin=origin,
        surroundings=Surroundings(table=None if track.table_height is None else (-10, 10, -10, 10)),
        shape=shape,
        start=start,
        velocity=velocity,
        ticks=ticks,
        frames=frames,
        corners=markers[0],
        weights=markers[1],
        pins=Pins(ids=held[0], weights=held[1], x=zeros, v=zeros, grips=grips, spin=zeros),
        paths=paths,
        holding=some,
        clamped=clamped,
        known=known,
    )


def _held_paths(track: Track, carried: NDArray[np.intp], ticks: Floats) -> tuple[Floats, float]:
    """[ticks, carried, 3], which mean something only while held, and the typical noise in m."""
    paths, noises = np.zeros((len(ticks), len(carried), 3)), []
    for column, marker in enumerate(carried):
        for begin, end in np.flatnonzero(np.diff(track.held[:, marker], prepend=0, append=0)).reshape(-1, 2):
            time, path = track.time[begin:end], track.points[begin:end, marker]
            if np.isnan(path).all():
                raise BadInput(
                    f"{track.name}: point {marker} is never seen while it is held from frame {begin}. "
                    "Give its path, or do not hold it then."
                )
            during = (ticks > time[0] - 1e-9) & (ticks < time[-1] + 1e-9)
            paths[during, column], noise = cleaned_path(time, path, ticks[during])
            noises.append(noise)
    return paths, float(np.median(noises)) if noises else 0.0


def _first_frames(
    track: Track, carried: NDArray[np.intp], paths: Floats, noise: float
) -> tuple[Floats, Floats]:
    """[2, N, 3] with strays as NaN, and each marker's [N] noise."""
    frames = track.points[:2].copy()
    frames[:, carried] = np.where(track.held[:2, carried, None], paths, frames[:, carried])
    for frame in frames:
        if (seen := np.flatnonzero(np.isfinite(frame[:, 0]))).size > 3:
            astray, scatter = strays(track.rest[seen], frame[seen])
            frame[seen[astray & ~track.held[0, seen]]] = np.nan
            # A rope's chords shorten wherever it bends, which is no sign of noise.
            noise = max(noise, scatter) if track.kind == "cloth" or not len(carried) else noise
    return frames, noise * np.where(track.held[0], 0.4, 1)


def _start(track: Track, frames: Floats, noise: Floats, rest: Floats) -> tuple[Floats, Floats]:
    """The vertices' positions and velocities."""
    first, moved = np.where(np.isnan(frames[0]), frames[1], frames[0]), frames[1] - frames[0]
    seen, twice = np.isfinite(first[:, 0]), np.isfinite(moved[:, 0])
    try:
        start = fitted(track.rest[seen], first[seen], noise[seen], rest)
        step = np.zeros((len(rest), 3))
        # Motion that noise could account for is taken as none.
        signal = np.mean(moved[twice] ** 2) - 2 * np.mean(noise**2) if twice.sum() > len(twice) / 2 else 0
        if signal > 0:
            trust = signal / (signal + 2 * np.mean(noise**2) * 4 / twice.sum())
            step = trust * fitted(track.rest[twice], moved[twice], np.sqrt(2) * noise[twice], rest)
    except (np.linalg.LinAlgError, ValueError) as error:
        raise BadInput(
            f"{track.name}: too little of it is seen in the first two frames. Start it later."
        ) from error
    return start, step / track.time[1]


def _rope(
    track: Track, carried: NDArray[np.intp], paths: Floats, vertices: int
) -> tuple[Floats, Floats, Floats, NDArray[np.bool_]]:
    """Its arc lengths, its pins' arc lengths and paths, and which of them share a gripper with the next."""
    markers, paths = track.rest[:, 0], paths.copy()
    places, step = markers[carried], np.ptp(markers) / (vertices - 1)
    grips = np.zeros(len(carried), bool)
    for pin, (a, b) in enumerate(pairwise(carried)):
        between = ((markers > markers[a]) & (markers < markers[b])).any()
        grips[pin] = (
            not between
            and markers[b] - markers[a] < 3 * step
            and (track.held[:, a] == track.held[:, b]).all()
        )
    for outer, inner, end in ((0, 1, markers.min()), (-1, -2, markers.max())):
        if (
            len(carried) > 1
            and grips[min(outer, inner)]
            and places[outer] == end
            and track.held[:, carried[outer]].all()
        ):
            # A short segment would shorten every step, so one that is inside a gripper is drawn out.
            away, length = paths[:, outer] - paths[:, inner], max(step, abs(places[outer] - places[inner]))
            paths[:, outer] = paths[:, inner] + length * away / (
                np.linalg.norm(away, axis=1, keepdims=True) + 1e-12
            )
            places[outer] = places[inner] + length * (outer - inner)
    both = np.concatenate([markers, places])
    return rope_arc(both, places, 1 + round(np.ptp(both) / step)), places, paths, grips


def _one_a_vertex(
    corners: NDArray[np.intp], weights: Floats, holding: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """`holding`, less pins that the mesh cannot tell from another, or that there is no room for."""
    nearest = corners[np.arange(len(corners)), weights.argmax(axis=1)]
    patterns, which = np.unique(holding, axis=0, return_inverse=True)
    for pattern in patterns:
        on = np.flatnonzero(pattern)
        kept = on[np.unique(nearest[on], return_index=True)[1]]
        pattern[:] = np.isin(np.arange(len(pattern)), kept[:: 1 + max(len(kept) - 1, 0) // MAX_PINS])
    return patterns[which.ravel()]
