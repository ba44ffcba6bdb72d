"""What textures are made with: noise, paint and photos. And their mip maps."""

from collections.abc import Mapping
from typing import Any

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from foldline.sim1.render.palettes import Colour
from foldline.sim1.render.photos import SurfacePhoto

LEVELS = 12
FINEST = 2 ** (LEVELS - 1)
"""Texels along each side of the largest texture. Places in any texture are counted in these."""
SIZE = 512
"""Those of one that is drawn, and the fewest of a photo's."""
STRIP = 8
"""Columns of a mip map that are stored together."""

Image = NDArray[Any]
"""sRGB: from 0 to 1, or from 0 to 255 if it is of bytes."""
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
    """Square, over `extent`, with the photo's bottom left corner at the first texel. It keeps its detail.

    Alternate tiles are mirrored, so that any photo joins up with itself.
    """
    pixels = np.ascontiguousarray(photo.pixels()[::-1])
    shape = np.array(pixels.shape[1::-1])
    copies = np.ones(2) if photo.size is None else np.array(extent) / (photo.size * shape / shape[0])
    side = int(np.clip(2 ** np.round(np.log2((shape * copies).max())), SIZE, FINEST))
    reduced = np.clip(np.ceil(side / copies), 1, shape).astype(int)
    small, step = cv2.resize(pixels, reduced.tolist(), interpolation=cv2.INTER_AREA), reduced * copies / side
    back = np.column_stack([np.diag(step), step / 2 - 0.5])
    how = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(small, back, (side, side), flags=how, borderMode=cv2.BORDER_REFLECT))


def mip_maps(images: Mapping[int, Image]) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """The texels of square `images`, with red in the low byte, and [8, 2] each one's first and finest level.

    The level that is n texels wide starts n * (n + 16) after its first. It is stored in upright strips, so
    that texels which are near in any direction are near in memory. Each strip has one more row and column,
    which repeat the next. Each texture starts at a multiple of 4.
    """
    sizes = [len(image) * (17 * len(image) // 8 + 20) for image in images.values()]
    texels, layout = np.zeros(sum(sizes), np.int32), np.zeros((8, 2), np.int32)
    for (number, image), first in zip(images.items(), np.cumsum([0, *sizes]), strict=False):
        level = image if image.dtype == np.uint8 else cv2.convertScaleAbs(np.maximum(image, 0), alpha=255)
        level = cv2.cvtColor(level, cv2.COLOR_RGB2RGBA)
        layout[number] = first, np.log2(FINEST // len(image))
        for width in FINEST >> np.arange(layout[number, 1], LEVELS):
            level = cv2.resize(level, (width, width), interpolation=cv2.INTER_AREA)
            padded = cv2.copyMakeBorder(level, 0, 1, 0, STRIP, cv2.BORDER_WRAP).view("<i4")[..., 0]
            strips = sliding_window_view(padded, STRIP + 1, axis=1)[:, :width:STRIP].swapaxes(0, 1)
            texels[first + width * (width + 16) :][: strips.size].reshape(strips.shape)[:] = strips
    return texels, layout


def paint(image: Image, cover: Image, colour: Colour) -> None:
    """Lay `colour` over `image`, in place, as thickly as `cover` says: from 0 to 1."""
    for channel, value in enumerate(colour):
        image[..., channel] += cover * (value - image[..., channel])


def noise(rng: np.random.Generator, rows: int, columns: int) -> Image:
    """[SIZE, SIZE] of about unit variance, smooth between the nodes of a grid that wraps round."""
    nodes = rng.standard_normal((rows, columns), np.float32)
    x, y = (np.arange(SIZE, dtype=np.float32) * (count / SIZE) for count in (columns, rows))
    return _resample(np.ascontiguousarray(_resample(nodes.T, x).T), y)


def _resample(nodes: Image, at: Image) -> Image:
    """Rows of `nodes` at the positions `at`, by a periodic B-spline scaled to keep the variance."""
    t, index = at[:, None] % 1, at.astype(int)
    weights = 0.67 * (1 - t) ** 2, 0.67 + 1.34 * t * (1 - t), 0.67 * t**2
    first, second, third = (w * nodes[(index + k) % len(nodes)] for k, w in enumerate(weights))
    return np.asarray(first + second + third)
