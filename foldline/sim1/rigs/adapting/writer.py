"""Writing the plain arm that `arm.py` describes. Its bodies keep the model's frames, the gripper closed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
from scipy.spatial.transform import Rotation

from foldline.sim1.arrays import Floats
from foldline.sim1.rigs.adapting.anatomy import HINGE, Anatomy
from foldline.sim1.rigs.adapting.fingers import Fingers
from foldline.sim1.rigs.adapting.motors import Motor
from foldline.sim1.rigs.adapting.posture import Posture
from foldline.sim1.rigs.adapting.wrist_camera import WristCamera
from foldline.sim1.rigs.arm import FINGER_GROUP, VisualMesh, reaches_pinch
from foldline.sim1.rigs.frames import matrix, moved, seen_from

MOST_BOXES = 4
_WORTH_A_BOX = 0.08  # Of the first box's volume, that a cut must save
_CUTS = np.linspace(0, 1, 9)[1:-1]
_THINNEST = 0.001  # m, half of a side
_MOST_POINTS = 4000


# Beyond this a finger is its capsule alone, which can reach under cloth.
_BARE_TIP = 0.015  # m behind the pinch


@dataclass(frozen=True, kw_only=True, eq=False)
class Box:
    """In the frame of the points that it holds."""

    pose: Floats
    """[4, 4]."""
    half: Floats
    """[3] m."""


def boxes_around(points: Floats) -> list[Box]:
    """Up to `MOST_BOXES` that hold `points` [N, 3], by cutting wherever that saves the most volume."""
    if not len(points):
        return []
    principal = np.linalg.svd(points - points.mean(axis=0), full_matrices=len(points) < 3)[2].T
    principal[:, 2] = np.cross(principal[:, 0], principal[:, 1])
    axes = min(np.eye(3), principal, key=lambda axes: _volume(points @ axes))
    groups = [points @ axes]
    worth = _WORTH_A_BOX * _volume(groups[0])
    while len(groups) < MOST_BOXES:
        cuts = [(*_best_cut(group), k) for k, group in enumerate(groups)]
        saving, axis, place, k = max(cuts)
        if saving < worth:
            break
        below = groups[k][:, axis] < place
        groups[k : k + 1] = groups[k][below], groups[k][~below]
    return [Box(pose=matrix(axes @ (g.min(axis=0) + g.max(axis=0)) / 2, axes), half=_half(g)) for g in groups]


def _best_cut(points: Floats) -> tuple[float, int, float]:
    """The volume that it saves, its axis, and its place along that."""
    points = points[:: 1 + len(points) // _MOST_POINTS]
    whole, best = _volume(points), (0.0, 0, 0.0)
    for axis, along in enumerate(points.T):
        for place in along.min() + _CUTS * np.ptp(along):
            below = along < place
            if below.any() and not below.all():
                best = max(best, (whole - _volume(points[below]) - _volume(points[~below]), axis, place))
    return best


def _half(points: Floats) -> Floats:
    return np.maximum(np.ptp(points, axis=0) / 2, _THINNEST)


def _volume(points: Floats) -> float:
    return float(8 * _half(points).prod())


def write_mjcf(
    anatomy: Anatomy, fingers: Fingers, posture: Posture, camera: WristCamera, motors: Mapping[int, Motor]
) -> str:
    """Only the joints that have `motors` move."""
    model, data = anatomy.source.model, anatomy.source.posed(fingers.travel.closed)
    in_model, in_hand = matrix(data.xpos, data.xmat), anatomy.in_hand(fingers.travel.closed)
    top = Element("mujoco", model="arm")
    _add(top, "compiler", angle="radian", inertiafromgeom="false", boundmass=1e-4, boundinertia=1e-9)
    _add(_add(top, "default"), "geom", contype=0, conaffinity=0)
    world, actuators = _add(top, "worldbody"), _add(top, "actuator")

    elements: dict[int, Element] = {}
    for body in anatomy.bodies:
        own, parent = model.body(body), model.body_parentid[body]
        pose = seen_from(in_model[parent] if parent in elements else posture.base_in_model, in_model[body])
        elements[body] = _add(elements.get(parent, world), "body", name=anatomy.body_name(body), **_at(pose))
        _add(elements[body], "inertial", pos=own.ipos, quat=own.iquat, mass=own.mass, diaginertia=own.inertia)
        _add_solids(elements[body], body, anatomy, fingers, in_hand)

    for joint, motor in sorted(motors.items()):
        body, at, name = model.jnt_bodyid[joint], model.jnt_qposadr[joint], anatomy.joint_name(joint)
        closed, opened = fingers.travel.closed[at], fingers.travel.opened[at]
        sign = -1 if opened < closed else 1  # Every gripper joint is made to open upwards.
        to_body = np.linalg.inv(in_model[body])
        _add(
            elements[body],
            "joint",
            name=name,
            type="hinge" if model.jnt_type[joint] == HINGE else "slide",
            pos=moved(to_body, data.xanchor[joint]),
            axis=sign * to_body[:3, :3] @ data.xaxis[joint],
            ref=sign * closed,
            range=anatomy.limits(joint) if joint in anatomy.joints else (sign * closed, sign * opened),
            damping=motor.damping,
            armature=motor.armature,
        )
        force = {"forcerange": (-motor.most_force, motor.most_force)} if motor.most_force < np.inf else {}
        _add(actuators, "position", name=name, joint=name, kp=motor.kp, kv=motor.kv, inheritrange=1, **force)

    hand = elements[anatomy.hand]
    _add(hand, "site", name="pinch", **_at(posture.pinch))
    _add(hand, "site", name="tip", pos=fingers.tip)
    _add(hand, "camera", name="wrist", fovy=camera.fovy_deg, **_at(camera.in_hand))
    for side, (letter, body) in enumerate(zip("ab", anatomy.fingers, strict=True)):
        ends = moved(np.linalg.inv(in_hand[body]), fingers.capsule(side))
        capsule = {"type": "capsule", "size": fingers.radius, "fromto": ends, "group": FINGER_GROUP}
        _add(elements[body], "geom", name=f"finger_{letter}", contype=1, **capsule)
    return tostring(top, "unicode")


def shells(anatomy: Anatomy, fingers: Fingers) -> tuple[VisualMesh, ...]:
    """The model's own shapes, to draw."""
    in_pinch = seen_from(fingers.pinch, anatomy.in_hand(fingers.travel.closed))
    moving = {body for f in anatomy.fingers if f != anatomy.hand for body in anatomy.source.subtree(f)}
    near = anatomy.end_bodies()
    return tuple(
        VisualMesh(
            shape=shape,
            body=anatomy.body_name(shape.body),
            in_body=shape.in_body,
            finger=shape.body in moving
            or (shape.body in near and reaches_pinch(shape, in_pinch[shape.body] @ shape.in_body)),
        )
        for shape in anatomy.source.drawn(anatomy.bodies)
    )


