"""The arms in a tick, held to MuJoCo's."""

import numpy as np
import pytest

from foldline.errors import BadInput
from foldline.sim1.batch.batch import batch_of
from foldline.sim1.mpm import transfer
from foldline.sim1.mpm.state import Collider
from foldline.sim1.props import Prop
from foldline.sim1.rigs import Rig
from foldline.sim1.rigs.catalog import rig_names
from foldline.sim1.rigs.description import Setup
from foldline.sim1.rigs.solids import solids
from foldline.sim1.sensors import Sensors
from foldline.sim1.sensors.joints import through_backlash
from foldline.sim1.simulator import Simulator
from foldline.sim1.tabletop import Tabletop
from foldline.sim1.trial import JOINT_TOLERANCE
from scripts.physics.arms import followed, in_mujoco, into_the_table, swinging


def lowest(rig, states):
    return min(
        hand.fingers[..., 2].min() - hand.radius for row in states for hand in rig.hands(row, rigid=True)
    )


@pytest.mark.parametrize("name", rig_names())
def test_servos_follow_as_mujocos_do_through_their_limits(solver, name):
    rig = Rig(name)
    expected = in_mujoco(rig, actions := swinging(rig, 0.4), 30)

    assert np.abs(expected[1:] - actions[:-1]).max() > 0.3  # A gripper is sent past its closed end.
    assert followed(rig, solver, actions, 30) == pytest.approx(expected, abs=JOINT_TOLERANCE)


@pytest.mark.parametrize("give", [0, 0.005])
@pytest.mark.parametrize("name", rig_names())
def test_the_table_stops_the_fingers_as_it_does_in_mujoco(solver, name, give):
    rig = Rig(name, Setup(finger_give=give))
    expected = in_mujoco(rig, actions := into_the_table(rig), 30)

    assert lowest(rig, actions[-1:]) < -0.015 < lowest(rig, expected) < 0.002 - give
    assert followed(rig, solver, actions, 30) == pytest.approx(expected, abs=JOINT_TOLERANCE)


@pytest.mark.parametrize("fps", [10, 200])
def test_they_do_so_at_any_frame_rate(solver, fps):
    rig = Rig("so101")
    actions = swinging(rig, 0.3, fps, seconds=1)
    assert followed(rig, solver, actions, fps) == pytest.approx(
        in_mujoco(rig, actions, fps), abs=JOINT_TOLERANCE
    )


@pytest.mark.parametrize("delay", [0.013, 0.1, 0.5])
def test_a_delay_need_not_be_whole_frames(solver, delay):
    rig, time = Rig("aloha"), np.arange(1, 301) / 200
    ramp = rig.start + 0.2 * time[:, None]
    late = rig.start + 0.2 * np.maximum(time - delay, 0)[:, None]

    found = followed(rig, solver, ramp, 200, Sensors(command_delay=delay))
    assert found == pytest.approx(in_mujoco(rig, late, 200), abs=1e-4)


def test_backlash_stops_half_its_width_short_and_ignores_a_smaller_turn(solver):
    rig, turns = Rig("aloha"), np.repeat([0.5, 0.42, 0.5, 0.25], 60)
    actions = rig.start + np.outer(np.append(turns, 0), np.eye(14)[0])

    found = followed(rig, solver, actions, 30, Sensors(backlash=(0.1,) * 14))[60::60, 0] - rig.start[0]
    assert found == pytest.approx([0.45, 0.45, 0.45, 0.3], abs=1e-3)
    assert through_backlash(turns, np.zeros(()), 0.1)[59::60] == pytest.approx(found, abs=1e-3)


@pytest.mark.parametrize("name", ["aloha", "so101", "franka"])
def test_colliders_go_from_where_mujoco_had_the_links_to_where_it_has_them(solver, name):
    rig = Rig(name)
    simulator, actions = Simulator(rig, solver), swinging(rig, 0.3)
    simulator.reset(Tabletop(width=0.2, length=0.2, vertices=5), rig.start)
    for action in actions[:10]:
        before = solids(rig, rig.geom_poses(simulator.state), 0)
        simulator.step(action, 1 / 30)
    after = solids(rig, rig.geom_poses(simulator.state), 0)
    found = transfer.get(batch_of(solver)._arms.collider, Collider, 0)[: len(after)]

    assert np.abs(after.centre - before.centre).max() > 0.003
    assert found["centre"] == pytest.approx(before.centre, abs=1e-5)
    assert found["axes"] == pytest.approx(before.axes, abs=1e-5)
    assert found["centre"] + found["v"] / 30 == pytest.approx(after.centre, abs=1e-5)
    turned = before.axes + np.cross(found["spin"][:, :, None] / 30, before.axes, axis=1)
    assert turned == pytest.approx(after.axes, abs=0.01)


def test_more_shapes_than_a_world_takes_are_refused(solver):
    pegs = tuple(Prop(shape="peg", x=1, y=1) for _ in range(500))
    with pytest.raises(BadInput, match="The simulator takes 24 and 512"):
        Simulator(rig := Rig("aloha"), solver).reset(Tabletop(width=0.2, length=0.2, props=pegs), rig.start)
