import sys
from types import SimpleNamespace

import mujoco
import numpy as np
import pytest

from foldline.errors import BadInput
from foldline.sim1.rigs import Rig, Setup
from foldline.sim1.rigs.frames import moved
from foldline.sim1.rigs.shapes import rig_parts
from scripts.check_silhouettes import overlaps, silhouette_pairs


@pytest.fixture
def menagerie(monkeypatch):
    """A mock of the package, which serves the files in `served` and notes what is fetched."""
    mock = SimpleNamespace(served={}, fetched=[], MenagerieError=ConnectionError)

    def get(robot):
        def xml(entry):
            mock.fetched.append((robot, entry))
            if robot not in mock.served:
                raise ConnectionError("no route")
            return mock.served[robot]

        return SimpleNamespace(default_model=robot, entry_names=(robot, "scene"), xml=xml)

    mock.names, mock.get = lambda: ["aloha", "stick"], get
    monkeypatch.setitem(sys.modules, "mujoco_menagerie", mock)
    return mock


def saved(model):
    buffer = np.zeros(mujoco.mj_sizeModel(model), np.uint8)
    mujoco.mj_saveModel(model, None, buffer)
    return buffer.tobytes()


@pytest.mark.parametrize(
    ("name", "example", "folder"), [("so101", "so101", "so101"), ("aloha", "viperx", "")]
)
def test_meshes_move_as_in_the_published_model_and_change_no_physics(
    shared, published_rig, name, example, folder
):
    plain, rig = Rig(name), Rig(name, Setup(meshes=str(shared("robots") / folder)))
    assert saved(rig.model) == saved(plain.model)
    values = np.random.default_rng(0).uniform(0, 1, len(rig.joints))

    def corners(rig):
        links = rig.pose(values).link_in_world
        return np.array(
            [
                moved(links[rig.model.body(f"right_{s.body}").id] @ s.in_body, s.shape.surface.mesh[0][0])
                for s in rig.arm.shells
            ]
        )

    assert len(rig.arm.shells) > 10
    assert corners(rig) == pytest.approx(corners(Rig(published_rig(example), plain.setup)), abs=5e-4)


@pytest.mark.parametrize("name", ["piper", "yam", "arx_l5", "wxai"])
def test_an_arms_stand_ins_cover_its_published_meshes(shared, name):
    assert overlaps(silhouette_pairs(name, str(shared("robots/menagerie")), views=3)).min() > 0.92


def test_menagerie_is_asked_only_for_what_is_named(menagerie, shared):
    menagerie.served["aloha"] = shared("robots/aloha/aloha.xml")
    Rig("aloha")
    assert not menagerie.fetched
    rig = Rig("aloha", Setup(meshes="menagerie"))
    assert menagerie.fetched == [("aloha", "aloha")]
    assert rig.setup.meshes == "menagerie"
    assert rig.arm.shells


def test_a_rig_file_can_name_a_menagerie_robot(menagerie, stick, stick_file):
    menagerie.served["stick"] = stick_file.parent / "stick/urdf/stick.urdf"
    rig = Rig(stick("", ("stick/urdf/stick.urdf", "menagerie:stick")))
    assert len(rig_parts(rig)) == 2 * 11
    for arm, message in (("stik", "Did you mean 'stick'"), ("stick/arm.xml", "Choose from: stick, scene")):
        with pytest.raises(BadInput, match=message):
            Rig(stick("", ("stick/urdf/stick.urdf", f"menagerie:{arm}")))


def test_a_failed_download_and_a_missing_package_are_explained(menagerie, monkeypatch):
    with pytest.raises(BadInput, match=r"could not be fetched \(no route\)"):
        Rig("aloha", Setup(meshes="menagerie"))
    monkeypatch.setitem(sys.modules, "mujoco_menagerie", None)
    with pytest.raises(BadInput, match="pip install mujoco-menagerie"):
        Rig("aloha", Setup(meshes="menagerie"))


def test_meshes_of_another_arm_are_refused(stick, stick_file, tmp_path):
    names = {"pan": "shoulder_pan", "lift": "shoulder_lift", "elbow": "elbow_flex", "pitch": "wrist_flex"}
    names |= {"roll": "wrist_roll", "grip": "gripper"}
    stick("", *((f'"{old}"', f'"{new}"') for old, new in names.items()))
    for rig, meshes, message in (
        ("so101", tmp_path / "nowhere", "does not exist"),
        ("so101", tmp_path, "has no so101.xml"),
        ("so101", stick_file.parent / "stick/urdf/stick.urdf", "has no joint 'shoulder_pan'"),
        ("so101", tmp_path / "stick/urdf/stick.urdf", "not where this rig's is"),
        (stick_file, "menagerie", "Remove setup.meshes"),
    ):
        with pytest.raises(BadInput, match=message):
            Rig(rig, Setup(meshes=str(meshes)))


def test_published_cad_meshes_are_drawn_with_under_a_tenth_of_their_faces(shared):
    rig = Rig("so101", Setup(meshes=str(shared("robots/so101"))))
    whole = 2 * sum(len(shell.shape.surface.mesh[1]) for shell in rig.arm.shells)
    assert sum(len(part.faces) for part in rig_parts(rig)) < whole / 10


def test_only_what_the_wrist_camera_sees_is_drawn_finely_and_all_has_its_materials_gloss(shared):
    rig = Rig("aloha", Setup(arms=1, meshes=str(shared("robots/aloha"))))
    for shell, part in zip(rig.arm.shells, rig_parts(rig), strict=True):
        assert (len(part.faces) > len(shell.mesh()[1])) == shell.finger
        assert part.gloss == pytest.approx(0.5**1.5)
