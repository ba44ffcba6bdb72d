"""Where one arm stands beside the other, from what both wrist cameras see of the table and the object."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy import fft

from foldline.real2sim.twin.clips import detail, flow
from foldline.real2sim.twin.model import Model, Posed, View
from foldline.real2sim.twin.mosaic import Grid, Mosaic, Still, rectified
from foldline.real2sim.twin.pictures import grown
from foldline.real2sim.twin.solver import Indices, Quadratic, cauchy
from foldline.sim1.arrays import Floats

_YAWS, _SCALES = np.radians(np.arange(-20, 21, 5)), np.linspace(-0.36, 0.36, 11)
_LOCAL = 0.04  # m over which colours are averaged, to take out the lighting
_FINE = 0.01  # m over which a print is averaged
_NEAREST_BASES, _NEAREST_HANDS = 0.12, 0.03  # m
_CLEAR = 1.1  # The best score over any other peak's
_PAIRS = 3  # Of stills, in each episode
_MATCH_ERROR = 0.003  # m


def _features(mosaic: Mosaic, cell: float) -> Floats:
    """[rows, columns, 7] local contrast in three colours, the kind of surface in three, and last 1 where the cell was seen."""
    seen = (mosaic.quality > 0).astype(np.float32)[..., None]

    def local(values: np.ndarray, over: float = _LOCAL) -> np.ndarray:
        total, weight = (cv2.GaussianBlur(each, (0, 0), over / cell) for each in (values * seen, seen))
        return np.asarray(np.atleast_3d(total) / (weight[..., None] + 1e-6))

    lab = cv2.cvtColor(mosaic.picture, cv2.COLOR_RGB2LAB).astype(np.float32)
    contrast = lab - local(lab)
    contrast /= np.sqrt(local((contrast**2).sum(axis=2, keepdims=True)) + 100)
    # A print repeats, and may match in the wrong place. Cloth must also lie on cloth, and table on table.
    busy = np.sqrt(local(((lab - local(lab, _FINE)) ** 2).sum(axis=2, keepdims=True), _FINE))
    kinds = np.concatenate([busy, local(lab[..., 1:], _FINE)], axis=2)
    kinds -= (kinds * seen).sum(axis=(0, 1)) / (seen.sum() + 1)
    kinds /= np.sqrt((kinds**2 * seen).sum() / (seen.sum() + 1) + 25)
    return np.concatenate([contrast * seen, 0.5 * kinds * seen, seen], axis=2)


@dataclass(frozen=True, kw_only=True)
class Similarity:
    """From the table as the second arm's camera has it to the table as the first's has. Points are x + iy."""

    pivot: complex
    factor: complex
    """A turn and a scale about the pivot. Encoders that stick leave each camera's scale uncertain."""
    shift: complex

    def source(self, grid: Grid) -> Grid:
        """The grid that this takes to `grid`."""
        centre = self.pivot + (complex(*grid.centre) - self.shift - self.pivot) / self.factor
        size, yaw = grid.size / abs(self.factor), grid.yaw - np.angle(self.factor)
        return Grid(centre=np.array([centre.real, centre.imag]), size=size, shape=grid.shape, yaw=float(yaw))


