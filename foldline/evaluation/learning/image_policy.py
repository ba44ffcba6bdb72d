"""A small policy that sees only the cameras and the joints, and predicts the next second's actions at once.

It learns from a LeRobot dataset alone, in that dataset's columns, as ACT does. Each camera has a short
convolutional network that ends in a spatial softmax (Levine et al. 2016).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from foldline.craft.learning.folder import Card, load_weights, read_card, save_model
from foldline.craft.learning.frames import Frames, View, read_frames, shrink
from foldline.craft.learning.optimiser import descend, seeded
from foldline.datasets import Episode
from foldline.datasets.episode import STATE
from foldline.evaluation.learning.chunks import Plans, ResidualBlock, rows_ahead
from foldline.evaluation.learning.experience import Array
from foldline.evaluation.learning.scaling import Scale
from foldline.evaluation.observations import Observation
from foldline.settings import Progress

_CHANNELS, _POINTS, _WIDTH, _DEPTH = 16, 32, 256, 3
_BATCH, _RATE, _DECAY = 64, 6e-3, 0.1
_CLOSED = 0.25  # Of a gripper's range in the data


@dataclass(frozen=True, kw_only=True)
class Augmentation:
    """The ordinary kind: each picture is shifted and recoloured, and the joints are jittered."""

    shift: int = 1
    """Pixels, at most."""
    colour: float = 0.2
    """The most by which brightness, contrast and saturation change, as a share."""
    jitter: float = 0.1
    """Of each column's spread. It teaches the policy to steer back to the recorded path."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Footage:
    """An episode as this policy learns from it."""

    state: Array
    action: Array
    frames: Frames

    @classmethod
    def of(cls, episode: Episode, views: Mapping[str, View]) -> Self:
        """Its video is decoded, and kept at the size of `views`."""
        return cls(state=episode.state, action=episode.action, frames=read_frames(episode.videos, views))


class ImagePolicyCard(Card):
    """What it reads and sends."""

    kind: Literal["policy"] = "policy"
    format_version: int = 2
    state_names: tuple[str, ...] = Field(min_length=1, max_length=200)
    fps: float = Field(gt=0)
    chunk: int = Field(ge=1, le=1000)
    views: dict[str, View] = Field(min_length=1, max_length=16)
    """By camera key."""
    counted_from: tuple[int | None, ...] = Field(min_length=1, max_length=200)
    """For each of the action's columns, the state's that a chunk is counted from. A gripper has none."""


def _layer(inputs: int, outputs: int, size: int, stride: int) -> list[nn.Module]:
    convolution = nn.Conv2d(inputs, outputs, size, stride, 1, bias=False)
    return [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]


class _CameraEncoder(nn.Module):
    """Where in the picture each of its features is."""

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            *_layer(3, _CHANNELS, 6, 4),
            *_layer(_CHANNELS, 2 * _CHANNELS, 4, 2),
            *_layer(2 * _CHANNELS, 2 * _CHANNELS, 3, 1),
            nn.Conv2d(2 * _CHANNELS, _POINTS, 3, padding=1),
        ).to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, pictures: Tensor) -> Tensor:
        """[N, 2 `_POINTS`] from [N, H, W, 3] levels."""
        maps = self.features((pictures.permute(0, 3, 1, 2) - 115) / 64)
        places = torch.cartesian_prod(*(torch.linspace(-1, 1, side) for side in maps.shape[2:]))
        return (maps.flatten(2).softmax(dim=2) @ places).flatten(1)


