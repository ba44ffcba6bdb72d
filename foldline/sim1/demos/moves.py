"""Moves through free air: splines, and a small denoising diffusion model of their bends.

What is left to choose is its bends: how far the inner control points lie from a straight line.

It is trained with PyTorch and sampled with NumPy, so that workers need not load PyTorch.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import BSpline

from foldline.sim1.arrays import Floats
from foldline.sim1.demos.segments import RATE

INNER = 8
_KNOTS = np.concatenate([np.zeros(3), np.linspace(0, 1, INNER + 2), np.ones(3)])
UNITS = np.array([0.1, 0.1, 0.1, 0.5, 0.5, 0.5, 0.03])
"""A usual change in each part of a pose, which makes the parts comparable."""


_WIDTH, _STEPS, _BATCH, _EXAMPLES = 192, 900, 128, 600
_SAMPLING_STEPS = 12
_CROP = 0.15  # Of a move, at each end
# A few demonstrations have a few ends. Blurring them makes each stand for those around it.
_BLUR = 0.5
_SHORTEST = 8  # Frames

Weights = tuple[tuple[NDArray[np.float32], NDArray[np.float32]], ...]


@dataclass(frozen=True, kw_only=True, eq=False)
class Ends:
    """The hands' poses [2, arms, 7] at the start and the end of a move, and their velocities."""

    poses: Floats
    velocities: Floats
    duration: float
    """s."""

    def features(self) -> Floats:
        """What the diffusion model is told."""
        return np.append(np.array([self.poses[0], self.poses[1] - self.poses[0]]) / UNITS, self.duration)

    def sample(self, bends: Floats, count: int) -> Floats:
        """[count, arms, 7] the poses after the first, for `bends` [INNER, arms, 7] in `UNITS`."""
        leaving, arriving = (
            self.poses + np.multiply.outer((1, -1), np.ones(self.poses.shape[1:])) * self._handles
        )
        inner = np.linspace(leaving, arriving, INNER + 2)[1:-1] + bends * UNITS
        points = np.array([self.poses[0], leaving, *inner, arriving, self.poses[1]])
        return np.asarray(BSpline(_KNOTS, points, 3)(np.arange(1, count + 1) / count))

    @property
    def _handles(self) -> Floats:
        return np.asarray(self.velocities * self.duration * _KNOTS[4] / 3)


def ends_of(poses: Floats, rate: float) -> Ends:
    """Of a move [T, arms, 7] with frames at `rate` Hz."""
    velocities = np.array([poses[1] - poses[0], poses[-1] - poses[-2]]) * rate
    return Ends(poses=poses[[0, -1]], velocities=velocities, duration=(len(poses) - 1) / rate)


def bends_of(poses: Floats, rate: float) -> Floats:
    """[INNER, arms, 7] the bends that come nearest to a move."""
    count = len(poses) - 1
    left = (poses[1:] - ends_of(poses, rate).sample(np.zeros((INNER, 1, 1)), count)) / UNITS
    basis = BSpline.design_matrix(np.arange(1, count + 1) / count, _KNOTS, 3).toarray()[:, 2:-2]
    # A little ridge, for a move with fewer frames than bends.
    bends = np.linalg.solve(basis.T @ basis + 1e-3 * np.eye(INNER), basis.T @ left.reshape(count, -1))
    return bends.reshape(INNER, *poses.shape[1:])


@dataclass(frozen=True, kw_only=True, eq=False)
class MoveModel:
    """With no `layers`, there were no moves to learn from, and every move is straight."""

    layers: Weights
    centre: Floats
    """Of the features."""
    spread: Floats
    """[arms, 7] of the bends."""

    def draw(self, ends: Ends, rng: np.random.Generator) -> Floats:
        """[INNER, arms, 7] bends, by deterministic steps from noise (Song, Meng and Ermon 2021)."""
        x = rng.normal(size=INNER * ends.poses[0].size)
        if not self.layers:
            return np.zeros((INNER, *ends.poses[0].shape))
        for angle, later in pairwise(np.linspace(np.pi / 2, 0, _SAMPLING_STEPS + 1)):
            hidden = np.concatenate([x, ends.features() - self.centre, _clock(np.array(angle))])
            for weight, bias in self.layers[:-1]:
                hidden = np.maximum(weight @ hidden + bias, 0)
            clean = self.layers[-1][0] @ hidden + self.layers[-1][1]
            x = np.cos(later) * clean + np.sin(later) * (x - np.cos(angle) * clean) / np.sin(angle)
        return np.asarray(x.reshape(INNER, *self.spread.shape) * self.spread)


def _clock(angle: Floats) -> Floats:
    """Noise is sin(angle) of a sample, and signal cos(angle)."""
    turns = angle[..., None] * (1, 2, 4, 8)
    return np.concatenate([np.sin(turns), np.cos(turns)], axis=-1)


def train(moves: Sequence[Floats], seed: int) -> MoveModel:
    """Learn from random crops of moves [T, arms, 7] at `RATE`."""
    rng, usable = np.random.default_rng(seed), [move for move in moves if len(move) >= _SHORTEST]
    if not usable:
        return MoveModel(layers=(), centre=np.zeros(0), spread=np.zeros(0))
    crops = []
    for move in (usable[k % len(usable)] for k in range(_EXAMPLES)):
        first, last = rng.integers(0, 1 + int(_CROP * len(move)), 2)
        crops.append(move[first : len(move) - last])
    bends = np.array([bends_of(crop, RATE) for crop in crops])
    features = np.array([ends_of(crop, RATE).features() for crop in crops])
    centre, spread = features.mean(axis=0), np.sqrt(np.mean(bends**2, axis=(0, 1))) + 1e-4
    layers = _fit((bends / spread).reshape(len(crops), -1), features - centre, rng)
    return MoveModel(layers=layers, centre=centre, spread=spread)


def _fit(examples: Floats, features: Floats, rng: np.random.Generator) -> Weights:
    import torch

    sizes = [examples.shape[1] + features.shape[1] + 8, _WIDTH, _WIDTH, examples.shape[1]]
    layers = [
        (torch.tensor(rng.normal(0, a**-0.5, (b, a)).astype(np.float32)), torch.zeros(b))
        for a, b in pairwise(sizes)
    ]
    optimiser = torch.optim.Adam([part.requires_grad_() for layer in layers for part in layer], 3e-3)
    schedule, threads = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, _STEPS), torch.get_num_threads()
    torch.set_num_threads(1)  # Sums then have one order, so a resumed run trains the same model.
    try:
        for _ in range(_STEPS):
            rows, angle = rng.integers(len(examples), size=_BATCH), rng.uniform(0, np.pi / 2, (_BATCH, 1))
            noisy = np.cos(angle) * examples[rows] + np.sin(angle) * rng.normal(size=examples[rows].shape)
            given = np.hstack([noisy, rng.normal(features[rows], _BLUR), _clock(angle[:, 0])])
            hidden = torch.tensor(given, dtype=torch.float32)
            for weight, bias in layers[:-1]:
                hidden = torch.relu(hidden @ weight.T + bias)
            clean = hidden @ layers[-1][0].T + layers[-1][1]
            optimiser.zero_grad()
            torch.autograd.backward(
                (clean - torch.tensor(examples[rows], dtype=torch.float32)).square().mean()
            )
            optimiser.step()
            schedule.step()
    finally:
        torch.set_num_threads(threads)
    return tuple((weight.detach().numpy(), bias.detach().numpy()) for weight, bias in layers)
