"""A trained discriminator, and what it says of a clip.

A run gives hundreds of verdicts, too few to train a deep classifier. Here only a weight for each thing in
each camera is learned, by the attempts' leave-one-out predictions, which come in closed form.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from foldline.craft.discriminator.roc import Assessment, Auc
from foldline.craft.learning.encoder import THINGS, FrameEncoder, Layout, arm_cover
from foldline.craft.learning.folder import Card, load_weights, read_card, save_model
from foldline.craft.learning.frames import Frames, View, common_length, read_frames, spread_rows
from foldline.datasets import Video

MEASURES = 10
"""For each thing in each frame."""

_SPECK = 0.5  # Cells. It keeps the measures of a thing that is out of sight finite.


_STEPS = 80


KIND = "discriminator"
FRAMES = 12
"""Read from every clip, evenly spaced, so that its length is no input."""
MOST_KNOWN = 1500
"""Attempts that a model learns from. The judge's cost grows with the cube of their number."""


def measure(masks: Tensor) -> Tensor:
    """[T, things, MEASURES] from each cell's coverage, [T, things, H, W]. Lengths are in picture heights."""
    height, width = masks.shape[2:]
    y = (torch.arange(height, device=masks.device)[:, None] - (height - 1) / 2) / height
    x = (torch.arange(width, device=masks.device) - (width - 1) / 2) / height
    area = masks.sum((2, 3)) + _SPECK

    def mean(values: Tensor) -> Tensor:
        return (masks * values).sum((2, 3)) / area

    across, down = mean(x), mean(y)
    dx, dy = x - across[..., None, None], y - down[..., None, None]
    blur = 1 / (12 * height**2)  # The variance within a cell
    xx, yy, xy = mean(dx * dx) + blur, mean(dy * dy) + blur, mean(dx * dy)
    lopsided = torch.hypot((xx - yy) / 2, xy)
    long, short = (xx + yy) / 2 + lopsided, ((xx + yy) / 2 - lopsided).clamp(min=blur)
    measures = [
        (area / height**2).log(),
        across,
        down,
        long.log() / 2,
        short.log() / 2,
        (xx - yy) / (xx + yy),
        2 * xy / (xx + yy),
        area / height**2 / (12 * (long * short).sqrt()),  # 1 for a parallelogram
        torch.minimum(masks, masks[:1]).sum((2, 3)) / area,  # How much lies where it began
        torch.minimum(masks, masks[-1:]).sum((2, 3)) / area,
    ]
    return torch.stack(measures, dim=2)


def _describe(shapes: Tensor) -> tuple[Tensor, Tensor]:
    """From [N, T, things, MEASURES], two [things, N, F]: how each began and ended, and its whole course."""
    change = shapes[:, 1:] - shapes[:, :1]
    ends = torch.stack([shapes[:, 0], shapes[:, -1], change[:, -1]], dim=1)
    return ends.permute(2, 0, 1, 3).flatten(2), torch.cat([shapes, change], dim=1).permute(
        2, 0, 1, 3
    ).flatten(2)


class Classifier(nn.Module):
    """It keeps the shapes of the attempts that it learned from."""

    known: Tensor
    votes: Tensor

    def __init__(self, attempts: int, frames: int, things: int) -> None:
        super().__init__()
        self.register_buffer("known", torch.zeros(attempts, frames, things, MEASURES))
        self.register_buffer("votes", torch.zeros(attempts))
        self.log_weights = nn.Parameter(torch.full((2 * things,), -1.0))
        self.slope, self.offset = nn.Parameter(torch.tensor(3.0)), nn.Parameter(torch.tensor(0.0))

    def forward(self, shapes: Tensor) -> Tensor:
        """[N] the logit of acceptance."""
        return self.slope * (self._kernel(self._likeness(shapes)) @ self.votes) + self.offset

    def fit(self, shapes: Tensor, accepted: Tensor) -> None:
        """Learn from the attempts' `shapes`, and whether each was `accepted`."""
        self.known.copy_(shapes)
        likeness, truth = self._likeness(shapes), accepted.float()
        signs, ridge = 2 * truth - 1, torch.eye(len(truth), device=truth.device)
        optimiser = torch.optim.Adam(self.parameters(), lr=0.1)
        for _ in range(_STEPS):
            inverse = torch.cholesky_inverse(torch.linalg.cholesky(self._kernel(likeness) + ridge))
            left_out = signs - inverse @ signs / inverse.diagonal()
            logits = self.slope * left_out + self.offset
            loss = functional.binary_cross_entropy_with_logits(logits, truth, reduction="sum")
            prior = ((self.log_weights + 2) ** 2).sum() / 18 + (self.slope - 3) ** 2 / 4
            optimiser.zero_grad()
            (loss + prior).backward()
            optimiser.step()
            # Leaving one out tilts the rest against it. A negative slope could learn that from noise.
            self.slope.data.clamp_(min=0.1)
        with torch.no_grad():
            self.votes.copy_(torch.linalg.solve(self._kernel(likeness) + ridge, signs))

    def _likeness(self, shapes: Tensor) -> Tensor:
        """[2 things, N, known] from 0 to 1."""
        found = []
        for given, known in zip(_describe(shapes), _describe(self.known), strict=True):
            spread, middle = torch.std_mean(known, dim=1, keepdim=True)
            ours, theirs = (((each - middle) / (spread + 1e-3)).clamp(-4, 4) for each in (given, known))
            found.append((-torch.cdist(ours, theirs).square() / (4 * known.shape[2])).exp())
        return torch.cat(found)

    def _kernel(self, likeness: Tensor) -> Tensor:
        return 1 + torch.tensordot(self.log_weights.exp(), likeness, dims=1)


