"""An approximate information state: a short summary of an episode so far, which suffices to predict it.

A recurrent encoder reads degraded observations. Its value must predict its own next value, the true next
state, the task's progress, and the outcome: where the keypoints will end. MMD keeps its values on real
episodes like those on synthetic ones.

A policy is given only the progress and the outcome. Given a state that holds past actions, it carries on
their motion and stops correcting it. Format 1 read actions, and had no outcome.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Self

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import mse_loss, smooth_l1_loss
from torch.nn.utils.rnn import pad_sequence

from foldline.craft.learning.folder import Card, load_weights, read_card, save_model
from foldline.craft.learning.optimiser import descend, seeded
from foldline.datasets import Schema
from foldline.evaluation.learning.experience import LENGTHS, Array, Experience, lengths_of
from foldline.evaluation.learning.scaling import Scale
from foldline.settings import Progress, Settings
from foldline.sim1.sensors.keypoints import COUNT

SIZE, STEPS = 32, 600
_WIDTH, _BATCH, _RATE = 96, 24, 8e-3
_MOST_REAL = 10  # Episodes in a batch
_MOMENTS = 16  # Rows of each episode that MMD compares
_WEIGHTS = {"state": 1.0, "own": 0.1, "progress": 1.0, "outcome": 3.0, "mmd": 0.1}
_OUTCOME_UNIT = 0.02  # m
_NOISE = 0.05  # Of each reading's spread
_BANDWIDTHS = (0.05, 0.25, 1.0)  # Of the mean squared distance


class Losses(Settings):
    """Means over the last batches. All but MMD are of scaled values."""

    state: float
    own: float
    progress: float
    outcome: float | None = None
    mmd: float | None = None
    """Squared, and None with no real episodes."""


class StateCard(Card):
    """What an encoder reads."""

    kind: Literal["state"] = "state"
    format_version: int = 2
    state_names: tuple[str, ...] = Field(min_length=1, max_length=200)
    action_names: tuple[str, ...]
    fps: float
    losses: Losses | None = None


class StateEncoder(nn.Module):
    """`forward` and `foresee` are all that a robot needs."""

    def __init__(self, card: StateCard) -> None:
        super().__init__()
        self.card, joints = card, len(card.state_names)
        self.foresees = card.format_version > 1
        reads, truths = joints + 4 * COUNT + (LENGTHS if self.foresees else joints), joints + 3 * COUNT
        self.inputs, self.actions, self.truths = Scale(reads), Scale(joints), Scale(truths)
        self.read = nn.Sequential(nn.Linear(reads, _WIDTH), nn.SiLU())
        self.memory = nn.GRU(_WIDTH, _WIDTH, batch_first=True)
        self.value = nn.Sequential(nn.Linear(2 * _WIDTH, SIZE), nn.LayerNorm(SIZE, elementwise_affine=False))
        self.ahead = nn.Sequential(
            nn.Linear(SIZE + joints, _WIDTH), nn.SiLU(), nn.Linear(_WIDTH, SIZE + truths)
        )
        self.progress = nn.Linear(SIZE, 1)
        if self.foresees:
            self.outcome = nn.Sequential(
                nn.Linear(SIZE + _WIDTH, _WIDTH), nn.SiLU(), nn.Linear(_WIDTH, 3 * COUNT)
            )

    def forward(self, readings: Tensor, memory: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """[B, T, SIZE] for [B, T, ...] `readings`, and the memory with which to go on."""
        read = self.read(self.inputs(readings))
        history, memory = self.memory(read, memory)
        return self.value(torch.cat([history, read], dim=2)), memory

    def foresee(self, values: Tensor, readings: Tensor) -> Tensor:
        """[..., COUNT, 3] m from where each keypoint was last seen to where it will end."""
        moves: Tensor = self.outcome(torch.cat([values, self.read(self.inputs(readings))], dim=-1))
        return _OUTCOME_UNIT * moves.unflatten(-1, (COUNT, 3))

    def readings(self, state: Array, last_action: Array, points: Array, seen: np.ndarray) -> Tensor:
        """[T, ...] its input. Before the first action, `last_action` is zero."""
        parts = (
            state,
            lengths_of(points) if self.foresees else last_action,
            points.reshape(len(points), -1),
            seen,
        )
        return torch.from_numpy(np.hstack(parts).astype(np.float32))

    def readings_of(self, episode: Experience) -> Tensor:
        """Those of a whole episode."""
        before = np.insert(episode.action[:-1], 0, 0, axis=0)
        return self.readings(episode.state, before, episode.points, episode.seen)

    @torch.no_grad()
    def encode(self, episode: Experience) -> Array:
        """[T, SIZE]. Row t depends on nothing that comes after its observation."""
        return np.asarray(self(self.readings_of(episode)[None])[0][0].numpy())

    def save(self, folder: Path) -> None:
        """Write or replace `folder`."""
        save_model(folder, self.card, self)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read what `save` wrote."""
        encoder = cls(read_card(folder, StateCard))
        load_weights(folder, encoder)
        return encoder


