"""Behaviour cloning of a `Policy`."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from foldline.craft.learning.descent import descend, seeded
from foldline.datasets import JointMap
from foldline.evaluation.learning.experience import Experience
from foldline.evaluation.learning.policy import Policy, PolicyCard, features, origin
from foldline.evaluation.learning.state import StateEncoder
from foldline.jobs.job import Job
from foldline.settings import Progress
from foldline.sim1.rigs import Rig

_CHUNK = 1.2  # s
_BATCH, _RATE, _DECAY = 384, 6e-3, 0.3
_JOINT_JITTER, _GRIPPER_JITTER, _POINT_JITTER = 0.006, 0.02, 0.002  # rad; of its travel; m
_ROWS_A_STEP, _MOST_ROWS = 64, 200_000  # Fewer are repeated up to this many, with fresh jitter.


def train_policy(
    job: Job,
    parts: Sequence[Sequence[Experience]],
    encoder: StateEncoder | None = None,
    *,
    steps: int,
    seed: int = 0,
    progress: Progress | None = None,
) -> Policy:
    """Each part, in the job's columns, fills an equal share of every batch. `encoder` stays as it is."""
    rig, schema, rng = Rig(job.recipe.rig, job.recipe.setup), job.schema, np.random.default_rng(seed)
    chunk = round(_CHUNK * schema.fps)
    card = PolicyCard(
        state_names=schema.state_names, fps=schema.fps, chunk=chunk, encoder=encoder and encoder.card
    )
    with seeded(seed, 1):
        policy = Policy(card)
        policy.encoder = encoder
        wanted = min(_ROWS_A_STEP * steps, _MOST_ROWS) / len(parts)
        examples = [_examples(part, wanted, policy, rig, job.joint_map(rig), rng) for part in parts]
        inputs, chunks = (torch.cat(each) for each in zip(*examples, strict=True))
        inputs, chunks = policy.inputs.fit(inputs), policy.chunks.fit(chunks)
        ends = np.cumsum([0, *(len(rows) for rows, _ in examples)])

        def loss_of_a_batch() -> Tensor:
            rows = rng.integers(ends[:-1], ends[1:], (_BATCH // len(parts), len(parts))).ravel()
            return (policy.layers(inputs[rows]) - chunks[rows]).abs().mean()

        descend(policy.layers, loss_of_a_batch, steps, rate=_RATE, decay=_DECAY, progress=progress)
    return policy


def _examples(
    episodes: Sequence[Experience],
    rows: float,
    policy: Policy,
    rig: Rig,
    joint_map: JointMap,
    rng: np.random.Generator,
) -> tuple[Tensor, Tensor]:
    """Inputs, and the chunk that followed each. The jitter teaches it to steer back to the recorded path."""
    inputs, chunks, copies = [], [], max(round(rows / sum(map(len, episodes))), 1)
    jitter = np.where(np.isin(range(len(rig.joints)), rig.grippers), _GRIPPER_JITTER, _JOINT_JITTER)
    for episode in episodes:
        state, action = joint_map.state.to_rig(episode.state), joint_map.action.to_rig(episode.action)
        ahead = np.minimum(np.arange(len(episode))[:, None] + np.arange(policy.card.chunk), len(episode) - 1)
        remembered = policy.encoder.encode(episode) if policy.encoder else np.zeros((len(episode), 0))
        for _ in range(copies):
            joints = rng.normal(state, jitter).astype(np.float32)
            points = rng.normal(episode.points, _POINT_JITTER).astype(np.float32)
            inputs.append(np.hstack([features(rig, joints, points), remembered]))
            chunks.append((action[ahead] - origin(rig, joints)).reshape(len(episode), -1))
    return torch.from_numpy(np.vstack(inputs, dtype=np.float32)), torch.from_numpy(np.vstack(chunks))
