"""Training the discriminator: first to see the object and the arms, and then to judge by their shapes."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from foldline.craft.discriminator.model import FRAMES, Discriminator
from foldline.craft.discriminator.roc import assess, threshold_for
from foldline.craft.learning.augmentation import augment, augment_clip
from foldline.craft.learning.encoder import mask_loss
from foldline.craft.learning.frames import Frames
from foldline.craft.learning.optimiser import descend
from foldline.settings import Progress

_FRAMES_A_STEP = {True: 16, False: 8}  # From a fixed camera, which says most, and from a wrist


def train_segmentation(
    model: Discriminator,
    clips: Sequence[Frames],
    steps: int,
    rng: np.random.Generator,
    progress: Progress | None = None,
) -> None:
    """Learn to draw the masks of labelled `clips`."""

    def loss() -> Tensor:
        losses = []
        for eye, (key, view) in zip(model.network.eyes, model.card.views.items(), strict=True):
            chosen = rng.integers([len(clips), FRAMES], size=(_FRAMES_A_STEP[view.fixed], 2))
            batch = np.stack([clips[clip][key][row] for clip, row in chosen])
            losses.append(mask_loss(eye(torch.from_numpy(augment(batch, rng)).to(model.device))[0], batch))
        return torch.stack(losses).sum()

    descend(model.network.eyes, loss, steps, rate=0.012, progress=progress)


def train_judge(model: Discriminator, clips: Iterable[Frames], reasons: Sequence[str | None]) -> None:
    """Learn verdicts. `reasons` has each clip's reason for rejection, or None."""
    shapes = torch.stack([model.shapes(clip)[0] for clip in clips])
    model.network.judge.fit(shapes, torch.tensor([reason is None for reason in reasons], device=model.device))


def calibrate(
    model: Discriminator, clips: Iterable[Frames], reasons: Sequence[str | None], rng: np.random.Generator
) -> None:
    """Score held-out labelled `clips`, and set the thresholds from them."""
    scores, layouts = [], []
    for clip in clips:
        scores.append(model.judge_frames(clip).score)
        layouts.append(model.shapes(augment_clip(clip, rng))[1])
    model.network.layout.fit(layouts)
    threshold = threshold_for(scores, reasons)
    found = {"threshold": threshold, "held_out": assess(scores, reasons, threshold)}
    model.card = model.card.model_copy(update=found)