class DiscriminatorCard(Card):
    """`model.json`."""

    kind: str = KIND
    format_version: int = 1
    views: Annotated[dict[str, View], Field(min_length=1)]
    tasks: tuple[str, ...] = ()
    """Those of the runs that it learned from."""
    threshold: float = Field(0.5, ge=0, le=1)
    seed: int
    steps: int
    trained_on: int = Field(ge=2, le=MOST_KNOWN)
    held_out: Assessment | None = None
    length_auc: Auc | None = None
    """What a clip's length alone would score, the shorter being taken as accepted."""


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """What is made of one episode's video."""

    score: float
    """The chance that the state filter accepts it, were it one of the training runs' attempts."""
    passes: bool
    """Whether the score reaches the model's threshold."""
    familiar: bool
    """Whether the arms are seen about where they usually are. If not, the score says little."""


class Network(nn.Module):
    """All the weights."""

    def __init__(self, card: DiscriminatorCard) -> None:
        super().__init__()
        self.eyes = nn.ModuleList(FrameEncoder() for _ in card.views)
        self.judge = Classifier(card.trained_on, FRAMES, len(card.views) * len(THINGS))
        self.layout = Layout(card.views.values())


class Discriminator:
    """Scores video from the cameras in `card.views`. It reads nothing but pixels."""

    def __init__(self, card: DiscriminatorCard, network: Network, device: torch.device | None = None) -> None:
        self.card, self.device = card, device or torch.device("cpu")
        self.network = network.to(self.device).eval()

    @classmethod
    def load(cls, folder: Path | str, device: torch.device | None = None) -> Self:
        """Read what `foldline discriminator train` wrote."""
        card = read_card(Path(folder), DiscriminatorCard)
        with torch.random.fork_rng(devices=[]):
            network = Network(card)
        load_weights(Path(folder), network)
        return cls(card, network, device)

    def save(self, folder: Path) -> None:
        """Write or replace `folder`."""
        save_model(folder, self.card, self.network)

    def judge(self, videos: Mapping[str, Video]) -> Verdict:
        """Score one episode's `videos`, by camera key."""
        rows = spread_rows(common_length(videos, self.card.views), FRAMES)
        return self.judge_frames(read_frames(videos, self.card.views, rows))

    def passes(self, videos: Mapping[str, Video]) -> bool:
        """Whether to keep an episode, as a filter."""
        return self.judge(videos).passes

    @torch.no_grad()
    def judge_frames(self, frames: Frames) -> Verdict:
        """Score `FRAMES` frames from each camera."""
        shapes, layout = self.shapes(frames)
        score = float(self.network.judge(shapes[None]).double().sigmoid())
        familiar = self.network.layout.is_familiar(layout)
        return Verdict(score=score, passes=score >= self.card.threshold, familiar=familiar)

    @torch.no_grad()
    def shapes(self, frames: Frames) -> tuple[Tensor, Tensor]:
        """[T, cameras * things, MEASURES] of the masks that it draws, and their layout."""
        pictures = (torch.from_numpy(frames[key][..., :3].copy()).to(self.device) for key in self.card.views)
        masks = [eye(each)[0] for eye, each in zip(self.network.eyes, pictures, strict=True)]
        shapes = torch.cat([measure(mask.softmax(dim=1)[:, : len(THINGS)]) for mask in masks], dim=1)
        return shapes, arm_cover(masks).mean(dim=0)
