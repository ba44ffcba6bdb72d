"""Varying a demonstration as the operator's demonstrations vary among themselves.

A few demonstrations are a few samples of how someone moves. Each is given a Gaussian spread, whose covariance
is theirs: a smoothed bootstrap (Silverman and Young 1987). So a wrist that they never turn stays still.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.interpolate import make_interp_spline

from foldline.sim1.arrays import Floats
from foldline.sim1.demos.segments import RATE
from foldline.sim1.demos.source import Source
from foldline.sim1.demos.warping import steer
from foldline.sim1.motion.ik import solve_joints
from foldline.sim1.motion.poses import ANGLES, GAP, HEIGHT, POSITION, poses_of
from foldline.sim1.rigs import Rig

_MOST = np.array([0.1, 0.1, 0.1, 0.5, 0.5, 0.5])  # m and rad. Further from the others is another technique.
_WIDER = 1.4  # The most by which the fingers' opening is multiplied or divided
_SHUT = 0.005  # m above the gap that holds, within which the fingers are left as they were
_STILL = 0.005  # m from a grasp
_SOONEST = 0.8  # Of the time that a hand took to its grasp


def restyled(
    source: Source, shown: Sequence[Source], amount: float, rig: Rig | None, rng: np.random.Generator
) -> Source:
    """Changed by `amount` standard deviations of those `shown` that have the same holds.

    It takes and leaves the object at the same places. With the `rig` that recorded them, its key poses stay
    within the range of their joints, and its first joints are those of its first pose.
    """
    alike = [other for other in shown if _steps(other) == _steps(source)]
    if len(alike) < 2 or not amount:
        return source
    poses, joints, arms = source.poses.copy(), source.joints.copy(), source.poses.shape[1]
    scale = amount / np.sqrt(len(alike) - 1)
    together = rng.normal(size=(len(alike), 3))  # The hands move together, or they would tear the object.
    for arm in range(arms):
        values = np.array([_key_values(other, arm) for other in alike])
        values[..., ANGLES] = np.unwrap(values[..., ANGLES], axis=0)
        apart = (values - np.median(values, axis=0)).clip(-_MOST, _MOST)
        weights = scale * np.hstack([together, rng.normal(size=together.shape)])
        frames, path = _key_frames(source, arm), poses[:, arm]
        goals = source.poses[frames]
        goals[:, arm, :GAP] += np.einsum("skp,sp->kp", apart - apart.mean(axis=0), weights)
        if rig:
            solved, goals = _within_range(rig, shown, source.joints[frames], goals)
            joints[0].reshape(arms, -1)[arm, :-1] = solved[0].reshape(arms, -1)[arm, :-1]
        for at_object in (slice(1, -1, 3), slice(3, -1, 3)):
            goals[at_object, arm, :2] = path[frames[at_object], :2]
        path[:, :GAP] += (goals[0, arm] - path[0])[:GAP]
        for (first, last), goal in zip(pairwise(frames), goals[1:, arm], strict=True):
            steer(path, first, last, goal)
        openings = np.array([max(other.poses[:, arm, GAP].max(), _SHUT) for other in alike])
        wider = np.clip(np.exp(amount * np.log(openings).std(ddof=1) * rng.normal()), 1 / _WIDER, _WIDER)
        path[:, GAP] += (wider - 1) * np.maximum(path[:, GAP] - source.closed_gaps[arm] - _SHUT, 0)
    return _out_of_step(replace(source, poses=poses, joints=joints), alike, amount, rng)


def _steps(source: Source) -> list[tuple[int, str]]:
    return sorted(((hold.arm, hold.kind) for hold in source.holds), key=lambda step: step[0])


def _key_frames(source: Source, arm: int) -> list[int]:
    """One hand's start, then each hold's grasp, top and release, and its end."""
    frames = [0]
    for hold in (hold for hold in source.holds if hold.arm == arm):
        heights = source.poses[hold.grasp : hold.release + 1, arm, HEIGHT]
        above = heights - np.linspace(heights[0], heights[-1], len(heights))
        high = np.flatnonzero(above >= 0.5 * above.max())
        frames += [hold.grasp, hold.grasp + int(np.median(high)), hold.release]
    return [*frames, len(source.poses) - 1]


def _key_values(source: Source, arm: int) -> Floats:
    """[key frames, 6], without what the object's place explains."""
    values = source.poses[_key_frames(source, arm), arm, :GAP]
    for hold in values[1:-1].reshape(-1, 3, GAP):
        hold[1, POSITION] -= hold[[0, 2], POSITION].mean(axis=0)
        hold[[0, 2], :2] = 0
    return values


def _within_range(rig: Rig, shown: Sequence[Source], near: Floats, poses: Floats) -> tuple[Floats, Floats]:
    """Joints [K, J] for each of `poses` [K, arms, 7], within those `shown`, and the poses that they give."""
    used = np.concatenate([source.joints for source in shown])
    ends = np.array([used.min(axis=0), used.max(axis=0)])
    joints = np.vstack(
        [solve_joints(rig, a, b[None], RATE, within=ends)[0] for a, b in zip(near, poses, strict=True)]
    )
    reached = poses_of(rig, joints)
    reached[1:-1, :, HEIGHT] = poses[1:-1, :, HEIGHT]  # While a hand holds, the object needs these.
    reached[..., ANGLES] = np.unwrap([poses[..., ANGLES], reached[..., ANGLES]], axis=0)[1]
    return joints, reached


def _out_of_step(source: Source, alike: Sequence[Source], amount: float, rng: np.random.Generator) -> Source:
    """With one of two hands closing earlier or later. Both still set off with the object together."""
    pairs = [{hold.arm: hold for hold in other.first_holds} for other in (source, *alike)]
    if any(len(pair) < 2 for pair in pairs):
        return source
    hold, closed = pairs[0][int(rng.integers(2))], max(one.grasp for one in pairs[0].values())
    away = np.linalg.norm((source.poses[closed:] - source.poses[closed])[..., POSITION], axis=2).max(axis=1)
    off = min(closed + int((away > _STILL).argmax()), hold.release)
    spread = np.std([pair[0].grasp - pair[1].grasp for pair in pairs[1:]], ddof=1)
    grasp = round(min(max(hold.grasp + amount * spread * rng.normal(), _SOONEST * hold.grasp), closed))
    if not 0 < max(grasp, hold.grasp) < off:
        return source
    frames = np.arange(len(source.poses))
    was = np.where(frames < off, np.interp(frames, (0, grasp, off), (0, hold.grasp, off)), frames)
    poses, joints, lowest = source.poses.copy(), source.joints.copy(), source.lowest.copy()
    for each in (poses, lowest, joints.reshape(*poses.shape[:2], -1)):
        each[:, hold.arm] = make_interp_spline(frames, each[:, hold.arm], 1)(was)
    first, *later = source.segments
    holds = tuple(replace(one, grasp=grasp) if one == hold else one for one in first.holds)
    first = replace(first, begin=min(first.begin, first.begin * grasp // hold.grasp), holds=holds)
    return replace(source, poses=poses, joints=joints, lowest=lowest, segments=(first, *later))
