"""A trained inverse-dynamics model, what it says of a clip, and its accuracy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat, model_validator
from scipy.ndimage import uniform_filter1d
from torch import Tensor

from foldline.craft.actions.network import InverseDynamics
from foldline.craft.learning.encoder import arm_cover
from foldline.craft.learning.folder import Card, load_weights, read_card, save_model
from foldline.craft.learning.frames import Frames, View, common_length, read_frames
from foldline.datasets import Video
from foldline.errors import BadInput
from foldline.settings import Settings

LEVEL = 0.9
"""The share of true values that an interval should hold."""
REACH = 1.645
"""Deviations to either side, for that interval."""

Motion = NDArray[np.floating]
"""[T, columns]."""


KIND = "actions"

_RATE = 10  # Hz, about, at which the tracker works
_WINDOW = 1.0  # s over which a disagreement must last
_FRAMES_AT_ONCE = 64


class Accuracy(Settings):
    """Mean absolute errors over held-out episodes' frames, for each action column in its own unit."""

    episodes: int
    error: tuple[float, ...]
    baseline: tuple[float, ...]
    """The mean trajectory's."""
    coverage: float
    """The share of true actions within `REACH` deviations."""
    ratio: float
    """The error over the baseline, each summed over the columns in the rig's units, so that they add up."""


def mean_trajectory(episodes: Sequence[Motion], length: int) -> Motion:
    """[length, columns] the mean of `episodes`, each at the same share of its own length."""
    shares = np.linspace(0, 1, length)
    stretched = [
        [np.interp(shares, np.linspace(0, 1, len(one)), column) for column in one.T] for one in episodes
    ]
    return np.asarray(np.mean(stretched, axis=0).T)


def measure_accuracy(
    true: Sequence[Motion],
    inferred: Sequence[Motion],
    deviations: Sequence[Motion],
    training: Sequence[Motion],
    units: NDArray[np.floating],
) -> Accuracy:
    """Each of the first three has an array for each held-out episode. `units` is each column's per radian."""
    errors = np.abs(np.concatenate(inferred) - np.concatenate(true))
    baseline = np.abs(np.concatenate([mean_trajectory(training, len(one)) - one for one in true])).mean(
        axis=0
    )
    return Accuracy(
        episodes=len(true),
        error=errors.mean(axis=0).tolist(),
        baseline=baseline.tolist(),
        coverage=float((errors <= REACH * np.concatenate(deviations)).mean()),
        ratio=float((errors.mean(axis=0) / units).sum() / max((baseline / units).sum(), 1e-12)),
    )


class ActionCard(Card):
    """`model.json`."""

    kind: str = KIND
    format_version: int = 1
    views: Annotated[dict[str, View], Field(min_length=1)]
    fps: float = Field(ge=1, le=1000)
    robot_type: str | None
    state_names: tuple[str, ...]
    action_names: tuple[str, ...]
    widening: tuple[PositiveFloat, ...]
    """For each action column and then each state column, from the network's own error to a deviation."""
    most_disagreement: float = 0.0
    seed: int
    steps: int
    trained_on: int
    calibrated_on: int
    held_out: Accuracy | None = None

    @model_validator(mode="after")
    def _columns_agree(self) -> Self:
        if not len(self.widening) == 2 * len(self.state_names) == 2 * len(self.action_names) > 0:
            raise ValueError("state_names, action_names and widening do not agree in length")
        return self


@dataclass(frozen=True, kw_only=True, eq=False)
class Inferred:
    """One clip's motion. Each array is [T, columns], in the units of the runs that it learned from."""

    actions: NDArray[np.float32]
    deviations: NDArray[np.float32]
    """Calibrated as a normal's: 90% of true actions lie within 1.645 of these of `actions`."""
    states: NDArray[np.float32]
    state_deviations: NDArray[np.float32]
    familiar: bool
    """Whether the arms are seen about where they usually are. If not, no figure here holds."""


def tracked_rows(length: int, fps: float) -> list[int]:
    """The rows that the tracker works on, of a clip at the model's own rate. The last may be nearer."""
    gap = max(round(fps / _RATE), 1)
    return [min(row, length - 1) for row in range(0, length + gap - 1, gap)]


