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
_SAMPLES = 10_000
_RIDGE = 3e-4
_LEAST_DISTANCE = 0.7  # Between two new colours, as a share of that between the old ones.
_SEPARATING_ROUNDS = 8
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
        features = _features(before, swatches)
        ridge = _RIDGE * features.shape[1] * torch.eye(len(features), device=features.device)
        exact = features.double()
        least_squares = torch.linalg.solve(exact @ exact.T + ridge, exact).T.float()
        weights = (after - before) @ least_squares
        pairs = torch.randperm(before.shape[1], generator=torch.Generator().manual_seed(0)).to(before.device)
        for _ in range(_SEPARATING_ROUNDS):
            weights = weights + _separation(before, before + weights @ features, pairs) @ least_squares
        return cls(swatches=swatches, weights=weights)

    def steady(self, guide: Tensor, clean: Tensor) -> Tensor:
        """One [3, H, W] predicted frame, drawn most of the way to the palette's colours for its guide."""
        change = self.weights @ _features(guide.flatten(1), self.swatches)
        return torch.lerp(guide + change.view(guide.shape), clean, _OWN_SHARE)


def _separation(before: Tensor, after: Tensor, pairs: Tensor) -> Tensor:
    """[3, N] a push on each new colour that has come too close to that of the sample it is paired with.

    Without it, a cloth as bright as the table can end up in the table's colour.
    """
    was, now = before - before[:, pairs], after - after[:, pairs]
    distance = now.square().sum(dim=0).sqrt().clamp(min=1e-6)
    return now / distance * (_LEAST_DISTANCE * was.square().sum(dim=0).sqrt() - distance).clamp(min=0)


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
