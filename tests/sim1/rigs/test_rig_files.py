"""Rigs from a user's model. Expected figures are read from the model, or from its built-in copy."""

import re

import numpy as np
import pytest

from foldline.errors import BadInput
from foldline.sim1.demonstrator import demonstrating, draw_start
from foldline.sim1.filters import judge_motion
from foldline.sim1.motion.settings import MotionSettings
from foldline.sim1.mpm.solver import shared_solver
from foldline.sim1.objects.settings import ClothSettings
from foldline.sim1.rigs import Rig, Servos, Setup, describe_rig
from foldline.sim1.rigs.adapting.writer import boxes_around
from foldline.sim1.rigs.shapes import rig_parts
from foldline.sim1.scene import SceneSettings, draw_tabletop
from foldline.sim1.simulator import Simulator, run_together
from foldline.sim1.tasks import load_task
from scripts.physics.arms import followed, in_mujoco, swinging

# Two arms on a torso. A tendon drives the fingers, each of which is a parallelogram closed by `connect`.
FINGER = """
<body name="{p}crank{s}" pos="0.02 {s}0.02 0"><joint name="{p}crank{s}" axis="0 0 {s}1" range="-0.4 0.5"/>
  <geom fromto="0 0 0 0.04 0 0"/>
  <body name="{p}pad{s}" pos="0.04 0 0"><joint name="{p}pad{s}" axis="0 0 1"/>
    <geom type="box" pos="0.02 0 0" size="0.02 0.00442 0.005"/></body></body>
<body pos="0.02 {s}0.035 0"><joint axis="0 0 1"/><geom fromto="0 0 0 0.04 0 0"/>
  <site name="{p}rod{s}" pos="0.04 0 0"/></body>"""
ARM = """
<body name="{p}base" pos="0 {y} 0.5"><joint name="{p}yaw" axis="0 0 1"/><geom size="0.02" type="sphere"/>
<body pos="0 0 0.1"><joint name="{p}lift" range="-2 1"/><geom fromto="0 0 0 0.2 0 0"/>
<body pos="0.2 0 0"><joint name="{p}elbow" range="0 2.7"/><geom fromto="0 0 0 0.2 0 0"/>
<body name="{p}palm" pos="0.2 0 0"><joint name="{p}flex"/><geom size="0.015" type="sphere"/>{fingers}
</body></body></body></body>"""


def two_arm_mjcf():
    arms = links = tendons = motors = ""
    for p, y in (("l_", 0.2), ("r_", -0.2)):
        fingers = "".join(FINGER.format(p=p, s=s) for s in "+-")
        for s in "+-":
            pad = f'<joint name="{p}pad{s}" axis="0 0 1"/>'
            fingers = fingers.replace(pad, f'{pad}<site name="{p}lug{s}" pos="0 {s}0.015 0"/>')
            links += f'<connect site1="{p}rod{s}" site2="{p}lug{s}"/>'
        arms += ARM.format(p=p, y=y, fingers=fingers)
        ends = "".join(f'<joint joint="{p}crank{s}" coef="0.5"/>' for s in "+-")
        tendons += f'<fixed name="{p}split">{ends}</fixed>'
        motors += f'<motor tendon="{p}split"/><motor joint="{p}lift"/><velocity joint="{p}elbow" kv="3"/>'
        motors += f'<position joint="{p}flex" kp="5" kv="0.2" gear="2"/>'
    return f"""<mujoco><compiler angle="radian"/>
    <default><geom type="capsule" size="0.003"/><joint axis="0 1 0"/></default>
    <worldbody><body name="torso"><freejoint/><geom type="sphere" size="0.1"/>{arms}</body></worldbody>
    <equality>{links}</equality><tendon>{tendons}</tendon><actuator>{motors}</actuator></mujoco>"""


def assert_servos_settle(rig):
    servos, target = Servos(rig, rig.start), rig.start + 0.1
    servos.follow(target, 0.02)
    assert np.abs(servos.state - target).min() > 0.02
    servos.follow(target, 1.0)
    assert servos.state == pytest.approx(target, abs=0.002)
    actions = swinging(rig, 0.3)
    assert followed(rig, shared_solver(1024, 2), actions, 30) == pytest.approx(
        in_mujoco(rig, actions, 30), abs=2e-4
    )


