"""What a replay starts from and is driven by, and the baseline that it has to beat."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from foldline.real2sim.materials.set_bends import at_shares, hanging_axes
from foldline.sim1.arrays import Floats
from foldline.sim1.mpm.controls import Pins, Surroundings
from foldline.sim1.objects.body import Body, Cloth, Rope, curvatures, untwisted_frames
from foldline.sim1.objects.material import RopeMaterial
from foldline.sim1.objects.material_file import MaterialFile
from foldline.sim1.objects.mesh import ClothMesh

_KINK_LENGTH = 0.2  # Of the rope. Shorter bends than this may be set in it, and longer ones are its load's.


@dataclass(frozen=True, kw_only=True, eq=False)
class PinTrajectory:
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

    def body(self, material_file: MaterialFile) -> Body:
        """The object, if it is made of this."""
        material, marking = material_file.material, material_file.marking
        if isinstance(self.shape, ClothMesh):
            assert not isinstance(material, RopeMaterial)
            return Cloth(
                mesh=replace(self.shape, rest=marking.length_scale * self.shape.rest), material=material
            )
        assert isinstance(material, RopeMaterial)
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
        if marking.set_bends:
            stations = np.linspace(0, 1, len(marking.set_bends))
            shares = (self.shape[1:-1] - self.shape[0]) / np.ptp(self.shape)
            own = at_shares(shares, stations, np.array(marking.set_bends))
            kinks += np.einsum("jnd,jn->jd", hanging_axes(self.start), own)
        return Rope(
            arc=np.append(0, lengths.cumsum()), material=material, kinks=kinks, joint_lengths=joints / 2
        )


def without_physics(drive: PinTrajectory) -> NDArray[np.float64]:
    """[T, N, 3] m: the first shape, in which each point moves as the held ones do, the nearer the more."""
    rest = drive.shape.rest if isinstance(drive.shape, ClothMesh) else drive.shape[:, None]
    start, places = (
        (drive.weights[..., None] * each[drive.corners]).sum(axis=1) for each in (drive.start, rest)
    )
    steps = np.diff(drive.known, axis=0)
    carried = np.isfinite(steps[..., :1]).astype(float)
    nearness = 1 / (np.linalg.norm(places[:, None] - places, axis=2) + 1e-6)
    moves = nearness @ np.nan_to_num(steps) / np.maximum(nearness @ carried, 1e-12)
    points = start + drive.origin + np.concatenate([0 * moves[:1], moves.cumsum(axis=0)])
    return np.where(np.isnan(drive.known), points, drive.known)
