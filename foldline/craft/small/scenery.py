"""Laying plates of the reference on a render's table and backdrop, where they stay as the camera moves."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from foldline.craft.clip import Clip
from foldline.craft.small.egomotion import Floats, egomotion
from foldline.datasets.labels import Label

_GRID = 24
_MOST_LAYERS = 10
_BARE = 0.15  # Of the picture: a frame with more bare surface than this is given another plate.
_OFTEN = 0.05  # Of the frames
_CANDIDATES = 8
_CLEAR = 60  # Levels from the table's colour, at which something is clearly on it
_BORDER = 0.04  # Of a plate, over which it fades out
_SHADOW = 0.55, 1.15  # The least and most light, against the surface's usual
_BACKDROP_SHADE = 0.7  # Against the table, so that its edge still shows


@dataclass(frozen=True, kw_only=True, eq=False)
class _Layer:
    """One plate, on one surface."""

    plate: NDArray[np.uint8]
    """[S, S, 4] RGB times opacity, and opacity."""
    from_pixels: Floats
    """[T, 3, 3] from each frame to the plate."""


def dress(
    clip: Clip, plates: NDArray[np.uint8], table: NDArray[np.float64], rng: np.random.Generator
) -> NDArray[np.uint8]:
    """The clip's frames, with some of [N, S, S, 4] `plates` laid. Only table and backdrop pixels change.

    What stays bare takes the plates' [3] `table` colour. A fixed camera is given the first plate alone, and
    a clip without geometry is returned as it is.
    """
    motion = egomotion(clip) if len(plates) else None
    if motion is None or clip.mask is None:
        return clip.rgb
    frames, size = clip.rgb.copy(), clip.mask.shape[1:]
    rows, columns = (((np.arange(_GRID) + 0.5) * side / _GRID).astype(int) for side in size)
    grid = np.stack(np.broadcast_arrays(columns, rows[:, None], 1), axis=-1)
    if not motion.fixed:
        plates = _without_fingers(plates, clip.mask)
    for label, to_scene in ((Label.TABLE, motion.table), (Label.BACKGROUND, motion.backdrop)):
        coarse = clip.mask[:, rows[:, None], columns] == label
        if not coarse.any():
            continue
        if motion.fixed:
            steady = np.broadcast_to(_stretch(size, plates.shape[1]), (len(frames), 3, 3))
            layers = [_Layer(plate=_premultiplied(plates[0], fade=False), from_pixels=steady)]
        else:
            layers = list(_arrange(plates, table, to_scene, grid, coarse, size, rng))
        usual = max(float(np.median(clip.rgb[:, rows[:, None], columns][coarse].mean(axis=1))), 1)
        bare = (*np.rint(table * (1 if label == Label.TABLE else _BACKDROP_SHADE)).tolist(), 0)
        for row, frame in enumerate(frames):
            surface = clip.mask[row] == label
            if surface.any():
                _paint(frame, surface, _view(layers, row, grid[coarse[row]], size, bare), usual)
    return frames


def _without_fingers(plates: NDArray[np.uint8], mask: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Clear wherever the render often has its arm, since a real finger that was missed would be there too."""
    often = np.isin(mask[:, ::2, ::2], (Label.LEFT_ARM, Label.RIGHT_ARM)).mean(axis=0) > _OFTEN
    arms = cv2.resize(often.astype(np.uint8), plates.shape[1:3], interpolation=cv2.INTER_NEAREST)
    away = cv2.distanceTransform(1 - arms, cv2.DIST_L2, 3) / (_BORDER * len(arms))
    cleared = plates.copy()
    cleared[..., 3] = plates[..., 3] * np.clip(away - 1, 0, 1)
    return cleared


def _stretch(size: tuple[int, ...], side: int) -> Floats:
    """[3, 3] from the pixels of a picture to those of a plate that fills it."""
    across, down = side / size[1], side / size[0]
    return np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]])


