"""Forward kinematics, from a rig's joint values to where its links, hands and cameras are.

Joint values are [J]: an arm's angles in radians and its gripper from 0 (closed) to 1 (open). Of two arms, the
left comes first. Poses are 4x4 matrices into the table frame.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import mujoco
import numpy as np
from numpy.typing import ArrayLike, NDArray

from foldline.errors import BadInput, unknown_name
from foldline.sim1.arrays import Floats
from foldline.sim1.render import look_at
from foldline.sim1.rigs.arm import Arm
from foldline.sim1.rigs.catalog import load_arm
from foldline.sim1.rigs.description import (
    ONE_ARM,
    TWO_ARMS,
    Base,
    JointLimit,
    RigDescription,
    RightArm,
    Setup,
    Table,
    base_key,
    checked_start,
)
from foldline.sim1.rigs.frames import matrix

TABLE_ALLOWANCE = 1.5e-3
"""m. Fingers stop this far above the table, which leaves room for one layer of cloth beneath them."""

TABLE_RESPONSE = 0.005  # s in which it stops them
USUAL_GRIP_FORCE = 5.0  # N
_OPENINGS = np.linspace(0, 1, 21)


def place_arms(name: str, description: RigDescription, setup: Setup) -> dict[str, Base]:
    """Where each arm stands: as `setup` says, or else as the rig usually does."""
    own = description.setup
    arms, others = (ONE_ARM, TWO_ARMS) if (setup.arms or own.arms) == 1 else (TWO_ARMS, ONE_ARM)
    keys = " and ".join(f"setup.{base_key(arm)}" for arm in arms)
    for key in map(base_key, others):
        if getattr(setup, key):
            raise BadInput(
                f"setup.{key} does not apply, because setup.arms is {len(arms)}. "
                f"Give {keys} instead, or set it to {len(others)}."
            )
    usual = own.model_copy(update={"base": own.base or _alone(description)})
    bases = {arm: getattr(setup, base_key(arm)) or getattr(usual, base_key(arm)) for arm in arms}
    if None in bases.values():
        raise BadInput(f"the {name} rig needs {keys}.")
    return bases


def _alone(description: RigDescription) -> Base | None:
    """Midway between two copies that stand side by side. Otherwise the left arm stays where it is."""
    left, right = description.setup.left_base, description.setup.right_base
    if not left or not right or left.yaw_deg != right.yaw_deg or description.right_arm:
        return left
    return left.model_copy(update={"x": (left.x + right.x) / 2, "y": (left.y + right.y) / 2})


def build_model(arm: Arm, bases: dict[str, Base], table: Table, give: float = 0) -> mujoco.MjModel:
    """Every name from the arm's file gains its arm's prefix, as in `left_pinch`."""
    spec = mujoco.MjSpec()
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    x_min, x_max, y_min, y_max = table
    spec.worldbody.add_geom(
        type=mujoco.mjtGeom.mjGEOM_BOX,
        pos=[(x_min + x_max) / 2, (y_min + y_max) / 2, TABLE_ALLOWANCE - give - 0.05],
        size=[(x_max - x_min) / 2, (y_max - y_min) / 2, 0.05],
        contype=0,
        condim=1,
        priority=1,
        solref=[TABLE_RESPONSE, 1],
    )
    for name, base in bases.items():
        own = arm.description.right_arm if name == "right" else None
        copy = mujoco.MjSpec.from_string((own or arm).mjcf)
        copy.option.integrator = spec.option.integrator
        for body in copy.bodies[1:]:
            body.gravcomp = 1  # A real servo's integral term takes up the arm's weight.
        half_turn = np.radians(base.yaw_deg) / 2
        frame = spec.worldbody.add_frame(
            pos=[base.x, base.y, base.z], quat=[np.cos(half_turn), 0, 0, np.sin(half_turn)]
        )
        spec.attach(copy, prefix=f"{name}_", frame=frame)
    return spec.compile()


@dataclass(frozen=True, kw_only=True, eq=False)
class Hand:
    """One gripper at one instant."""

    pinch_in_world: Floats
    """[4, 4] where the fingertips meet. x is the way they point, and they close along y."""
    fingers: Floats
    """[2, 2, 3] m: the root and the tip of each finger's capsule."""
    radius: float
    """m, of the capsules."""
    base: Floats
    """[3] m: a point on the axis of its arm's first joint."""
    easy_roll: float
    """rad: see `RigDescription.easy_roll_deg`."""
    force: float = USUAL_GRIP_FORCE
    """N with which each finger presses on what it holds."""

    @property
    def gap(self) -> float:
        """m between the fingertips."""
        return math.dist(self.fingers[0, 1], self.fingers[1, 1]) - 2 * self.radius

    def raised(self, height: float) -> "Hand":
        """The same, `height` m higher."""
        if not height:
            return self
        pinch, fingers = self.pinch_in_world.copy(), self.fingers.copy()
        pinch[2, 3] += height
        fingers[..., 2] += height
        return replace(self, pinch_in_world=pinch, fingers=fingers)


