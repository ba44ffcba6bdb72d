"""Which of a dataset's columns are which of a rig's joints."""

from collections.abc import Sequence

from foldline.datasets import Dataset, JointColumn, JointMap, propose_joint_map
from foldline.sim1.rigs import Rig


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


def joint_map_for(dataset: Dataset, given: Sequence[JointColumn], rig: Rig) -> tuple[JointMap, list[str]]:
    """The `given` map if it is for these columns, the rig's own for a dataset made here, or else a guess."""
    # ACT's simulator marks its HDF5 files as simulated too.
    made_here = dataset.version != "aloha" and dataset.episodes[0].provenance.get("simulated") is True
    for columns in (given, own_columns(rig) if made_here else ()):
        if {entry.column for entry in columns} == set(dataset.schema.state_names):
            return JointMap.build(columns, dataset.schema, rig.joints), []
    proposed, notes = propose_joint_map(dataset, rig.joints)
    return JointMap.build(proposed, dataset.schema, rig.joints), ["The joint map is a guess.", *notes]
