"""The light's direction, softness and strength, from the shadows that the arms cast on the table."""

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

from foldline.datasets.episode import Label
from foldline.real2sim.look.pairs import Pair
from foldline.real2sim.twin.mosaic import Grid
from foldline.real2sim.twin.pictures import grown
from foldline.sim1.arrays import Floats
from foldline.sim1.render.shadows import BAND_HEIGHTS, SKY_BLUR, SKY_TAKEN, penumbra, spread
from foldline.sim1.rigs import Rig
from foldline.sim1.rigs.shapes import rig_parts

_CELL, _SIDE = 0.014, 1.1  # m
_SPACING = 0.007  # m between points on the arms
_MOST_FRAMES = 32
_CLEAR = 0.12  # The share of the table's changes in brightness that the shadows must explain


@dataclass(frozen=True, kw_only=True)
class Light:
    """With the meanings of `[look]`. A level surface in the open shows its own colour."""

    azimuth_deg: float
    elevation_deg: float
    softness_deg: float
    strength: float
    ambient: float
    occlusion: float
    explained: float
    """The share of the changes in the table's brightness that its shadows account for."""


def fit_light(pairs: Sequence[Pair]) -> Light | None:
    """From `pairs` that were drawn with no shadows. Fixed cameras are preferred. None if none shows any."""
    pairs = [pair for pair in pairs if pair.replayed.shot.mount is None] or pairs
    pairs = pairs[:: 1 + len(pairs) // _MOST_FRAMES]
    if len(pairs) < 4:
        return None
    rig = pairs[0].replayed.rig
    states = np.array([pair.instant[0] for pair in pairs], np.float64)
    grid = Grid.square(rig.tip_positions(states)[..., :2].mean(axis=(0, 1)), _SIDE, _CELL)
    dark, seen = map(np.array, zip(*(_darkness(pair, grid) for pair in pairs), strict=True))
    shadows = _Shadows(rig, states, grid, seen, [pair.replayed.view.name for pair in pairs])
    if seen.sum() < 500 or (total := np.sum((wanted := shadows.changes(dark)) ** 2)) < 1e-6:
        return None

    @cache
    def fitted(angles: tuple[float, ...]) -> tuple[Floats, float]:
        shares, error = nnls(shadows.cast(*angles), wanted)
        return shares, error**2 / total

    def best(tried: Iterable[tuple[float, ...]]) -> tuple[float, ...]:
        return min(tried, key=lambda each: fitted(each)[1])

    angles = best(itertools.product(range(-180, 180, 45), (45, 70), [15]))
    for step in (8, 4, 2):
        angles = best((angles[0] + step * k, *angles[1:]) for k in (-3, -1.5, 0, 1.5, 3))
        angles = best((angles[0], min(max(angles[1] + step * k, 25), 88), angles[2]) for k in (-1.5, 0, 1.5))
        angles = best((*angles[:2], min(angles[2] * 1.05 ** (step * k), 45)) for k in (-2, -1, 0, 1, 2))
    (direct, sky), left = fitted(angles)
    if 1 - left < _CLEAR:
        return None
    direct = float(np.clip(direct, 0.08, 0.7))
    return Light(
        azimuth_deg=(angles[0] + 180) % 360 - 180,
        elevation_deg=angles[1],
        softness_deg=angles[2],
        strength=direct / np.sin(np.radians(angles[1])),
        ambient=1 - direct,
        occlusion=float(np.clip(sky / (SKY_TAKEN * (1 - direct)), 0.4, 1)),
        explained=1 - left,
    )


def _darkness(pair: Pair, grid: Grid) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """On the grid, the share of the light that the real frame lacks, and where the bare table is in view."""
    real, drawn = (cv2.blur(each, (5, 5)).astype(np.float32) + 4 for each in (pair.real, pair.frame.rgb))
    ratio = real / drawn
    bare = grown(pair.frame.mask == Label.TABLE, -max(real.shape) / 60) & (drawn.mean(axis=2) > 60)
    ratio /= np.quantile(ratio[bare], 0.7, axis=0) if bare.any() else 1
    # Whatever else has come into view has another hue, or is darker than a shadow.
    bare &= (np.ptp(ratio, axis=2) < 0.15) & (ratio.min(axis=2) > 0.4) & (ratio.max(axis=2) < 1.3)
    places = pair.project(grid.points)
    at = np.ascontiguousarray(places[..., :2])
    seen = (cv2.remap(bare.astype(np.uint8), at, None, cv2.INTER_NEAREST) > 0) & (places[..., 2] > 0.02)
    return np.asarray(cv2.remap(1 - ratio.mean(axis=2) ** 2, at, None, cv2.INTER_LINEAR), np.float32), seen


class _Shadows:
    """As the renderer casts them, but from points on the arms, so that any light can be tried quickly."""

    def __init__(
        self, rig: Rig, states: Floats, grid: Grid, seen: NDArray[np.bool_], cameras: Sequence[str]
    ) -> None:
        rng, links, places = np.random.default_rng(0), [], []
        for part in (part for part in rig_parts(rig) if not part.fixed):
            corners = part.vertices[part.faces]
            areas = np.linalg.norm(np.cross(*np.diff(corners, axis=1).swapaxes(0, 1)), axis=1) / 2
            chosen = np.repeat(corners, rng.poisson(areas / _SPACING**2 / 3), axis=0)
            places.append(np.einsum("nc,ncd->nd", rng.dirichlet(np.ones(3), len(chosen)), chosen))
            links += [part.link] * len(chosen)
        points = np.insert(np.concatenate(places), 3, 1, axis=1)
        self._points = np.array(
            [np.einsum("nij,nj->ni", rig.pose(s).link_in_world[links, :3], points) for s in states],
            np.float32,
        )
        self._grid, self._seen = grid, seen
        self._groups = [np.array(cameras) == name for name in set(cameras)]

    def changes(self, maps: NDArray[np.floating]) -> Floats:
        """Of [frames, rows, columns] from each cell's mean, where seen.

        What is always there is in the photo.
        """
        maps = np.where(self._seen, maps, 0).astype(np.float64)
        for own in self._groups:
            maps[own] -= maps[own].sum(axis=0) / self._seen[own].sum(axis=0).clip(1)
        return np.asarray(maps[self._seen])

    def cast(self, azimuth_deg: float, elevation_deg: float, softness_deg: float) -> Floats:
        """[N, 2] the `changes` in what is taken of the light, and of the sky."""
        lean = np.array([np.cos(turn := np.radians(azimuth_deg)), np.sin(turn)]) / np.tan(
            np.radians(elevation_deg)
        )
        grid, heights = self._grid, np.zeros(self._seen.shape, np.float32)
        cells = (
            (self._points[..., :2] - self._points[..., 2:] * lean - grid.centre + grid.size / 2) // _CELL
        ).astype(int)
        frames, numbers = np.nonzero(((cells >= 0) & (cells < grid.shape[0])).all(axis=2))
        at = np.ravel_multi_index((frames, *cells[frames, numbers].T[::-1]), heights.shape)
        np.maximum.at(heights.ravel(), at, self._points[frames, numbers, 2])
        bands = np.interp(
            np.log(heights + 1e-6), np.log([0.006, *BAND_HEIGHTS]), np.arange(len(BAND_HEIGHTS) + 1)
        )
        covers = [(1 - np.abs(bands - k - 1)).clip(0).astype(np.float32) for k in range(len(BAND_HEIGHTS))]
        found = []
        for sigmas in (penumbra(BAND_HEIGHTS, elevation_deg, softness_deg), SKY_BLUR * BAND_HEIGHTS):
            blurred = [
                [spread(one, s / _CELL) for one in cover] for cover, s in zip(covers, sigmas, strict=True)
            ]
            found.append(self.changes(np.sum(blurred, axis=0).clip(max=1)))
        return np.column_stack(found)
