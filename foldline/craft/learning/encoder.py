"""The network that encodes a frame and draws its masks, and the check that the arms are where it expects.

A verdict or a pose is a few numbers a frame. The renderer's masks are thousands, so a network that must also
draw them learns to see the object and the arms, and not their colours, in minutes on a CPU.

A network is often sure of itself on pictures unlike any it has seen. But it then draws the arms, whose bases
and fingers keep their places in a camera's picture, somewhere else.
"""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from foldline.craft.learning.frames import View
from foldline.datasets.episode import Label

THINGS = (Label.OBJECT, Label.LEFT_ARM, Label.RIGHT_ARM)
"""The channels of a mask. One more, the last, is everything else."""
CELL = 4
"""Pixels along a side of a mask's cell."""
WIDTHS = (16, 32, 64)
"""Channels at a quarter, an eighth and a sixteenth of a frame's size."""

_MERGED = 16


_MARGIN = 1.15


def _layer(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, size, stride, 1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class FrameEncoder(nn.Module):
    """A small feature pyramid."""

    def __init__(self) -> None:
        super().__init__()
        fine, middle, coarse = WIDTHS
        self.levels = nn.ModuleList(
            [
                nn.Sequential(_layer(3, fine, CELL + 2, CELL), _layer(fine, fine)),
                nn.Sequential(_layer(fine, middle, 4, 2), _layer(middle, middle)),
                nn.Sequential(_layer(middle, coarse, 3, 2), _layer(coarse, coarse)),
            ]
        )
        self.sideways = nn.ModuleList(nn.Conv2d(width, _MERGED, 1) for width in WIDTHS)
        self.draw = nn.Conv2d(_MERGED, len(THINGS) + 1, 3, padding=1)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, frames: Tensor) -> tuple[Tensor, list[Tensor]]:
        """From uint8 [N, H, W, 3], the masks' logits [N, 4, H / CELL, W / CELL], and each level's output."""
        seen, levels = frames.permute(0, 3, 1, 2).float().sub_(115).div_(64), []
        for level in self.levels:
            levels.append(seen := level(seen))
        merged = self.sideways[2](levels[2])
        for index in (1, 0):
            merged = functional.interpolate(merged, scale_factor=2.0) + self.sideways[index](levels[index])
        return self.draw(merged.relu()), levels


def coverage(frames: NDArray[np.uint8]) -> NDArray[np.float32]:
    """[N, 4, H / CELL, W / CELL] the share of each cell that each thing fills, from labelled frames."""
    count, height, width = frames.shape[:3]
    table = np.zeros((256, 1, 4), np.uint8)
    table[:, 0, -1] = 255
    table[list(THINGS), 0] = 255 * np.eye(4)[:-1]
    labels = cv2.cvtColor(cv2.extractChannel(frames.reshape(-1, width, 4), 3), cv2.COLOR_GRAY2RGB)
    filled = cv2.LUT(cv2.merge([labels, labels[..., 0]]), table)
    cells = cv2.resize(filled, (width // CELL, count * height // CELL), interpolation=cv2.INTER_AREA)
    return np.divide(cells.reshape(count, height // CELL, -1, 4).transpose(0, 3, 1, 2), 255, dtype=np.float32)


def mask_loss(logits: Tensor, frames: NDArray[np.uint8]) -> Tensor:
    """The cross-entropy of `FrameEncoder`'s masks against the labels in `frames`."""
    target = torch.from_numpy(coverage(frames)).to(logits.device)
    return functional.cross_entropy(logits.contiguous(), target.contiguous())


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
        """Learn from held-out clips, some of them augmented."""
        self.usual.copy_(torch.stack(list(layouts)).mean(dim=0))
        self.furthest.copy_(_MARGIN * torch.stack([self.distance(one) for one in layouts]).quantile(0.98))

    def distance(self, layout: Tensor) -> Tensor:
        """From 0 to 1: the share of arm that is out of place, on average over the cameras."""
        pairs = zip(layout.split(self._cells), self.usual.split(self._cells), strict=True)
        return torch.stack([(a - b).abs().sum() / ((a + b).sum() + 1) for a, b in pairs]).mean()

    def is_familiar(self, layout: Tensor) -> bool:
        """Whether it is about as near to the usual one as the held-out clips were."""
        return bool(self.distance(layout) <= self.furthest)
