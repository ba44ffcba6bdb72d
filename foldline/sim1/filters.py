"""Whether a real robot could be sent an attempt's motion, whatever became of the object."""

from collections.abc import Sequence
from dataclasses import dataclass

import mujoco
import numpy as np
from numpy.typing import NDArray

from foldline.sim1.arrays import Floats
from foldline.sim1.motion.poses import HEIGHT, POSITION
from foldline.sim1.props import Prop
from foldline.sim1.rigs import Rig
from foldline.sim1.rigs.description import TWO_ARMS, base_key

REACH = (0.01, 0.03)  # m by which a hand may miss its path: within `NEAR_TABLE` of the table, and higher
NEAR_TABLE = 0.05  # m
MOST_JOLT = 0.6  # m/s by which a hand's velocity may change within `_JOLT_TIME`
_JOLT_TIME = 0.05  # s
_AT_LIMIT = 0.005  # rad
_OVERLAP = 0.003  # m by which shapes may overlap. They are only about the real ones.
_PRESSING = -0.015  # m: the lowest that a fingertip may be sent
_CHECK_RATE = 10  # Hz


@dataclass(frozen=True, kw_only=True, eq=False)
class Commands:
    """What was asked of the arms. The first row is where they started."""

    poses: Floats
    """[T, arms, 7]."""
    joints: Floats
    """[T, J]."""
    misses: Floats
    """[T, arms] m between a hand's pose and where its joints put it."""
    fps: float


def judge_motion(
    rig: Rig, commands: Commands, states: NDArray[np.floating], props: Sequence[Prop]
) -> str | None:
    """The first reason for rejection that applies, or None. `states` [T, J] are where the joints went."""
    if _missed(commands).any():
        return "joint_limit" if _stopped_joints(rig, commands).any() else "out_of_reach"
    velocity = np.diff(commands.poses[..., POSITION], axis=0) * commands.fps
    span = max(1, round(_JOLT_TIME * commands.fps))
    jolts = np.linalg.norm(velocity[span:] - velocity[:-span], axis=2)
    if (jolts > MOST_JOLT * max(1, span / commands.fps / _JOLT_TIME)).any():
        return "seam_jump"
    if (_speeds(commands) > rig.most_speed).any():
        return "too_fast"
    if commands.poses[..., HEIGHT].min() < _PRESSING - rig.setup.finger_give:
        return "hit_table"
    return collision(rig, states, commands.fps, props)


def joint_at_fault(rig: Rig, commands: Commands, reason: str | None) -> str:
    """A sentence that names the joint or the arm behind one of `judge_motion`'s reasons, or nothing."""
    if reason == "too_fast":
        joint = int((_speeds(commands) / rig.most_speed).max(axis=0).argmax())
        unit = "openings/s" if joint in rig.grippers else "rad/s"
        return f"{rig.joints[joint]} was sent faster than its limit of {rig.most_speed[joint]:.3g} {unit}."
    if reason == "joint_limit":
        joint = int(_stopped_joints(rig, commands).sum(axis=0).argmax())
        low, high = np.degrees(rig.limits[:, joint])
        return f"{rig.joints[joint]} came to an end of its range, {low:.0f} to {high:.0f} degrees."
    if reason == "out_of_reach":
        arm = rig.arms[int(_missed(commands).sum(axis=0).argmax())]
        hand = f"{arm} hand" if len(rig.arms) > 1 else "hand"
        return f"The {hand} could not get to its path from setup.{base_key(arm)}."
    return ""


def _speeds(commands: Commands) -> Floats:
    """[T - 1, J]."""
    return np.abs(np.diff(commands.joints, axis=0)) * commands.fps


def _missed(commands: Commands) -> NDArray[np.bool_]:
    """[T, arms]."""
    return commands.misses > np.where(commands.poses[..., HEIGHT] < NEAR_TABLE, *REACH)


def _stopped_joints(rig: Rig, commands: Commands) -> NDArray[np.bool_]:
    """[T, J] whether a joint is at a limit while its hand is off its path."""
    (low, high), joints = rig.limits, commands.joints
    limited = np.minimum(joints - low, high - joints) < _AT_LIMIT
    limited[:, rig.grippers] = False
    return np.asarray(limited & _missed(commands).repeat(len(rig.joints) // len(rig.arms), axis=1))


def collision(rig: Rig, states: NDArray[np.floating], fps: float, props: Sequence[Prop]) -> str | None:
    """What the arms first ran into as their joints went through `states` [T, J], or None."""
    model, data = rig.model, mujoco.MjData(rig.model)
    names = [model.body(body).name for body in model.geom_bodyid]
    left, right = (np.flatnonzero([name.startswith(arm) for name in names]) for arm in TWO_ARMS)
    moving, table = np.flatnonzero(model.body_weldid[model.geom_bodyid]), int(np.argmin(model.geom_bodyid))
    radius = model.geom_rbound

    def overlap(a: int, b: int) -> bool:
        return bool(mujoco.mj_geomDistance(model, data, a, b, 0.0, None) < -_OVERLAP)

    for state in states[:: max(1, round(fps / _CHECK_RATE))]:
        data.qpos[:] = rig.to_qpos(state)
        mujoco.mj_kinematics(model, data)
        centres = data.geom_xpos
        near = (
            np.linalg.norm(centres[left, None] - centres[right], axis=2) < radius[left, None] + radius[right]
        )
        if any(overlap(left[a], right[b]) for a, b in zip(*near.nonzero(), strict=True)):
            return "hit_arm"
        if any(overlap(geom, table) for geom in moving[centres[moving, 2] < radius[moving]]):
            return "hit_table"
        for hand in rig.hands(state) if props else ():
            along = np.linspace(hand.fingers[:, 0], hand.fingers[:, 1], 6).reshape(-1, 3)
            if any(prop.distance_to(along) < hand.radius - _OVERLAP for prop in props):
                return "hit_prop"
    return None
