from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldline.datasets import Dataset, JointColumn, JointMap, open_dataset
from foldline.errors import BadInput
from foldline.real2sim.joints.guess import propose_joint_map
from tests.factories import make_episode, make_schema

JOINTS = ("left_waist", "left_gripper", "right_waist", "right_gripper")
SCHEMA = make_schema(joints="abcd", cameras={})
PLAIN = [JointColumn(column=column, joint=joint) for column, joint in zip("abcd", JOINTS, strict=True)]
SWEEP = np.linspace([-1, 0, 2, 1], [2, 1, -1, 0], 20)
"""Rig values that use each gripper's whole range."""


def episode_of(state, action=None):
    state, action = np.float32(state), np.float32(state if action is None else action)
    return make_episode(length=len(state), schema=SCHEMA, state=state, action=action)


def dataset_of(names, state, action=None, action_names=None):
    schema = replace(SCHEMA, state_names=tuple(names), action_names=tuple(action_names or names))
    return Dataset(version="v3.0", schema=schema, episodes=[episode_of(state, action)], lengths=(len(state),))


def test_order_sign_offset_and_ticks_are_applied_as_documented():
    columns = [
        JointColumn(column="b", joint="left_waist", scale=-100, offset=2048, step=1),
        JointColumn(column="c", joint="left_gripper", scale=0.04, action_scale=2, action_offset=-1),
        JointColumn(column="a", joint="right_waist", offset=1, action_offset=0),
        JointColumn(column="d", joint="right_gripper"),
    ]
    mapped = JointMap.build(columns, SCHEMA, JOINTS).to_dataset(episode_of([[0.123, 0.25, 2, 1]]))
    np.testing.assert_allclose(mapped.state, [[3, 2036, 0.01, 1]])
    np.testing.assert_allclose(mapped.action, [[2, 2036, -0.5, 1]])


SCALES = st.floats(0.1, 700) | st.floats(-700, -0.1)
UNITS = st.fixed_dictionaries(
    {"scale": SCALES, "offset": st.floats(-100, 100), "action_scale": st.none() | SCALES}
)


@given(st.permutations("abcd"), st.permutations("abcd"), st.lists(UNITS, min_size=4, max_size=4))
def test_any_map_is_undone_by_its_inverse(order, action_names, units):
    columns = [JointColumn(column=c, joint=j, **u) for c, j, u in zip(order, JOINTS, units, strict=True)]
    joint_map = JointMap.build(columns[::-1], replace(SCHEMA, action_names=tuple(action_names)), JOINTS)
    stored = joint_map.to_dataset(episode_of(SWEEP, -SWEEP))
    first = -SWEEP[:, 0] * (units[0]["action_scale"] or units[0]["scale"]) + units[0]["offset"]
    np.testing.assert_allclose(stored.action[:, action_names.index(order[0])], first, atol=1e-3)
    np.testing.assert_allclose(joint_map.to_rig(stored).state, SWEEP, atol=1e-4)
    np.testing.assert_allclose(joint_map.to_rig(stored).action, -SWEEP, atol=1e-4)


def test_actions_with_other_names_go_by_action_column_or_else_position():
    schema = replace(SCHEMA, action_names=tuple("wxyz"))
    columns = [PLAIN[0].model_copy(update={"action_column": "z"}), *PLAIN[1:]]
    with pytest.raises(BadInput, match="action_column 'z' is used 2 times"):
        JointMap.build(columns, schema, JOINTS)
    columns[3] = PLAIN[3].model_copy(update={"action_column": "w"})
    assert JointMap.build(columns, schema, JOINTS).to_rig(episode_of([[1, 2, 3, 4]])).action.tolist() == [
        [4, 2, 3, 1]
    ]


@pytest.mark.parametrize(
    ("first", "message"),
    [
        ([{"joint": "left_wiast"}], "Did you mean 'left_waist'"),
        ([{"column": "A"}], "unknown column 'A'. Did you mean 'a'"),
        ([{"column": "b"}], "column 'b' is used 2 times"),
        ([{"joint": "right_waist"}], "joint 'right_waist' is used 2 times"),
        ([{"scale": 0}], "scale of 0"),
        ([{"action_scale": 0}], "scale of 0"),
        ([], "no entry has joint left_waist"),
    ],
)
def test_a_faulty_map_is_refused(first, message):
    with pytest.raises(BadInput, match=message):
        JointMap.build(
            [*(PLAIN[0].model_copy(update=change) for change in first), *PLAIN[1:]], SCHEMA, JOINTS
        )


@pytest.mark.parametrize(
    ("per_radian", "zero", "said"),
    [(1, 0, "radians"), (180 / np.pi, 0, "degrees"), (2048 / np.pi, 2048, "ticks")],
)
def test_a_proposal_recovers_order_units_and_gripper_ranges(per_radian, zero, said):
    state = SWEEP * [per_radian, 30, per_radian, 40] + [zero, 5, zero, 2]
    action = SWEEP * [per_radian, 90, per_radian, 40] + [zero, -10, zero, 2]
    names = ["Left_Gripper.pos", "right_waist.pos", "left_arm_waist.pos", "rightGripper"]
    dataset = dataset_of(names, state[:, [1, 2, 0, 3]], action[:, [1, 2, 0, 3]])
    columns, notes = propose_joint_map(dataset, JOINTS)
    rig = JointMap.build(columns, dataset.schema, JOINTS).to_rig(dataset.episodes[0])
    np.testing.assert_allclose(rig.state, SWEEP, atol=1e-5)
    np.testing.assert_allclose(rig.action, SWEEP, atol=1e-5)
    assert said in notes[0] and not any("by position" in note for note in notes)


def test_unknown_names_go_by_side_and_then_position():
    dataset = dataset_of(["right_0", "right_1", "left_0", "left_1"], SWEEP, action_names="wxyz")
    columns, notes = propose_joint_map(dataset, JOINTS)
    assert [column.joint for column in columns] == [*JOINTS[2:], *JOINTS[:2]]
    assert "right_0 as right_waist" in notes[0]


@pytest.mark.parametrize(
    ("state", "action", "said"),
    [
        (SWEEP * [1, 0, 1, 1], None, "left_gripper stays at 0"),
        (SWEEP, 0.01 * SWEEP, "velocities"),
        (SWEEP, np.degrees(SWEEP), "Actions run from"),
    ],
)
def test_what_cannot_be_decided_is_said(state, action, said):
    dataset = dataset_of(JOINTS, state, action)
    columns, notes = propose_joint_map(dataset, JOINTS)
    JointMap.build(columns, dataset.schema, JOINTS)
    assert any(said in note for note in notes)


def test_a_dataset_from_another_robot_is_refused():
    with pytest.raises(BadInput, match=r"4 columns.*2 joints"):
        propose_joint_map(dataset_of("abcd", SWEEP), JOINTS[:2])


def test_real_servo_ticks_come_back_exactly(shared):
    dataset = open_dataset(shared("data/so101_cloth_fold"), videos=False)
    arm = ("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper")
    joints = [f"{side}_{joint}" for side in ("left", "right") for joint in arm]
    joint_map = JointMap.build(propose_joint_map(dataset, joints)[0], dataset.schema, joints)
    rig = joint_map.to_rig(dataset.episodes[3])
    assert 1 < np.abs(rig.state).max() < np.pi
    np.testing.assert_array_equal(joint_map.to_dataset(rig).state, dataset.episodes[3].state)
