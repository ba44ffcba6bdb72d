"""Training the inverse-dynamics model: first to read poses, then to track them, and then calibrating it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from foldline.craft.actions.model import LEVEL, REACH, ActionModel, Inferred, excess_error
from foldline.craft.learning.augmentation import augment, augment_clip
from foldline.craft.learning.encoder import mask_loss
from foldline.craft.learning.frames import Frames
from foldline.craft.learning.optimiser import descend
from foldline.settings import Progress

_INSTANTS_A_STEP, _CLIPS_A_STEP, _STRETCH_OF_A_CLIP = 24, 12, 48
_MASK_WEIGHT = 0.15
_AUGMENTATIONS = 2  # Of each clip, beside the clip as it was filmed
_HONEST_SHARE = 0.98  # Of changes of look, that the second check lets through


@dataclass(frozen=True, kw_only=True, eq=False)
class Filmed:
    """Frames of N instants, and the truth about them."""

    frames: Frames
    motion: NDArray[np.float32]
    """[N, 2 S]: each instant's action, and then its state."""


def standardise(
    model: ActionModel, motions: Sequence[NDArray[np.float32]], units: NDArray[np.floating]
) -> None:
    """Take the columns' middles and spreads from `motions`. `units` [2 S] is each one's per radian."""
    values = np.concatenate(motions)
    # A joint that hardly moves would otherwise count for more than one that does.
    spread = np.maximum(values.std(axis=0), 0.15 * units)
    model.network.middle.copy_(torch.from_numpy(values.mean(axis=0)))
    model.network.spread.copy_(torch.from_numpy(spread))


def _standard(model: ActionModel, motion: NDArray[np.float32]) -> NDArray[np.float32]:
    return (motion - model.network.middle.cpu().numpy()) / model.network.spread.cpu().numpy()


def _laplace_loss(values: Tensor, log_errors: Tensor, true: Tensor) -> Tensor:
    """The error is learned apart from the value, or hard frames would be given up on."""
    errors = (values - true).abs()
    return errors.mean() + 0.02 * (errors.detach() * (-log_errors).exp() + log_errors).mean()


def train_reader(
    model: ActionModel, stills: Filmed, steps: int, rng: np.random.Generator, progress: Progress | None = None
) -> None:
    """Learn each instant's state from its pictures."""
    reader, device = model.network.reader, model.device
    states = torch.from_numpy(np.hsplit(_standard(model, stills.motion), 2)[1]).to(device)

    def loss() -> Tensor:
        chosen = rng.integers(len(states), size=_INSTANTS_A_STEP)
        batch = [stills.frames[key][chosen] for key in model.card.views]
        poses, log_errors, masks = reader([torch.from_numpy(augment(each, rng)).to(device) for each in batch])
        drawing = torch.stack([mask_loss(*pair) for pair in zip(masks, batch, strict=True)]).sum()
        return _laplace_loss(poses, log_errors, states[chosen]) + _MASK_WEIGHT * drawing

    descend(reader, loss, steps, rate=0.006, decay=0.05, progress=progress)


def misreadings(model: ActionModel, clip: Filmed, rng: np.random.Generator) -> list[NDArray[np.float32]]:
    """For several looks of `clip`, [T, 2 S]: the reader's errors, and the logs of those that it expected."""
    true = np.hsplit(_standard(model, clip.motion), 2)[1]
    readings = [model.read_poses(frames) for frames in _looks(clip.frames, rng)]
    return [np.hstack([poses - true, log_errors]) for poses, log_errors, _ in readings]


def train_tracker(
    model: ActionModel,
    motions: Sequence[NDArray[np.float32]],
    errors: Sequence[NDArray[np.float32]],
    steps: int,
    rng: np.random.Generator,
    progress: Progress | None = None,
) -> None:
    """Learn actions from poses. Any episode's states take any clip's `misreadings`, so few are filmed."""
    tracker, standard = model.network.tracker, [_standard(model, motion) for motion in motions]

    def example() -> NDArray[np.float32]:
        true, error = standard[rng.integers(len(standard))], errors[int(rng.integers(len(errors)))]
        error = error[np.linspace(0, len(error) - 1, len(true)).round().astype(int)]
        # Clips start and stop anywhere, so a stretch may run past either end, where the motion stands still.
        first = rng.integers(-_STRETCH_OF_A_CLIP // 4, max(len(true) - 3 * _STRETCH_OF_A_CLIP // 4, 1))
        return np.hstack([true, error])[np.clip(first + np.arange(_STRETCH_OF_A_CLIP), 0, len(true) - 1)]

    def loss() -> Tensor:
        batch = torch.from_numpy(np.stack([example() for _ in range(_CLIPS_A_STEP)])).to(model.device)
        actions, states, error, log_errors = batch.chunk(4, dim=2)
        error = error * error.new_tensor(rng.uniform(0.7, 1.5, (_CLIPS_A_STEP, 1, 1)))
        error = error * error.new_tensor(rng.choice([-1, 1], (_CLIPS_A_STEP, 1, 1)))
        values, widths = tracker(states + error, log_errors)
        return _laplace_loss(values, widths, torch.cat([actions, states], dim=2))

    descend(tracker, loss, steps, rate=0.005, decay=0.1, progress=progress)


def calibrate(
    model: ActionModel, pairs: Sequence[tuple[Filmed, Filmed]], rate: float, rng: np.random.Generator
) -> None:
    """Set the deviations and the thresholds, from two looks of each held-out episode, at `rate` Hz."""
    layouts = []

    def infer(frames: Frames) -> Inferred:
        poses, log_errors, layout = model.read_poses(frames)
        layouts.append(layout)
        return model.as_inferred(*model.track(poses, log_errors), layout)

    clips = [clip for pair in pairs for clip in pair]
    tracks = [model.track(*model.read_poses(clip.frames)[:2]) for clip in clips]
    missed = [
        np.abs(values - clip.motion) / width for clip, (values, width) in zip(clips, tracks, strict=True)
    ]
    widening = (
        np.maximum(np.quantile(np.concatenate(missed), LEVEL, axis=0) / REACH, 1e-6) * model.card.widening
    )
    model.card = model.card.model_copy(update={"widening": tuple(widening.tolist())})

    honest = []
    for plain, other in pairs:
        before, actions = infer(plain.frames), np.hsplit(plain.motion, 2)[0]
        for after in map(infer, _looks(other.frames, rng)):
            honest.append(excess_error(after, before, actions, rate))
    model.network.layout.fit(layouts)
    limit = float(np.quantile(honest, _HONEST_SHARE, method="higher"))
    model.card = model.card.model_copy(update={"most_disagreement": limit})


def _looks(frames: Frames, rng: np.random.Generator) -> list[Frames]:
    return [frames, *(augment_clip(frames, rng) for _ in range(_AUGMENTATIONS))]
