"""Which column is which joint. Each column's values are its true place, so a wrong match shows."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldline.errors import BadInput
from foldline.real2sim.joints.matching import match_columns
from tests.factories import make_episode, make_schema

SIDES = ("left", "right")
NUMBERED = [f"{side}_{joint}" for side in SIDES for joint in ("joint1", "joint2", "joint3", "gripper")]
NAMED = [f"{side}_{joint}" for side in SIDES for joint in ("waist", "elbow", "wrist_roll", "gripper")]
SIGNALS = np.random.default_rng(0).normal(size=(40, 30)).astype(np.float32)


def matched(state, action=None, joints=NUMBERED):
    """`state` and `action` give each column's signal by name. Gives those of `joints`, in their order."""
    action = action or state
    schema = replace(make_schema(joints=state, cameras={}), action_names=tuple(action))
    values = {"state": SIGNALS[:, list(state.values())], "action": SIGNALS[:, list(action.values())]}
    entries = match_columns(schema, joints, [make_episode(length=40, schema=schema, **values)])
    entries.sort(key=lambda entry: joints.index(entry.joint))
    assert [action[e.action_column or e.column] for e in entries] == [state[e.column] for e in entries]
    return [state[entry.column] for entry in entries]


def in_turn(names):
    return {name: number for number, name in enumerate(names)}


SIDED = st.sampled_from(["{side}_{part}", "{part}_{side}.pos", "{s}_arm_{part}", "{Side}Arm.{part}"])
GRIPPERS = st.sampled_from(["gripper", "jaw", "finger_joint", "gripper_1", "left_carriage"])


@given(SIDED, SIDED, GRIPPERS, st.integers(0, 9), st.sampled_from([NUMBERED, NAMED]), st.data())
def test_sided_columns_are_matched_in_any_order_and_from_any_first_number(
    angle, hand, word, first, joints, data
):
    hand = "{side}_{part}" if "left" in word else hand
    names = [
        style.format(side=side, s=side[0], Side=side.title(), part=part)
        for side in SIDES
        for style, part in [*((angle, f"joint_{first + n}") for n in range(3)), (hand, word)]
    ]
    state, action = (dict(data.draw(st.permutations(list(in_turn(names).items())))) for _ in range(2))
    assert matched(state, action, joints) == list(range(8))


@given(
    st.sampled_from(["arm{arm}_j{n}", "robot_{arm}.joint{n}", "j{n}_{arm}", "motor_{count}"]),
    st.sampled_from(["{side}_gripper", "gripper_{arm}", "arm{arm}_gripper"]),
    st.permutations(SIDES),
    st.data(),
)
def test_an_arm_and_its_gripper_get_one_side_whatever_the_names_and_order(angle, hand, sides, data):
    names = [
        style.format(arm=arm + 4, n=n, count=4 * arm + n + 7, side=side)
        for arm, side in enumerate(sides)
        for n, style in enumerate([angle] * 3 + [hand])
    ]
    columns = data.draw(st.permutations(list(in_turn(names).items())))
    if "side" in hand:  # Nothing but their order then ties the grippers to the arms.
        places = [place for place, (name, _) in enumerate(columns) if "gripper" in name]
        columns[places[0]], columns[places[1]] = (names[3], 3), (names[7], 7)
    right_first = "side" in hand and sides[0] == "right"
    assert matched(dict(columns)) == np.roll(range(8), 4 * right_first).tolist()


@pytest.mark.parametrize("first", [0, 1])
def test_an_unnamed_gripper_is_its_arms_last_column(first):
    names = [f"{side}_joint_{first + n}" for side in SIDES for n in range(4)]
    assert matched(dict(reversed(in_turn(names).items()))) == list(range(8))


def test_names_beat_positions():
    names = [name.replace("left", "arm1").replace("right", "arm2") for name in NAMED]
    assert matched(dict(reversed(in_turn(names).items())), joints=NAMED) == list(range(8))


def test_unnamed_actions_follow_the_states_order_and_named_ones_give_it_sides():
    right_first = dict(zip(NUMBERED[4:] + NUMBERED[:4], [4, 5, 6, 7, 0, 1, 2, 3], strict=True))
    numbered = {f"motor_{n}": signal for n, signal in enumerate(right_first.values())}
    assert matched(right_first, numbered) == list(range(8))
    assert matched(numbered, in_turn(NUMBERED)) == list(range(8))


@pytest.mark.parametrize(
    "others",
    [
        ["left_joint_0.vel", "right_joint_0.vel", "left_gripper_effort"],
        ["left_x", "left_y", "left_z", "left_roll", "left_pitch", "left_yaw"],
        ["left_ee_0", "left_ee_1", "right_tcp_0"],
        ["base_linear", "head_pitch", "lift"],
    ],
)
def test_columns_that_are_no_joint_are_passed_over(others):
    names = [f"{side}_{part}" for side in SIDES for part in ("joint_0", "joint_1", "joint_2", "gripper")]
    assert matched({name: 20 + n for n, name in enumerate(others)} | in_turn(names)) == list(range(8))


def test_unnamed_extra_columns_are_known_by_not_following_the_joints():
    joints = in_turn(f"motor_{n}" for n in range(8))
    wider = {f"motor_{n}": signal for n, signal in enumerate([20, 21, *range(8)])}
    assert matched(joints, wider) == matched(wider, joints) == list(range(8))


@pytest.mark.parametrize(
    ("names", "said"),
    [
        ([f"{side}_{part}" for side in SIDES for part in ("x", "y", "z", "gripper")], "2 may be joints"),
        ([f"motor_{n}" for n in range(10)], "reference.joints which columns"),
        ([f"left_{n}" for n in range(5)] + [f"right_{n}" for n in range(3)], "do not divide"),
    ],
)
def test_columns_that_cannot_be_the_rigs_joints_are_refused(names, said):
    with pytest.raises(BadInput, match=said):
        matched(in_turn(names))
