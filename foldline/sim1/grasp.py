"""Taking hold of cloth. The mesh is too coarse to bunch between fingers, so pins stand in for the pinch."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from foldline.sim1.mpm.solver import Pin
from foldline.sim1.objects.mesh import ClothMesh
from foldline.sim1.rigs.rig import Floats, Hand

CLOSED_GAP = 0.006  # m. Fingers that close past this take the cloth between them.
OPEN_GAP = 0.009  # m. They let go of it when they open past this.
PAD_LENGTH = 0.025  # m from the fingertip
GIVE = 0.003  # m around a pad: pile and wrinkles that the mesh's surface does not have
MOST_LAYERS = 8
_SAMPLE_SPACING = 0.0015  # m
_DRAW_IN_SPEED = 0.05  # m/s at which a held point slides in between the pads


@dataclass(kw_only=True, eq=False)
class _Hold:
    face: int
    weights: Floats
    in_pinch: Floats
    """[3] m, in the hand's pinch frame."""


class Grip:
    """What one hand holds."""

    def __init__(self, mesh: ClothMesh, hand: Hand) -> None:
        self._mesh = mesh
        self._closed = hand.gap < OPEN_GAP
        self._holds: list[_Hold] = []

    @property
    def holding(self) -> bool:
        """Whether it has any cloth."""
        return bool(self._holds)

    def update(self, hand: Hand, vertices: NDArray[np.floating]) -> None:
        """Take or let go of cloth, as the fingers now stand. Fingers that are already closed take nothing."""
        if hand.gap > OPEN_GAP:
            self._closed, self._holds = False, []
        elif hand.gap < CLOSED_GAP and not self._closed:
            self._closed, self._holds = True, _between_pads(self._mesh, vertices, hand)

    def carry(self, before: Hand, after: Hand, duration: float) -> list[Pin]:
        """Pins that take the held points along with the hand for `duration` s."""
        pins = []
        for hold in self._holds:
            start = _to_world(before, hold.in_pinch)
            outside = hold.in_pinch - (np.clip(hold.in_pinch[0], -PAD_LENGTH, 0), 0, 0)
            share = min(1.0, _DRAW_IN_SPEED * duration / (float(np.linalg.norm(outside)) + 1e-12))
            hold.in_pinch = hold.in_pinch - share * outside
            velocity = (_to_world(after, hold.in_pinch) - start) / duration
            pins.append(Pin(face=hold.face, weights=hold.weights, position=start, velocity=velocity))
        return pins

    def pinched_faces(self) -> NDArray[np.intp]:
        """The faces that real cloth would gather between the fingers, which therefore do not push them."""
        mesh, faces = self._mesh, [np.empty(0, np.intp)]
        centres = mesh.rest[mesh.faces].mean(axis=1)
        for hold in self._holds:
            distance = np.linalg.norm(centres - hold.weights @ mesh.rest[mesh.faces[hold.face]], axis=1)
            faces.append(np.flatnonzero(distance < PAD_LENGTH + mesh.spacing))
        return np.unique(np.concatenate(faces))


def _to_world(hand: Hand, in_pinch: Floats) -> Floats:
    return hand.pinch_in_world[:3, :3] @ in_pinch + hand.pinch_in_world[:3, 3]


def _between_pads(mesh: ClothMesh, vertices: NDArray[np.floating], hand: Hand) -> list[_Hold]:
    """One hold on each separate patch of cloth between the pads, at its point nearest to their middle."""
    corners = ((vertices - hand.pinch_in_world[:3, 3]) @ hand.pinch_in_world[:3, :3])[mesh.faces]
    near = np.flatnonzero(np.linalg.norm(corners, axis=2).min(axis=1) < PAD_LENGTH + 2 * mesh.spacing)
    steps = int(np.ceil(mesh.edge_lengths.max() / _SAMPLE_SPACING))
    weights = (
        np.array([(a, b, steps - a - b) for a in range(steps + 1) for b in range(steps + 1 - a)]) / steps
    )
    points = weights @ corners[near]
    along, across, above = np.moveaxis(points, 2, 0)
    off_pad = np.hypot(along - np.clip(along, -PAD_LENGTH, 0), above)
    between = (np.abs(across) <= CLOSED_GAP / 2) & (off_pad <= hand.radius + GIVE)
    distance = np.where(between, np.hypot(off_pad, across), np.inf)

    taken = np.flatnonzero(between.any(axis=1))
    if not len(taken):
        return []
    touching = coo_array(
        (np.ones(3 * len(taken)), (np.repeat(range(len(taken)), 3), mesh.faces[near[taken]].ravel()))
    )
    count, patch = connected_components(touching @ touching.T)
    holds = []
    for rows in (taken[patch == number] for number in range(min(count, MOST_LAYERS))):
        row, sample = np.unravel_index(distance[rows].argmin(), distance[rows].shape)
        holds.append(
            _Hold(face=int(near[rows[row]]), weights=weights[sample], in_pinch=points[rows[row], sample])
        )
    return holds
