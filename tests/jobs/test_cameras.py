import numpy as np
import pytest

from foldline.errors import BadInput
from foldline.jobs.attempts.render import shots
from foldline.jobs.preview.sheets import middle_plan
from foldline.jobs.recipes.reader import build_recipe
from foldline.jobs.resolve import resolve
from foldline.sim1.render import Label
from foldline.sim1.rigs import Rig
from foldline.sim1.video import stills
from scripts.check_cameras import pose_of

TOP = "observation.images.top"


def job_with(camera, *changes):
    cameras = {"top": {"height": 120, "width": 160} | camera}
    fields = {"task": "fold_towel", "rig": "so101", "cameras": cameras}
    return resolve(build_recipe(fields, changes, "mine.toml"), None)[0]


def test_a_fixed_camera_draws_the_middle_towel_where_its_own_pose_says():
    camera = {"eye": [0.05, 0.1, 0.6], "target": [0.05, 0.1, 0], "up": [0, 1, 0], "fovy_deg": 90}
    ranges = ("scene.x=[0, 0.3]", "scene.y=[0.1, 0.3]", "scene.width=[0.1, 0.3]", "scene.length=0.1")
    job, rig = job_with(camera, *ranges), Rig("so101")
    plan = middle_plan(job)
    instants = [(rig.start, plan.tabletop.positions())]
    mask = next(stills(rig, plan.tabletop, plan.look, instants, shots(job, rig)))[TOP].mask
    rows, columns = np.nonzero(mask == Label.OBJECT)

    # A pixel is 1 cm of table, and the towel's middle is 10 cm right of the camera and 10 cm beyond it.
    assert (columns.mean(), rows.mean()) == pytest.approx((79.5 + 10, 59.5 - 10), abs=0.5)
    assert (np.ptp(columns) + 1, np.ptp(rows) + 1) == pytest.approx((20, 10), abs=1)


@pytest.mark.parametrize("mount", ["overhead", "front", "left_wrist"])
def test_a_camera_with_no_pose_is_on_its_mount(mount):
    rig = Rig("so101")
    pose, shot = rig.pose(rig.start), shots(job_with({"mount": mount}), rig)[TOP]
    np.testing.assert_allclose(shot.camera_in_world(pose), pose.camera_in_world[mount], atol=1e-12)


def test_a_wrist_cameras_pose_is_from_its_mount_and_moves_with_it():
    rig = Rig("so101")
    shot = shots(job_with({"mount": "right_wrist", "eye": [0.01, 0.02, 0], "up": [0, -1, 0]}), rig)[TOP]
    for pose in (rig.pose(rig.start), rig.pose(rig.start + 0.3)):
        expected = pose.camera_in_world["right_wrist"] @ pose_of((0.01, 0.02, 0), degrees=(0, 0, 180))
        np.testing.assert_allclose(shot.camera_in_world(pose), expected, atol=1e-12)


@pytest.mark.parametrize("name", ["so101", "aloha"])
def test_a_wrist_camera_that_is_set_back_is_not_blinded_by_its_own_body(name):
    job, rig = job_with({"mount": "left_wrist", "eye": [0, 0, 0.03]}, f"rig={name}"), Rig(name)
    plan = middle_plan(job)
    instants = [(rig.start, plan.tabletop.positions())]
    mask = next(stills(rig, plan.tabletop, plan.look, instants, shots(job, rig)))[TOP].mask
    assert not (mask[:60] == Label.LEFT_ARM).any() and (mask[60:] == Label.LEFT_ARM).any()


def test_a_camera_aimed_straight_down_keeps_its_mounts_sense_of_up():
    shot = shots(job_with({"eye": [0, 0, 1], "target": [0, 0, 0]}), Rig("so101"))[TOP]
    np.testing.assert_allclose(shot.pose[:3, 1], (0, -1, 0), atol=1e-12)


@pytest.mark.parametrize(
    ("camera", "said"),
    [
        ({"eye": [0, 160, 750]}, "mine.toml: cameras.top.eye.*in metres"),
        ({"eye": [0, 0, 1], "target": [0, 0, 1]}, "same point"),
        ({"eye": [0, 0, 1], "target": [0, 0, 0], "up": [0, 0, 1]}, "up lies along"),
        ({"mount": "left_wrist", "eye": [0, 0.3, 0.7]}, "not in the table frame"),
    ],
)
def test_a_pose_that_cannot_be_is_refused(camera, said):
    with pytest.raises(BadInput, match=said):
        job_with(camera)
