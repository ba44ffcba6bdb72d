"""From a track to a drive. Only the first two frames and the held points are read."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from foldline.datasets import Track
from foldline.errors import BadInput
from foldline.sim1.arrays import Floats
from foldline.sim1.mpm.controls import MAX_PINS, Pins, Surroundings
from foldline.sim1.objects.mesh import ClothMesh
from foldline.sim1.replay import cleaning, shapes
from foldline.sim1.replay.drive import Drive

LONGEST_TICK = 0.02  # s for which a held point is taken to move in a straight line


def usual_vertices(track: Track) -> int:
    """Along a rope, or along a cloth's longer side: enough to resolve what its markers can show."""
    count = len(track.rest)
    return int(np.clip(count, 22, 41) if track.kind == "rope" else np.clip(np.sqrt(count), 11, 21))


def make_drive(track: Track, vertices: int | None = None) -> Drive:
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
        rest, markers, held = (
            shape[:, None],
            shapes.on_rope(shape, track.rest[:, 0]),
            shapes.on_rope(shape, places),
        )
    else:
        shape = shapes.cloth_mesh(track.rest, vertices)
        rest, markers, held = shape.rest, shapes.on_cloth(shape, track.rest), shapes.on_cloth(shape, places)

    start, velocity = _start(track, *first, rest)
    some = _one_a_vertex(*held, holding)
    zeros = np.zeros((len(carried), 3))
    return Drive(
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
            paths[during, column], noise = cleaning.cleaned_path(time, path, ticks[during])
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
            astray, scatter = cleaning.strays(track.rest[seen], frame[seen])
            frame[seen[astray & ~track.held[0, seen]]] = np.nan
            # A rope's chords shorten wherever it bends, which is no sign of noise.
            noise = max(noise, scatter) if track.kind == "cloth" or not len(carried) else noise
    return frames, noise * np.where(track.held[0], 0.4, 1)


def _start(track: Track, frames: Floats, noise: Floats, rest: Floats) -> tuple[Floats, Floats]:
    """The vertices' positions and velocities."""
    first, moved = np.where(np.isnan(frames[0]), frames[1], frames[0]), frames[1] - frames[0]
    seen, twice = np.isfinite(first[:, 0]), np.isfinite(moved[:, 0])
    try:
        start, step = (
            cleaning.fitted(track.rest[seen], first[seen], noise[seen], rest),
            np.zeros((len(rest), 3)),
        )
        # Motion that noise could account for is taken as none.
        signal = np.mean(moved[twice] ** 2) - 2 * np.mean(noise**2) if twice.sum() > len(twice) / 2 else 0
        if signal > 0:
            trust = signal / (signal + 2 * np.mean(noise**2) * 4 / twice.sum())
            step = trust * cleaning.fitted(track.rest[twice], moved[twice], np.sqrt(2) * noise[twice], rest)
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
    return shapes.rope_arc(both, places, 1 + round(np.ptp(both) / step)), places, paths, grips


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