def _add_solids(element: Element, body: int, anatomy: Anatomy, fingers: Fingers, in_hand: Floats) -> None:
    """Its primitives as they are, and boxes around its meshes. A finger is all boxed, short of its tip."""
    is_finger = any(body in anatomy.finger_bodies(side) for side in (0, 1))
    clouds = [np.zeros((0, 3))]
    for shape in anatomy.source.outline(body):
        if is_finger or shape.kind == "mesh":
            clouds.append(moved(shape.in_body, shape.surface.points))
        else:
            _add(element, "geom", type=shape.kind, size=shape.size, **_at(shape.in_body))
    points, frame = np.vstack(clouds), np.eye(4)
    if is_finger:
        frame = seen_from(in_hand[body], fingers.pinch)
        points = moved(np.linalg.inv(frame), points)
        points = points[points[:, 0] < -_BARE_TIP]
    for box in boxes_around(points):
        _add(
            element,
            "geom",
            type="box",
            size=box.half,
            group=FINGER_GROUP * is_finger,
            **_at(frame @ box.pose),
        )


def _at(pose: Floats) -> dict[str, Floats]:
    return {"pos": pose[:3, 3], "quat": Rotation.from_matrix(pose[:3, :3]).as_quat(scalar_first=True)}


def _add(parent: Element, tag: str, **values: Any) -> Element:
    words = {key: " ".join(map(str, np.ravel(value).tolist())) for key, value in values.items()}
    return SubElement(parent, tag, words)
