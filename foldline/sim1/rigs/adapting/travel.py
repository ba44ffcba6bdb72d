"""Where a gripper's joints are when it is closed and when it is open.

Fingers are coupled by mimics, equalities, tendons and closed linkages. MuJoCo knows them all, so the driving
joint is moved to each end of its range in the model itself, and the others are left to come to rest.
"""

import copy
from dataclasses import dataclass, replace
from typing import Self

import mujoco
import numpy as np

from foldline.errors import BadInput
from foldline.sim1.arrays import Floats
from foldline.sim1.rigs.adapting.anatomy import HINGE, SLIDE, Anatomy, leaders, look_up, position_actuator
from foldline.sim1.rigs.rig_file import RigFile

_STEPS = 250  # To move the driver, and as many again to come to rest
_STILL = {HINGE: 0.02, SLIDE: 2e-4}  # rad and m. A joint that moves less is taken as fixed.
_OUTER = 0.8  # The quantile of distance from the wrist beyond which a finger's points are its end


@dataclass(frozen=True, kw_only=True, eq=False)
class Travel:
    """A gripper, whose joints are taken to move in proportion between two poses of the whole model."""

    joints: list[int]
    """Those that move, with the one that drives first."""
    closed: Floats
    """[nq]."""
    opened: Floats
    """[nq]."""

    def at(self, opening: float) -> Floats:
        """[nq] from 0, closed, to 1."""
        return self.closed + opening * (self.opened - self.closed)

    def closing_at(self, opening: float) -> Self:
        """The same gripper, stopped short."""
        return replace(self, closed=self.at(opening))


def find_travel(given: RigFile, anatomy: Anatomy) -> Travel:
    """Each driver's closed end is the one that brings the fingers nearer, unless the rig file says."""
    source, model = anatomy.source, anatomy.source.model
    beside_arm = [body for body in anatomy.bodies if body not in source.lineage(anatomy.hand)]
    free = np.flatnonzero(
        np.isin(model.jnt_bodyid, beside_arm) & np.isin(model.jnt_type, list(_STILL))
    ).tolist()
    valid = {name: joint for name, joint in source.names("joint").items() if joint in free}
    stated = {given.gripper: None} if isinstance(given.gripper, str) else given.gripper or {}
    drivers = {
        look_up("gripper", "gripper joint", n, valid, anatomy.prefix): ends for n, ends in stated.items()
    }

    loose, closed, opened = _loosened(model, free), model.qpos0.copy(), model.qpos0.copy()
    joints: list[int] = []
    for driver, ends in (drivers or dict.fromkeys(_likely_drivers(anatomy, free))).items():
        if driver in joints:
            continue
        poses = [_settled(loose, free, driver, end) for end in ends or _range(model, driver)]
        spreads = [_spread(anatomy, pose) for pose in poses]
        if abs(spreads[0] - spreads[1]) < _STILL[SLIDE]:
            continue
        if spreads[0] > spreads[1]:
            if ends:
                name = model.joint(driver).name
                raise BadInput(f"gripper: '{name}' opens the fingers at {ends[0]:g}. Write [closed, open].")
            poses.reverse()
        for joint in dict.fromkeys([driver, *free]):
            at = model.jnt_qposadr[joint]
            if joint not in joints and abs(poses[1][at] - poses[0][at]) > _STILL[model.jnt_type[joint]]:
                joints.append(joint)
                closed[at], opened[at] = poses[0][at], poses[1][at]
    if not joints:
        raise BadInput(
            "the gripper does not move the fingers apart. Check fingers, and set gripper to the joint that "
            f"drives them. Choose from: {', '.join(valid) or '(none)'}."
        )
    return Travel(joints=joints, closed=closed, opened=opened)


