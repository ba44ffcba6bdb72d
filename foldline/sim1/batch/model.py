"""From a rig's MuJoCo model, and from what its hands take, to the tables that a tick reads."""

from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np

from foldline.errors import BadInput
from foldline.sim1.arrays import Floats
from foldline.sim1.batch import state
from foldline.sim1.grasp import RELEASE, Grip
from foldline.sim1.mpm.controls import Colliders
from foldline.sim1.mpm.transfer import Tables, column, packed
from foldline.sim1.objects.body import Rope
from foldline.sim1.rigs import Rig
from foldline.sim1.rigs.frames import matrix
from foldline.sim1.rigs.solids import solids
from foldline.sim1.sensors import Sensors
from foldline.sim1.tabletop import Tabletop

_UNLIMITED = (-1e9, 1e9)
_KINDS = {"pinch": state.PINCH, "grasp": state.GRASP, "press": state.PRESS}


def rig_tables(rig: Rig, tabletop: Tabletop, start: Floats, sensors: Sensors, playback: bool) -> Tables:
    """For `state.Arms`: at rest with the joint values `start` [J], and holding nothing."""
    model, data, body = rig.model, mujoco.MjData(rig.model), tabletop.body
    mujoco.mj_kinematics(model, data)
    carrier = np.full(model.nbody, -1)  # The last joint that moves each body
    for number in range(1, model.nbody):
        own = np.flatnonzero(model.jnt_bodyid == number)
        carrier[number] = own[-1] if len(own) else carrier[model.body_parentid[number]]
    roots = model.body_rootid[[model.site(f"{arm}_pinch").bodyid[0] for arm in rig.arms]]
    arm_of = (model.body_rootid[:, None] == roots).argmax(axis=1)
    origins = data.xpos[roots]

    geoms = np.flatnonzero(model.geom_bodyid > 0)
    props = [prop.collider(body.material.table_friction) for prop in tabletop.props]
    shapes = Colliders.joined(
        [solids(rig, matrix(data.geom_xpos, data.geom_xmat), body.material.finger_friction), *props]
    )
    _check_size(rig, np.bincount(arm_of[model.jnt_bodyid]).max(), len(shapes))
    owners = {"arm": arm_of[model.geom_bodyid[geoms]], "joint": carrier[model.geom_bodyid[geoms]]}
    owners = {name: np.append(rows, [-1] * len(props)) for name, rows in owners.items()}
    shapes.centre[: len(geoms)] -= origins[arm_of[model.geom_bodyid[geoms]]]
    members = {name: rows for name, rows in vars(shapes).items() if name in state.Shape.members}

    control = {
        "arms": len(rig.arms),
        "values": len(rig.joints),
        "shapes": len(shapes),
        "delay": sensors.command_delay,
        "give": rig.setup.finger_give,
        "playback": playback,
        "presses": tabletop.pressed,
        "spacing": body.spacing,
        "cord": body.material.diameter / 2 if isinstance(body, Rope) else 0,
    }
    joints = _joints(rig, data, carrier, origins[arm_of]) | _drives(rig, start, sensors.backlash)
    ends = np.array([rig.hand_in(data, arm).fingers for arm in rig.arms]) - origins[:, None, None]
    arms = _arms(rig, data, carrier, arm_of[model.jnt_bodyid], origins) | _fingers(rig, tabletop, start)
    return {
        ("control", 0): packed(state.Control, 1, control),
        ("joint", 0): packed(state.Joint, model.njnt, joints),
        ("arm", 0): packed(state.Arm, len(rig.arms), arms),
        ("finger", 0): column(ends.reshape(-1, 3)),
        ("shape", 0): packed(state.Shape, len(shapes), members | owners),
        ("grip", 0): packed(state.Grip, state.MAX_HANDS, {}),
    }


def grip_tables(rig: Rig, arm: int, grip: Grip | None) -> Tables:
    """For `state.Arms`: what one hand has just taken, if anything."""
    if grip is None:
        return {("grip", arm): packed(state.Grip, 1, {})}
    own = {
        "kind": _KINDS[grip.kind],
        "holds": len(grip.holds),
        "fresh": True,
        "least_opening": rig.opening_for(grip.least_gap),
    }
    own |= {name: getattr(grip, name) for name in ("least_gap", "bite", "drawn_in", "error", "first_turn")}
    holds = {name: [getattr(hold, name) for hold in grip.holds] for name in state.Hold.members}
    return {
        ("grip", arm): packed(state.Grip, 1, own),
        ("hold", arm * state.MAX_HOLDS): packed(state.Hold, len(grip.holds), holds),
    }


