"""How far each built-in arm's tip is from the published model's, over random poses.

python -m scripts.check_rigs FOLDER, which holds aloha/ from MuJoCo Menagerie and so101/ from SO-ARM100.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from foldline.sim1.rigs import ARMS, Rig


@dataclass(frozen=True)
class Published:
    """A published model's file, and its names for an arm's joints and tip."""

    file: str
    joint: str
    tip: str
    has_both_arms: bool


PUBLISHED = {
    "aloha": Published("aloha/aloha.xml", "{arm}/{joint}", "{arm}/gripper", has_both_arms=True),
    "so101": Published("so101/so101_new_calib.xml", "{joint}", "gripperframe", has_both_arms=False),
}


def tip_errors(rig: Rig, file: Path, poses: int) -> np.ndarray:
    """[poses, arms] m, with every joint drawn from the whole of its published range."""
    names, rng = PUBLISHED[rig.name], np.random.default_rng(0)
    model = mujoco.MjModel.from_xml_path(str(file))
    data = mujoco.MjData(model)
    values, theirs = np.zeros((poses, len(rig.joints))), np.zeros((poses, len(ARMS), 3))
    for side, (arm, base) in enumerate(zip(ARMS, (rig.setup.left_base, rig.setup.right_base), strict=True)):
        for pose in range(poses):
            for joint in rig.description.joints:
                name = names.joint.format(arm=arm, joint=joint)
                angle = rng.uniform(*model.joint(name).range)
                data.joint(name).qpos = values[pose, rig.joints.index(f"{arm}_{joint}")] = angle
            mujoco.mj_kinematics(model, data)
            theirs[pose, side] = data.site(names.tip.format(arm=arm)).xpos
        if not names.has_both_arms:
            turn = Rotation.from_euler("z", base.yaw_deg, degrees=True)
            theirs[:, side] = turn.apply(theirs[:, side]) + np.array([base.x, base.y, base.z])
    return np.linalg.norm(rig.tip_positions(values) - theirs, axis=2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    for name, published in PUBLISHED.items():
        errors = tip_errors(Rig(name), folder / published.file, poses=1000)
        print(f"{name}: at most {1000 * errors.max():.4f} mm over {len(errors)} poses of each arm")


if __name__ == "__main__":
    main()
