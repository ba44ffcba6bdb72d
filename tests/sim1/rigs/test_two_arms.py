"""A model with two arms gives those two, and one torso. Expected figures are those put into the model."""

import copy
from xml.etree import ElementTree

import numpy as np
import pytest

from foldline.errors import BadInput
from foldline.sim1.render import Label
from foldline.sim1.rigs import Rig, Setup
from foldline.sim1.rigs.arm import Arm
from foldline.sim1.rigs.description import RigDescription
from foldline.sim1.rigs.shapes import rig_parts

TORSO = '<link name="{}"><visual><geometry><box size="0.1 0.4 0.06"/></geometry></visual></link>'
MOUNT = """<joint name="{0}mount" type="fixed"><parent link="{1}"/><child link="{0}{2}"/>
<origin xyz="0 {3} 0.03"/></joint>"""


def mirrored(robot):
    robot.find("joint[@name='a_pan']/limit").attrib.update(lower="-0.9", upper="2.0")
    robot.find("joint[@name='b_pan']/limit").attrib.update(lower="-2.0", upper="0.9", velocity="2")
    robot.find("joint[@name='b_elbow']/axis").set("xyz", "0 -1 0")
    robot.find("joint[@name='b_elbow']/limit").attrib.update(lower="-2.7", upper="0.2")


@pytest.fixture
def two_arms(stick):
    """The example arm twice, 0.3 m apart: `a_` on the left, and `b_` on the right."""

    def write(change=lambda robot: None, named="a_", torso="torso", lines=""):
        path = stick(f'prefix = "{named}"\n{lines}')
        urdf = path.with_name("stick") / "urdf/stick.urdf"
        arm, robot = ElementTree.parse(urdf).getroot(), ElementTree.Element("robot", name="two")
        arm.remove(arm.find("link[@name='world']"))
        arm.remove(arm.find("joint/parent[@link='world']/.."))
        robot.extend([*arm.findall("material"), ElementTree.fromstring(TORSO.format(torso))])
        for prefix, y in (("a_", 0.15), ("b_", -0.15)):
            for part in copy.deepcopy([*arm.findall("link"), *arm.findall("joint")]):
                for element, key in [(part, "name"), *((e, k) for e in part for k in ("link", "joint"))]:
                    if key in element.attrib:
                        element.set(key, prefix + element.get(key))
                robot.append(part)
            robot.append(ElementTree.fromstring(MOUNT.format(prefix, torso, arm.find("link").get("name"), y)))
        change(robot)
        urdf.write_bytes(ElementTree.tostring(robot))
        return path

    return write


@pytest.mark.parametrize(("named", "torso"), [("a_", "torso"), ("b_", "torso"), ("a_", "world")])
def test_mirrored_arms_keep_their_own_limits_and_directions(two_arms, stick_file, named, torso):
    rig = Rig(two_arms(mirrored, named, torso, 'tip = "palm"'))
    assert (rig.joints, rig.model.nbody) == (Rig(stick_file).joints, Rig(stick_file).model.nbody)
    assert pytest.approx(np.array([[-0.9, 2], [-2, 0.9], [-2.7, 0.2]])) == rig.limits[:, [0, 6, 8]].T
    assert rig.most_speed[[0, 6]] == pytest.approx([2.5, 2])
    assert rig.setup.right_base.x - rig.setup.left_base.x == pytest.approx(0.3)
    moved = Rig(rig.arm, Setup(start_deg=(20, 10, 80, 40, 0)))
    for each in (rig, moved):
        left, right = each.tip_positions([each.start])[0]
        assert left == pytest.approx(right * (-1, 1, 1), abs=1e-3)
    stored = RigDescription.model_validate_json(rig.description.model_dump_json())
    assert Rig(Arm(description=stored, mjcf=rig.arm.mjcf)).limits == pytest.approx(rig.limits)


def test_identical_arms_share_one_torso_that_lies_under_both(two_arms, stick_file):
    rig = Rig(two_arms())
    parts = rig_parts(rig)
    (torso,) = (part for part in parts if part.label == Label.PROP)
    assert len(parts) == len(rig_parts(Rig(stick_file))) + 1
    y = rig.setup.left_base.y
    corners = np.array([torso.vertices.min(axis=0), torso.vertices.max(axis=0)])
    assert corners == pytest.approx(np.array([[-0.2, y - 0.05, 0], [0.2, y + 0.05, 0.06]]), abs=1e-3)
    assert rig.start[:6] == pytest.approx(rig.start[6:])


def test_arms_that_differ_are_refused_with_a_remedy_that_works(two_arms, stick_file):
    def lock(robot):
        robot.find("joint[@name='b_roll']").set("type", "fixed")

    with pytest.raises(BadInput, match=r"mine\.toml: the model's two arms differ.*root = .a_foot."):
        Rig(two_arms(lock))
    assert Rig(two_arms(lock, lines='root = "a_foot"')).model.nbody == Rig(stick_file).model.nbody