def register(
    pairs: Sequence[Sequence[Mosaic]], grids: Sequence[Grid], bases: Floats, scaled: bool
) -> tuple[Similarity, bool]:
    """What best aligns each episode's two mosaics, and whether no other place comes near.

    Each arm's grid is about its hand at the grasp, and `bases` [2, 4] are those that the mosaics were made
    with. The first arm's place on the left is not assumed.
    """
    cell, size = grids[0].cell, grids[0].shape[0]
    shape = (fft.next_fast_len(size * 7 // 4, real=True),) * 2
    features = [[_features(mosaic, cell) for mosaic in pair] for pair in pairs]
    firsts = [fft.rfft2(first.transpose(2, 0, 1), shape) for first, _ in features]
    steps = cell * fft.fftfreq(shape[0], 1 / shape[0])
    reach = steps + 1j * steps[:, None]  # From the first hand to the second
    (base, other), (hand, others_hand) = bases[:, :2] @ (1, 1j), (complex(*grid.centre) for grid in grids)

    def scores(factor: complex) -> Floats:
        turn = cv2.getRotationMatrix2D(((size - 1) / 2,) * 2, -np.degrees(np.angle(factor)), abs(factor))
        turned = (cv2.warpAffine(second, turn, (size, size)).transpose(2, 0, 1) for _, second in features)
        product = np.sum(
            [a * fft.rfft2(b, shape).conj() for a, b in zip(firsts, turned, strict=True)], axis=0
        )
        alike, overlap = fft.irfft2(np.array([product[:-1].sum(axis=0), product[-1]]), shape)
        between = hand + reach + (other - others_hand) * factor / abs(factor) - base
        apart = np.abs(between)
        possible = (apart > _NEAREST_BASES) & ((reach * between.conj()).real > _NEAREST_HANDS * apart)
        # Arms that stand side by side in the rig do so in a lab, though further apart or the other way round.
        aside = (between * np.conj(other - base)).imag / abs(other - base)
        likely = np.exp(-0.5 * (aside / 0.2) ** 2 - 0.5 * abs(np.log(factor) / 0.7) ** 2)
        return np.asarray(alike / np.sqrt(overlap.clip(0) + 200) * possible * likely)

    factors = np.exp(np.add.outer(_SCALES if scaled else [0.0], 1j * _YAWS)).ravel()
    every = np.array([scores(factor) for factor in factors])
    best = np.unravel_index(every.argmax(), every.shape)
    rival = every[:, np.abs(reach - reach[best[1:]]) > 0.04].max()
    found = Similarity(pivot=others_hand, factor=factors[best[0]], shift=hand + reach[best[1:]] - others_hand)
    return found, bool(every[best] > _CLEAR * rival)


class MatchTerm:
    """Points of the table that two views of one episode both see before anything is touched."""

    def __init__(
        self, model: Model, views: Sequence[View], pictures: Sequence[Sequence[Still]], grids: Sequence[Grid]
    ) -> None:
        """Each view has its own grid, and the two are thought to show the same part of the table."""
        self.model, self.views, self.noise = model, views, 1.0
        posed = [model.posed(view) for view in views]
        above = [
            [(s.frame, rectified(p, s, grid)) for s in own]
            for p, own, grid in zip(posed, pictures, grids, strict=True)
        ]

        def shared(pair: Sequence[tuple[int, Mosaic]]) -> float:
            return float(np.sqrt(np.minimum(pair[0][1].quality, pair[1][1].quality)).sum())

        found = [np.zeros((2, 0, 3))]
        for pair in sorted(itertools.product(*above), key=shared)[-_PAIRS:]:
            both = (pair[0][1].quality > 0) & (pair[1][1].quality > 0)
            first, second = (np.where(both, detail(each.picture), 128).astype(np.uint8) for _, each in pair)
            corners = cv2.goodFeaturesToTrack(first, 40, 0.05, 8, mask=grown(both, -7).astype(np.uint8))
            if corners is not None:
                moved, kept = flow(first, second, corners[:, 0])
                sides = []
                for own, (frame, _), cells, grid in zip(
                    posed, pair, (corners[:, 0], moved), grids, strict=True
                ):
                    points = np.pad(grid.places(cells[kept]), ((0, 0), (0, 1)))
                    sides.append(np.insert(own.pixels(own.in_camera(frame, points)), 0, frame, axis=1))
                found.append(np.array(sides))
        every = np.concatenate(found, axis=1)
        self._frames, self._pixels = every[..., 0].astype(np.intp), every[..., 1:]

    def __call__(self, values: Floats, derivatives: bool) -> Quadratic:
        posed = [self.model.posed(view, values) for view in self.views]
        sides = list(zip(posed, self._frames, self._pixels, strict=True))
        points = [np.nan_to_num(own.on_table(frames, pixels), nan=9) for own, frames, pixels in sides]
        errors, columns, jacobian = (points[0] - points[1])[:, :2].ravel() / _MATCH_ERROR, None, None
        if derivatives and len(errors):
            parts = [_slide(own, frames, at) for (own, frames, _), at in zip(sides, points, strict=True)]
            columns, which = np.unique(np.concatenate([places for places, _ in parts]), return_inverse=True)
            jacobian = np.hstack([parts[0][1], -parts[1][1]]) @ np.eye(len(columns))[which] / _MATCH_ERROR
        if jacobian is not None:
            jacobian /= self.noise
        return cauchy(errors / self.noise, 0.5 * self.noise, columns, jacobian)


def _slide(posed: Posed, frames: Indices, points: Floats) -> tuple[Indices, Floats]:
    """[2 M, C] how the table's points that are seen at fixed pixels move with the parameters."""
    columns, jacobian = posed.jacobian(frames, 0 * frames, points)
    slopes = posed.slopes(posed.in_camera(frames, points)) @ posed.camera_in_world[frames, :2, :3].swapaxes(
        1, 2
    )
    return columns, -(np.linalg.pinv(slopes) @ jacobian).reshape(-1, len(columns))
