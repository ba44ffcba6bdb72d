"""What textures are made with: noise, paint and photos. And their mip maps."""

import cv2
import numpy as np
from numpy.typing import NDArray

from foldline.sim1.render.palettes import Colour
from foldline.sim1.render.photos import SurfacePhoto

LEVELS = 10
SIZE = 2 ** (LEVELS - 1)
"""Texels along each side of every texture."""

Image = NDArray[np.floating]
Extent = tuple[float, float]
"""m along a texture's rows, and then down its columns."""


def centres(extent: Extent) -> tuple[Image, Image]:
    """[1, SIZE] and [SIZE, 1] m to the middle of each texel."""
    shares = (np.arange(SIZE, dtype=np.float32) + 0.5) / SIZE
    return shares[None, :] * float(extent[0]), shares[:, None] * float(extent[1])


def to_line(x: Image, period: float, phase: float = 0) -> Image:
    """How far `x` is from the nearest of some lines that are `period` apart."""
    return np.abs((x / period + phase + 0.5) % 1 - 0.5) * period


def tinted(colour: Colour, tone: Image, tint: tuple[float, float, float] = (1, 1, 1)) -> Image:
    """[SIZE, SIZE, 3] `colour`, lighter by the share `tone`, which each channel takes `tint` times."""
    return np.stack([c * (1 + t * tone) for c, t in zip(colour, tint, strict=True)], axis=-1)


def photo_repeat(photo: SurfacePhoto, surface: Extent) -> Extent:
    """How much of a `surface` one texture must cover: all of it, or the photo and its mirror image."""
    if photo.size is None:
        return surface
    rows, columns = photo.pixels().shape[:2]
    return min(surface[0], 2 * photo.size), min(surface[1], 2 * photo.size * rows / columns)


def photo_texture(photo: SurfacePhoto, extent: Extent) -> Image:
    """[SIZE, SIZE, 3] sRGB over `extent`, with the photo's bottom left corner at the first texel.

    Alternate tiles are mirrored, so that any photo joins up with itself.
    """
    pixels = photo.pixels()[::-1].astype(np.float32) / 255
    shape = np.array(pixels.shape[1::-1])
    covered = np.array(extent) if photo.size is None else photo.size * shape / shape[0]
    texels = SIZE * covered / extent  # Across one photo
    reduced = np.clip(np.ceil(texels), 1, shape).astype(int)
    small = cv2.resize(pixels, reduced.tolist(), interpolation=cv2.INTER_AREA)
    columns, rows = np.broadcast_arrays(*(at - 0.5 for at in centres(tuple(SIZE * reduced / texels))))
    return np.asarray(
        cv2.remap(small, columns.copy(), rows.copy(), cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)
    )


def mip_map(image: Image) -> NDArray[np.uint32]:
    """[2 * SIZE * SIZE] texels with red in the low byte. The level that is n texels wide starts at n * n."""
    texels = np.zeros((2 * SIZE * SIZE, 4), np.uint8)
    level = cv2.cvtColor(cv2.convertScaleAbs(np.maximum(image, 0), alpha=255), cv2.COLOR_RGB2RGBA)
    for width in SIZE >> np.arange(LEVELS):
        level = cv2.resize(level, (width, width), interpolation=cv2.INTER_AREA)
        texels[width * width : 2 * width * width] = level.reshape(-1, 4)
    return texels.view("<u4")[:, 0]


def paint(image: Image, cover: Image, colour: Colour) -> None:
    """Lay `colour` over `image`, in place, as thickly as `cover` says: from 0 to 1."""
    for channel, value in enumerate(colour):
        image[..., channel] += cover * (value - image[..., channel])


def noise(rng: np.random.Generator, rows: int, columns: int) -> Image:
    """[SIZE, SIZE] of about unit variance, smooth between the nodes of a grid that wraps round."""
    nodes = rng.standard_normal((rows, columns), np.float32)
    x, y = (np.arange(SIZE, dtype=np.float32) * (count / SIZE) for count in (columns, rows))
    return _resample(_resample(nodes.T, y).T, x)


def _resample(nodes: Image, at: Image) -> Image:
    """Each row of `nodes` at the positions `at`, by a periodic B-spline scaled to keep the variance."""
    t, index = at % 1, at.astype(int)
    weights = 0.67 * (1 - t) ** 2, 0.67 + 1.34 * t * (1 - t), 0.67 * t**2
    return np.sum([w * nodes.take(index + k, axis=1, mode="wrap") for k, w in enumerate(weights)], axis=0)
