"""A small policy that predicts the next second's actions at once, from the joints and the keypoints."""

from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from foldline.craft.learning.folder import Card, load_weights, read_card, save_model
from foldline.craft.learning.optimiser import seeded
from foldline.datasets import JointMap
from foldline.datasets.episode import STATE
from foldline.evaluation.learning import state as information
from foldline.evaluation.learning.chunks import CHUNK, Controller, Plans, rows_ahead
from foldline.evaluation.learning.experience import LENGTHS, Array, Experience, lengths_of
from foldline.evaluation.learning.state import StateEncoder
from foldline.evaluation.observations import KEYPOINTS, SEEN, Observation
from foldline.jobs.job import Job
from foldline.settings import Progress
from foldline.sim1.rigs import Rig
from foldline.sim1.sensors.keypoints import COUNT

_NEAR = 0.04  # m within which a keypoint's offset from a hand is felt in proportion
_JOINT_JITTER, _GRIPPER_JITTER, _POINT_JITTER = 0.05, 0.02, 0.002  # rad; of its travel; m
_NOTHING = torch.zeros(0)
_STACKED = (0.3, 0.6, 0.9)  # s before the present


class PolicyCard(Card):
    """What a policy reads and sends."""

    kind: Literal["policy"] = "policy"
    format_version: int = 3
    """1 reads no lengths. 2 is the image policy's."""
    state_names: tuple[str, ...] = Field(min_length=1, max_length=200)
    fps: float = Field(gt=0)
    chunk: int = Field(ge=1, le=1000)
    """Actions in one prediction."""
    encoder: information.StateCard | None = None
    arms: int = Field(2, ge=1, le=2)
    earlier: tuple[Annotated[int, Field(ge=1, le=10_000)], ...] = Field((), max_length=100)
    """How many frames before the present each stacked one is."""


def features(card: PolicyCard, rig: Rig, joints: Array, points: Array) -> Array:
    """[T, ...] the joints and the keypoints, and what follows from them by geometry.

    That is the hands' poses, the points as seen from each hand and about the line between them, and how
    much longer than that line the object is.
    """
    pinches = rig.pinch_poses(joints)[:, :, :3]
    hands = pinches[..., 3]
    offsets = points[:, None] - hands[:, :, None]
    line = (hands[:, -1] - hands[:, 0])[:, None] @ (1, 1j, 0)  # With one hand it is 0, along the table's x.
    about = (points - hands.mean(axis=1, keepdims=True)) @ (1, 1j, 0) * np.exp(-1j * np.angle(line))
    aside = about.imag / np.hypot(about.imag, _NEAR / 2)
    felt = offsets / np.hypot(np.linalg.norm(offsets, axis=3, keepdims=True), _NEAR)
    parts: list[np.ndarray] = [
        joints,
        points,
        pinches[..., [0, 1, 3]],
        felt,
        np.abs(line),
        about.real,
        aside,
        np.abs(aside),
    ]
    if card.format_version > 1:
        slack = (lengths := lengths_of(points))[:, -1:] - np.abs(line) - _NEAR
        parts += [lengths, slack / np.hypot(slack, _NEAR)]
    return np.hstack([part.reshape(len(joints), -1) for part in parts]).astype(np.float32)


def earlier_frames(card: PolicyCard, joints: Array, points: Array, seen: np.ndarray) -> Array:
    """[T, ...] the readings that are stacked. The first frame stands in for any before it."""
    rows = (np.arange(len(joints))[:, None] - np.array(card.earlier, int)).clip(0)
    parts = joints[rows], points[rows].reshape(*rows.shape, 3 * COUNT), seen[rows]
    return np.concatenate(parts, axis=2, dtype=np.float32).reshape(len(joints), -1)


def origin(rig: Rig, joints: Array) -> Array:
    """[T, 1, J] what a chunk is counted from: each arm joint's reading, and a closed gripper."""
    return np.asarray(joints * ~np.isin(np.arange(joints.shape[1]), rig.grippers))[:, None]


def jittered(rig: Rig, joints: Array, rng: np.random.Generator) -> Array:
    """Learning from these teaches a policy to steer back to the recorded path."""
    spread = np.where(np.isin(range(len(rig.joints)), rig.grippers), _GRIPPER_JITTER, _JOINT_JITTER)
    return rng.normal(joints, spread).astype(np.float32)


class Policy(Controller):
    """It works in the rig's joints."""

    def __init__(self, card: PolicyCard) -> None:
        joints, encoder = len(card.state_names), card.encoder and information.StateEncoder(card.encoder)
        reads = (
            joints + 6 * COUNT + card.arms * (9 + 3 * COUNT) + 1 + (LENGTHS + 1) * (card.format_version > 1)
        )
        if encoder:
            reads += reads + 1 if encoder.foresees else information.SIZE
        super().__init__(reads + len(card.earlier) * (joints + 4 * COUNT), card.chunk * joints)
        self.card, self.encoder = card, encoder

    def inputs_from(self, rig: Rig, joints: Array, points: Array, values: Tensor, readings: Tensor) -> Array:
        """[T, ...] all that it reads but the stacked frames. The last two are any encoder's."""
        parts = [features(self.card, rig, joints, points)]
        if self.encoder and self.encoder.foresees:
            with torch.no_grad():
                moves, progress = self.encoder.foresee(values, readings), self.encoder.progress(values)
            parts += [features(self.card, rig, joints, points + moves.numpy()), progress.numpy()]
        elif self.encoder:
            parts.append(values.numpy())
        return np.hstack(parts)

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


