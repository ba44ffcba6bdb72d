"""A small policy that sees only the cameras and the joints, and predicts the next second's actions at once.

It learns from a LeRobot dataset, with no labels but the episodes' own joints. Its locators find each hand's
next grasp and release in the pictures, and a controller like the keypoint policy's steers to them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from foldline.craft.learning.folder import Card, load_weights, read_card, save_model
from foldline.craft.learning.frames import Frames, View, shrink
from foldline.datasets import JointMap, Schema
from foldline.datasets.episode import STATE
from foldline.datasets.joint_map import DerivedColumn, JointColumn
from foldline.evaluation.learning.chunks import Controller, Plans
from foldline.evaluation.learning.experience import Array
from foldline.evaluation.learning.grasps import closed_rows, closings, latest
from foldline.evaluation.learning.locators import (
    Calibration,
    FixedLocator,
    SlackLocator,
    WristLocator,
    heading,
    span,
)
from foldline.evaluation.observations import Observation
from foldline.sim1.arrays import Floats
from foldline.sim1.motion.ik import solve_joints
from foldline.sim1.motion.poses import GAP, HEIGHT, POSITION, poses_of, turn_in_world
from foldline.sim1.rigs import Rig
from foldline.sim1.rigs.description import Base

FIXED_ERROR, _WRIST_ERROR = 0.025, 0.003  # m by which the locators are likely to be off
_WITH_DISTANCE, _FAR = (
    0.08,
    0.2,
)  # A wrist camera's grows by this share of its distance, and faster beyond so many m.
_NEAR = 0.03  # m within which an offset is felt in proportion
_READS = 42  # For each arm


class ImagePolicyCard(Card):
    """What it reads and sends."""

    kind: Literal["policy"] = "policy"
    format_version: int = 3
    state_names: tuple[str, ...] = Field(min_length=1, max_length=200)
    fps: float = Field(gt=0)
    chunk: int = Field(ge=1, le=1000)
    views: dict[str, View] = Field(max_length=16)
    """By camera key."""
    calibrations: dict[str, Calibration]
    """Likewise."""
    bases: dict[str, Base] = Field(min_length=1, max_length=2)
    joints: tuple[JointColumn, ...] = Field(min_length=1, max_length=200)
    derived: tuple[DerivedColumn, ...] = ()
    """These three are the training data's. The policy keeps them, wherever it runs."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Estimate:
    """Each hand's goals in the table frame. Tensors begin [N, arms]."""

    grasp: Tensor
    turn: Tensor
    """The grasp's `heading`."""
    error: Tensor
    """[1] m by which the grasp is likely to be off."""
    release: Tensor
    will_grasp: Tensor
    """A chance."""
    span: Tensor
    """[N] m between two hands that hold the object, as they let go."""


