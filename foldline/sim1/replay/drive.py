"""What a replay starts from and is driven by. It reads only the first two frames and held points."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from foldline.datasets import Track
from foldline.errors import BadInput
from foldline.sim1.mpm.controls import Pins, Surroundings
from foldline.sim1.objects.body import Body, Cloth, Rope, curvatures, untwisted_frames
from foldline.sim1.objects.material import Cord
from foldline.sim1.objects.mesh import ClothMesh
from foldline.sim1.objects.stock import Stock
from foldline.sim1.replay import cleaning, shapes

Floats = NDArray[np.float64]

LONGEST_TICK = 0.02  # s for which a held point is taken to move in a straight line
_MOST_PINS = 64
_KINK_LENGTH = 0.2  # Of the rope. Shorter bends than this may be set in it, and longer ones are its load's.


@dataclass(frozen=True, kw_only=True, eq=False)
class Drive:
    """K ticks of P pins on V vertices, for a track of T frames and N markers. Places are from `origin`."""

    origin: Floats
    surroundings: Surroundings
    shape: ClothMesh | Floats
    """A rope's is its [V] arc lengths."""
    start: Floats
    """[V, 3] m."""
    velocity: Floats
    """[V, 3] m/s."""
    ticks: Floats
    """[K + 1] s."""
    frames: NDArray[np.intp]
    """[T] places in `ticks`."""
    corners: NDArray[np.intp]
    """[N, 3] of each marker's element."""
    weights: Floats
    """[N, 3]."""
    pins: Pins
    """At rest. `at` gives them in motion."""
    paths: Floats
    """[K + 1, P, 3] m."""
    holding: NDArray[np.bool_]
    """[K, P]."""
    clamped: NDArray[np.bool_]
    """[V - 1] the segments of a rope that are held at both ends throughout."""
    known: Floats
    """[T, N, 3] m: the held markers in the track's own frame, and NaN elsewhere."""

    def at(self, tick: int) -> Pins:
        """The pins from one tick to the next."""
        v = (self.paths[tick + 1] - self.paths[tick]) / (self.ticks[tick + 1] - self.ticks[tick])
        pins = replace(self.pins, x=self.paths[tick], v=v)
        return pins if self.holding[tick].all() else pins[self.holding[tick]]

    def body(self, stock: Stock) -> Body:
        """The object, if it is made of this."""
        material, marking = stock.material, stock.marking
        if isinstance(self.shape, ClothMesh):
            assert not isinstance(material, Cord)
            return Cloth(
                mesh=replace(self.shape, rest=marking.length_scale * self.shape.rest), material=material
            )
        assert isinstance(material, Cord)
        lengths = np.diff(self.shape) * np.where(self.clamped, 1, marking.length_scale)
        # A clamped segment cannot bend, so the joint beside it stands for half of the free one alone.
        a, b = self.clamped[:-1], self.clamped[1:]
        joints = np.where(
            a == b, lengths[:-1] + lengths[1:], np.where(a, lengths[1:], lengths[:-1]) / marking.clamp
        )
        normals = untwisted_frames(self.start)[1:, 1:]
        bends = np.einsum("jnd,jd->jn", normals, curvatures(self.start))
        short = bends - gaussian_filter1d(bends, _KINK_LENGTH * len(bends), axis=0, mode="nearest")
        kinks = marking.kinks * np.einsum("jnd,jn->jd", normals, short)
        return Rope(
            arc=np.append(0, lengths.cumsum()), material=material, kinks=kinks, joint_lengths=joints / 2
        )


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
        pattern[:] = np.isin(np.arange(len(pattern)), kept[:: 1 + max(len(kept) - 1, 0) // _MOST_PINS])
    return patterns[which.ravel()]
