"""Making all the frames of a video agree on the colour of each surface.

The network sees five frames at a time, so left alone it may give a finger one hue early in an episode and
another later. In a render a surface is known by its colour, so its predictions can be pooled by that.
"""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

_SWATCHES = 12
_SWATCH_WIDTH = 1.0  # In standardised colour.
_SAMPLES = 20_000
_RIDGE = 3e-4
_OWN_SHARE = 0.3  # Of what a frame predicts beyond the palette: local shading and detail.


@dataclass(frozen=True, kw_only=True, eq=False)
class Palette:
    """A smooth map from one video's guide colours to those that the network gives them on average."""

    swatches: Tensor
    """[K, 3] colours that span the guide's."""
    weights: Tensor
    """[3, K + 3] the change that each swatch brings, then that which each channel does."""

    @classmethod
    def fit(cls, guide: Tensor, clean: Tensor) -> Self:
        """From all the [T, 3, R, R] frames of a guide, and the prediction for them."""
        # An odd stride does not fall in with the rows of the picture.
        stride = guide[:, 0].numel() // _SAMPLES | 1
        before, after = (frames.transpose(0, 1).flatten(1)[:, ::stride] for frames in (guide, clean))
        swatches = _far_apart(before.T)
        features = _features(before, swatches).double()
        ridge = _RIDGE * features.shape[1] * torch.eye(len(features), device=features.device)
        weights = torch.linalg.solve(features @ features.T + ridge, features @ (after - before).double().T)
        return cls(swatches=swatches, weights=weights.T.float())

    def steady(self, guide: Tensor, clean: Tensor) -> Tensor:
        """One [3, H, W] predicted frame, drawn most of the way to the palette's colours for its guide."""
        change = self.weights @ _features(guide.flatten(1), self.swatches)
        return torch.lerp(guide + change.view(guide.shape), clean, _OWN_SHARE)


def _far_apart(colours: Tensor) -> Tensor:
    """The mean of [N, 3] colours, then each time the one farthest from those already chosen."""
    chosen = colours.mean(dim=0, keepdim=True)
    while len(chosen) < _SWATCHES:
        farthest = torch.cdist(colours, chosen).amin(dim=1).argmax()
        chosen = torch.cat([chosen, colours[farthest][None]])
    return chosen


def _features(colours: Tensor, swatches: Tensor) -> Tensor:
    """[K + 3, N] how much each of [3, N] colours belongs to each swatch, then the colour itself."""
    nearness = (2 * swatches @ colours - swatches.square().sum(dim=1, keepdim=True)) / _SWATCH_WIDTH**2
    return torch.cat([torch.softmax(nearness, dim=0), colours])