@dataclass(frozen=True, kw_only=True, eq=False)
class Pose:
    """A whole rig at one instant."""

    link_in_world: Floats
    """[bodies, 4, 4]."""
    camera_in_world: dict[str, Floats]
    """[4, 4] by mount."""


class Rig:
    """One arm or two at a table, from a built-in rig's name, a rig file's path, or an arm that is loaded."""

    def __init__(self, name: str | Path | Arm, setup: Setup | None = None) -> None:
        setup = setup or Setup()
        self.arm = name if isinstance(name, Arm) else load_arm(name, setup.meshes)
        self.name = "stored" if isinstance(name, Arm) else str(name)
        self.description = self.arm.description
        own = self.description.setup
        self.bases = place_arms(self.name, self.description, setup)
        """Where each of `arms` stands."""
        self.arms = tuple(self.bases)
        """`("left", "right")` or `("arm",)`. They prefix the names of joints, bodies and wrist mounts."""
        self.table = setup.table or self.description.table
        """x_min, x_max, y_min, y_max in m."""
        self.recording = self.description.recording.with_arms(self.arms)
        start = own.start_deg if setup.start_deg is None else setup.start_deg
        if start is None:
            raise BadInput(f"the {self.name} rig needs setup.start_deg.")
        self.setup = setup.with_bases(self.bases).model_copy(update={"start_deg": start})
        self.model = build_model(self.arm, self.bases, self.table, setup.finger_give)
        self._data = mujoco.MjData(self.model)

        angles, grippers = self.description.joints, self.description.gripper_joints
        self.joints = tuple(f"{arm}_{joint}" for arm in self.arms for joint in (*angles, "gripper"))
        self.grippers = tuple(self.joints.index(f"{arm}_gripper") for arm in self.arms)
        self.arm_joints = np.delete(np.arange(len(self.joints)), self.grippers)
        """The places in `joints` of all but the grippers."""
        usual_limits = own.limits if (own.arms or 2) == len(self.arms) else ()  # They name other joints.
        for limit in (*usual_limits, *setup.limits):
            self._set_limit(limit)
        self._own: dict[str, RigDescription | RightArm] = {
            arm: (self.description.right_arm if arm == "right" else None) or self.description
            for arm in self.arms
        }
        self.most_speed = np.concatenate([self._own[arm].most_speed for arm in self.arms])
        """[J] rad/s, or openings/s for a gripper."""
        # MuJoCo's joint k is at offset[k] + scale[k] * values[column[k]].
        self._column, self._offset, self._scale = np.zeros(self.model.nq, int), *np.zeros((2, self.model.nq))
        for arm in self.arms:
            for joint in (*angles, *grippers):
                found = self.model.joint(f"{arm}_{joint}")
                low, high = found.range if joint in grippers else (0, 1)
                self._column[found.id] = self.joints.index(
                    f"{arm}_gripper" if joint in grippers else found.name
                )
                self._offset[found.id], self._scale[found.id] = low, high - low
        ranges = [self.model.joint(f"{self.arms[0]}_{joint}").range for joint in angles]
        self.start = np.tile(np.append(checked_start(start, angles, ranges), 0.0), len(self.arms))
        if "right" in self.arms and (other := self.description.right_arm):
            change = np.multiply(other.signs, np.subtract(start, own.start_deg or start))
            at = slice(len(angles) + 1, -1)
            self.start[at] = np.clip(np.radians(other.start_deg + change), *self.limits[:, at])
        self._place(self.start)
        self._hand_parts = {arm: self._find_hand(arm) for arm in self.arms}
        self._views = {mount: look_at(v.eye, v.target) for mount, v in self.description.views.items()}

    def _set_limit(self, limit: JointLimit) -> None:
        angles = [self.joints[number] for number in self.arm_joints]
        if limit.joint not in angles:
            raise BadInput(f"setup.limits: {unknown_name('arm joint', limit.joint, angles)}")
        number = self.model.joint(limit.joint).id
        self.model.jnt_range[number] = np.radians(limit.range_deg)
        self.model.actuator_ctrlrange[self.model.actuator_trnid[:, 0] == number] = np.radians(limit.range_deg)

    @property
    def mounts(self) -> tuple[str, ...]:
        """The places where a camera can be."""
        return (*self._views, *(f"{arm}_wrist" for arm in self.arms))

    def fovy_deg(self, mount: str) -> float:
        """The vertical field of view of the camera that is usually on `mount`."""
        if mount not in self.mounts:
            raise BadInput(unknown_name("camera mount", mount, self.mounts))
        views = self.description.views
        return views[mount].fovy_deg if mount in views else float(self.model.camera(mount).fovy[0])

    @property
    def limits(self) -> Floats:
        """[2, J] the least and the greatest joint values."""
        return np.sort([self.from_qpos(side) for side in self.model.jnt_range.T], axis=0)

    @property
    def joint_values(self) -> tuple[NDArray[np.intp], Floats, Floats]:
        """For each of MuJoCo's joints, which value it follows, and its offset and scale from that."""
        return self._column, self._offset, self._scale

    def to_qpos(self, values: ArrayLike) -> Floats:
        """MuJoCo's joint positions for the joint values [..., J]."""
        return self._offset + self._scale * np.asarray(values, np.float64).take(self._column, axis=-1)

    def from_qpos(self, qpos: Floats) -> Floats:
        """[J] joint values. A gripper with several joints reads their mean."""
        return np.bincount(self._column, (qpos - self._offset) / self._scale) / np.bincount(self._column)

    def hands(self, values: ArrayLike, *, rigid: bool = False) -> tuple[Hand, ...]:
        """Each arm's gripper. Fingers that give stay on the table, unless they are taken as `rigid`."""
        self._place(values)
        hands = tuple(self.hand_in(self._data, arm) for arm in self.arms)
        return hands if rigid else tuple(hand.raised(self._given(hand)) for hand in hands)

    def geom_poses(self, values: ArrayLike) -> Floats:
        """[geoms, 4, 4] as an object meets them: an arm is higher by as much as its fingers give."""
        self._place(values)
        poses = matrix(self._data.geom_xpos, self._data.geom_xmat)
        for arm in self.arms if self.setup.finger_give else ():
            roots = self.model.body_rootid[self.model.geom_bodyid]
            poses[roots == roots[self._hand_parts[arm][1][0]], 2, 3] += self._given(
                self.hand_in(self._data, arm)
            )
        return poses

    def _given(self, hand: Hand) -> float:
        if not self.setup.finger_give:
            return 0.0
        depth = hand.radius + TABLE_ALLOWANCE - hand.fingers[..., 2].min()
        return float(np.clip(depth, 0, self.setup.finger_give))

    def pose(self, values: ArrayLike) -> Pose:
        """Everything that a picture needs."""
        self._place(values)
        data = self._data
        mujoco.mj_comPos(self.model, data)
        mujoco.mj_camlight(self.model, data)
        wrists = {name: data.camera(name) for name in self.mounts if name not in self._views}
        cameras = self._views | {name: matrix(camera.xpos, camera.xmat) for name, camera in wrists.items()}
        return Pose(link_in_world=matrix(data.xpos, data.xmat), camera_in_world=cameras)

    def tip_positions(self, values: ArrayLike) -> Floats:
        """[T, arms, 3] m for joint values [T, J]: the point that the published model calls the tool's."""
        sites = [self.model.site(f"{arm}_tip").id for arm in self.arms]
        tips = []
        for row in np.asarray(values):
            self._place(row)
            tips.append(self._data.site_xpos[sites])
        return np.reshape(tips, (-1, len(self.arms), 3))

    def pinch_poses(self, values: ArrayLike) -> Floats:
        """[T, arms, 4, 4] each `Hand.pinch_in_world`, for joint values [T, J]."""
        data, sites = self._data, [self._hand_parts[arm][0] for arm in self.arms]
        joints, places, turns, found = data.qpos, data.site_xpos, data.site_xmat, []
        for row in self.to_qpos(values):
            joints[:] = row
            mujoco.mj_kinematics(self.model, data)
            found.append((places.take(sites, axis=0), turns.take(sites, axis=0)))
        return matrix(*map(np.concatenate, zip(*found, strict=True))).reshape(-1, len(self.arms), 4, 4)

    def hides(self, values: ArrayLike, eye: Floats, points: NDArray[np.floating]) -> NDArray[np.bool_]:
        """[N] whether an arm is between `eye` and each of `points` [N, 3] m."""
        self._place(values)
        struck = np.zeros(1, np.int32)
        shares = [
            mujoco.mj_ray(self.model, self._data, eye, to, None, True, 0, struck) for to in points - eye
        ]
        return (np.array(shares) >= 0) & (np.array(shares) < 1)

    def opening_for(self, gap: ArrayLike) -> Floats:
        """The gripper values that leave `gap` m between the fingertips, or as much as they can."""
        return np.asarray(np.interp(np.asarray(gap, np.float64), self._gaps, _OPENINGS))

    @cached_property
    def _gaps(self) -> list[float]:
        return [self.hands(np.full(len(self.joints), opening))[0].gap for opening in _OPENINGS]

    def _place(self, values: ArrayLike) -> None:
        self._data.qpos[:] = self.to_qpos(values)
        mujoco.mj_kinematics(self.model, self._data)

    def hand_in(self, data: mujoco.MjData, arm: str) -> Hand:
        """One arm's rigid gripper, where `data` has its model."""
        site, geoms, joint, along = self._hand_parts[arm]
        inward = self.description.inward_roll_deg * {"left": 1, "right": -1}.get(arm, 0)
        return Hand(
            force=self.setup.grip_force or self.description.setup.grip_force or USUAL_GRIP_FORCE,
            pinch_in_world=matrix(data.site_xpos[site], data.site_xmat[site]),
            fingers=data.geom_xpos[geoms, None] + along * data.geom_xmat[geoms, None, 2::3],
            radius=float(self.model.geom_size[geoms[0], 0]),
            base=data.xanchor[joint].copy(),
            easy_roll=math.radians(self._own[arm].easy_roll_deg + inward),
        )

    def _find_hand(self, arm: str) -> tuple[int, NDArray[np.intp], int, Floats]:
        """Its pinch site, its fingers' geoms, its first joint, and how far along each finger its ends are."""
        model, data = self.model, self._data
        site = model.site(f"{arm}_pinch").id
        geoms = np.array([model.geom(f"{arm}_finger_{side}").id for side in "ab"])
        forward = np.sign(
            np.vecdot(data.geom_xmat[geoms, 2::3], data.site_xpos[site] - data.geom_xpos[geoms])
        )
        along = np.outer(forward * model.geom_size[geoms, 1], (-1, 1))[..., None]
        return site, geoms, model.joint(f"{arm}_{self.description.joints[0]}").id, along


def landmark_names(rig: Rig) -> tuple[str, ...]:
    """Midway between each hand's fingertips, and the very end of each finger."""
    return tuple(f"{arm}_{part}" for arm in rig.arms for part in ("fingertips", "finger_a", "finger_b"))


def landmarks(rig: Rig, values: ArrayLike) -> dict[str, Floats]:
    """Each of `landmark_names`, [3] m in the table frame, for the joint values [J]."""
    places = []
    for hand in rig.hands(values, rigid=True):
        along = hand.fingers[:, 1] - hand.fingers[:, 0]
        ends = hand.fingers[:, 1] + hand.radius * along / np.linalg.norm(along, axis=1, keepdims=True)
        places += [ends.mean(axis=0), *ends]
    return dict(zip(landmark_names(rig), places, strict=True))
