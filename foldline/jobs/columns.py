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


def columns_for(dataset: Dataset, rig: Rig) -> tuple[tuple[JointColumn, ...], list[str]]:
    """The rig's own columns if the dataset was made here in them. Or else a guess, and what it assumes."""
    if _is_made_here(dataset) and _fits(own := own_columns(rig), dataset):
        return own, []
    proposed, notes = propose_joint_map(dataset, rig.joints)
    return tuple(proposed), notes


def joint_map_for(dataset: Dataset, given: Sequence[JointColumn], rig: Rig) -> tuple[JointMap, list[str]]:
    """The `given` map if it is for these columns, and otherwise that of `columns_for`."""
    if _fits(given, dataset):
        return JointMap.build(given, dataset.schema, rig.joints), []
    columns, notes = columns_for(dataset, rig)
    known = _is_made_here(dataset) and columns == own_columns(rig)
    joint_map = JointMap.build(columns, dataset.schema, rig.joints)
    return joint_map, [] if known else ["The joint map is a guess.", *notes]


def _fits(columns: Sequence[JointColumn], dataset: Dataset) -> bool:
    return {entry.column for entry in columns} == set(dataset.schema.state_names)


def _is_made_here(dataset: Dataset) -> bool:
    # ACT's simulator marks its HDF5 files as simulated too.
    return dataset.version != "aloha" and dataset.episodes[0].provenance.get("simulated") is True
