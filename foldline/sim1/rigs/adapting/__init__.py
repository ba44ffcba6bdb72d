"""From a third-party model and a rig file to an `Arm`. The model is measured, and a plain one is written."""

from foldline.sim1.rigs.adapting.anatomy import find_anatomy
from foldline.sim1.rigs.adapting.camera import find_camera, place_camera
from foldline.sim1.rigs.adapting.fingers import find_fingers
from foldline.sim1.rigs.adapting.layout import lay_out
from foldline.sim1.rigs.adapting.motors import find_motors, find_speeds
from foldline.sim1.rigs.adapting.posture import find_posture
from foldline.sim1.rigs.adapting.travel import find_travel
from foldline.sim1.rigs.adapting.writing import shells, write_mjcf
from foldline.sim1.rigs.arm import Arm
from foldline.sim1.rigs.description import RigDescription
from foldline.sim1.rigs.rig_file import RigFile
from foldline.sim1.rigs.sources import Source


def adapt(given: RigFile, source: Source, name: str) -> Arm:
    """`name` is the rig file's. An error names the key to change, and leaves the file to the caller."""
    anatomy = find_anatomy(given, source)
    fingers = find_fingers(given, anatomy, find_travel(given, anatomy))
    camera = find_camera(given, anatomy, fingers)
    posture = find_posture(given, anatomy, fingers, camera)
    layout = lay_out(given, posture)
    description = RigDescription(
        arm=str(source.file),
        joints=tuple(map(anatomy.joint_name, anatomy.joints)),
        gripper_joints=tuple(map(anatomy.joint_name, fingers.travel.joints)),
        most_speed=find_speeds(given, anatomy, fingers.travel),
        easy_roll_deg=posture.easy_roll_deg if given.easy_roll_deg is None else given.easy_roll_deg,
        table=layout.table,
        setup=layout.setup,
        workspace=layout.workspace,
        views=layout.views,
        recording=given.recording.model_copy(update={"robot_type": given.recording.robot_type or name}),
    )
    motors = find_motors(given, anatomy, fingers.travel, posture.start)
    mjcf = write_mjcf(
        anatomy, fingers, posture, camera or place_camera(anatomy, fingers, posture.pinch), motors
    )
    return Arm(description=description, mjcf=mjcf, shells=shells(anatomy, fingers))
