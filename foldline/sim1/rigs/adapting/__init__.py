"""From a third-party model and a rig file to an `Arm`. The model is measured, and a plain one is written."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from foldline.errors import BadInput
from foldline.sim1.arrays import Floats
from foldline.sim1.rigs.adapting.anatomy import Anatomy, find_anatomy
from foldline.sim1.rigs.adapting.fingers import Fingers, find_fingers
from foldline.sim1.rigs.adapting.layout import lay_out
from foldline.sim1.rigs.adapting.motors import find_motors, find_speeds
from foldline.sim1.rigs.adapting.pair import (
    Pair,
    arm_bases,
    arms_differ,
    correspondence,
    find_pair,
    stand,
    torso_shells,
)
from foldline.sim1.rigs.adapting.posture import Posture, find_base, find_posture
from foldline.sim1.rigs.adapting.travel import find_travel
from foldline.sim1.rigs.adapting.wrist_camera import find_camera, place_camera
from foldline.sim1.rigs.adapting.writer import shells, write_mjcf
from foldline.sim1.rigs.arm import Arm
from foldline.sim1.rigs.description import RigDescription, RightArm
from foldline.sim1.rigs.rig_file import RigFile
from foldline.sim1.rigs.sources import Source


@dataclass(frozen=True, kw_only=True, eq=False)
class _Measured:
    """One arm, ready to be placed."""

    anatomy: Anatomy
    fingers: Fingers
    posture: Posture
    mjcf: str
    most_speed: tuple[float, ...]
    easy_roll_deg: float


def adapt(given: RigFile, source: Source, name: str) -> Arm:
    """`name` is the rig file's. An error names the key to change, and leaves the file to the caller."""
    anatomy = find_anatomy(given, source)
    if (pair := find_pair(given, anatomy)) and (both := _adapt_pair(pair, name)):
        return both
    fingers = find_fingers(given, anatomy, find_travel(given, anatomy))
    return _described(
        given, _measure(given, anatomy, fingers, find_base(anatomy, fingers), given.setup.start_deg), name
    )


def _adapt_pair(pair: Pair, name: str) -> Arm | None:
    """The model's own two arms. None if they are copies with nothing between them, since one will then do."""
    (given, other_given), (named, other) = pair.given, pair.anatomies
    fingers = [find_fingers(given, named, find_travel(given, named))]
    try:
        fingers.append(find_fingers(other_given, other, find_travel(other_given, other)))
    except BadInput as error:
        raise arms_differ(
            f"in the other one, {str(error).rstrip('.')}", named.source, named.bodies[0]
        ) from error
    driven, other_driven = (each.travel.joints for each in fingers)
    if len(driven) != len(other_driven):
        cause = f"one gripper has {len(driven)} joints, and the other {len(other_driven)}"
        raise arms_differ(cause, named.source, named.bodies[0])
    names = dict(zip(other_driven, map(named.joint_name, driven), strict=True))
    arms = named, replace(other, aliases={**other.aliases, **names})

    alone = [find_base(*each) for each in zip(arms, fingers, strict=True)]
    if not pair.torso and correspondence(arms, alone)[1]:
        return None
    bases, first = arm_bases(pair, alone)
    signs, second = correspondence(arms, bases)[0], 1 - first
    left = _measure(pair.given[first], arms[first], fingers[first], bases[first], given.setup.start_deg)
    low, high = np.array([arms[second].limits(joint) for joint in arms[second].joints]).T
    alike = None if signs is None else signs * left.posture.start
    start = (
        np.degrees(alike).tolist() if alike is not None and ((low < alike) & (alike < high)).all() else None
    )
    right = _measure(pair.given[second], arms[second], fingers[second], bases[second], start)

    placed = dict(zip(("left_base", "right_base"), stand(pair, left.posture, right.posture), strict=True))
    setup = given.setup.model_copy(update={k: getattr(given.setup, k) or base for k, base in placed.items()})
    arm = _described(given.model_copy(update={"setup": setup}), left, name)
    own = RightArm(
        mjcf=right.mjcf,
        most_speed=right.most_speed,
        easy_roll_deg=right.easy_roll_deg,
        start_deg=tuple(np.degrees(right.posture.start).tolist()),
        signs=tuple([0] * len(low) if signs is None else signs.tolist()),
    )
    drawn = [replace(shell, arm="left") for shell in arm.shells]
    drawn += [replace(shell, arm="right") for shell in shells(right.anatomy, right.fingers)]
    return Arm(
        description=arm.description.model_copy(update={"right_arm": own}),
        mjcf=arm.mjcf,
        shells=(*drawn, *torso_shells(pair, left.posture)),
    )


def _measure(
    given: RigFile, anatomy: Anatomy, fingers: Fingers, base: Floats, start_deg: Sequence[float] | None
) -> _Measured:
    camera = find_camera(given, anatomy, fingers)
    posture = find_posture(start_deg, anatomy, base, fingers, camera)
    most_speed = find_speeds(given, anatomy, fingers.travel)
    motors = find_motors(given, anatomy, fingers.travel, posture.start)
    camera = camera or place_camera(anatomy, fingers, posture.pinch)
    return _Measured(
        anatomy=anatomy,
        fingers=fingers,
        posture=posture,
        mjcf=write_mjcf(anatomy, fingers, posture, camera, motors),
        most_speed=most_speed,
        easy_roll_deg=posture.easy_roll_deg if given.easy_roll_deg is None else given.easy_roll_deg,
    )


def _described(given: RigFile, arm: _Measured, name: str) -> Arm:
    anatomy, layout = arm.anatomy, lay_out(given, arm.posture)
    description = RigDescription(
        arm=str(anatomy.source.file),
        joints=tuple(map(anatomy.joint_name, anatomy.joints)),
        gripper_joints=tuple(map(anatomy.joint_name, arm.fingers.travel.joints)),
        most_speed=arm.most_speed,
        easy_roll_deg=arm.easy_roll_deg,
        table=layout.table,
        setup=layout.setup,
        workspace=layout.workspace,
        views=layout.views,
        recording=given.recording.model_copy(update={"robot_type": given.recording.robot_type or name}),
    )
    return Arm(description=description, mjcf=arm.mjcf, shells=shells(anatomy, arm.fingers))
