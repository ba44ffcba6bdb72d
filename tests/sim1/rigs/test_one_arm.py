"""Rigs of one arm, and the built-in arms whose models are in MuJoCo Menagerie."""

import sys

import mujoco
import numpy as np
import pytest

from foldline.errors import BadInput
from foldline.sim1.rigs import Base, Rig, Setup, published_meshes_at_hand
from foldline.sim1.rigs.frames import matrix, moved
from foldline.sim1.rigs.shapes import coloured, link_name, rig_parts
from scripts.check_silhouettes import overlaps, silhouette_pairs


@pytest.fixture
def checkout(shared, monkeypatch):
    monkeypatch.setenv("MENAGERIE_ROOT", str(folder := shared("robots/menagerie")))
    monkeypatch.setitem(sys.modules, "mujoco_menagerie", None)
    return folder


def test_one_arm_moves_as_one_of_a_pair_that_stands_in_its_place():
    base, pair = Base(x=0.1, y=-0.3, z=0.02, yaw_deg=70), Rig("so101")
    alone = Rig("so101", Setup(arms=1, base=base))
    pair = Rig("so101", pair.setup.with_bases({"right": base}))
    values = np.random.default_rng(0).uniform(0, 1, (5, 12))
    assert (alone.joints[0], alone.joints[-1], alone.mounts[-1]) == (
        "arm_shoulder_pan",
        "arm_gripper",
        "arm_wrist",
    )
    assert alone.pinch_poses(values[:, 6:])[:, 0] == pytest.approx(pair.pinch_poses(values)[:, 1])
    assert Rig("so101", Setup(arms=1)).bases == {"arm": Base(x=0, y=-0.28, yaw_deg=90)}


def test_the_usual_recording_has_a_wrist_camera_for_each_arm():
    one, two = Rig("so101", Setup(arms=1)).recording, Rig("franka", Setup(arms=2)).recording
    assert (one.robot_type, one.cameras) == ("so_follower", {"top": "overhead", "wrist": "arm_wrist"})
    assert list(two.cameras.values()) == ["front", "left_wrist", "right_wrist"]


def test_a_rig_file_can_have_one_arm(stick):
    rig = Rig(stick("setup = { arms = 1, base = { x = 0.1, y = -0.2, yaw_deg = 90 } }"))
    assert rig.bases == {"arm": Base(x=0.1, y=-0.2, yaw_deg=90)}
    assert len(rig_parts(rig)) == 11


def test_a_set_up_moves_the_table_that_stops_the_fingers():
    rig = Rig("so101", Setup(table=(-0.2, 0.6, 0.1, 0.3)))
    assert rig.model.geom_pos[0, :2] == pytest.approx([0.2, 0.2])
    assert rig.model.geom_size[0, :2] == pytest.approx([0.4, 0.1])


def test_the_so100s_angles_mean_what_the_so101s_do():
    """Their links differ by under 3 mm, and their hands by 2.8 degrees of roll."""
    first, second = (Rig(name, Setup(arms=1)) for name in ("so100", "so101"))
    values = np.random.default_rng(0).uniform(-1.5, 1.5, (50, 6))
    ours, theirs = first.pinch_poses(values), second.pinch_poses(values)
    assert np.abs(ours - theirs)[..., :3, 3].max() < 0.006
    assert np.abs(ours - theirs)[..., :3, :3].max() < np.radians(3)


def test_the_robotiq_opens_by_85_mm_with_parallel_pads():
    rig = Rig("franka")
    for opening in (0, 0.4, 1):
        (hand,) = rig.hands([*rig.start[:-1], opening])
        along = hand.fingers[:, 1] - hand.fingers[:, 0]
        assert np.cross(along, hand.pinch_in_world[:3, 0]) == pytest.approx(np.zeros((2, 3)), abs=1e-9)
    assert hand.gap == pytest.approx(0.085, abs=0.001)


def test_the_robotiqs_meshes_lie_where_its_published_linkage_puts_them(checkout):
    model = mujoco.MjModel.from_xml_path(str(checkout / "robotiq_2f85/2f85.xml"))
    data = mujoco.MjData(model)
    data.ctrl = 150
    mujoco.mj_step(model, data, 1000)
    rig = Rig("franka", Setup(meshes=str(checkout / "franka_emika_panda")))
    links = rig.pose([*rig.start[:-1], 1 - data.joint("right_driver_joint").qpos[0] / 0.8]).link_in_world
    to_flange, theirs = np.linalg.inv(links[rig.model.body("arm_hand").id]), matrix(data.xpos, data.xmat)
    fingers = [shell for shell in rig.arm.shells if shell.finger]
    assert len(fingers) == 12
    for shell in fingers:
        points = shell.shape.surface.points
        ours = moved(to_flange @ links[rig.model.body(f"arm_{shell.body}").id] @ shell.in_body, points)
        x, y, z = moved(theirs[shell.shape.body] @ shell.shape.in_body, points).T
        assert np.abs(ours - np.column_stack([-y, x, z])).max() < 0.001


@pytest.mark.parametrize("name", ["so100", "franka"])
def test_stand_ins_have_the_silhouette_of_the_published_meshes(checkout, name):
    assert overlaps(silhouette_pairs(name, published_meshes_at_hand(name), views=4)).min() > 0.9


def test_meshes_are_at_hand_only_if_the_checkout_has_every_model(checkout, tmp_path, monkeypatch):
    monkeypatch.setenv("MENAGERIE_ROOT", str(tmp_path))
    (tmp_path / "franka_emika_panda").mkdir()
    (tmp_path / "franka_emika_panda/panda_nohand.xml").touch()
    assert published_meshes_at_hand("franka") is None
    with pytest.raises(BadInput, match=r"has no 2f85\.xml"):
        Rig("franka", Setup(meshes=str(tmp_path)))
    with pytest.raises(BadInput, match="set MENAGERIE_ROOT to a checkout that has trs_so_arm100"):
        Rig("so100", Setup(meshes="menagerie"))


@pytest.mark.parametrize("meshes", [None, "menagerie"])
def test_a_link_takes_its_colour_and_its_servo_stays_dark(checkout, meshes):
    rig, red = Rig("so100", Setup(meshes=meshes)), (0.8, 0.1, 0.1)
    parts = rig_parts(rig)
    for before, after in zip(parts, coloured(rig, parts, {"wrist": red}), strict=True):
        if link_name(rig, before.link) != "wrist":
            assert after.colour == before.colour
        else:
            assert after.colour == red if before.colour[0] > 0.5 else max(after.colour) < 0.05
