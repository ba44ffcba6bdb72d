"""Training the image policy: its locators, and then its controller."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from foldline.craft.learning.frames import Frames
from foldline.craft.learning.optimiser import descend, seeded
from foldline.evaluation.learning.chunks import Controller, rows_ahead
from foldline.evaluation.learning.experience import Array
from foldline.evaluation.learning.grasps import Goals, closed_rows, thresholds
from foldline.evaluation.learning.image_policy import (
    FIXED_ERROR,
    Estimate,
    ImagePolicy,
    ImagePolicyCard,
    controller_inputs,
    hand_poses,
    origin,
)
from foldline.evaluation.learning.locators import Calibration, span
from foldline.settings import Progress
from foldline.sim1.motion.poses import HEIGHT, POSITION, poses_of
from foldline.sim1.rigs import Rig

_RATE, _DECAY = 6e-3, 0.1
_TURN_ERROR = 6.0  # Of a heading, for each m of error in the place
_SPAN_ERROR = 0.002  # m
_SHORT, _PULL_STEP = 0.02, 0.003  # m by which a pull is cut short on average, and that a row makes good
_JITTER = np.array([0.006, 0.006, 0.002, 0.05, 0.05, 0.15, 0.001])  # Of a pose
_JITTER_ALOFT = np.array([0.5, 0.5, 0.1, 1, 1, 5, 0])  # More, for each m over its grasp
_ALOFT = 0.08  # m beyond which that grows no more
_VAGUE = 0.04  # m of noise on where the hands are on the table, so that it steers by their goals


@dataclass(frozen=True, kw_only=True, eq=False)
class Footage:
    """An episode as this policy learns from it, in the rig's joints."""

    state: Array
    action: Array
    frames: Frames
    cameras: dict[str, Calibration] = field(default_factory=dict)
    """The fixed ones, as they stood in this episode. By default, as the policy's card has them."""