class ImagePolicy(nn.Module):
    """Its chunks are of the hands' poses, which inverse kinematics turns into the rig's joints."""

    thresholds: Tensor

    def __init__(self, card: ImagePolicyCard) -> None:
        super().__init__()
        self.card, arms = card, len(card.bases)
        wrists = {key: one for key, one in card.calibrations.items() if one.arm is not None}
        self.fixed = FixedLocator(
            {key: one for key, one in card.calibrations.items() if key not in wrists}, arms
        )
        self.wrist = WristLocator(wrists)
        self.slack = SlackLocator(len(wrists))
        self.controller = Controller(_READS * arms, card.chunk * 7 * arms)
        self.register_buffer("thresholds", torch.zeros(2, arms))

    def as_filmed(self, rig: Rig, state: Array, rows: Sequence[int] | slice = slice(None)) -> Tensor:
        """[rows, arms, 4, 4] each hand's pose when its camera took these rows' frames, which come late."""
        cameras, arms = self.wrist.cameras.values(), range(len(rig.arms))
        late = [np.mean([one.latency for one in cameras if one.arm == arm] or 0) for arm in arms]
        every, lags = np.arange(len(state)), self.card.fps * np.repeat(late, len(rig.joints) // len(arms))
        joints = [np.interp(every[rows] - lag, every, own) for lag, own in zip(lags, state.T, strict=True)]
        return hand_poses(rig, np.column_stack(joints))

    @torch.no_grad()
    def locate(self, hand_in_world: Tensor, frames: Frames) -> Estimate:
        """A wrist camera counts for more as its hand comes closer. The hands are `as_filmed`."""
        pictures = {key: torch.from_numpy(frames[key]) for key in self.card.views}
        views = [pictures[key] for key in self.fixed.cameras]
        expected, turn, release, odds = self.fixed(len(hand_in_world), views)
        trust = torch.full((*odds.shape, 1), FIXED_ERROR**-2)
        sums = trust * torch.cat([expected, turn], dim=2)
        for key, camera in self.wrist.cameras.items():
            hand = hand_in_world[:, camera.arm]
            grasp, turn, chance = self.wrist(key, pictures[key], hand, expected[:, camera.arm])
            away = (grasp - hand[:, :3, 3]).norm(dim=1)
            own = (chance**2 / (_WRIST_ERROR + _WITH_DISTANCE * away * (1 + away / _FAR)) ** 2)[:, None]
            sums[:, camera.arm] += own * torch.cat([grasp, turn], dim=1)
            trust[:, camera.arm] += own
        grasp, turn = (sums / trust).split([3, 2], dim=2)
        pulls = self.wrist.along_the_pull(hand_in_world)
        slack = self.slack(len(grasp), [(pictures[key], own) for key, own in pulls.items()])
        return Estimate(
            grasp=grasp,
            turn=turn,
            error=trust**-0.5,
            release=release,
            will_grasp=odds.sigmoid(),
            span=span(hand_in_world[..., :3, 3]) + slack,
        )

    def history(self, rig: Rig, state: Array) -> Tensor:
        """[T, arms, 5] whether each hand is closed, how often it has grasped, and where it last did."""
        closed = closed_rows(state[:, rig.grippers], self.thresholds.numpy())
        rows, where = np.unique(latest(grasps := closings(closed)), return_inverse=True)
        places = rig.pinch_poses(state[rows])[where.reshape(closed.shape), range(len(rig.arms)), :3, 3]
        return torch.tensor(
            np.dstack([closed, grasps.cumsum(axis=0).clip(max=3), places]), dtype=torch.float32
        )

    def predict(self, rig: Rig, state: Array, frames: Frames, rows: Sequence[int]) -> Array:
        """[rows, chunk, J] the actions from each of these rows of an episode on. `frames` are theirs."""
        now = state[rows]
        poses, goals = poses_of(rig, now), self.locate(self.as_filmed(rig, state, rows), frames)
        moves = self.controller.predict(controller_inputs(rig, poses, self.history(rig, state)[rows], goals))
        paths = moves.reshape(len(now), self.card.chunk, -1, 7) + origin(poses)
        return np.array(
            [solve_joints(rig, *pair, self.card.fps)[0] for pair in zip(now, paths, strict=True)], np.float32
        )

    def save(self, folder: Path) -> None:
        """Write or replace `folder`."""
        save_model(folder, self.card, self)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read what `save` wrote."""
        policy = cls(read_card(folder, ImagePolicyCard))
        load_weights(folder, policy)
        return policy


def hand_poses(rig: Rig, joints: Array) -> Tensor:
    """[T, arms, 4, 4]."""
    return torch.tensor(rig.pinch_poses(joints), dtype=torch.float32)


def origin(poses: Floats) -> Floats:
    """[N, 1, arms, 7] what a chunk is counted from. Heights and gaps are given outright."""
    return np.asarray(poses * ~np.isin(range(7), (HEIGHT, GAP)))[:, None]


def controller_inputs(rig: Rig, poses: Floats, history: Tensor, goals: Estimate) -> Tensor:
    """[N, ...] all that the controller reads. Each hand's pose comes first."""
    bases = [hand.base for hand in rig.hands(rig.start)]
    axes = [
        turn_in_world(own, base).apply((0, 1, 0))
        for own, base in zip(poses.swapaxes(0, 1), bases, strict=True)
    ]
    own, now = heading(torch.tensor(np.stack(axes, axis=1)).float()), torch.tensor(poses).float()
    place, (closed, grasps, last) = now[..., POSITION], history.split([1, 1, 3], dim=2)
    again = torch.where(grasps > 0, goals.will_grasp[..., None], 1)
    ahead = torch.cat([_felt(goals.grasp - place), _turn(own, goals.turn)], dim=2)
    other = place.flip(1) - place
    apart = other.norm(dim=2, keepdim=True)
    parts = [
        now,
        torch.tanh(place[..., HEIGHT, None] / _NEAR),
        ahead * again * (1 - closed),
        _felt(goals.release - place) * closed,
        _felt(last - place) * (grasps > 0),
        torch.cat(
            [
                _felt(goals.span[:, None, None] - apart) * closed.flip(1),
                other / (apart + 1e-6),
                _turn(own, heading(other)),
                apart - (last.flip(1) - last).norm(dim=2, keepdim=True),
            ],
            dim=2,
        )
        * closed,
        torch.cat([closed, grasps, grasps > 0, again, again * closed, again * (grasps > 0)], dim=2),
    ]
    return torch.cat([part.flatten(1) for part in parts], dim=1)


def _turn(start: Tensor, end: Tensor) -> Tensor:
    """The `heading` of one from the other."""
    return torch.view_as_real(torch.complex(*end.unbind(-1)) * torch.complex(*start.unbind(-1)).conj())


def _felt(offset: Tensor) -> Tensor:
    return torch.cat([offset, offset / (offset.square().sum(dim=2, keepdim=True) + _NEAR**2).sqrt()], dim=2)


class ImageActor:
    """The policy at work, on a robot with `rig`'s arms and these columns."""

    def __init__(self, policy: ImagePolicy, rig: Rig, schema: Schema) -> None:
        self._policy, card = policy, policy.card
        self._rig = Rig(rig.arm, rig.setup.with_bases(card.bases))
        self._columns = JointMap.build(card.joints, schema, rig.joints, card.derived)
        self.begin("")

    def begin(self, instruction: str) -> None:
        """Forget the last episode."""
        self._plans = Plans(self._policy.card.fps)
        self._states: list[Array] = []

    def __call__(self, observation: Observation) -> Array:
        self._states.append(self._columns.state.to_rig(observation[STATE][None])[0])
        if self._plans.due:
            frames = {key: shrink([observation[key]], view) for key, view in self._policy.card.views.items()}
            self._plans.add(self._policy.predict(self._rig, np.array(self._states), frames, [-1])[0])
        return np.asarray(self._columns.action.to_dataset(self._plans.next_action()[None])[0])