class ActionModel:
    """Infers actions from the video of the cameras in `card.views`."""

    def __init__(
        self, card: ActionCard, network: InverseDynamics, device: torch.device | None = None
    ) -> None:
        self.card, self.device = card, device or torch.device("cpu")
        self.network = network.to(self.device).eval()

    @classmethod
    def load(cls, folder: Path | str, device: torch.device | None = None) -> Self:
        """Read what `foldline actions train` wrote."""
        card = read_card(Path(folder), ActionCard)
        with torch.random.fork_rng(devices=[]):
            network = InverseDynamics(card.views.values(), len(card.state_names))
        load_weights(Path(folder), network)
        return cls(card, network, device)

    def save(self, folder: Path) -> None:
        """Write or replace `folder`."""
        save_model(folder, self.card, self.network)

    def infer(self, videos: Mapping[str, Video], fps: float | None = None) -> Inferred:
        """The motion in one episode's `videos`, by camera key. `fps` is theirs, if it is not the model's."""
        length, own = common_length(videos, self.card.views), self.card.fps
        times, step = np.arange(length) / (fps or own), max(round(own / _RATE), 1) / own
        tracked = np.minimum(step * np.arange(np.ceil(times[-1] / step - 1e-6) + 1), times[-1])
        poses, log_errors, layout = self.read_poses(read_frames(videos, self.card.views))
        values, deviations = self.track(*(resample(each, times, tracked) for each in (poses, log_errors)))
        return self.as_inferred(
            resample(values, tracked, times), resample(deviations, tracked, times), layout
        )

    def disagreement(
        self,
        restyled: Mapping[str, Video],
        plain: Mapping[str, Video],
        actions: NDArray[np.floating],
        fps: float | None = None,
    ) -> float:
        """How much further from `actions` [T, A] the restyled videos read than the plain, in deviations.

        A camera that `restyled` lacks is taken from `plain`.
        """
        before, after = self.infer(plain, fps), self.infer({**plain, **restyled}, fps)
        if not actions.shape == before.actions.shape == after.actions.shape:
            raise BadInput(
                f"The actions are {list(actions.shape)}, but the plain and the restyled video give "
                f"{list(before.actions.shape)} and {list(after.actions.shape)}. Give one episode's."
            )
        return excess_error(after, before, actions, fps or self.card.fps)

    def disagrees(
        self,
        restyled: Mapping[str, Video],
        plain: Mapping[str, Video],
        actions: NDArray[np.floating],
        fps: float | None = None,
    ) -> bool:
        """Whether `disagreement` is beyond what a change of look alone gave on held-out episodes."""
        return not self.disagreement(restyled, plain, actions, fps) <= self.card.most_disagreement

    @torch.no_grad()
    def read_poses(self, frames: Frames) -> tuple[NDArray[np.float32], NDArray[np.float32], Tensor]:
        """Each instant's standardised state and the log of its error, both [T, S], and the layout."""
        views, parts, covers = self.card.views, [], []
        chunks = [torch.from_numpy(frames[key][..., :3].copy()).split(_FRAMES_AT_ONCE) for key in views]
        for chunk in zip(*chunks, strict=True):
            poses, log_errors, masks = self.network.reader([each.to(self.device) for each in chunk])
            parts.append(torch.stack([poses, log_errors]).cpu().numpy())
            covers.append(arm_cover(masks).sum(dim=0))
        poses, log_errors = np.concatenate(parts, axis=1)
        return poses, log_errors, torch.stack(covers).sum(dim=0) / len(poses)

    @torch.no_grad()
    def track(
        self, poses: NDArray[np.float32], log_errors: NDArray[np.float32]
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Actions and states [T, 2 S] in the dataset's units, and their deviations, at the tracker's rate."""
        network = self.network
        given: list[Tensor] = [torch.from_numpy(each)[None].to(self.device) for each in (poses, log_errors)]
        values, errors = (each[0] for each in network.tracker(*given))
        deviations = (
            errors.clamp(-10, 3).exp() * network.spread * network.spread.new_tensor(self.card.widening)
        )
        return (network.middle + network.spread * values).cpu().numpy(), deviations.cpu().numpy()

    def as_inferred(
        self, values: NDArray[np.float32], deviations: NDArray[np.float32], layout: Tensor
    ) -> Inferred:
        """What `track` gives, by name."""
        (actions, states), (of_actions, of_states) = np.hsplit(values, 2), np.hsplit(deviations, 2)
        return Inferred(
            actions=actions,
            deviations=of_actions,
            states=states,
            state_deviations=of_states,
            familiar=self.network.layout.is_familiar(layout),
        )


def resample(values: NDArray[np.floating], times: NDArray, wanted: NDArray) -> NDArray[np.float32]:
    """`values` [T, C] at other times, joined by straight lines."""
    return np.stack([np.interp(wanted, times, column) for column in values.T], axis=1).astype(np.float32)


def excess_error(after: Inferred, before: Inferred, actions: NDArray[np.floating], fps: float) -> float:
    """Over the worst second, the mean of what `after` adds to the error of `before`, in deviations."""
    added = np.abs(after.actions - actions) - np.abs(before.actions - actions)
    # A column that stands still has a tiny deviation, which would make much of nothing.
    scale = np.maximum(before.deviations, before.deviations.mean(axis=0))
    return float(uniform_filter1d((added / scale).mean(axis=1), max(round(_WINDOW * fps), 1)).max())