def _arrange(
    plates: NDArray[np.uint8],
    table: NDArray[np.float64],
    to_scene: Floats,
    grid: NDArray[np.int64],
    surface: NDArray[np.bool_],
    size: tuple[int, ...],
    rng: np.random.Generator,
) -> Iterator[_Layer]:
    """Each plate is cast from a frame that is still bare, so it is seen there as the real camera saw it.

    Of a few, the one taken is that whose things fall most on bare surface and least under other plates.
    """
    side, bare = plates.shape[1], surface.astype(np.float32)
    to_plate, unused = _stretch(size, side), rng.permutation(len(plates)).tolist()
    x, y, _ = np.moveaxis((grid @ to_plate.T).astype(int).clip(0, side - 1), -1, 0)
    coarse = plates[:, y, x]
    things = coarse[..., 3] / 255 * np.clip(np.abs(coarse[..., :3] - table).max(axis=-1) / _CLEAR, 0.1, 1)
    for count in range(min(_MOST_LAYERS, len(plates))):
        need = bare.mean(axis=(1, 2), dtype=np.float64)
        if count and need.max() < _BARE:
            return
        row = rng.choice(len(need), p=need / need.sum())
        fits = (things * (2 * bare[row] - surface[row])).sum(axis=(1, 2))
        best = max(unused[:_CANDIDATES], key=fits.__getitem__)
        unused = [*unused[_CANDIDATES:], *(n for n in unused[:_CANDIDATES] if n != best)]
        from_pixels = to_plate @ np.linalg.inv(to_scene[row]) @ to_scene
        layer = _Layer(plate=_premultiplied(plates[best], fade=True), from_pixels=from_pixels)
        places, seen = _project(from_pixels[:, None], grid, side)
        bare *= 1 - seen * layer.plate[places[..., 1], places[..., 0], 3] / np.float32(255)
        yield layer


def _premultiplied(plate: NDArray[np.uint8], *, fade: bool) -> NDArray[np.uint8]:
    ramp = np.arange(len(plate)) / (_BORDER * len(plate))
    edge = np.minimum(np.minimum(ramp, ramp[::-1]), 1) if fade else np.ones(len(plate))
    opacity = (plate[..., 3] / 255 * np.outer(edge, edge))[..., None]
    return np.rint(np.dstack([plate[..., :3] * opacity, 255 * opacity])).astype(np.uint8)


def _project(
    homography: Floats, pixels: NDArray[np.int64], side: int
) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """[..., 2] where [..., 3] homogeneous pixels fall on a plate, and whether they do."""
    places = pixels @ np.swapaxes(homography, -1, -2)
    flat = places[..., :2] / np.maximum(places[..., 2:], 1e-9)
    seen = (places[..., 2] > 0) & ((flat > -1) & (flat < side)).all(axis=-1)
    return flat.clip(0, side - 1).astype(np.intp), seen


def _view(
    layers: list[_Layer], row: int, probes: NDArray[np.int64], size: tuple[int, ...], bare: tuple[float, ...]
) -> NDArray[np.uint8]:
    """[H, W, 4] the layers in one frame, over the colour `bare`, with the first on top."""
    view = np.full((*size, 4), bare, np.uint8)
    for layer in reversed(layers):
        homography, plate = layer.from_pixels[row], layer.plate
        seen = _project(homography, probes, len(plate))[1]
        if len(probes) and not seen.any():
            continue
        if seen.any():
            shrink = np.sqrt(np.abs(np.linalg.det(homography)) / np.mean(probes[seen] @ homography[2]) ** 3)
            if shrink > 1.2:  # Detail finer than a pixel would sparkle.
                plate = np.asarray(cv2.GaussianBlur(plate, (0, 0), min(0.4 * shrink, 4)), np.uint8)
        warped = cv2.warpPerspective(
            plate,
            homography,
            size[::-1],
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        across, down, middle = homography[2]
        if min(0, across * size[1]) + min(0, down * size[0]) + middle <= 0:
            # What is behind the camera would come out mirrored.
            warped[across * np.arange(size[1]) + down * np.arange(size[0])[:, None] + middle <= 0] = 0
        clear = cv2.cvtColor(255 - warped[..., 3], cv2.COLOR_GRAY2RGBA)
        view = np.asarray(cv2.add(warped, cv2.multiply(view, clear, scale=1 / 255)), np.uint8)
    return view


def _paint(
    frame: NDArray[np.uint8], surface: NDArray[np.bool_], view: NDArray[np.uint8], usual: float
) -> None:
    """The render's shadows fall on the scenery, since they tell how high the grippers are."""
    light = np.clip(frame @ np.full(3, 1 / (3 * usual), np.float32), *_SHADOW)
    np.copyto(frame, cv2.convertScaleAbs(view[..., :3] * light[..., None]), where=surface[..., None])
