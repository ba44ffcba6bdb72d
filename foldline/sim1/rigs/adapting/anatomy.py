"""Which of a model's bodies and joints are the arm, the hand and the fingers, and what drives them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import mujoco
import numpy as np

from foldline.errors import BadInput, unknown_name
from foldline.sim1.arrays import Floats
from foldline.sim1.rigs.frames import matrix, moved, seen_from
from foldline.sim1.rigs.rig_file import RigFile
from foldline.sim1.rigs.sources import Source

HINGE, SLIDE = int(mujoco.mjtJoint.mjJNT_HINGE), int(mujoco.mjtJoint.mjJNT_SLIDE)
_UNLIMITED = 2 * np.pi  # rad either way, for a joint that has no limits


@dataclass(frozen=True, kw_only=True, eq=False)
class Anatomy:
    """One arm of a model, by MuJoCo's numbers."""

    source: Source
    prefix: str
    bodies: list[int]
    """The root, and all that hangs from it."""
    hand: int
    fingers: tuple[int, int]
    joints: list[int]
    """Those that move the hand, from the base outwards."""
    aliases: Mapping[int, str] = field(default_factory=dict)
    """A second arm's joints take the names of the first's."""

    def joint_name(self, joint: int) -> str:
        """Without the prefix."""
        return self.aliases.get(joint) or self._short("joint", joint)

    def body_name(self, body: int) -> str:
        """Without the prefix."""
        return self._short("body", body)

    def limits(self, joint: int) -> Floats:
        """[2] rad, of one of the arm's joints."""
        model = self.source.model
        return model.jnt_range[joint].copy() if model.jnt_limited[joint] else np.array([-1, 1]) * _UNLIMITED

    def in_hand(self, qpos: Floats) -> Floats:
        """[bodies, 4, 4] every body of the model, in the hand's frame."""
        data = self.source.posed(qpos)
        poses = matrix(data.xpos, data.xmat)
        return seen_from(poses[self.hand], poses)

    def wrist(self) -> tuple[Floats, Floats]:
        """A point on the last joint's axis, and that axis, in the hand's frame."""
        model, joint = self.source.model, self.joints[-1]
        pose = self.in_hand(model.qpos0)[model.jnt_bodyid[joint]]
        return moved(pose, model.jnt_pos[joint]), pose[:3, :3] @ model.jnt_axis[joint]

    def end_bodies(self) -> list[int]:
        """All that the last joint moves."""
        return self.source.subtree(self.source.model.jnt_bodyid[self.joints[-1]])

    def finger_bodies(self, side: int) -> list[int]:
        """A finger and what hangs from it, short of the other finger if this one is the hand."""
        source, finger = self.source, self.fingers[side]
        if finger != self.hand:
            return source.subtree(finger)
        return [
            b
            for b in source.subtree(finger)
            if source.model.body_weldid[b] == source.model.body_weldid[finger]
        ]

    def points(self, bodies: Iterable[int], poses: Floats) -> Floats:
        """[N, 3] on the surface of `bodies`, in the frame that all bodies' `poses` are given in."""
        shapes = [shape for body in bodies for shape in self.source.outline(body)]
        return np.vstack(
            [np.zeros((0, 3)), *(moved(poses[s.body] @ s.in_body, s.surface.points) for s in shapes)]
        )

    def _short(self, kind: str, number: int) -> str:
        name = str(getattr(self.source.model, kind)(number).name) or f"{kind}_{number}"
        short = name.removeprefix(self.prefix)
        return name if not short or short in self.source.names(kind) else short


def look_up(key: str, kind: str, name: str, valid: Mapping[str, int], prefix: str | None) -> int:
    """The number of what the rig file's `key` names, with the prefix or without it."""
    for full in (f"{prefix or ''}{name}", name):
        if full in valid:
            return valid[full]
    raise BadInput(f"{key}: {unknown_name(kind, name, valid)}")


def find_anatomy(given: RigFile, source: Source) -> Anatomy:
    """The arm is whatever leads to the two fingers."""
    bodies = source.names("body")
    if len(given.fingers) != 2:
        raise BadInput(f"fingers must name the two bodies that pinch. Choose from: {', '.join(bodies)}.")
    first, second = (look_up("fingers", "body", name, bodies, given.prefix) for name in given.fingers)
    hand = next(body for body in source.lineage(first) if body in source.lineage(second))
    if first == second or hand == 0:
        raise BadInput(f"fingers must be two different bodies of one hand. Choose from: {', '.join(bodies)}.")
    chain = source.lineage(hand)[-2::-1]
    if given.root is not None:
        above = {name: body for name, body in bodies.items() if body in chain}
        chain = chain[chain.index(look_up("root", "body above the hand", given.root, above, given.prefix)) :]

    joints = _arm_joints(given, source, chain)
    shared, *others = {"".join(source.model.joint(joint).name.rpartition("/")[:2]) for joint in joints}
    anatomy = Anatomy(
        source=source,
        prefix=("" if others else shared) if given.prefix is None else given.prefix,
        bodies=source.subtree(chain[0]),
        hand=hand,
        fingers=(first, second),
        joints=joints,
    )
    if "gripper" in map(anatomy.joint_name, joints):
        raise BadInput(
            "the joint 'gripper' moves both fingers alike. Check fingers, or leave it out of joints."
        )
    for side, name in enumerate(given.fingers):
        if not any(source.outline(body) for body in anatomy.finger_bodies(side)):
            shaped = [name for name, body in bodies.items() if source.outline(body)]
            raise BadInput(f"fingers: '{name}' has no shape to pinch with. Choose from: {', '.join(shaped)}.")
    return anatomy


def leaders(model: mujoco.MjModel) -> dict[int, int]:
    """The joint that each follows, by an equality or a URDF mimic."""
    coupled = (
        (model.eq_type == int(mujoco.mjtEq.mjEQ_JOINT)) & (model.eq_obj2id >= 0) & (model.eq_active0 > 0)
    )
    return dict(zip(model.eq_obj1id[coupled].tolist(), model.eq_obj2id[coupled].tolist(), strict=True))


def _arm_joints(given: RigFile, source: Source, chain: list[int]) -> list[int]:
    model = source.model
    hinges = np.flatnonzero(np.isin(model.jnt_bodyid, chain) & (model.jnt_type == HINGE)).tolist()
    valid = {name: joint for name, joint in source.names("joint").items() if joint in hinges}
    if not hinges:
        raise BadInput("no joint turns between the arm's root and its fingers. Check fingers and root.")
    joints = hinges
    if given.joints is not None:
        joints = [
            look_up("joints", "turning joint of the arm", name, valid, given.prefix) for name in given.joints
        ]
    if joints != sorted(set(joints)):
        raise BadInput(f"joints must run from the base outwards, each once: {', '.join(valid)}.")
    for follower, leader in leaders(model).items():
        if {follower, leader} <= set(hinges) and {follower, leader} & set(joints):
            raise BadInput(
                f"the arm's joint '{model.joint(follower).name}' follows '{model.joint(leader).name}', and "
                "only a gripper's joints can be coupled. Use a model whose arm has separate joints."
            )
    return joints


@dataclass(frozen=True, kw_only=True)
class PositionActuator:
    """In the joint's units, with any gear taken into account."""

    kp: float
    kv: float
    most_force: float
    targets: tuple[float, float] | None
    """The range of its set point."""


def position_actuator(model: mujoco.MjModel, joint: int) -> PositionActuator | None:
    """The one on `joint` whose force is kp (target - position) - kv speed, however its MJCF spells it."""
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