def squared_mmd(a: Tensor, b: Tensor) -> Tensor:
    """Between [N, D] and [M, D], with Gaussian kernels of three widths. It is 0 for equal samples."""
    both = torch.cat([a, b])
    lengths = both.square().sum(1)
    apart = (lengths[:, None] + lengths - 2 * both @ both.T).clamp(min=0)
    kernel = torch.stack([torch.exp(-apart / (w * apart.detach().mean() + 1e-12)) for w in _BANDWIDTHS]).mean(
        0
    )
    signs = torch.cat([torch.full((len(a),), 1 / len(a)), torch.full((len(b),), -1 / len(b))])
    return signs @ kernel @ signs


def train_encoder(
    schema: Schema,
    synthetic: Sequence[Experience],
    real: Sequence[Experience],
    *,
    steps: int = STEPS,
    seed: int = 0,
    progress: Progress | None = None,
) -> StateEncoder:
    """`synthetic` episodes have their true states. `real` ones need none, and there may be none."""
    card = StateCard(state_names=schema.state_names, action_names=schema.action_names, fps=schema.fps)
    episodes, rng = [*synthetic, *real], np.random.default_rng(seed)
    lengths, history = torch.tensor([len(each) for each in episodes]), []
    with seeded(seed, 1):
        encoder = StateEncoder(card)
        inputs = [encoder.readings_of(each) for each in episodes]
        actions, truths = (
            [torch.tensor(getattr(e, name)) for e in synthetic] for name in ("action", "truth")
        )
        for scale, rows in ((encoder.inputs, inputs), (encoder.actions, actions), (encoder.truths, truths)):
            scale.fit(torch.cat(rows))
        read = pad_sequence(inputs, batch_first=True)
        sent = encoder.actions(pad_sequence(actions, batch_first=True))
        true = encoder.truths(pad_sequence(truths, batch_first=True))
        moves = pad_sequence([torch.tensor(_moves_left(each)) for each in synthetic], batch_first=True)
        alike = _nearest_starts(synthetic, real)

        def loss_of_a_batch() -> Tensor:
            shown = rng.permutation(len(real))[:_MOST_REAL]
            partners = alike[shown, rng.integers(alike.shape[1], size=len(shown))]
            own = np.concatenate([partners, rng.integers(len(synthetic), size=_BATCH - len(shown))])
            batch = np.concatenate([own, len(synthetic) + shown])
            noisy = torch.normal(read[batch, : lengths[batch].max()], _NOISE * encoder.inputs.spread)
            values = encoder(noisy)[0]
            losses = _predicting(encoder, values[:_BATCH], sent[own], true[own], lengths[own])
            off = encoder.foresee(values[:_BATCH], noisy[:_BATCH]) - moves[own, : values.shape[1]]
            losses["outcome"] = (
                off[torch.arange(values.shape[1]) < lengths[own, None]].abs().mean() / _OUTCOME_UNIT
            )
            if len(shown):
                rows = (
                    (torch.rand(len(batch), _MOMENTS) + torch.arange(_MOMENTS))
                    / _MOMENTS
                    * (lengths[batch, None] - 1)
                )
                moments = values[torch.arange(len(batch))[:, None], rows.long()]
                losses["mmd"] = squared_mmd(
                    moments[: len(shown)].flatten(0, 1), moments[_BATCH:].flatten(0, 1)
                )
            history.append({name: loss.item() for name, loss in losses.items()})
            return torch.stack([_WEIGHTS[name] * loss for name, loss in losses.items()]).sum()

        descend(encoder, loss_of_a_batch, steps, rate=_RATE, progress=progress)
    last = {name: float(np.mean([each[name] for each in history[-20:]])) for name in history[-1]}
    encoder.card = card.model_copy(update={"losses": Losses(**last)})
    return encoder


def _moves_left(episode: Experience) -> Array:
    assert episode.truth is not None
    return np.asarray(episode.truth[-1, -3 * COUNT :].reshape(COUNT, 3) - episode.points, np.float32)


def _predicting(
    encoder: StateEncoder, values: Tensor, sent: Tensor, true: Tensor, lengths: Tensor
) -> dict[str, Tensor]:
    episode, row = (torch.arange(values.shape[1]) < lengths[:, None] - 1).nonzero(as_tuple=True)
    now = values[episode, row]
    ahead = encoder.ahead(torch.cat([now, sent[episode, row]], dim=1))
    return {
        "state": smooth_l1_loss(ahead[:, SIZE:], true[episode, row + 1], beta=0.1),
        "own": mse_loss(now + ahead[:, :SIZE], values[episode, row + 1].detach()),
        # Every episode here is a success, so the share of it that has passed is its progress.
        "progress": mse_loss(encoder.progress(now)[:, 0], row / (lengths[episode] - 1)),
    }


def _nearest_starts(synthetic: Sequence[Experience], real: Sequence[Experience]) -> np.ndarray:
    """[real, 5] the synthetic episodes that start most like each real one.

    Synthetic layouts are wider on purpose. Against all of them, MMD would teach the encoder to forget layout.
    """
    starts = [
        np.reshape([each.points[0] for each in side], (len(side), 3 * COUNT)) for side in (real, synthetic)
    ]
    return np.linalg.norm(starts[0][:, None] - starts[1], axis=2).argsort(axis=1)[:, :5]
