"""A position servo and a speed limit for each joint: the rig file's, the model's, or else a default."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import mujoco
import numpy as np

from foldline.errors import BadInput, unknown_name
from foldline.sim1.arrays import Floats
from foldline.sim1.rigs.adapting.anatomy import HINGE, SLIDE, Anatomy, position_actuator
from foldline.sim1.rigs.adapting.travel import Travel
from foldline.sim1.rigs.rig_file import Gains, RigFile

_BANDWIDTH = 40.0  # rad/s. Critically damped, such a servo runs 50 ms behind its target.
_ROTOR_SHARE = 0.2  # Of a link's inertia, for a geared motor that the model leaves out
_LEAST_ROTOR = {HINGE: 0.005, SLIDE: 0.2}  # kg m² and kg
_USUAL_SPEED = {HINGE: np.pi, SLIDE: 1.0}  # rad/s and m/s, as on the ViperX 300
_REAL_SPEEDS = (1.0, 10.0)  # rad/s. No arm has one limit for all its joints but between these.
_LEAST_REAL_EFFORT = 1.0  # N m, likewise


@dataclass(frozen=True, kw_only=True)
class Motor:
    """What moves one joint, in SI units. The names are MJCF's."""

    kp: float
    kv: float
    most_force: float
    damping: float
    armature: float


def find_motors(given: RigFile, anatomy: Anatomy, travel: Travel, start: Floats) -> dict[int, Motor]:
    """By joint. A gripper's joints each get one with its driver's gains, in place of their couplings."""
    model, names = anatomy.source.model, _names(anatomy, travel, "servos", given.servos)
    qpos = travel.closed.copy()
    qpos[model.jnt_qposadr[anatomy.joints]] = start
    data = anatomy.source.posed(qpos)
    mujoco.mj_fwdPosition(model, data)

    efforts = np.where(model.jnt_actfrclimited, np.abs(model.jnt_actfrcrange).max(axis=1), np.inf)
    if (effort := _repeated(efforts[anatomy.joints].tolist())) and effort <= _LEAST_REAL_EFFORT:
        efforts[efforts == effort] = np.inf

    def motor(joint: int, gains: Gains) -> Motor:
        dof, momentum = model.jnt_dofadr[joint], np.zeros(model.nv)
        mujoco.mj_mulM(model, data, momentum, np.eye(model.nv)[dof])
        return _motor(model, joint, momentum[dof] - model.dof_armature[dof], efforts[joint], gains)

    motors = {joint: motor(joint, given.servos.get(name, Gains())) for name, joint in names.items()}
    driver, *followers = travel.joints
    for joint in followers:
        motors[joint] = (
            motors[driver] if model.jnt_type[joint] == model.jnt_type[driver] else motor(joint, Gains())
        )
    return motors


def find_speeds(given: RigFile, anatomy: Anatomy, travel: Travel) -> tuple[float, ...]:
    """See `RigDescription.most_speed`."""
    source, model, stated = anatomy.source, anatomy.source.model, given.most_speed
    if not isinstance(stated, dict):
        stated = dict.fromkeys(map(anatomy.joint_name, anatomy.joints), stated)
    limits, speeds = dict(source.speeds), []
    shared = _repeated([limits.get(model.joint(joint).name, np.inf) for joint in anatomy.joints])
    if shared and not _REAL_SPEEDS[0] < shared < _REAL_SPEEDS[1]:
        limits = {name: speed for name, speed in limits.items() if speed != shared}
    for name, joint in _names(anatomy, travel, "most_speed", stated).items():
        own = limits.get(model.joint(joint).name, _USUAL_SPEED[model.jnt_type[joint]])
        span = abs((travel.opened - travel.closed)[model.jnt_qposadr[joint]]) if name == "gripper" else 1
        speeds.append(stated.get(name, float(own / span)))
    return tuple(speeds)


def _repeated(limits: Sequence[float]) -> float | None:
    """The limit that all of an arm's joints have, or all but one, as when a CAD exporter filled it in."""
    ((limit, count),) = Counter(limits).most_common(1)
    return limit if count >= max(len(limits) - 1, 3) else None


def _names(anatomy: Anatomy, travel: Travel, key: str, used: Iterable[str]) -> dict[str, int]:
    """The arm's joints and the gripper's driver, by the names that the table `key` must use."""
    names = {anatomy.joint_name(joint): joint for joint in anatomy.joints} | {"gripper": travel.joints[0]}
    for name in used:
        if name not in names:
            raise BadInput(f"{key}: {unknown_name('joint', name, names)}")
    return names


def _motor(model: mujoco.MjModel, joint: int, inertia: float, effort: float, gains: Gains) -> Motor:
    dof, own = model.jnt_dofadr[joint], position_actuator(model, joint)
    damping, armature = float(model.dof_damping[dof]), float(model.dof_armature[dof])
    if not own or not armature + damping:
        armature = max(armature, _ROTOR_SHARE * inertia, _LEAST_ROTOR[model.jnt_type[joint]])
    inertia += armature
    kp = gains.kp or (own.kp if own else max(inertia * _BANDWIDTH**2, damping * _BANDWIDTH / 2))
    kv = own.kv if own and own.kv + damping > 0 else max(0.0, 2 * np.sqrt(kp * inertia) - damping)
    return Motor(
        kp=kp,
        kv=kv if gains.kv is None else gains.kv,
        most_force=gains.most_force or min(effort, own.most_force if own else np.inf),
        damping=damping,
        armature=armature,
    )
