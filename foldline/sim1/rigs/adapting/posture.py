"""How an arm stands: which way it faces, how far it reaches, and a pose to start from."""

from collections.abc import Sequence
from dataclasses import dataclass

import mujoco
import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from foldline.errors import BadInput
from foldline.sim1.arrays import Floats
from foldline.sim1.rigs.adapting.anatomy import Anatomy
from foldline.sim1.rigs.adapting.fingers import Fingers
from foldline.sim1.rigs.adapting.wrist_camera import WristCamera
from foldline.sim1.rigs.description import checked_start
from foldline.sim1.rigs.frames import matrix, moved, seen_from

_START = np.array([0.45, 0, 0.3])  # Of the reach, from the foot of the first joint's axis
_START_PITCH = np.radians(55)
_MOST_MISS = 0.1  # Of the reach
_TRIES = 6
_REACHES = (0.1, 2.5)  # m
_ROLL_ROOM = np.radians(110)  # A quarter turn, and some to spare
_FLIP = np.diag([1.0, -1, -1, 1])


@dataclass(frozen=True, kw_only=True, eq=False)
class Posture:
    """The base's frame is at the root body, upright, with the arm facing +x."""

    base_in_model: Floats
    """[4, 4]."""
    first_axis: Floats
    """[3] m: a point on the first joint's axis, in the base's frame."""
    depth: float
    """m by which the arm's foot reaches below the base."""
    reach: float
    """m from the second joint to the pinch, along the links."""
    start: Floats
    """[joints] rad."""
    pinch: Floats
    """[4, 4] in the hand's frame, turned so that its z is up at the start."""
    easy_roll_deg: float


class _Chain:
    """The arm's kinematics, in its base's frame."""

    def __init__(self, anatomy: Anatomy, base: Floats) -> None:
        self._anatomy, self._model = anatomy, anatomy.source.model
        self._data = data = anatomy.source.posed(self._model.qpos0)
        self.base = base
        self.at_rest = seen_from(self.base, matrix(data.xpos, data.xmat))
        self._to_base = np.linalg.inv(self.base)

    def place(self, angles: Floats) -> tuple[Floats, Floats]:
        """The hand's pose [4, 4], and a point on each joint's axis [joints, 3]."""
        data, joints, hand = self._data, self._anatomy.joints, self._anatomy.hand
        data.qpos[self._model.jnt_qposadr[joints]] = angles
        mujoco.mj_kinematics(self._model, data)
        return self._to_base @ matrix(data.xpos[hand], data.xmat[hand]), moved(
            self._to_base, data.xanchor[joints]
        )


def find_base(anatomy: Anatomy, fingers: Fingers) -> Floats:
    """[4, 4] in the model. It faces along the root's level axis that the hand is out along, or else its x."""
    data, root = anatomy.source.posed(anatomy.source.model.qpos0), anatomy.bodies[0]
    pinch = moved(matrix(data.xpos, data.xmat)[anatomy.hand], fingers.pinch[:3, 3])
    ahead = pinch - data.xanchor[anatomy.joints[0]]
    axes = data.xmat[root].reshape(3, 3).T[:, :2]
    axes = axes[np.linalg.norm(axes, axis=1) > 0.5]
    axes = np.vstack([axes, -axes])
    x, y = axes[np.argmax(axes @ ahead[:2]) if np.linalg.norm(ahead[:2]) > 0.02 else 0]
    return matrix(data.xpos[root], Rotation.from_euler("z", np.arctan2(y, x)).as_matrix())