def test_a_urdf_arm_is_measured_from_its_model(stick_file):
    rig = Rig(stick_file)
    assert rig.joints[:6] == tuple(f"left_{j}" for j in ("pan", "lift", "elbow", "pitch", "roll", "gripper"))
    assert rig.most_speed == pytest.approx([2.5, 2.5, 3, 4, 5, 0.15 / 0.03] * 2, rel=1e-3)
    for opening in (0, 0.5, 1):
        hand = rig.hands([0, 0, 0, 0, 0, opening] * 2)[0]
        assert hand.gap == pytest.approx(0.06 * opening, abs=1e-4)
        assert hand.pinch_in_world[2, [0, 3]] == pytest.approx([1, 0.605 - hand.radius], abs=1e-4)
        assert hand.fingers[:, 1].mean(axis=0) == pytest.approx(hand.pinch_in_world[:3, 3], abs=1e-4)
    assert {part.colour for part in rig_parts(rig) if part.finger} == {(0.88, 0.88, 0.84)}
    assert_servos_settle(rig)


def test_the_derived_start_has_level_fingers_in_view_of_the_wrist_camera(stick_file):
    rig = Rig(stick_file)
    pinch = rig.hands(rig.start)[0].pinch_in_world
    x, y, z, _ = np.linalg.inv(rig.pose(rig.start).camera_in_world["left_wrist"]) @ pinch[:, 3]
    assert abs(pinch[2, 1]) < 0.02 < min(pinch[2, 2], pinch[2, 3], -pinch[2, 0])
    assert abs(x) < 0.005
    assert -rig.fovy_deg("left_wrist") / 2 < np.degrees(np.arctan2(y, -z)) < 0


def test_one_arm_of_two_keeps_its_linkage_and_gains_servos(tmp_path):
    (tmp_path / "both.xml").write_text(two_arm_mjcf())
    keys = "format_version = 1\narm = 'both.xml'\nprefix = 'r_'\nroot = 'base'\nfingers = ['pad+', 'pad-']"
    (tmp_path / "rig.toml").write_text(keys)
    rig = Rig(tmp_path / "rig.toml")
    assert rig.description.joints == ("yaw", "lift", "elbow", "flex")
    assert rig.model.actuator("left_flex").gainprm[0] == pytest.approx(5 * 2**2)
    hand = rig.hands([0, 0, 0, 0, 1] * 2)[0]
    assert hand.gap == pytest.approx(2 * 0.04 * (np.sin(0.5) + np.sin(0.4)), abs=5e-4)
    assert np.diff(hand.fingers, axis=1)[:, 0] @ hand.pinch_in_world[:3, 1] == pytest.approx(0, abs=5e-4)
    assert_servos_settle(rig)


def test_what_the_rig_file_gives_replaces_what_is_derived(stick):
    lines = """
    joints = ["pan", "lift", "elbow", "pitch"]
    gripper = { grip = [0.03, 0.01] }
    pinch = [0, 0, 0.08]
    tip = "palm"
    wrist_camera = { eye = [0.05, 0, 0], target = [0, 0, 0.1], fovy_deg = 71 }
    servos.lift = { kp = 123, most_force = 4 }
    most_speed = { elbow = 1, gripper = 2 }
    setup = { start_deg = [0, 0, 90, 30], left_base = { x = -0.2, y = 0.1, yaw_deg = 0 } }
    """
    rig = Rig(stick(lines))
    upright = [0, 0, 0, 0, 1] * 2
    assert rig.hands(upright)[0].gap == pytest.approx(0.04, abs=1e-4)
    assert rig.hands(upright)[0].pinch_in_world[:3, 3] == pytest.approx([-0.2, 0.1, 0.595])
    assert rig.tip_positions([upright])[0, 0] == pytest.approx([-0.2, 0.1, 0.515])
    assert rig.most_speed[:5].tolist() == [2.5, 2.5, 1, 4, 2]
    lift = rig.model.actuator("right_lift")
    assert (lift.gainprm[0], lift.forcerange[1], rig.fovy_deg("left_wrist")) == (123, 4, 71)


