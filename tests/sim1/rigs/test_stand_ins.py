from dataclasses import replace

import mujoco
import numpy as np
import pytest
import trimesh

from foldline.sim1.rigs import Rig, Setup, rig_names
from foldline.sim1.rigs.frames import moved
from foldline.sim1.rigs.shapes import geom_part, rig_parts
from foldline.sim1.rigs.stand_ins import read_stand_ins


def solid(vertices, faces):
    return trimesh.Trimesh(vertices, faces, process=False)


def test_solids_have_the_volumes_and_places_that_their_file_gives(tmp_path):
    path = tmp_path / "arm.toml"
    path.write_text("""
        materials.main = { colour = [1, 0, 0], gloss = 0.5 }
        copies.other = { of = "one", scale = [-1, 1, 1] }
        bodies.one = [
            { along = "y", corner = 2, mirror = "y", sections = [[5, 0, 10, 0, 20], [35, 0, 10, 0, 20]] },
            { along = "z", copied = false, span = [0, 10], discs = [[0, 0, 0], [30, 0, 0], [0, 20, 0]] },
            { copied = false, pitch_deg = 90, at = [7, 0, 0], span = [0, 40], discs = [[0, 0, 20]] },
        ]""")
    shapes = read_stand_ins(path)
    bar, mirrored, wedge, drum, copied, _ = solids = [solid(1e3 * s.mesh[0], s.mesh[1]) for s in shapes]

    assert [shape.body for shape in shapes] == 4 * ["one"] + 2 * ["other"]
    assert [one.volume for one in (bar, mirrored, copied)] == pytest.approx(3 * [30 * (10 * 20 - 4 * 2)])
    assert wedge.volume == pytest.approx(10 * 30 * 20 / 2)
    assert drum.volume == pytest.approx(40 * np.pi * 20**2, rel=0.03)
    middles = [(5, 20, 10), (5, -20, 10), (10, 20 / 3, 5), (7, 0, -20), (-5, 20, 10), (-5, -20, 10)]
    assert np.array([one.center_mass for one in solids]) == pytest.approx(np.array(middles), abs=1e-6)


@pytest.mark.parametrize("name", rig_names())
def test_an_arm_is_drawn_whole_with_few_closed_solids(name):
    rig = Rig(name, Setup(arms=1))
    parts, bare = rig_parts(rig), Rig(replace(rig.arm, stand_ins=()), rig.setup)

    assert {part.link for part in parts} == {part.link for part in rig_parts(bare)}
    assert 1000 < sum(len(part.faces) for part in parts) <= 2100
    assert all(solid(part.vertices, part.faces).is_volume for part in parts)


@pytest.mark.parametrize("name", rig_names())
def test_drawn_fingers_end_where_the_fingers_that_pinch_do(name):
    rig = Rig(name, Setup(arms=1))
    values = np.append(rig.start[:-1], 1)
    links, (hand,) = rig.pose(values).link_in_world, rig.hands(values)
    drawn = [
        solid(moved(links[part.link], part.vertices), part.faces) for part in rig_parts(rig) if part.finger
    ]
    _, gaps, _ = trimesh.proximity.closest_point_naive(trimesh.util.concatenate(drawn), hand.fingers[:, 1])
    assert gaps.max() < hand.radius


def test_rubber_pads_are_matt_and_aluminium_is_glossy():
    parts = rig_parts(Rig("aloha"))
    assert min(part.gloss for part in parts if part.finger) < 0.1
    assert all(part.gloss > 0.7 for part in parts if min(part.colour) > 0.6)


@pytest.mark.parametrize(
    ("material", "gloss"),
    [
        ("", 0.35),
        ('specular="0"', 0),
        ('specular="1" shininess="1"', 1),
        ('specular="0" roughness="0.2"', 0.8),
    ],
)
def test_gloss_follows_the_mjcf_material(material, gloss):
    model = mujoco.MjModel.from_xml_string(
        f'<mujoco><asset><material name="m" {material}/></asset>'
        '<worldbody><geom size="1" material="m"/></worldbody></mujoco>'
    )
    assert geom_part(model, 0).gloss == pytest.approx(gloss, abs=0.01)
