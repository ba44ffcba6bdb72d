"""Whether a clip shows the rig that a model knows, from where it knows it.

A network is often sure of itself on pictures unlike any it has seen. But it then draws the arms, whose bases
and fingers keep their places in a camera's picture, somewhere else.
"""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

from foldline.craft.learning.eye import CELL
from foldline.craft.learning.frames import View

_MARGIN = 1.15


def arm_cover(masks: Sequence[Tensor]) -> Tensor:
    """[T, cells] how much of each cell of each camera is arm, from the cameras' masks' logits."""
    return torch.cat([mask.softmax(dim=1)[:, 1:3].sum(dim=1).flatten(1) for mask in masks], dim=1)


class Layout(nn.Module):
    """Where the arms usually are. A clip's layout is its `arm_cover`, averaged over time."""

    usual: Tensor
    furthest: Tensor

    def __init__(self, views: Iterable[View]) -> None:
        super().__init__()
        self._cells = [view.height * view.width // CELL**2 for view in views]
        self.register_buffer("usual", torch.zeros(sum(self._cells)))
        self.register_buffer("furthest", torch.tensor(0.0))

    def fit(self, layouts: Sequence[Tensor]) -> None:
        """Learn from held-out clips, some of them in disguise."""
        self.usual.copy_(torch.stack(list(layouts)).mean(dim=0))
        self.furthest.copy_(_MARGIN * torch.stack([self.distance(one) for one in layouts]).quantile(0.98))

    def distance(self, layout: Tensor) -> Tensor:
        """From 0 to 1: the share of arm that is out of place, on average over the cameras."""
        pairs = zip(layout.split(self._cells), self.usual.split(self._cells), strict=True)
        return torch.stack([(a - b).abs().sum() / ((a + b).sum() + 1) for a, b in pairs]).mean()

    def is_familiar(self, layout: Tensor) -> bool:
        """Whether it is about as near to the usual one as the held-out clips were."""
        return bool(self.distance(layout) <= self.furthest)