def _likely_drivers(anatomy: Anatomy, free: list[int]) -> list[int]:
    """The hand's actuated joints, or else those that carry the fingers, or the ones that those follow."""
    source, model = anatomy.source, anatomy.source.model
    actuated = []
    for kind, target in zip(model.actuator_trntype, model.actuator_trnid[:, 0], strict=True):
        if kind == int(mujoco.mjtTrn.mjTRN_JOINT):
            actuated.append(int(target))
        elif kind == int(mujoco.mjtTrn.mjTRN_TENDON):
            wraps = model.tendon_adr[target] + np.arange(model.tendon_num[target])
            actuated += model.wrap_objid[
                wraps[model.wrap_type[wraps] == int(mujoco.mjtWrap.mjWRAP_JOINT)]
            ].tolist()
    in_hand, follows = source.subtree(anatomy.hand), leaders(model)
    carrying = {body for finger in anatomy.fingers for body in source.lineage(finger)}
    carriers = [follows.get(joint, joint) for joint in free if model.jnt_bodyid[joint] in carrying]
    driven = [joint for joint in actuated if joint in free and model.jnt_bodyid[joint] in in_hand]
    return driven or [joint for joint in carriers if joint in free]


def _range(model: mujoco.MjModel, joint: int) -> tuple[float, float]:
    """Its limits, or its servo's where those are narrower."""
    low, high = model.jnt_range[joint] if model.jnt_limited[joint] else (-np.inf, np.inf)
    if (servo := position_actuator(model, joint)) and servo.targets:
        low, high = max(low, servo.targets[0]), min(high, servo.targets[1])
    if not 0 < high - low < np.inf:
        name = model.joint(joint).name
        raise BadInput(
            f'the gripper\'s joint has no limits. Give them: gripper = {{ "{name}" = [closed, open] }}.'
        )
    return float(low), float(high)


def _loosened(model: mujoco.MjModel, free: list[int]) -> mujoco.MjModel:
    """A copy in which only couplings, springs and limits act."""
    loose, off = copy.copy(model), mujoco.mjtDisableBit
    loose.opt.timestep, loose.opt.integrator = 0.002, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    loose.opt.disableflags = int(off.mjDSBL_CONTACT) | int(off.mjDSBL_GRAVITY) | int(off.mjDSBL_ACTUATION)
    loose.dof_damping[:] = loose.dof_frictionloss[:] = 0
    loose.dof_armature[:] = 1e3
    loose.dof_armature[model.jnt_dofadr[free]] = 1e-3
    # A mimic's own limits are often wrong, and ROS ignores them.
    loose.jnt_limited[list(leaders(model))] = False
    return loose


def _settled(loose: mujoco.MjModel, free: list[int], driver: int, end: float) -> Floats:
    """[nq] with `driver` held at `end`."""
    data, at, dof = mujoco.MjData(loose), loose.jnt_qposadr[driver], loose.jnt_dofadr[driver]
    others = [joint for joint in free if joint != driver]
    places, drag = loose.jnt_qposadr[others], np.zeros(loose.nv)
    drag[loose.jnt_dofadr[others]] = 0.95
    light, loose.dof_armature[dof] = loose.dof_armature[dof], 1e3
    mujoco.mj_setConst(loose, data)
    qpos = loose.qpos0.copy()
    for value in np.append(np.linspace(qpos[at], end, _STEPS), np.full(_STEPS, end)):
        qpos[at] = value
        data.qpos[:], data.qvel[:] = qpos, drag * data.qvel
        mujoco.mj_step(loose, data)
        qpos[places] = data.qpos[places]
    loose.dof_armature[dof] = light
    return qpos


def _spread(anatomy: Anatomy, qpos: Floats) -> float:
    """m between the middles of the fingers' ends."""
    poses, at_rest, (wrist, _) = (
        anatomy.in_hand(qpos),
        anatomy.in_hand(anatomy.source.model.qpos0),
        anatomy.wrist(),
    )
    ends = []
    for bodies in map(anatomy.finger_bodies, (0, 1)):
        distances = np.linalg.norm(anatomy.points(bodies, at_rest) - wrist, axis=1)
        ends.append(anatomy.points(bodies, poses)[distances >= np.quantile(distances, _OUTER)].mean(axis=0))
    return float(np.linalg.norm(ends[0] - ends[1]))
