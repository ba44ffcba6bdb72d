"""Inverse dynamics: an instant's pictures give a pose, and the poses around it give an action."""

from collections.abc import Collection, Sequence

import torch
from torch import Tensor, nn

from foldline.craft.learning.encoder import WIDTHS, FrameEncoder, Layout
from foldline.craft.learning.frames import STRIDE, View

_KEYPOINTS, _KEPT, _HIDDEN, _TEMPORAL = 16, 12, 160, 96
_DILATIONS = (1, 2, 4)


class _Camera(nn.Module):
    """Keypoints say finely where things are, and the coarsest features say what they are."""

    def __init__(self, view: View) -> None:
        super().__init__()
        self.eye = FrameEncoder()
        self.heat, self.thin = nn.Conv2d(WIDTHS[1], _KEYPOINTS, 1), nn.Conv2d(WIDTHS[2], _KEPT, 1)
        self.size = 2 * _KEYPOINTS + _KEPT * (view.height // STRIDE) * (view.width // STRIDE)

    def forward(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        masks, (_, middle, coarse) = self.eye(frames)
        grid = torch.cartesian_prod(
            *(torch.linspace(-4, 4, side, device=frames.device) for side in middle.shape[2:])
        )
        keypoints = self.heat(middle).flatten(2).softmax(dim=2) @ grid
        return masks, torch.cat([keypoints.flatten(1), self.thin(coarse).flatten(1)], dim=1)


class PoseReader(nn.Module):
    """From one instant's pictures to its state."""

    def __init__(self, views: Collection[View], columns: int) -> None:
        super().__init__()
        cameras = [_Camera(view) for view in views]
        self.cameras = nn.ModuleList(cameras)
        self.first = nn.Linear(sum(camera.size for camera in cameras), _HIDDEN)
        self.more = nn.Sequential(
            nn.GELU(), nn.Linear(_HIDDEN, _HIDDEN), nn.GELU(), nn.Linear(_HIDDEN, _HIDDEN)
        )
        self.pose, self.error = nn.Linear(_HIDDEN, columns), nn.Linear(_HIDDEN, columns)
        nn.init.zeros_(self.pose.weight)

    def forward(self, frames: Sequence[Tensor]) -> tuple[Tensor, Tensor, list[Tensor]]:
        """Standardised states [N, S], the logs of their expected errors, and each camera's masks."""
        masks, seen = zip(
            *(camera(each) for camera, each in zip(self.cameras, frames, strict=True)), strict=True
        )
        hidden = self.first(torch.cat(seen, dim=1))
        hidden = hidden + self.more(hidden)
        return 0.3 * self.pose(hidden), 0.1 * self.error(hidden) - 2, list(masks)


class Tracker(nn.Module):
    """From poses over time to actions and states. It has no clock, so a late clip gives late actions."""

    def __init__(self, columns: int) -> None:
        super().__init__()
        self.first = nn.Conv1d(3 * columns, _TEMPORAL, 5, padding=2, padding_mode="replicate")
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.GELU(), nn.Conv1d(_TEMPORAL, _TEMPORAL, 3, 1, gap, gap, padding_mode="replicate")
            )
            for gap in _DILATIONS
        )
        self.last = nn.Conv1d(_TEMPORAL, 4 * columns, 1)
        nn.init.zeros_(self.last.weight)

    def forward(self, poses: Tensor, log_errors: Tensor) -> tuple[Tensor, Tensor]:
        """From [N, T, S] to [N, T, 2 S]: each frame's action and then its state, and their errors' logs."""
        moves = poses.diff(dim=1, append=poses[:, -1:])
        hidden = self.first(torch.cat([poses, 4 * moves, log_errors + 2], dim=2).mT)
        for block in self.blocks:
            hidden = hidden + block(hidden)
        change, errors = self.last(hidden).mT.chunk(2, dim=2)
        return poses.repeat(1, 1, 2) + 0.1 * change, 0.3 * errors - 3


class InverseDynamics(nn.Module):
    """All the weights. Actions and states are standardised together, as [T, 2 S]."""

    middle: Tensor
    spread: Tensor

    def __init__(self, views: Collection[View], columns: int) -> None:
        super().__init__()
        self.reader, self.tracker = PoseReader(views, columns), Tracker(columns)
        self.layout = Layout(views)
        self.register_buffer("middle", torch.zeros(2 * columns))
        self.register_buffer("spread", torch.ones(2 * columns))
