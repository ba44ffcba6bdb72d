"""The table seen from straight above, put together from a camera's frames."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from foldline.real2sim.twin.clips import Mask, Picture
from foldline.real2sim.twin.grippers import hand_masks
from foldline.real2sim.twin.model import Posed
from foldline.real2sim.twin.pictures import Map, grown, spaced, unshadowed
from foldline.real2sim.twin.record import Gripper
from foldline.real2sim.twin.silhouettes import Rasteriser
from foldline.sim1.arrays import Floats

_FRAMES = 8
_MARGIN = 4  # Pixels round the drawn arms
_SHARPNESS = 6  # The power by which a better view outweighs a worse
_LEAST_SINE = 0.2  # Of the angle at which the table is seen


@dataclass(frozen=True, kw_only=True, eq=False)
class Grid:
    """Cells on the table. Columns run along its x and rows along its y, so a picture is upside down."""

    centre: Floats
    """[2] m."""
    size: Floats
    """[2] m."""
    shape: tuple[int, int]
    """Rows and columns."""
    yaw: float = 0.0

    @classmethod
    def square(cls, centre: ArrayLike, side: float, cell: float) -> Self:
        """Along the table's axes."""
        count = round(side / cell)
        return cls(centre=np.array(centre, float), size=np.full(2, count * cell), shape=(count, count))

    @property
    def cell(self) -> float:
        """m along x."""
        return float(self.size[0] / self.shape[1])

    @cached_property
    def points(self) -> Floats:
        """[rows, columns, 3] each cell's middle."""
        across, along = (
            ((np.arange(n) + 0.5) / n - 0.5) * s for n, s in zip(self.shape[::-1], self.size, strict=True)
        )
        plan = (across + 1j * along[:, None]) * np.exp(1j * self.yaw) + complex(*self.centre)
        return np.stack([plan.real, plan.imag, np.zeros(self.shape)], axis=-1)

    def cells(self, places: Floats) -> Floats:
        """[..., 2] the column and the row of table points [..., 2 or 3]."""
        plan = (places[..., 0] + 1j * places[..., 1] - complex(*self.centre)) * np.exp(-1j * self.yaw)
        return np.asarray(
            (np.stack([plan.real, plan.imag], axis=-1) / self.size + 0.5) * self.shape[::-1] - 0.5
        )

    def places(self, cells: ArrayLike) -> Floats:
        """[..., 2] the inverse of `cells`."""
        local = (np.add(cells, 0.5) / self.shape[::-1] - 0.5) * self.size
        plan = (local[..., 0] + 1j * local[..., 1]) * np.exp(1j * self.yaw) + complex(*self.centre)
        return np.stack([plan.real, plan.imag], axis=-1)


@dataclass(frozen=True, kw_only=True, eq=False)
class Still:
    """A picture of the scene before it is touched."""

    frame: int
    picture: Picture
    clear: Mask
    """Where no arm is in the way."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Mosaic:
    """One camera's view of a grid."""

    picture: Picture
    quality: Map
    """About the pixels a metre with which each cell was seen, or 0."""


def stills(
    rasteriser: Rasteriser, posed: Posed, frames: Sequence[int], gripper: Gripper | None
) -> list[Still]:
    """Of some of these key frames. A fixed camera's are merged, which shows what the arms moved out of."""
    frames = [frames[number] for number in spaced(len(frames), _FRAMES)]
    pictures = np.array([posed.view.clip.picture(frame) for frame in frames])
    covered = rasteriser.parts(posed, frames) >= 0
    if posed.view.fixed:
        picture, counts = unshadowed(pictures, grown(covered, _MARGIN))
        return [Still(frame=frames[0], picture=picture, clear=counts > 0)]
    if gripper:
        covered = hand_masks(pictures, gripper, covered)
    covered = grown(covered | (rasteriser.parts(posed, frames, others=True) >= 0), _MARGIN)
    return [Still(frame=f, picture=p, clear=~c) for f, p, c in zip(frames, pictures, covered, strict=True)]


def rectified(posed: Posed, still: Still, grid: Grid) -> Mosaic:
    """The picture may be finer than the clip's own."""
    seen = posed.in_camera(still.frame, grid.points).astype(np.float32)
    size, distance = np.array(posed.view.clip.size), np.linalg.norm(seen, axis=2)
    pixels = posed.pixels(seen).astype(np.float32)
    sine = posed.camera_in_world[still.frame, 2, 3] / distance
    # Weights fade towards what hides the table, so that seams and stray bits of finger lose to other frames.
    room = cv2.distanceTransform(np.pad(still.clear[1:-1, 1:-1], 1).astype(np.uint8), cv2.DIST_L2, 3)
    room = cv2.remap(np.minimum(room / 20, 1), pixels, None, cv2.INTER_LINEAR)
    visible = (seen[..., 2] > 0.25 * distance) & (sine > _LEAST_SINE)
    fine = ((pixels + 0.5) * (still.picture.shape[1::-1] / size) - 0.5).astype(np.float32)
    picture = cv2.remap(still.picture, fine, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
    return Mosaic(
        picture=np.asarray(picture, np.uint8),
        quality=(room * visible * posed.focal[1] * sine / distance).astype(np.float32),
    )


def mosaic(posed: Posed, pictures: Sequence[Still], grid: Grid) -> Mosaic:
    """Of one view's stills. Each cell is mostly from whichever saw it best, and out of the arms' shadows."""
    mosaics = [rectified(posed, still, grid) for still in pictures]
    qualities: NDArray[np.float32] = np.array([mosaic.quality for mosaic in mosaics])
    best = qualities.max(axis=0)
    greys = np.array([cv2.GaussianBlur(each.picture.max(axis=2), (0, 0), 2) for each in mosaics]) + 10.0
    lit = qualities * (greys / 265).astype(np.float32) ** 2
    weights = (lit / (lit.max(axis=0) + 1e-9)) ** _SHARPNESS
    total = np.einsum("nhw,nhwc->hwc", weights, np.array([mosaic.picture for mosaic in mosaics], np.float32))
    return Mosaic(
        picture=(total / weights.sum(axis=0).clip(1e-6)[..., None] + 0.5).astype(np.uint8), quality=best
    )