def find_posture(
    start_deg: Sequence[float] | None,
    anatomy: Anatomy,
    base: Floats,
    fingers: Fingers,
    camera: WristCamera | None,
) -> Posture:
    """It starts at `start_deg`, or else with level fingers that point down and ahead."""
    chain, model = _Chain(anatomy, base), anatomy.source.model
    limits = np.array([anatomy.limits(joint) for joint in anatomy.joints])
    hand, anchors = chain.place(model.qpos0[model.jnt_qposadr[anatomy.joints]])
    links = np.diff(np.vstack([anchors[1:], moved(hand, fingers.pinch[:3, 3])]), axis=0)
    reach = float(np.linalg.norm(links, axis=1).sum())
    if not _REACHES[0] <= reach <= _REACHES[1]:
        raise BadInput(
            f"the arm reaches {reach:.3g} m, and must reach {_REACHES[0]:g} to {_REACHES[1]:g}. Check that "
            "the model is in metres, and that joints lists the whole arm."
        )
    moving = anatomy.source.subtree(model.jnt_bodyid[anatomy.joints[0]])
    foot = anatomy.points([body for body in anatomy.bodies if body not in moving], chain.at_rest)

    pinches = [fingers.pinch, fingers.pinch @ _FLIP]
    if start_deg is not None:
        start = checked_start(start_deg, list(map(anatomy.joint_name, anatomy.joints)), limits)
        pinch = max(pinches, key=lambda pinch: (chain.place(start)[0] @ pinch)[2, 2])
    else:
        if camera and abs(above := seen_from(fingers.pinch, camera.in_hand)[2, 3]) > 0.01:
            pinches = [pinches[int(above < 0)]]
        start, pinch = _ready(chain, pinches, limits, anchors[0] * (1, 1, 0) + reach * _START, reach)
    return Posture(
        base_in_model=chain.base,
        first_axis=anchors[0],
        depth=-float(np.min(foot[:, 2], initial=0)),
        reach=reach,
        start=start,
        pinch=pinch,
        easy_roll_deg=_easy_roll_deg(float(anatomy.wrist()[1] @ pinch[:3, 0]), limits[-1] - start[-1]),
    )


def _ready(
    chain: _Chain, pinches: list[Floats], limits: Floats, goal: Floats, reach: float
) -> tuple[Floats, Floats]:
    """The angles, and the one of `pinches`, that reach `goal` with the elbow up and the joints mid-range."""
    turn, rng = Rotation.from_euler("y", _START_PITCH).as_matrix(), np.random.default_rng(0)
    inner = limits + np.diff(limits) * (0.03, -0.03)
    middle, half = limits.mean(axis=1), np.minimum(np.diff(limits)[:, 0] / 2, np.pi)

    def errors(angles: Floats, pinch: Floats) -> Floats:
        pose = chain.place(angles)[0] @ pinch
        miss, askew = (pose[:3, 3] - goal) / reach, (pose[:3, :2] - turn[:, :2]).ravel()
        return np.concatenate([miss, 0.2 * askew, 0.01 * (angles - middle) / half])

    found = []
    for pinch in pinches:
        for guess in middle + 0.6 * half * rng.uniform(-1, 1, (_TRIES, len(half))):
            fit = least_squares(errors, guess, bounds=inner.T, args=(pinch,), ftol=1e-4, max_nfev=40)
            height = chain.place(fit.x)[1][:, 2].mean() / reach
            strain = np.mean(((fit.x - middle) / half) ** 2)
            found.append((10 * np.linalg.norm(fit.fun[:9]) + strain - 2 * height, fit, pinch))
    _, fit, pinch = min(found, key=lambda entry: entry[0])
    if np.linalg.norm(fit.fun[:3]) > _MOST_MISS:
        raise BadInput(
            "no pose was found with the hand over the table. Check joints, or give setup.start_deg."
        )
    return np.radians(np.degrees(fit.x).round(1)), pinch


def _easy_roll_deg(alignment: float, room: Floats) -> float:
    """The roll nearest to level with room on both sides, given the last joint's `room` [2] from the start."""
    if abs(alignment) < 0.9:
        return 0.0
    low, high = np.sort(np.sign(alignment) * room) + np.array([_ROLL_ROOM, -_ROLL_ROOM])
    return round(float(np.degrees(np.clip(0, low, high) if low < high else (low + high) / 2)), 1)