class ImagePolicy(nn.Module):
    """Beside a chunk it predicts the action at the next grasp or release, which only pictures can tell."""

    def __init__(self, card: ImagePolicyCard) -> None:
        super().__init__()
        self.card, states, actions = card, len(card.state_names), len(card.counted_from)
        self.states, self.chunks, self.goals = Scale(states), Scale(card.chunk * actions), Scale(actions)
        self.cameras = nn.ModuleList(_CameraEncoder() for _ in card.views)
        self.points = nn.BatchNorm1d(2 * _POINTS * len(card.views))
        self.layers = nn.Sequential(
            nn.Linear(self.points.num_features + states, _WIDTH),
            *(ResidualBlock(_WIDTH) for _ in range(_DEPTH)),
            nn.Linear(_WIDTH, (card.chunk + 1) * actions),
        )

    def forward(self, state: Tensor, pictures: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """The scaled chunk and goal, from [N, columns] and each camera's [N, H, W, 3] levels."""
        points = torch.cat([camera(own) for camera, own in zip(self.cameras, pictures, strict=True)], dim=1)
        found = self.layers(torch.cat([self.points(points), self.states(state)], dim=1))
        return found[:, len(self.goals.mean) :], found[:, : len(self.goals.mean)]

    def origin(self, state: Tensor) -> Tensor:
        """[N, action's columns] what chunks and goals are counted from."""
        return functional.pad(state, (0, 1))[:, [-1 if at is None else at for at in self.card.counted_from]]

    @torch.no_grad()
    def predict(self, state: Array, frames: Frames) -> Array:
        """[N, chunk, columns] the actions from each of N rows on."""
        now = torch.tensor(state)
        chunks = self(now, [torch.from_numpy(frames[key]).float() for key in self.card.views])[0]
        changes = self.chunks.undo(chunks).view(len(now), self.card.chunk, -1)
        return np.asarray((changes + self.origin(now)[:, None]).numpy())

    def save(self, folder: Path) -> None:
        """Write or replace `folder`."""
        save_model(folder, self.card, self)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read what `save` wrote."""
        policy = cls(read_card(folder, ImagePolicyCard))
        load_weights(folder, policy)
        return policy


class ImageActor:
    """The policy at work."""

    def __init__(self, policy: ImagePolicy) -> None:
        self._policy = policy
        self.begin("")

    def begin(self, instruction: str) -> None:
        """Forget the last episode."""
        self._plans = Plans(self._policy.card.fps)

    def __call__(self, observation: Observation) -> Array:
        if self._plans.due:
            frames = {key: shrink([observation[key]], view) for key, view in self._policy.card.views.items()}
            self._plans.add(self._policy.predict(observation[STATE][None], frames)[0])
        return self._plans.next_action()


def train_image_policy(
    card: ImagePolicyCard,
    episodes: Sequence[Footage],
    weights: NDArray[np.float64] | None = None,
    augmentation: Augmentation | None = None,
    *,
    steps: int,
    seed: int = 0,
    threads: int = 1,
    progress: Progress | None = None,
) -> ImagePolicy:
    """Each frame is drawn in proportion to its episode's weight."""
    rng, augmentation = np.random.default_rng(seed), augmentation or Augmentation()
    lengths, grippers = [len(one.state) for one in episodes], [at is None for at in card.counted_from]
    places = [(one, row) for one in episodes for row in range(len(one.state))]
    chances = np.repeat(np.ones(len(episodes)) if weights is None else weights, lengths).cumsum()
    low, high = np.quantile(np.vstack([one.action[:, grippers] for one in episodes]), (0.02, 0.98), axis=0)
    states = torch.tensor(np.vstack([one.state for one in episodes]))
    chunks = torch.tensor(
        np.vstack([one.action[rows_ahead(len(one.action), card.chunk)] for one in episodes])
    )
    closed = [one.action[:, grippers] < low + _CLOSED * (high - low) for one in episodes]
    goals = torch.tensor(np.vstack([o.action[next_change(c)] for o, c in zip(episodes, closed, strict=True)]))
    with seeded(seed, threads):
        policy = ImagePolicy(card)
        policy.states.fit(states)
        policy.chunks.fit((chunks - policy.origin(states)[:, None]).flatten(1))
        policy.goals.fit(goals - policy.origin(states))

        def loss_of_a_batch() -> Tensor:
            rows = chances.searchsorted(rng.uniform(0, chances[-1], _BATCH))
            pictures = [
                augmented(
                    [one.frames[key][row] for one, row in map(places.__getitem__, rows)], augmentation, rng
                )
                for key in card.views
            ]
            state = torch.normal(states[rows], augmentation.jitter * policy.states.spread)
            (chunk, goal), origin = policy(state, pictures), policy.origin(state)
            ahead = policy.chunks((chunks[rows] - origin[:, None]).flatten(1))
            return (chunk - ahead).abs().mean() + (goal - policy.goals(goals[rows] - origin)).abs().mean()

        descend(policy, loss_of_a_batch, steps, rate=_RATE, decay=_DECAY, progress=progress)
    return policy


def next_change(closed: NDArray[np.bool_]) -> NDArray[np.intp]:
    """[T] the next row in which any of the grippers [T, G] has closed or opened again, or else the last.

    One that begins closed holds nothing, so its first opening is passed over.
    """
    closed = closed & ~np.logical_and.accumulate(closed)
    changes = np.append(1 + np.flatnonzero((closed[1:] != closed[:-1]).any(axis=1)), len(closed) - 1)
    return changes[changes.searchsorted(np.arange(len(closed)), "right").clip(max=len(changes) - 1)]


def augmented(pictures: Sequence[NDArray[np.uint8]], how: Augmentation, rng: np.random.Generator) -> Tensor:
    """[N, H, W, 3] levels."""
    height, width = pictures[0].shape[:2]
    changed = np.empty((len(pictures), height, width, 3), np.uint8)
    for picture, out in zip(pictures, changed, strict=True):
        top, left = rng.integers(2 * how.shift + 1, size=2)
        padded = cv2.copyMakeBorder(picture, how.shift, how.shift, how.shift, how.shift, cv2.BORDER_REPLICATE)
        brightness, contrast, saturation, *balance = 1 + how.colour * rng.uniform(-1, 1, 6) * (
            1,
            1,
            1,
            *[0.3] * 3,
        )
        mix = (
            brightness
            * contrast
            * np.array(balance)[:, None]
            * (saturation * np.eye(3) + (1 - saturation) / 3)
        )
        colours = np.column_stack([mix, np.full(3, 115 * brightness * (1 - contrast))])
        out[:] = cv2.transform(padded[top : top + height, left : left + width], colours)
    return torch.from_numpy(changed).float()
