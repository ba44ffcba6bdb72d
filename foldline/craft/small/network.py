"""The denoiser: a small video U-Net that predicts the clean clip as a correction to its guide.

The correction is a smooth field of colour matrices, plus fine detail. The matrices apply to a guide of any
size, so edges stay as sharp as the guide's and where the guide has them.
"""

from dataclasses import dataclass

import torch
from diffusers import FlowMatchEulerDiscreteScheduler
from diffusers.models.downsampling import Downsample2D
from diffusers.models.embeddings import TimestepEmbedding, get_timestep_embedding
from diffusers.models.resnet import ResnetBlock2D
from torch import Tensor, nn
from torch.nn import functional

REACH = 2
"""Frames on either side that one pass of the network reads: one for each temporal layer."""

_PATCH = 4
_EMBEDDING = 64
_SIGMA_FEATURES = 16


@dataclass(frozen=True, kw_only=True, eq=False)
class Condition:
    """What the network is told about B clips of T frames."""

    guide: Tensor
    """[B, T, 3, R, R] standardised by its video's `guide_tone`."""
    edges: Tensor
    """[B, T, 1, R, R] from 0 to 1."""
    camera: Tensor
    """[B] which camera to imitate."""
    tone: Tensor
    """[B, 4] the tone of the video to imitate."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Correction:
    """What turns the guides of N frames into the clean frames."""

    matrices: Tensor
    """[N, 12, R / 4, R / 4] an offset, then what each of the guide's channels adds."""
    detail: Tensor
    """[N, 3, R, R]."""

    def __getitem__(self, frames: slice) -> "Correction":
        return Correction(matrices=self.matrices[frames], detail=self.detail[frames])

    def apply(self, guide: Tensor) -> Tensor:
        """[N, 3, H, W] clean frames, from standardised guides of that shape."""
        size, detail = guide.shape[-2:], self.detail
        offset, *columns = functional.interpolate(self.matrices, size, mode="bilinear").split(3, dim=1)
        if detail.shape[-2:] != size:
            detail = functional.interpolate(detail, size, mode="bilinear")
        clean = guide + offset + detail
        for column, channel in zip(columns, guide.split(1, dim=1), strict=True):
            clean = torch.addcmul(clean, column, channel)
        return clean


def standardise(frames: Tensor, tone: Tensor) -> Tensor:
    """[..., 3, H, W] frames less a [4] tone's mean colour, over its contrast."""
    return (frames - tone[:3, None, None]) / tone[3]


def flow_schedule() -> FlowMatchEulerDiscreteScheduler:
    """Noise levels that lean high: the guide supplies the detail, and only colour is left to be settled."""
    return FlowMatchEulerDiscreteScheduler(shift=3.0)


def clip_noise(clips: int, resolution: int, generator: torch.Generator) -> Tensor:
    """[clips, 1, 3, R, R]. All the frames of a clip share their noise, so that it cannot flicker."""
    fine = torch.randn(clips, 1, 3, resolution, resolution, generator=generator)
    # White noise averages out over a surface, and would leave its colour no room to vary.
    return fine + 0.3 * torch.randn(clips, 1, 3, 1, 1, generator=generator)


class TemporalLayer(nn.Module):
    """A residual convolution over each frame and its two neighbours.

    diffusers' temporal blocks normalise over the whole clip. This does not, so that a long video can be taken
    in chunks with the same result as in one piece.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.across = nn.Conv2d(3 * channels, channels, 1)
        self.out = nn.Conv2d(channels, channels, 1)

    def forward(self, features: Tensor, frames: int) -> Tensor:
        clips = features.unflatten(0, (-1, frames))
        padded = torch.cat([clips[:, :1], clips, clips[:, -1:]], dim=1)
        window = torch.cat([padded[:, :-2], clips, padded[:, 2:]], dim=2).flatten(0, 1)
        return features + self.out(functional.silu(self.across(window)))


class Denoiser(nn.Module):
    """Three scales on a grid of 4x4 patches, with temporal layers at the coarser two."""

    def __init__(self, cameras: int) -> None:
        super().__init__()
        fine, middle, coarse = 32, 48, 64
        self.cameras = nn.Embedding(cameras, 4)
        self.embed = TimestepEmbedding(_SIGMA_FEATURES + 8, _EMBEDDING)
        self.patches = nn.Conv2d(7 * _PATCH**2, fine, 1)
        self.blocks = nn.ModuleList(_block(width) for width in (fine, middle, coarse, middle, fine))
        self.down = nn.ModuleList(
            # Under its default name it lists its weights twice, which safetensors refuses.
            Downsample2D(a, use_conv=True, out_channels=b, name="op")
            for a, b in ((fine, middle), (middle, coarse))
        )
        self.temporal = nn.ModuleList(TemporalLayer(width) for width in (coarse, middle))
        self.up = nn.ModuleList(nn.Conv2d(a, b, 1) for a, b in ((coarse, middle), (middle, fine)))
        self.head = nn.Conv2d(fine, 12 + 3 * _PATCH**2, 1)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)  # Training starts from a match of tone alone.

    def forward(self, noisy: Tensor, sigma: Tensor, condition: Condition) -> Correction:
        """The correction for all B * T frames, from [B, T, 3, R, R] noisy clips at [B] noise levels."""
        frames = noisy.shape[1]
        level = get_timestep_embedding(10 * sigma, _SIGMA_FEATURES, max_period=100)
        about = torch.cat([level, self.cameras(condition.camera), 8 * (condition.tone - 0.4)], dim=1)
        embedding = self.embed(about).repeat_interleave(frames, dim=0)
        # Scaled by the share of it that is signal, so that pure noise is not mistaken for a picture.
        signal = noisy * (1.05 - sigma).view(-1, 1, 1, 1, 1)
        pixels = torch.cat([signal, condition.guide, 2 * condition.edges], dim=2).flatten(0, 1)

        fine = self.blocks[0](self.patches(functional.pixel_unshuffle(pixels, _PATCH)), embedding)
        middle = self.blocks[1](self.down[0](fine), embedding)
        coarse = self.temporal[0](self.blocks[2](self.down[1](middle), embedding), frames)
        middle = self.temporal[1](self.blocks[3](middle + _doubled(self.up[0](coarse)), embedding), frames)
        fine = self.blocks[4](fine + _doubled(self.up[1](middle)), embedding)
        out = self.head(fine)
        detail = 0.1 * functional.pixel_shuffle(out[:, 12:], _PATCH)
        return Correction(matrices=0.3 * out[:, :12], detail=detail)


def _block(channels: int) -> nn.Module:
    block: nn.Module = ResnetBlock2D(
        in_channels=channels, temb_channels=_EMBEDDING, groups=4, time_embedding_norm="scale_shift"
    )
    return block


def _doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2, mode="bilinear")
