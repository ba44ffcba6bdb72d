"""A small policy that predicts the next second's actions at once, from the joints and the keypoints."""

from collections import deque
from pathlib import Path
from typing import Literal, Self

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from foldline.craft.learning.folder import Card, load_weights, read_card, save_model
from foldline.datasets import JointMap
from foldline.datasets.lerobot.layout import STATE
from foldline.evaluation.learning import state as information
from foldline.evaluation.learning.experience import Array
from foldline.evaluation.learning.scaling import Scale
from foldline.evaluation.observations import KEYPOINTS, SEEN, Observation
from foldline.sim1.rigs import ARMS, Rig
from foldline.sim1.sensors.keypoints import COUNT

_WIDTH, _DEPTH = 160, 3
_NEAR = 0.04  # m within which a keypoint's offset from a hand is felt in proportion
_REPLAN = 0.2  # s


class PolicyCard(Card):
    """What a policy reads and sends."""

    kind: Literal["policy"] = "policy"
    format_version: int = 1
    state_names: tuple[str, ...] = Field(min_length=1, max_length=200)
    fps: float = Field(gt=0)
    chunk: int = Field(ge=1, le=1000)
    """Actions in one prediction."""
    encoder: information.StateCard | None = None


def features(rig: Rig, joints: Array, points: Array) -> Array:
    """[T, ...] the joints and the keypoints, and what follows from them by geometry.

    That is the hands' poses, the points as seen from each hand, and the points about the line between them.
    """
    pinches = rig.pinch_poses(joints)[:, :, :3]
    hands = pinches[..., 3]
    offsets = points[:, None] - hands[:, :, None]
    line = (hands[:, 1] - hands[:, 0])[:, None] @ (1, 1j, 0)
    about = (points - hands.mean(axis=1, keepdims=True)) @ (1, 1j, 0) * np.exp(-1j * np.angle(line))
    aside = about.imag / np.hypot(about.imag, _NEAR / 2)
    felt = offsets / np.hypot(np.linalg.norm(offsets, axis=3, keepdims=True), _NEAR)
    parts = joints, points, pinches[..., [0, 1, 3]], felt, np.abs(line), about.real, aside, np.abs(aside)
    return np.hstack([part.reshape(len(joints), -1) for part in parts]).astype(np.float32)


def origin(rig: Rig, joints: Array) -> Array:
    """[T, 1, J] what a chunk is counted from: each arm joint's reading, and a closed gripper."""
    return np.asarray(joints * ~np.isin(np.arange(joints.shape[1]), rig.grippers))[:, None]


class Policy(nn.Module):
    """A residual network, which works in the rig's joints."""

    def __init__(self, card: PolicyCard) -> None:
        super().__init__()
        self.card, joints = card, len(card.state_names)
        self.encoder = information.StateEncoder(card.encoder) if card.encoder else None
        reads = (
            joints + 6 * COUNT + len(ARMS) * (9 + 3 * COUNT) + 1 + (information.SIZE if card.encoder else 0)
        )
        self.inputs, self.chunks = Scale(reads), Scale(card.chunk * joints)
        self.layers = nn.Sequential(
            nn.Linear(reads, _WIDTH),
            *(_Block() for _ in range(_DEPTH)),
            nn.Linear(_WIDTH, card.chunk * joints),
        )

    def actor(self, rig: Rig, joint_map: JointMap) -> "ChunkActor":
        """The policy at work on this rig."""
        return ChunkActor(self, rig, joint_map)

    def save(self, folder: Path) -> None:
        """Write or replace `folder`."""
        save_model(folder, self.card, self)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read what `save` wrote."""
        policy = cls(read_card(folder, PolicyCard))
        load_weights(folder, policy)
        return policy


class _Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.change = nn.Sequential(nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, _WIDTH), nn.SiLU())

    def forward(self, values: Tensor) -> Tensor:
        return values + self.change(values)


class ChunkActor:
    """It plans five times a second, and sends the mean of what its plans say for the present frame."""

    def __init__(self, policy: Policy, rig: Rig, joint_map: JointMap) -> None:
        self._policy, self._rig, self._joint_map = policy, rig, joint_map
        self._interval = max(round(_REPLAN * policy.card.fps), 1)
        self.begin("")

    def begin(self, instruction: str) -> None:
        """Forget the last episode."""
        self._plans: list[deque[Array]] = []
        self._frame, self._sent = 0, np.zeros(len(self._rig.joints), np.float32)
        self._memory: Tensor | None = None

    @torch.no_grad()
    def __call__(self, observation: Observation) -> Array:
        state, points, seen = (observation[key][None] for key in (STATE, KEYPOINTS, SEEN))
        policy, remembered = self._policy, torch.zeros(1, 1, 0)
        if policy.encoder:
            readings = information.readings(state, self._sent[None], points, seen)
            remembered, self._memory = policy.encoder(readings[None], self._memory)
        if self._frame % self._interval == 0:
            joints = self._joint_map.state.to_rig(state)
            inputs = torch.cat([torch.from_numpy(features(self._rig, joints, points)), remembered[0]], dim=1)
            chunk = policy.chunks.undo(policy.layers(policy.inputs(inputs))).view(policy.card.chunk, -1)
            self._plans = [*filter(None, self._plans), deque(chunk.numpy() + origin(self._rig, joints)[0])]
        self._frame += 1
        action = np.mean([plan.popleft() for plan in self._plans if plan], axis=0)
        self._sent = self._joint_map.action.to_dataset(action[None])[0]
        return self._sent
