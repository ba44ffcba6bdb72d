"""Recognising a position servo among a model's actuators, however its MJCF spells it."""

from dataclasses import dataclass

import mujoco
import numpy as np


@dataclass(frozen=True, kw_only=True)
class PositionActuator:
    """In the joint's units, with any gear taken into account."""

    kp: float
    kv: float
    most_force: float
    targets: tuple[float, float] | None
    """The range of its set point."""


def position_actuator(model: mujoco.MjModel, joint: int) -> PositionActuator | None:
    """The one on `joint` whose force is kp (target - position) - kv speed, if there is one."""
    on_joint = (model.actuator_trntype == int(mujoco.mjtTrn.mjTRN_JOINT)) & (
        model.actuator_trnid[:, 0] == joint
    )
    for actuator in map(model.actuator, np.flatnonzero(on_joint)):
        gain, (offset, stiffness, damping), gear = actuator.gainprm[0], actuator.biasprm[:3], actuator.gear[0]
        if actuator.biastype[0] != int(mujoco.mjtBias.mjBIAS_AFFINE) or stiffness >= 0 or not gear:
            continue
        low, high = sorted((gain * actuator.ctrlrange + offset) / (-stiffness * gear))
        integrates = actuator.dyntype[0] == int(mujoco.mjtDyn.mjDYN_INTEGRATOR)
        return PositionActuator(
            kp=-stiffness * gear**2,
            kv=max(0.0, -damping * gear**2),
            most_force=np.abs(gear * actuator.forcerange).max() if actuator.forcelimited[0] else np.inf,
            targets=(low, high) if actuator.ctrllimited[0] and not integrates else None,
        )
    return None