def _check_size(rig: Rig, joints: int, shapes: int) -> None:
    if joints > state.ARM_JOINTS or shapes > state.MAX_SHAPES:
        raise BadInput(
            f"The {rig.name} rig has {joints} joints in an arm, and {shapes} shapes with the props. "
            f"The simulator takes {state.ARM_JOINTS} and {state.MAX_SHAPES}. Simplify its model."
        )


def _joints(rig: Rig, data: mujoco.MjData, carrier: np.ndarray, origins: Floats) -> dict[str, Any]:
    """Bodies that no joint separates become one. `origins` are [bodies, 3]."""
    model = rig.model
    masses = (carrier == np.arange(model.njnt)[:, None]) * model.body_mass
    places, mass = data.xipos - origins, masses.sum(axis=1)
    centre = masses @ places / np.maximum(mass, 1e-12)[:, None]
    axes, away = data.ximat.reshape(-1, 3, 3), places - centre[:, None]
    own = np.einsum("jb,bik,bk,blk->jil", masses > 0, axes, model.body_inertia, axes)
    spread = np.einsum("jb,jbi,jbl->jil", masses, away, away)
    return {
        "parent": model.dof_parentid,
        "slides": model.jnt_type == mujoco.mjtJoint.mjJNT_SLIDE,
        "axis": data.xaxis,
        "anchor": data.xanchor - origins[model.jnt_bodyid],
        "zero": model.qpos0,
        "mass": mass,
        "centre": centre,
        "inertia": own + np.trace(spread, axis1=1, axis2=2)[:, None, None] * np.eye(3) - spread,
        "armature": model.dof_armature,
        "damping": model.dof_damping,
        "range": model.jnt_range,
        "mobility": model.dof_invweight0,
    }


def _drives(rig: Rig, start: Floats, backlash: Sequence[float]) -> dict[str, Any]:
    model, (value, offset, scale) = rig.model, rig.joint_values
    servo = np.argsort(model.actuator_trnid[:, 0])
    limited = model.actuator_forcelimited[servo, None]
    return {
        "gains": -model.actuator_biasprm[servo, 1:3],
        "servo_force": np.where(limited, model.actuator_forcerange[servo], _UNLIMITED),
        "joint_force": np.where(model.jnt_actfrclimited[:, None], model.jnt_actfrcrange, _UNLIMITED),
        "value": value,
        "share": 1 / np.bincount(value)[value],
        "offset": offset,
        "scale": scale,
        "play": np.abs(scale) * np.take(backlash, value) / 2 if backlash else 0,
        "set_point": rig.to_qpos(start),
        "q": rig.to_qpos(start),
    }


def _arms(
    rig: Rig, data: mujoco.MjData, carrier: np.ndarray, joints_arms: np.ndarray, origins: Floats
) -> dict[str, Any]:
    model, ends = rig.model, np.bincount(joints_arms).cumsum()
    sites = [model.site(f"{arm}_pinch").id for arm in rig.arms]
    fingers = np.array([[model.geom(f"{arm}_finger_{side}").bodyid[0] for side in "ab"] for arm in rig.arms])
    return {
        "first": np.append(0, ends[:-1]),
        "end": ends,
        "origin": origins,
        "gripper": rig.grippers,
        "wrist": carrier[model.site_bodyid[sites]],
        "pinch_turn": data.site_xmat[sites].reshape(-1, 3, 3),
        "pinch": data.site_xpos[sites] - origins,
        "finger_joints": carrier[fingers],
        "finger_mobility": model.body_invweight0[fingers, 0],
    }


def _fingers(rig: Rig, tabletop: Tabletop, start: Floats) -> dict[str, Any]:
    hands = rig.hands(start)
    gaps = np.array([tabletop.closed_gap(arm) for arm in range(len(hands))])
    return {
        "radius": [hand.radius for hand in hands],
        "closed_gap": gaps,
        "closed": [hand.gap for hand in hands] < gaps + RELEASE,
    }
