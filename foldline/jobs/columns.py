"""Which of a dataset's columns are which of a rig's joints."""

from collections.abc import Sequence

import mujoco
import numpy as np

from foldline.datasets import Dataset, JointColumn, JointMap
from foldline.datasets.files import read_json
from foldline.datasets.joints.arm_model import ArmModel
from foldline.datasets.joints.guessing import propose_joint_map
from foldline.datasets.joints.joint_map import Units
from foldline.datasets.storage.folder import fetched
from foldline.errors import BadInput
from foldline.sim1.rigs import ARMS, Rig

_SAME_UNITS = 1.5  # Calibrations differ by less. A normalised wrist roll is 1.7 or more from degrees.


def own_columns(rig: Rig) -> tuple[JointColumn, ...]:
    """The columns and units in which this rig usually records."""
    usual = rig.description.recording
    return tuple(
        JointColumn(
            column=joint + usual.column_suffix,
            joint=joint,
            scale=usual.gripper_scale if index in rig.grippers else usual.angle_scale,
        )
        for index, joint in enumerate(rig.joints)
    )


def arm_model(rig: Rig) -> ArmModel:
    """The rig's arm as its maker describes it. A recipe's own limits say nothing of a calibration."""
    plain, description = Rig(rig.arm, rig.setup.model_copy(update={"limits": ()})), rig.description
    finger = plain.model.joint(f"{ARMS[0]}_{description.gripper_joints[0]}")
    return ArmModel(
        joints=description.joints,
        limits=tuple((low, high) for low, high in plain.limits.T[: len(description.joints)].tolist()),
        finger_travel=float(np.ptp(finger.range)),
        fingers_slide=bool(finger.type[0] == mujoco.mjtJoint.mjJNT_SLIDE),
        widest_gap=plain.hands(np.ones(len(rig.joints)))[0].gap,
        usual_open=description.recording.gripper_scale,
    )


def columns_for(
    dataset: Dataset, rig: Rig, units: Units | None = None
) -> tuple[tuple[JointColumn, ...], list[str]]:
    """The rig's own columns if the dataset was made here in them. Or else a guess, and what it assumes."""
    if _is_in_own_columns(dataset, rig):
        return own_columns(rig), []
    proposed, notes = propose_joint_map(dataset, rig.joints, arm_model(rig), units)
    return tuple(proposed), notes


def joint_map_for(
    dataset: Dataset, given: Sequence[JointColumn], rig: Rig, units: Units | None = None
) -> tuple[JointMap, list[str]]:
    """The `given` map if it is for these columns, and otherwise that of `columns_for`."""
    if given and {entry.column for entry in given} <= set(dataset.schema.state_names):
        return JointMap.build(given, dataset.schema, rig.joints), []
    columns, notes = columns_for(dataset, rig, units)
    joint_map = JointMap.build(columns, dataset.schema, rig.joints)
    return joint_map, ["The joint map is a guess.", *notes] if notes else []


def refuse_other_scales(
    dataset: Dataset, given: Sequence[JointColumn], rig: Rig, units: Units | None, name: str
) -> None:
    """Refuse data whose angles are seen to be in other units than the `given` map's, or the rig's own.

    Degrees and LeRobot's -100 to 100 are of one size, so comparing the values would not show it.
    """
    try:
        found = {entry.column: entry.scale for entry in columns_for(dataset, rig, units)[0]}
    except BadInput:
        if given:  # The user has said what these columns hold, and nothing contradicts it.
            return
        raise
    for entry in given or own_columns(rig):
        scale = found.get(entry.column, entry.scale)
        if not entry.joint.endswith("gripper") and abs(np.log(abs(scale / entry.scale))) > np.log(
            _SAME_UNITS
        ):
            raise BadInput(
                f"{name}: its units or zeros are not the run's, so the two cannot be mixed. Its column "
                f"'{entry.column}' has {abs(scale):.4g} to a radian, and the run's has "
                f"{abs(entry.scale):.4g}. Generate from a recipe that `init --reference` wrote for it."
            )


def _is_in_own_columns(dataset: Dataset, rig: Rig) -> bool:
    # ACT's simulator marks its HDF5 files as simulated too.
    if dataset.version == "aloha" or dataset.episodes[0].provenance.get("simulated") is not True:
        return False
    if {entry.column for entry in own_columns(rig)} != set(dataset.schema.state_names):
        return False
    # What was made for a real reference is in that reference's units, under what may be the same names.
    if dataset.folder and (record := dataset.folder.find("meta/foldline.json")):
        with fetched(record) as path:
            return read_json(path).get("reference") != "real"
    return True
