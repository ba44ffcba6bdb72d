"""A trained discriminator, and what it says of a clip."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self

import torch
from pydantic import Field
from torch import Tensor, nn

from foldline.craft.discriminator.judge import Judge
from foldline.craft.discriminator.roc import Assessment, Auc
from foldline.craft.discriminator.shapes import measure
from foldline.craft.learning.eye import THINGS, Eye
from foldline.craft.learning.folder import Card, load_weights, read_card, save_model
from foldline.craft.learning.frames import Frames, View, common_length, read_frames, spread_rows
from foldline.craft.learning.layout import Layout, arm_cover
from foldline.datasets import Video

KIND = "discriminator"
FRAMES = 12
"""Read from every clip, evenly spaced, so that its length is no input."""
MOST_KNOWN = 1500
"""Attempts that a model learns from. The judge's cost grows with the cube of their number."""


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
        self.eyes = nn.ModuleList(Eye() for _ in card.views)
        self.judge = Judge(card.trained_on, FRAMES, len(card.views) * len(THINGS))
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