def test_a_rig_files_limits_hold_unless_a_recipe_gives_its_own(stick):
    path = stick("setup.limits = [{ joint = 'left_pan', range_deg = [-20, 30] }]")
    assert np.degrees(Rig(path).limits[:, 0]) == pytest.approx([-20, 30])
    setup = Setup(limits=[{"joint": "left_pan", "range_deg": (-40, 50)}])
    assert np.degrees(Rig(path, setup).limits[:, 0]) == pytest.approx([-40, 50])


def test_an_arm_is_prepared_again_only_when_a_file_changes(stick):
    path = stick()
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert Rig(path).arm is Rig(str(path)).arm
    assert describe_rig(stick("", ('velocity="5"', 'velocity="5.5"'))).most_speed[4] == 5.5


def test_a_package_elsewhere_and_a_collision_shape_stand_in_for_missing_meshes(stick, tmp_path):
    path = stick("packages.stick_description = 'elsewhere'", ("meshes/jaw.obj", "jaw.obj"))
    (tmp_path / "stick/meshes").rename(tmp_path / "elsewhere")
    assert describe_rig(path).gripper_joints == ("grip", "grip_mirror")
    collision = '<link name="turret"><collision><geometry><sphere radius="0.03"/></geometry></collision>'
    swaps = (
        ('<box size="0.05 0.06 0.04"/>', '<mesh filename="lost.dae"/>'),
        ('<link name="turret">', collision),
    )
    rig = Rig(stick("", *swaps))
    (turret,) = [part for part in rig_parts(rig) if part.link == rig.model.body("left_turret").id]
    assert np.linalg.norm(turret.vertices, axis=1) == pytest.approx(0.03, abs=1e-6)


@pytest.mark.parametrize(
    ("lines", "swap", "message"),
    [
        ("", ("format_version = 1", "format_version = 2"), "has format 2.*Upgrade"),
        ("", ("format_version = 1", ""), "begins with the line `format_version = 1`"),
        ("joints = pan", None, "not valid TOML"),
        ("griper = 'grip'", None, "Did you mean 'gripper'"),
        ("servos.pan.kd = 1", None, "in servos, unknown key 'kd'.*kp, kv, most_force"),
        ("pinch = [1, 2]", None, r"Give the name of a site or a body, or \[x, y, z\]"),
        ("table = [1, 0, 0, 1]", None, "each min below its max"),
        ("", ("urdf/stick.urdf", "arm.urdf"), "there is no file"),
        ("", ('["left_jaw", ', '["left_jav", '), "Did you mean 'left_jaw'.*palm"),
        ("", ('["left_jaw", ', "["), "two bodies that pinch. Choose from: .*palm"),
        ("", ('["left_jaw", "right_jaw"]', '["forearm", "upper_arm"]'), "Check fingers"),
        ("root = 'left_jaw'", None, "Choose from: foot, turret"),
        ("joints = ['lift', 'pan']", None, "from the base outwards, each once: pan, lift"),
        ("gripper = 'roll'", None, "Choose from: grip, grip_mirror"),
        ("gripper.grip = [0, 0.03]", None, r"Write \[closed, open\]"),
        ("gripper.grip = [0.02, 0]", None, "20 mm apart"),
        ("", ('lower="0" upper="0.03"', ""), "has no limits"),
        ("pinch = [0, 0, 85]", None, "not at the fingers.*'palm'"),
        ("pointing = [0, 1, 0]", None, "point across"),
        ("wrist_camera = 'eye'", None, "unknown camera"),
        ("most_speed.wrist = 1", None, "Choose from: pan, .*gripper"),
        ("setup.start_deg = [0, 0, -90, 0, 0]", None, "elbow turns from -11 to 155"),
        ("recording.cameras.top = 'roof'", None, "unknown mount 'roof'"),
        ("", ("meshes/jaw.obj", "jaw.stl"), "packages.stick_description"),
        ("", ("meshes/jaw.obj", "urdf/stick.urdf"), "cannot be read"),
        ("", ('velocity="3"/>', 'velocity="3"/><mimic joint="lift"/>'), "'elbow' follows 'lift'"),
        ("", ('<mimic joint="grip"', '<mimic joint="grab"'), "mimics an unknown joint 'grab'"),
        ("", ('radius="0.05"', 'radius="5 cm"'), "must be a number"),
        ("", ('<child link="palm"/>', '<child link="hand"/>'), "MuJoCo cannot read it"),
        ("", ("</robot>", ""), "not valid XML"),
        ("", ("</robot>", '<x:a xmlns:x="http://ros.org/wiki/xacro"/></robot>'), "xacro template"),
        ("", ('<origin xyz="0 0 0.2"/>', '<origin xyz="0 0 200"/>'), "in metres"),
    ],
)
def test_a_mistake_gets_one_message_that_names_its_file(stick, tmp_path, lines, swap, message):
    with pytest.raises(BadInput, match=message) as raised:
        Rig(stick(lines, *([swap] if swap else [])))
    assert str(raised.value).startswith(str(tmp_path))
    assert "\n" not in str(raised.value)


