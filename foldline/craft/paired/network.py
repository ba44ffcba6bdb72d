"""A small U-Net that predicts what a real frame has beyond its render.

It is convolutions throughout, so it learns from patches and runs on whole frames of any size.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

CONDITIONS = 11
"""Channels: the render's colours, its changes from the frames on either side, its edges, the nearness, masks
of the arms and of the object, and each pixel's place."""
GLIMPSE = 12
"""Numbers that sum up a whole frame, which is what a camera sets its exposure by."""
STRIDE = 8
"""A picture's sides must be multiples of this."""
SCALE = 4.0
"""What a difference in colour, from -1 to 1, is multiplied by to be about as large as the noise."""

_PLACES, _PLACE_FEATURES = 112, 2
_PLACE_GAIN = 4.0  # Each place is seldom in a patch, and must learn faster than the weights.


class _Block(nn.Module):
    """A residual one. It does not normalise, so a patch gives what the same part of a whole frame does."""

    def __init__(self, width: int, about: int, kernel: int = 3, dilation: int = 1) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=dilation, dilation=dilation)
        self.second, self.told = nn.Conv2d(width, width, kernel, padding=kernel // 2), nn.Linear(about, width)

    def forward(self, features: Tensor, about: Tensor) -> Tensor:
        hidden = functional.leaky_relu_(self.first(features) + self.told(about)[..., None, None], 0.1)
        return features + self.second(hidden)


class Denoiser(nn.Module):
    """Three scales, from a half to an eighth of the picture's."""

    def __init__(self, cameras: int, width: int) -> None:
        super().__init__()
        fine, middle, coarse, about = width, 2 * width, 3 * width, 48
        self.cameras = nn.Embedding(cameras, 8)
        # What the arms show at each place in a camera's picture. A wrist's own hand and a base never move
        # there.
        self.places = nn.Parameter(torch.zeros(cameras, _PLACE_FEATURES, _PLACES, _PLACES))
        self.about = nn.Sequential(
            nn.Linear(9 + GLIMPSE, about), nn.SiLU(), nn.Linear(about, about), nn.SiLU()
        )
        self.down = nn.ModuleList(
            [
                nn.Conv2d(CONDITIONS + 3 + _PLACE_FEATURES, fine, 2, 2),
                nn.Conv2d(fine, middle, 2, 2),
                nn.Conv2d(middle, coarse, 2, 2),
            ]
        )
        self.encode = nn.ModuleList([_Block(fine, about, 1), _Block(middle, about, 1), _Block(coarse, about)])
        self.wide = _Block(coarse, about, dilation=2)
        self.up = nn.ModuleList([nn.Conv2d(coarse, middle, 1), nn.Conv2d(middle, fine, 1)])
        self.decode = nn.ModuleList([_Block(middle, about), _Block(fine, about, 1)])
        self.head = nn.Conv2d(fine, 4 * 5, 3, padding=1)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)  # Training starts from the render itself.

    def forward(
        self, noisy: Tensor, sigma: Tensor, conditions: Tensor, glimpse: Tensor, camera: Tensor
    ) -> Tensor:
        """[B, 3, H, W] the clean difference, times `SCALE`, from a `noisy` one at [B] noise levels."""
        about = self.about(torch.cat([self.cameras(camera), glimpse, sigma[:, None]], dim=1))
        # Scaled by the share of it that is signal, so that pure noise is not mistaken for a picture.
        signal, skips = noisy * (1.1 - sigma).view(-1, 1, 1, 1), []
        at, on_arms = conditions[:, 9:].permute(0, 2, 3, 1), conditions[:, 7:8] + 1
        placed = functional.grid_sample(self.places[camera], at, align_corners=True) * (_PLACE_GAIN * on_arms)
        features = torch.cat([signal, conditions, placed], dim=1)
        features = features.contiguous(memory_format=torch.channels_last)
        for down, block in zip(self.down, self.encode, strict=True):
            skips.append(features := block(down(features), about))
        features = self.wide(skips.pop(), about)
        for up, block in zip(self.up, self.decode, strict=True):
            features = block(skips.pop() + functional.interpolate(up(features), scale_factor=2), about)
        added, gain, sharpening = functional.pixel_shuffle(self.head(features), 2).split([3, 1, 1], dim=1)
        render = conditions[:, :3]
        return (
            added + placed[:, :1] / 2 + gain * (render + 1) + 4 * sharpening * (render - blurred(render, 3))
        )


def blurred(pictures: Tensor, side: int) -> Tensor:
    """The mean of each `side` by `side` pixels."""
    return functional.avg_pool2d(pictures, side, 1, side // 2, count_include_pad=False)