class ChunkActor:
    """The policy at work."""

    def __init__(self, policy: Policy, rig: Rig, joint_map: JointMap) -> None:
        self._policy, self._rig, self._joint_map = policy, rig, joint_map
        self.begin("")

    def begin(self, instruction: str) -> None:
        """Forget the last episode."""
        self._plans, self._sent = Plans(self._policy.card.fps), np.zeros(len(self._rig.joints), np.float32)
        self._memory: Tensor | None = None
        self._recent = deque[tuple[Array, ...]](maxlen=1 + max(self._policy.card.earlier, default=0))

    @torch.no_grad()
    def __call__(self, observation: Observation) -> Array:
        state, points, seen = (observation[key][None] for key in (STATE, KEYPOINTS, SEEN))
        policy, values, readings = self._policy, _NOTHING, _NOTHING
        if policy.encoder:
            readings = policy.encoder.readings(state, self._sent[None], points, seen)
            (values,), self._memory = policy.encoder(readings[None], self._memory)
        self._recent.append((joints := self._joint_map.state.to_rig(state), points, seen))
        if self._plans.due:
            stack = earlier_frames(policy.card, *map(np.concatenate, zip(*self._recent, strict=True)))[-1:]
            inputs = torch.from_numpy(
                np.hstack([policy.inputs_from(self._rig, joints, points, values, readings), stack])
            )
            self._plans.add(
                policy.predict(inputs).reshape(policy.card.chunk, -1) + origin(self._rig, joints)[0]
            )
        self._sent = self._joint_map.action.to_dataset(self._plans.next_action()[None])[0]
        return self._sent


def train_policy(
    job: Job,
    parts: Sequence[Sequence[Experience]],
    encoder: StateEncoder | None = None,
    *,
    stacked: bool = False,
    steps: int,
    seed: int = 0,
    progress: Progress | None = None,
) -> Policy:
    """Each part, in the job's columns, fills an equal share of every batch. `encoder` stays as it is."""
    rig, schema, rng = Rig(job.recipe.rig, job.recipe.setup), job.schema, np.random.default_rng(seed)
    chunk = round(CHUNK * schema.fps)
    card = PolicyCard(
        state_names=schema.state_names,
        fps=schema.fps,
        chunk=chunk,
        encoder=encoder and encoder.card,
        arms=len(rig.arms),
        earlier=tuple(max(round(seconds * schema.fps), 1) for seconds in _STACKED if stacked),
    )
    with seeded(seed, 1):
        policy = Policy(card)
        policy.encoder = encoder
        examples = [
            _examples(
                part,
                policy.copies(len(parts) * sum(map(len, part)), steps),
                policy,
                rig,
                job.joint_map(rig),
                rng,
            )
            for part in parts
        ]
        inputs, chunks = (torch.cat(each) for each in zip(*examples, strict=True))
        ends = np.cumsum([0, *(len(rows) for rows, _ in examples)])

        def draw(count: int) -> np.ndarray:
            return rng.integers(ends[:-1], ends[1:], (count // len(parts), len(parts))).ravel()

        policy.learn(inputs, chunks, draw, steps, progress)
    return policy


def _examples(
    episodes: Sequence[Experience],
    copies: int,
    policy: Policy,
    rig: Rig,
    joint_map: JointMap,
    rng: np.random.Generator,
) -> tuple[Tensor, Tensor]:
    """Inputs, and the chunk that followed each."""
    inputs, chunks = [], []
    for episode in episodes:
        state, action = joint_map.state.to_rig(episode.state), joint_map.action.to_rig(episode.action)
        ahead = rows_ahead(len(episode), policy.card.chunk)
        values = torch.from_numpy(policy.encoder.encode(episode)) if policy.encoder else _NOTHING
        readings = policy.encoder.readings_of(episode) if policy.encoder else _NOTHING
        for _ in range(copies):
            joints = jittered(rig, state, rng)
            points = rng.normal(episode.points, _POINT_JITTER).astype(np.float32)
            stack = earlier_frames(policy.card, joints, points, episode.seen)
            inputs.append(np.hstack([policy.inputs_from(rig, joints, points, values, readings), stack]))
            chunks.append((action[ahead] - origin(rig, joints)).reshape(len(episode), -1))
    return torch.from_numpy(np.vstack(inputs, dtype=np.float32)), torch.from_numpy(np.vstack(chunks))
