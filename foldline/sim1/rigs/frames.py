"""Rigid poses, as 4x4 matrices."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.transform import Rotation

from foldline.sim1.arrays import Floats


def matrix(position: Floats, rotation: Floats) -> Floats:
    """[..., 4, 4] from positions [..., 3] and rotation matrices, which may be flat as MuJoCo's are."""
    pose = np.zeros((*position.shape[:-1], 4, 4))
    pose[..., :3, :3] = rotation.reshape((*position.shape, 3))
    pose[..., :3, 3], pose[..., 3, 3] = position, 1
    return pose


def from_wxyz(position: Floats, wxyz: Floats) -> Floats:
    """[4, 4] from a position and a quaternion."""
    return matrix(position, Rotation.from_quat(wxyz, scalar_first=True).as_matrix())


def moved(pose: NDArray[np.floating], points: ArrayLike) -> Floats:
    """[..., 3] `points` of a frame, in the frame that `pose` is given in."""
    return np.asarray(points, np.float64) @ pose[:3, :3].T + pose[:3, 3]


def seen_from(frame: Floats, pose: Floats) -> Floats:
    """[4, 4] `pose` in `frame`, when both are given in the same one."""
    return np.asarray(np.linalg.solve(frame, pose), np.float64)


def unit(vector: Floats) -> Floats:
    """The same direction, with a length of 1."""
    return vector / max(float(np.linalg.norm(vector)), 1e-12)
