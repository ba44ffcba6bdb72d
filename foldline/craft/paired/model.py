"""A trained model: its folder, and painting renders with it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor

from foldline.craft.backend import Painting, RestyleRequest
from foldline.craft.clip import Clip
from foldline.craft.compute import limited_threads
from foldline.craft.learning.folder import CARD, load_weights
from foldline.craft.paired.examples import as_tensor, conditions, paintable
from foldline.craft.paired.network import SCALE, STRIDE, Denoiser
from foldline.craft.small.network import flow_schedule
from foldline.settings import Settings
from foldline.storage.files import read_record

FORMAT_VERSION = 4

_MARGIN = 16  # Pixels round what may be painted, which the network is shown too


class Scores(Settings):
    """Against real frames that it did not learn from. Each is over the render's own, so below 1 is better."""

    error: float
    """Of each pixel, once the real frame is in line."""
    patches: float
    """The sliced Wasserstein distance between small patches, wherever they lie."""

    @property
    def improves(self) -> bool:
        """Either may be a little worse, since a sharper picture is further from one that is out of line."""
        return self.error * self.patches < 0.95 and max(self.error, self.patches) < 1.1


class Card(Settings):
    """Everything about a model but its weights."""

    format_version: Literal[4] = 4
    seed: int
    train_steps: int
    width: int = Field(ge=1, le=512)
    fixed: dict[str, bool] = Field(min_length=1)
    """By camera, in the network's order."""
    scores: dict[str, Scores]
    """By camera."""

    @property
    def painted(self) -> list[str]:
        """Its cameras, but for those whose renders it was found not to improve."""
        return [key for key in self.fixed if key not in self.scores or self.scores[key].improves]


def is_paired(folder: Path) -> bool:
    """Whether a `small` model is of this kind. The other's reader explains a card that is damaged."""
    try:
        return bool(json.loads((folder / CARD).read_bytes())["format_version"] == FORMAT_VERSION)
    except (OSError, ValueError, KeyError, TypeError):
        return False


def sample(network: Denoiser, noise: Tensor, steps: int, *told: Tensor) -> Tensor:
    """[B, 3, H, W] what is to be added to the render, by following the flow from `noise`."""
    schedule, noisy = flow_schedule(), noise
    schedule.set_timesteps(sigmas=np.linspace(1, 1 / steps, steps).tolist(), device=noise.device)
    for timestep, sigma in zip(schedule.timesteps, schedule.sigmas, strict=False):
        clean = network(noisy, sigma.expand(len(noisy)), *told)
        noisy = schedule.step((noisy - clean) / sigma, timestep, noisy).prev_sample
    return noisy / SCALE


@dataclass(frozen=True, kw_only=True, eq=False)
class PairedModel:
    """Frame n out belongs to frame n in. A camera that it does not improve is left as it was drawn."""

    card: Card
    network: Denoiser
    sampling_steps: int = 1

    @classmethod
    def load(cls, folder: Path, sampling_steps: int = 1) -> Self:
        """Read a folder that `train` wrote."""
        card = read_record(Card, folder / CARD, "model", FORMAT_VERSION, "Train the model again.")
        with torch.random.fork_rng(devices=[]):
            network = Denoiser(len(card.fixed), card.width)
        load_weights(folder, network)
        network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        return cls(card=card, network=network.eval(), sampling_steps=sampling_steps)

    def __call__(self, clips: Mapping[str, Clip], request: RestyleRequest) -> Painting:
        with limited_threads(request.threads):
            videos = {
                key: self.paint(clip, key, request.seed) if key in self.card.painted else np.array(clip.rgb)
                for key, clip in clips.items()
            }
        return Painting(videos=videos, provenance={"scenery": False})

    @torch.inference_mode()
    def paint(self, clip: Clip, camera: str, seed: int) -> NDArray[np.uint8]:
        """The frames share their noise, so that it cannot flicker."""
        height, width = clip.rgb.shape[1:3]
        video, number = np.array(clip.rgb, order="C"), torch.tensor([list(self.card.fixed).index(camera)])
        noise = torch.randn(
            1, 3, height + STRIDE, width + STRIDE, generator=torch.Generator().manual_seed(seed)
        )
        for row, picture in enumerate(video):
            allowed = paintable(clip, row, self.card.fixed[camera])
            left, top, across, down = cv2.boundingRect(allowed)
            if not across:
                continue
            # On a fixed grid, so that a pixel's result does not depend on where the box is.
            top, left, bottom, right = (
                max(end, 0) // STRIDE * STRIDE
                for end in (
                    top - _MARGIN,
                    left - _MARGIN,
                    top + down + _MARGIN + STRIDE,
                    left + across + _MARGIN + STRIDE,
                )
            )
            own, glimpse = conditions(clip, row)
            padded = np.pad(own, ((0, -height % STRIDE), (0, -width % STRIDE), (0, 0)), "edge")[
                top:bottom, left:right
            ]
            told = as_tensor(padded[None], noise.device), torch.from_numpy(glimpse[None]), number
            start = noise[..., top : top + padded.shape[0], left : left + padded.shape[1]]
            change = sample(self.network, start, self.sampling_steps, *told)[0].permute(1, 2, 0).numpy()
            box = np.s_[top:bottom, left:right]
            share = allowed[box][..., None] * np.float32(0.5)
            picture[box] = (picture[box] + share * change[: share.shape[0], : share.shape[1]] + 0.5).clip(
                0, 255
            )
        return video
