"""A rope's permanent bends, which show as the same misfit of curvature in every clip.

Tracks do not show how a rope is rolled, so bends are given in the plane in which it hangs. Those of a rope
that is gripped another way round in each clip average out.
"""

from collections.abc import Sequence

import numpy as np

from foldline.datasets import Track
from foldline.sim1.arrays import Floats
from foldline.sim1.objects.triangles import unit

STATIONS = np.linspace(0, 1, 25)
"""The shares of a rope's length at which its bends are kept."""


def hanging_axes(points: Floats) -> Floats:
    """[..., N - 2, 2, 3] at each inner point of [..., N, 3]: across the plane that it hangs in, and in it."""
    along = unit(points[..., 2:, :] - points[..., :-2, :])
    from_start = points - points[..., :1, :]
    area = np.cross(from_start[..., 1:, :], from_start[..., :-1, :]).sum(axis=-2, keepdims=True)
    chord = from_start[..., -1:, :]
    across = area + 0.02 * np.cross((0, 0, 1), chord)  # A taut rope is taken to hang straight down.
    within = unit(np.cross(along, across))
    return np.stack([np.cross(within, along), within], axis=-2)


def at_shares(shares: Floats, known: Floats, bends: Floats) -> Floats:
    """[len(shares), 2] from `bends` [len(known), 2]."""
    return np.column_stack([np.interp(shares, known, column) for column in np.transpose(bends)])


def _bends(points: Floats) -> Floats:
    chords = np.diff(points, axis=1)
    lengths = np.linalg.norm(chords, axis=2, keepdims=True)
    turns = np.cross(unit(chords[:, :-1]), unit(chords[:, 1:])) * 2 / (lengths[:, :-1] + lengths[:, 1:])
    return np.asarray(np.einsum("tjnd,tjd->tjn", hanging_axes(points), turns))


def misfit(tracks: Sequence[Track], replays: Sequence[Floats]) -> Floats:
    """[stations, 2] 1/m by which the tracks are bent more than their replays [T, N, 3], on average."""
    found = []
    for track, replayed in zip(tracks, replays, strict=True):
        arc, order = np.unique(track.rest[:, 0], return_index=True)
        excess = np.ma.masked_invalid(_bends(track.points[:, order]) - _bends(replayed[:, order]))
        if len(arc) > 2:
            shares = (arc[1:-1] - arc[0]) / np.ptp(arc)
            found.append(at_shares(STATIONS, shares, excess.mean(axis=0).filled(0)))
    return np.mean(found, axis=0) if found else np.zeros((len(STATIONS), 2))
