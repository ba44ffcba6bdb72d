"""The wrist camera: the rig file's, the model's, or one put where such cameras usually are."""

from dataclasses import dataclass

import numpy as np

from foldline.errors import BadInput
from foldline.sim1.arrays import Floats
from foldline.sim1.render import look_at
from foldline.sim1.rigs.adapting.anatomy import Anatomy, look_up
from foldline.sim1.rigs.adapting.fingers import Fingers
from foldline.sim1.rigs.description import View
from foldline.sim1.rigs.frames import from_wxyz, moved, seen_from
from foldline.sim1.rigs.rig_file import RigFile

_FOVY_DEG = 60
_BEHIND = 0.085  # m from the pinch
_CLEARANCE = 0.03  # m above the hand
_AHEAD = 0.03  # m beyond the pinch that it looks at, which puts the fingertips below the picture's middle


@dataclass(frozen=True, kw_only=True, eq=False)
class WristCamera:
    """It looks along -z, with +y up."""

    in_hand: Floats
    """[4, 4]."""
    fovy_deg: float


def find_camera(given: RigFile, anatomy: Anatomy, fingers: Fingers) -> WristCamera | None:
    """The one that the rig file gives, or else the model's first on the hand, if it has any."""
    source, model, wanted = anatomy.source, anatomy.source.model, given.wrist_camera
    if isinstance(wanted, View):
        away, pointing = wanted.eye - fingers.pinch[:3, 3], fingers.pinch[:3, 0]
        try:
            pose = look_at(wanted.eye, wanted.target, away - (away @ pointing) * pointing)
        except ValueError as error:
            raise BadInput(
                "wrist_camera has no up: put its eye to one side of the fingers, and its target ahead."
            ) from error
        return WristCamera(in_hand=pose, fovy_deg=wanted.fovy_deg)
    rigid = model.body_weldid[model.cam_bodyid] == model.body_weldid[anatomy.hand]
    if wanted is not None:
        valid = {name: camera for name, camera in source.names("camera").items() if rigid[camera]}
        camera = look_up("wrist_camera", "camera on the hand", wanted, valid, anatomy.prefix)
    elif rigid.any():
        camera = int(rigid.argmax())
    else:
        return None
    body = anatomy.in_hand(model.qpos0)[model.cam_bodyid[camera]]
    pose = body @ from_wxyz(model.cam_pos[camera], model.cam_quat[camera])
    return WristCamera(in_hand=pose, fovy_deg=float(model.cam_fovy[camera]))


def place_camera(anatomy: Anatomy, fingers: Fingers, pinch: Floats) -> WristCamera:
    """Behind the fingertips and above the hand, for a `pinch` [4, 4] whose z is up."""
    points = anatomy.points(anatomy.end_bodies(), seen_from(pinch, anatomy.in_hand(fingers.travel.closed)))
    height = np.max(points[points[:, 0] > -_BEHIND, 2], initial=0) + _CLEARANCE
    eye, target = moved(pinch, [(-_BEHIND, 0, height), (_AHEAD, 0, 0)])
    return WristCamera(in_hand=look_at(eye, target, pinch[:3, 2]), fovy_deg=_FOVY_DEG)
