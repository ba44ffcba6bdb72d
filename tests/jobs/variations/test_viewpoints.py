"""Jittered cameras and lenses."""

import itertools

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from foldline.jobs.attempts.render import shots
from foldline.jobs.init import fit_job_cameras
from foldline.jobs.preview.sheets import draw_rows, middle_plan
from foldline.jobs.recipes.reader import changed
from foldline.jobs.resolve import resolve
from foldline.jobs.runs.plan import plan_attempt
from foldline.sim1.render import Label, look_at
from scripts.check_cameras import Planted, write_marks
from tests.jobs.variations.sweeps import ARMS, FRONT, TOP, WRIST, filmed, frames, job_with, rig_named

JITTER = "{shift=0.02, turn_deg=4, fovy_deg=5, k1=-0.1}"


@pytest.mark.parametrize(("section", "moved"), [("fixed_cameras", {TOP, FRONT}), ("wrist_cameras", {WRIST})])
def test_jitter_moves_its_own_cameras_by_what_it_says(section, moved):
    job, rig = job_with(f"look.{section}={JITTER}"), rig_named("aloha")
    looks = [plan_attempt(job, index).look for index in (0, 1)]
    assert set(looks[0].viewpoints) == moved
    assert looks[0].model_copy(update={"viewpoints": {}}) == plan_attempt(job_with(), 0).look
    assert len({viewpoint.shift for look in looks for viewpoint in look.viewpoints.values()}) == 2 * len(
        moved
    )
    for key in moved:
        usual = shots(job, rig)[key]
        taken = usual.varied(looks[0], key)
        change = np.linalg.solve(usual.pose, taken.pose)
        assert np.linalg.norm(change[:3, 3]) == pytest.approx(0.02)
        assert np.degrees(Rotation.from_matrix(change[:3, :3]).magnitude()) == pytest.approx(4)
        assert (taken.camera.fovy_deg - usual.camera.fovy_deg, taken.camera.distortion) == (5, (-0.1,))
    assert middle_plan(job).look.viewpoints == {}, "a preview is laid over real frames"


def test_a_preview_never_shows_a_randomised_room():
    job = job_with("look.randomised_share=1")
    assert middle_plan(job).look == middle_plan(job_with()).look != plan_attempt(job, 0).look


def test_varied_views_all_show_the_object_where_their_cameras_project_it():
    fixed = "look.fixed_cameras={orbit_deg=40, shift=0.03, turn_deg=3, fovy_deg=4, k1=-0.1}"
    job, rig = (
        job_with(fixed, f"look.wrist_cameras={JITTER}", "cameras.front.distortion=[-0.1]"),
        rig_named("aloha"),
    )
    plan = plan_attempt(job, 0)
    assert plan.look.viewpoints[FRONT].distortion == pytest.approx((-0.2,))
    (views,), tabletop = filmed(job, plan), plan.tabletop
    grid = np.array(list(itertools.product(np.linspace(-0.7, 0.7, 15), repeat=2)))
    on, off = (np.abs(grid).max(axis=1) * sign > sign * edge for sign, edge in ((-1, 0.45), (1, 0.65)))
    points = [tabletop.point(*(share * tabletop.size), 0) for share in grid]
    for key, shot in shots(job, rig).items():
        taken, mask = shot.varied(plan.look, key), views[key].mask
        pixels = taken.camera.project(taken.camera_in_world(rig.pose(rig.start)), points)[:, 1::-1].round()
        inside = ((pixels >= 0) & (pixels < mask.shape)).all(axis=1)
        labels = np.full(len(grid), Label.LEFT_ARM)
        labels[inside] = mask[tuple(pixels[inside].astype(int).T)]
        assert (set(labels[on]) - ARMS, set(labels[off]) - ARMS) == ({Label.OBJECT}, {Label.TABLE})
        assert (mask != frames()[key].mask).mean() > 0.05


def test_an_orbit_goes_anticlockwise_round_the_table():
    job = job_with("look.fixed_cameras.orbit_deg=90")
    taken = shots(job, rig_named("aloha"))[FRONT].varied(plan_attempt(job, 0).look, FRONT)
    np.testing.assert_allclose(taken.pose, look_at((0.62, 0, 0.3), (0, 0, 0.08)), atol=1e-9)


def test_a_preview_names_fingers_where_the_lens_shows_them():
    rig, found = rig_named("aloha"), []
    for job in (job_with(), job_with("cameras.top.distortion=[-0.4]")):
        (row,) = draw_rows(middle_plan(job), rig, TOP, shots(job, rig)[TOP], [])
        found.append(np.array(list(row.landmarks.values())) - (59.5, 44.5))
    squared = (found[0] ** 2).sum(axis=1, keepdims=True) / shots(job, rig)[TOP].camera.focal ** 2
    np.testing.assert_allclose(found[1], found[0] * (1 - 0.4 * squared), atol=0.01)


def test_the_camera_fit_sees_through_a_known_lens(tmp_path):
    planted, pose, lens = Planted(), look_at((0.15, 0.1, 0.35), (0, -0.05, 0.05)), [-0.3, 0.1, 0.02, -0.01]
    rows = [
        row for arm in ("left", "right") for row in planted.marks("top", pose, 55, f"{arm}_fingertips", 15)
    ]
    focal, middle = 240 / np.tan(np.radians(27.5)), np.array([319.5, 239.5])
    for row in rows:
        ray = np.append((row[3:5] - middle) / focal, 1)[None]
        row[3:5] = (
            cv2.projectPoints(ray, np.zeros(3), np.zeros(3), np.eye(3), np.array(lens))[0].ravel() * focal
            + middle
        )
    marks, misses = write_marks(tmp_path / "marks.csv", rows), []
    for distortion in (lens, []):
        job = resolve(
            changed(planted.job.recipe, [f"cameras.top.distortion={distortion}"], ""), planted.reference
        )[0]
        camera = fit_job_cameras(marks, job, planted.reference)[0]["top"]
        assert list(camera.distortion) == distortion
        misses.append(planted.errors(camera, pose, 55))
    assert np.less(misses[0], (8, 0.7, 1)).all()
    assert np.greater(misses[1], (8, 0.7, 1)).any()
