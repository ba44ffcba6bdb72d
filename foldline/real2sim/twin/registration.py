"""Where one arm stands beside the other, from what both wrist cameras see of the table and the object."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy import fft, ndimage

from foldline.real2sim.twin.adjustment import Adjustment
from foldline.real2sim.twin.contacts import fingertip_paths
from foldline.real2sim.twin.matches import MatchTerm
from foldline.real2sim.twin.model import View
from foldline.real2sim.twin.mosaic import Grid, Mosaic
from foldline.sim1.arrays import Floats

_YAWS, _SCALES = np.radians(np.arange(-20, 21, 5)), np.linspace(-0.36, 0.36, 11)
_LOCAL = 0.04  # m over which colours are averaged, to take out the lighting
_FINE = 0.01  # m over which a print is averaged
_NEAREST_BASES, _NEAREST_HANDS = 0.12, 0.03  # m
_ASTRAY = 0.02  # m by which encoders that stick can move one episode's best match
_CLEAR = 1.1  # The best score over any other peak's


def _features(mosaic: Mosaic, cell: float) -> Floats:
    """[rows, columns, 7] three colours' local contrast, three for the kind of surface, and 1 where seen."""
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
        """[1 + episodes, rows, columns] of all episodes together, and of each."""
        turn = cv2.getRotationMatrix2D(((size - 1) / 2,) * 2, -np.degrees(np.angle(factor)), abs(factor))
        turned = (cv2.warpAffine(second, turn, (size, size)).transpose(2, 0, 1) for _, second in features)
        products = (a * fft.rfft2(b, shape).conj() for a, b in zip(firsts, turned, strict=True))
        each = fft.irfft2(np.array([(one[:-1].sum(axis=0), one[-1]) for one in products]), shape)
        alike, overlap = np.concatenate([each.sum(axis=0, keepdims=True), each]).swapaxes(0, 1)
        between = hand + reach + (other - others_hand) * factor / abs(factor) - base
        apart = np.abs(between)
        possible = (apart > _NEAREST_BASES) & ((reach * between.conj()).real > _NEAREST_HANDS * apart)
        # Arms that stand side by side in the rig do so in a lab, though further apart or the other way round.
        aside = (between * np.conj(other - base)).imag / abs(other - base)
        likely = np.exp(-0.5 * (aside / 0.2) ** 2 - 0.5 * abs(np.log(factor) / 0.7) ** 2)
        return np.asarray(alike / np.sqrt(overlap.clip(0) + 200) * possible * likely, np.float32)

    factors = np.exp(np.add.outer(_SCALES if scaled else [0.0], 1j * _YAWS)).ravel()
    every = np.array([scores(factor) for factor in factors])
    # Each episode may match at its own turn and scale, and a little aside. Were they all held to one, a place
    # that is a period of the print away could win by chance.
    side = 2 * round(_ASTRAY / cell) + 1
    votes = ndimage.maximum_filter(every[:, 1:].max(axis=0), (1, side, side), mode="wrap").sum(axis=0)
    away = np.abs(reach - reach.flat[votes.argmax()])
    best = np.unravel_index((every[:, 0] * (away < 2 * _ASTRAY)).argmax(), every[:, 0].shape)
    found = Similarity(
        pivot=others_hand, factor=complex(factors[best[0]]), shift=hand + reach[best[1:]] - others_hand
    )
    return found, bool(votes.max() > _CLEAR * votes[away > 4 * _ASTRAY].max())


def _wrist_pairs(adjustment: Adjustment) -> dict[int, list[View]]:
    pairs = {}
    for episode in range(len(adjustment.motions)):
        by_arm = {
            adjustment.model.kinematics.arm_of[v.placement.link]: v
            for v in adjustment.seeing(episode)
            if not v.fixed
        }
        if len(by_arm) == 2 and adjustment.touches[episode]:
            pairs[episode] = [by_arm[0], by_arm[1]]
    return pairs


def register_wrists(adjustment: Adjustment, move_base: bool) -> bool:
    """Bring both wrist cameras to agree on the table. Gives whether one way of doing so stands out."""
    if not (pairs := _wrist_pairs(adjustment)):
        return False
    if not move_base:
        match_wrists(adjustment)
        return True
    parameters, paths = (
        adjustment.model.parameters,
        [fingertip_paths(adjustment.model, adjustment.motions[n]) for n in pairs],
    )
    rows = [max(touch.row for touch in adjustment.touches[episode]) for episode in pairs]
    hands = np.median([path[row, :, :2] for path, row in zip(paths, rows, strict=True)], axis=0)
    grids, bases = (
        [Grid.square(hand, 0.75, 0.006) for hand in hands],
        parameters.values[adjustment.model.bases],
    )
    mosaics = [list(map(adjustment.mosaic, views, grids)) for views in list(pairs.values())[:4]]
    similarity, clear = register(mosaics, grids, bases, scaled=bool(adjustment.slack_deg))
    match_wrists(adjustment, similarity, hands[0])
    turn = similarity.factor / abs(similarity.factor)
    place = similarity.pivot + (complex(*bases[1, :2]) - similarity.pivot) * turn + similarity.shift
    base = place.real, place.imag, bases[1, 2], bases[1, 3] + np.angle(turn)
    parameters.values[adjustment.model.bases[1]] = parameters.mean[adjustment.model.bases[1]] = base
    parameters.deviation[adjustment.model.bases[1, [0, 1, 3]]] = 0.05, 0.05, 0.15
    for noise in (5, 2):
        for term in adjustment.matches:
            term.noise = noise
        adjustment.solve(3)
    match_wrists(adjustment)
    return clear


def match_wrists(
    adjustment: Adjustment, similarity: Similarity | None = None, near: Floats | None = None
) -> None:
    """Seek afresh the points that both wrist cameras see, `near` a place or else near the hands."""
    adjustment.matches = []
    for episode, views in _wrist_pairs(adjustment).items():
        grid = Grid.square(adjustment.touched(episode).mean(axis=0) if near is None else near, 0.75, 0.0025)
        grids = grid, similarity.source(grid) if similarity else grid
        adjustment.matches.append(
            MatchTerm(adjustment.model, views, list(map(adjustment.stills, views)), grids)
        )