def train_image_policy(
    card: ImagePolicyCard,
    rig: Rig,
    episodes: Sequence[Footage],
    weights: NDArray[np.float64] | None = None,
    *,
    steps: int,
    seed: int = 0,
    threads: int = 1,
    progress: Progress | None = None,
) -> ImagePolicy:
    """A locator takes `steps`, the slack's half, and the controller twice. `weights` are the episodes'."""
    rng, lengths = np.random.default_rng(seed), [len(one.state) for one in episodes]
    places = [(one, row) for one in episodes for row in range(len(one.state))]
    chances = np.repeat(np.ones(len(episodes)) if weights is None else weights, lengths)
    limits = thresholds([one.state[:, rig.grippers] for one in episodes])
    hands = [hand_poses(rig, one.state) for one in episodes]
    closed = [closed_rows(one.state[:, rig.grippers], limits) for one in episodes]
    goals = Goals.joined([Goals.of(own.numpy(), shut) for own, shut in zip(hands, closed, strict=True)])

    def pictures(key: str, rows: NDArray[np.intp]) -> list[NDArray[np.uint8]]:
        return [one.frames[key][row] for one, row in map(places.__getitem__, rows)]

    half = max(steps // 2, 1)

    def after(earlier: int, each: int) -> Progress | None:
        return progress and (lambda done, _: progress(earlier + each * done, 4 * steps + half))

    # The networks are too small to gain from a second thread, so the locators train side by side.
    with seeded(seed, 1), ThreadPoolExecutor(1) as pool:
        policy, train = ImagePolicy(card), partial(descend, steps=steps, rate=_RATE, decay=_DECAY)
        policy.thresholds = torch.tensor(limits)
        filmed = torch.cat([policy.as_filmed(rig, one.state) for one in episodes])
        fixed, wrist = rng.spawn(2)
        own = policy.wrist.loss(pictures, card.views, filmed, goals, chances, wrist)
        beside = pool.submit(train, policy.wrist, own) if own and threads > 1 else None
        if own and not beside:
            train(policy.wrist, own, progress=after(0, 1))
        grasps = list(zip(episodes, torch.tensor(goals.grasp[..., :3, 3]).split(lengths), strict=True))
        seen = {
            key: torch.cat([one.cameras.get(key, usual).seen(places) for one, places in grasps])
            for key, usual in policy.fixed.cameras.items()
        }
        loss = policy.fixed.loss(pictures, goals, seen, chances, fixed)
        train(policy.fixed, loss, progress=after(0, 2) if beside else after(steps, 1))
        if beside:
            beside.result()
        if pulls := policy.slack.loss(
            pictures, filmed, policy.wrist.along_the_pull(filmed), goals, chances, rng
        ):
            train(policy.slack, pulls, steps=half, progress=after(2 * steps, 1))
        policy.eval()
        copies = Controller.copies(len(places), 2 * steps)
        examples = [
            _examples(policy, rig, one, policy.locate(then, one.frames), copies, rng)
            for one, then in zip(episodes, filmed.split(lengths), strict=True)
        ]
        inputs, chunks = zip(*examples, strict=True)
        ends = np.repeat(chances, copies).cumsum()
        policy.controller.learn(
            torch.cat(inputs),
            torch.cat(chunks),
            lambda count: ends.searchsorted(rng.uniform(0, ends[-1], count)),
            2 * steps,
            after(2 * steps + half, 1),
        )
    return policy


def _examples(
    policy: ImagePolicy, rig: Rig, episode: Footage, found: Estimate, copies: int, rng: np.random.Generator
) -> tuple[Tensor, Tensor]:
    """The controller's inputs with the hands astray, and the chunks that lead back to the recorded path."""
    rows = np.tile(np.arange(len(episode.state)), copies)
    history = policy.history(rig, episode.state)[rows]
    goals = Estimate(**{name: values[rows] for name, values in vars(found).items()})
    poses = poses_of(rig, episode.state)[rows]
    aloft = (poses[..., HEIGHT] - goals.grasp.numpy()[..., 2]).clip(0, _ALOFT) * (1 - history.numpy()[..., 0])
    astray = rng.normal(poses, _JITTER + aloft[..., None] * _JITTER_ALOFT)
    aside = np.linalg.norm((astray - poses)[..., :2], axis=2)
    # So a hand that has come down far from its grasp learns to rise again.
    astray[..., HEIGHT] -= aloft * rng.random(aloft.shape) * (2 * aside / _ALOFT - 0.3).clip(0, 1)
    # And hands that have pulled too little learn to pull on before they let go.
    between = np.diff(poses[:, [0, -1], POSITION], axis=1)
    apart = np.linalg.norm(between[:, 0], axis=1)
    pulled = (apart - span(history[..., 2:]).numpy()).clip(0) * history[..., 0].all(dim=1).numpy()
    short = np.minimum(rng.exponential(_SHORT, len(rows)) * rng.integers(2, size=len(rows)), pulled)
    astray[:, [0, -1], POSITION] += between * (short / (2 * apart + 1e-9))[:, None, None] * [[1], [-1]]
    ahead = (
        rows_ahead(len(episode.action), policy.card.chunk)[rows] - (short / _PULL_STEP).astype(int)[:, None]
    )
    # The locators are closer on their training data than on any other.
    goals = replace(
        goals,
        grasp=torch.normal(goals.grasp, goals.error / 2),
        turn=torch.normal(goals.turn, _TURN_ERROR * goals.error),
        release=torch.normal(goals.release, FIXED_ERROR / 2),
        span=torch.normal(goals.span, _SPAN_ERROR),
    )
    inputs = controller_inputs(rig, astray, history, goals)
    inputs[:, : poses[0].size].view(poses.shape)[..., :2] += _VAGUE * torch.randn(*poses.shape[:2], 2)
    paths = poses_of(rig, episode.action)[np.maximum(ahead, rows[:, None])]
    return inputs, torch.tensor(paths - origin(astray)).float().flatten(1)
