"""Forward kinematics of many frames at once, with the twists that give a point's derivatives."""

from dataclasses import dataclass

import mujoco
import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from foldline.sim1.arrays import Floats
from foldline.sim1.rigs import Rig
from foldline.sim1.rigs.frames import from_wxyz, matrix, moved
from foldline.sim1.rigs.shapes import rig_parts


def base_pose(base: Floats) -> Floats:
    """[4, 4] from (x, y, z, yaw)."""
    return matrix(base[:3], Rotation.from_rotvec([0, 0, base[3]]).as_matrix())


def cross_matrix(vectors: Floats) -> Floats:
    """[..., 3, 3] that takes x to `vectors` cross x."""
    return np.cross(np.eye(3), vectors[..., None, :])


@dataclass(frozen=True, kw_only=True, eq=False)
class Segment:
    """All that one arm joint moves and the next does not. The last one's includes the fingers."""

    arm: int
    link: int
    centre: Floats
    """[3] m in the link's frame."""
    spread: Floats
    """[3, 3] m², the covariance of its surface."""


class Kinematics:
    """A rig whose bases can be moved. Links are MuJoCo's bodies, and link 0 is the table."""

    def __init__(self, rig: Rig) -> None:
        model = rig.model
        self.rig, self.parts = rig, [part for part in rig_parts(rig) if not part.fixed]
        self.bases = np.array([(b.x, b.y, b.z, np.radians(b.yaw_deg)) for b in rig.bases.values()])
        """[arms, 4] the rig's own."""
        names = [model.body(link).name.partition("_")[0] for link in range(model.nbody)]
        self.arm_of = np.array([rig.arms.index(name) if name in rig.arms else -1 for name in names])
        self._local = np.array(
            [from_wxyz(*pose) for pose in zip(model.body_pos, model.body_quat, strict=True)]
        )
        for link in np.flatnonzero(model.body_parentid == 0)[1:]:
            self._local[link] = np.linalg.solve(base_pose(self.bases[self.arm_of[link]]), self._local[link])
        self._slides = model.jnt_type == mujoco.mjtJoint.mjJNT_SLIDE
        self._turning = cross_matrix(model.jnt_axis) * ~self._slides[:, None, None]
        self.per_value = rig.to_qpos(np.eye(len(rig.joints))) - rig.to_qpos(np.zeros(len(rig.joints)))
        """[J, nq] the change in MuJoCo's joints for each of the rig's."""
        self.moves = np.zeros((model.nbody, model.nq + self.bases.size))
        """[links, nq + 4 arms] 1 where a joint, or a base's coordinate, moves a link."""
        for link in range(1, model.nbody):
            self.moves[link] = self.moves[model.body_parentid[link]]
            self.moves[link, : model.nq] += model.jnt_bodyid == link
            self.moves[link, model.nq + 4 * self.arm_of[link] :][:4] = 1
        self.pinches = [model.site(f"{arm}_pinch") for arm in rig.arms]
        self.hands = [int(site.bodyid[0]) for site in self.pinches]
        start = self.poses(rig.start[None], self.bases)[0]
        self.fingers = np.array(
            [[model.geom(f"{arm}_finger_{side}").bodyid[0] for side in "ab"] for arm in rig.arms]
        )
        """[arms, 2] their links."""
        ends = np.insert([hand.fingers[:, 1] for hand in rig.hands(rig.start)], 3, 1, axis=-1)
        self._finger_ends = np.linalg.solve(start[self.fingers], ends[..., None])
        self.finger_radius = rig.hands(rig.start)[0].radius
        self.segments = self._segments()
        arm = np.array([self._local[link, :3, 3] for link in self._lineage(self.hands[0])])
        self.reach = float(np.linalg.norm([*arm, self.pinches[0].pos], axis=1).sum())
        """m from the base to the fingertips, along the links."""

    def poses(self, values: Floats, bases: Floats) -> Floats:
        """[T, links, 4, 4] in the table frame, for joint values [T, J] and `bases` [arms, 4]."""
        model = self.rig.model
        angles = (self.rig.to_qpos(values) - model.qpos0)[..., None, None]
        joints = np.tile(np.eye(4), (*angles.shape[:2], 1, 1))
        turns = np.sin(angles) * self._turning + (1 - np.cos(angles)) * (self._turning @ self._turning)
        joints[..., :3, :3] += turns
        joints[..., :3, 3] = angles[..., 0] * model.jnt_axis * self._slides[:, None]
        joints[..., :3, 3] -= (turns @ model.jnt_pos[..., None])[..., 0]
        poses, roots = np.empty((len(values), model.nbody, 4, 4)), [base_pose(base) for base in bases]
        poses[:, 0] = np.eye(4)
        for link, parent in enumerate(model.body_parentid[1:], 1):
            pose = (poses[:, parent] if parent else roots[self.arm_of[link]]) @ self._local[link]
            for joint in range(model.body_jntadr[link], model.body_jntadr[link] + model.body_jntnum[link]):
                pose = pose @ joints[:, joint]
            poses[:, link] = pose
        return poses

    def twists(self, poses: Floats, bases: Floats) -> Floats:
        """[T, nq + 4 arms, 6] (v, w) such that each of `moves` takes a point x at the rate v + w cross x."""
        model = self.rig.model
        carriers = poses[:, model.jnt_bodyid]
        axes = (carriers[..., :3, :3] @ model.jnt_axis[..., None])[..., 0]
        anchors = (carriers[..., :3, :3] @ model.jnt_pos[..., None])[..., 0] + carriers[..., :3, 3]
        slides = self._slides[:, None]
        joints = np.concatenate([np.where(slides, axes, np.cross(anchors, axes)), axes * ~slides], axis=-1)
        own = np.zeros((len(bases), 4, 6))
        own[:, :3, :3], own[:, 3, 5], own[:, 3, :3] = np.eye(3), 1, np.cross(bases[:, :3], (0, 0, 1))
        return np.concatenate([joints, np.tile(own.reshape(-1, 6), (len(poses), 1, 1))], axis=1)

    def finger_ends(self, poses: Floats) -> Floats:
        """[T, arms, 2, 3] m: the middle of each fingertip."""
        return np.asarray((poses[:, self.fingers] @ self._finger_ends)[..., :3, 0])

    def fingertips(self, poses: Floats) -> Floats:
        """[T, arms, 3] m: midway between each hand's, at the height of the lower one."""
        ends = self.finger_ends(poses)
        return np.concatenate([ends[..., :2].mean(axis=2), ends[..., 2:].min(axis=2)], axis=2)

    def _lineage(self, link: int) -> list[int]:
        return [link, *self._lineage(int(self.rig.model.body_parentid[link]))] if link else []

    def _segments(self) -> list[Segment]:
        rig, poses = self.rig, self.poses(self.rig.start[None], self.bases)[0]
        links = [int(rig.model.joint(rig.joints[joint]).bodyid[0]) for joint in rig.arm_joints]
        points: dict[int, list[NDArray[np.floating]]] = {link: [] for link in links}
        for part in self.parts:
            if link := next((link for link in self._lineage(part.link) if link in points), 0):
                corners = part.vertices[np.linspace(0, len(part.vertices) - 1, 40).astype(int)]
                points[link].append(moved(np.linalg.solve(poses[link], poses[part.link]), corners))
        return [
            Segment(
                arm=int(self.arm_of[link]),
                link=link,
                centre=np.concatenate(own).mean(axis=0),
                spread=np.cov(np.concatenate(own).T),
            )
            for link, own in points.items()
            if own
        ]