def test_boxes_hold_a_bracket_and_leave_its_inside_corner_empty():
    rng = np.random.default_rng(0)
    points = np.vstack(
        [rng.uniform(0, (0.1, 0.01, 0.02), (2000, 3)), rng.uniform(0, (0.01, 0.1, 0.02), (2000, 3))]
    )

    boxes = boxes_around(points)

    def held(x):
        return np.any(
            [(np.abs((x - b.pose[:3, 3]) @ b.pose[:3, :3]) <= b.half + 1e-9).all(axis=-1) for b in boxes], 0
        )

    assert held(points).all()
    assert not held(np.array([0.03, 0.03, 0.01]))


@pytest.mark.parametrize(("example", "built_in"), [("so101", "so101"), ("viperx", "aloha")])
def test_a_published_model_gives_the_built_in_rig_again(published_rig, example, built_in):
    known = Rig(built_in)
    rig, rng = Rig(published_rig(example), known.setup), np.random.default_rng(0)
    values = rng.uniform(0, 1, (20, len(known.joints)))
    assert rig.joints == known.joints
    assert rig.tip_positions(values) == pytest.approx(known.tip_positions(values), abs=1e-4)
    for ours, theirs in zip(rig.hands(values[0]), known.hands(values[0]), strict=True):
        assert ours.pinch_in_world[:3, :3] == pytest.approx(theirs.pinch_in_world[:3, :3], abs=0.02)
        assert ours.pinch_in_world[:3, 3] == pytest.approx(theirs.pinch_in_world[:3, 3], abs=0.004)
        assert ours.gap == pytest.approx(theirs.gap, rel=0.06)  # Their capsules end a few mm apart.
    assert_servos_settle(rig)


@pytest.mark.parametrize("example", ["stick", "so101"])
def test_the_script_folds_a_towel(solver, request, stick_file, example):
    rig = Rig(stick_file if example == "stick" else request.getfixturevalue("published_rig")(example))
    task, motion, rng = load_task("fold_towel"), MotionSettings(duration=6), np.random.default_rng(0)
    scene = SceneSettings().filled(rig.description.workspace, task.size)
    towel, start = (
        draw_tabletop("towel", scene, ClothSettings(vertices=15), rng),
        draw_start(rig, rig.start, motion, rng),
    )
    course = demonstrating(task.script, Simulator(rig, solver), towel, start, motion, 10, rng)
    rollout, commands = run_together(solver, {0: course})[0]
    assert judge_motion(rig, commands, rollout.state, ()) is None
    assert task.judge(towel, rollout) is None


@pytest.mark.parametrize(("stated", "speed", "force"), [(1, np.pi, 0), (1000, np.pi, 1000), (2, 2, 2)])
def test_limits_that_an_exporter_filled_in_get_the_default(stick, stated, speed, force):
    urdf = (path := stick("most_speed = { lift = 1 }")).with_name("stick") / "urdf/stick.urdf"
    urdf.write_text(re.sub(r'(effort|velocity)="[^"]*"', rf'\1="{stated}"', urdf.read_text()))
    rig = Rig(path)
    assert rig.most_speed[:5] == pytest.approx([speed, 1, speed, speed, speed])
    assert rig.model.actuator("left_elbow").forcerange[1] == force  # 0 is no limit.
