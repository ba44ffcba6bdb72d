import re
from dataclasses import replace

import numpy as np
import pytest

from foldline.datasets import CameraFormat, VideoArray, write_lerobot
from foldline.errors import BadInput
from foldline.jobs.init import fit_job_cameras
from foldline.jobs.recipes.reader import read_recipe
from foldline.jobs.recipes.writer import recipe_text
from foldline.sim1.render import look_at
from scripts.check_cameras import FRAMES, HEIGHT, WIDTH, Planted, pose_of, write_marks

BESIDE = look_at((0.25, 0.3, 0.6), (0, -0.05, 0.05))
OPPOSITE = look_at((-0.1, -0.45, 0.55), (0, 0, 0.05))
ON_ITS_SIDE = BESIDE @ pose_of((0, 0, 0), degrees=(0, 0, 90))
ON_THE_WRIST = pose_of((0.015, 0.02, -0.01), degrees=(-8, 5, 4))
UPSIDE_DOWN = ON_THE_WRIST @ pose_of((0, 0, 0), degrees=(0, 0, 180))


@pytest.fixture
def planted():
    return Planted()


@pytest.fixture
def fit(planted, tmp_path):
    def run(rows):
        cameras, notes = fit_job_cameras(
            write_marks(tmp_path / "marks.csv", rows), planted.job, planted.reference
        )
        return cameras, " ".join(notes)

    return run


def fingertips(planted, pose, each):
    return [
        row for arm in ("left", "right") for row in planted.marks("top", pose, 55, f"{arm}_fingertips", each)
    ]


def from_the_wrist(planted, pose, camera="left_wrist", mount="left_wrist"):
    spot = (-0.15 if mount == "left_wrist" else 0.15, -0.08, 0)
    return planted.marks(camera, pose, 75, "tape", 10, mount=mount, at=spot)


@pytest.mark.parametrize("pose", [BESIDE, OPPOSITE, ON_ITS_SIDE])
def test_a_fixed_camera_is_recovered_from_noisy_fingertips(planted, fit, pose):
    cameras, notes = fit(fingertips(planted, pose, 10))

    assert np.less(planted.errors(cameras["top"], pose, 55), (60, 3, 5)).all()
    assert 1 < float(re.search(r"error of ([\d.]+) pixels", notes)[1]) < 3, "the noise is 1.5 along each axis"
    assert not re.search("cannot decide|left out|too few|poor", notes)
    assert cameras["left_wrist"] == planted.job.recipe.cameras["left_wrist"]


@pytest.mark.parametrize("pose", [ON_THE_WRIST, UPSIDE_DOWN])
def test_a_wrist_camera_is_recovered_from_one_unknown_point(planted, fit, pose):
    cameras, notes = fit(from_the_wrist(planted, pose))

    assert np.less(planted.errors(cameras["left_wrist"], pose, 75), (8, 2, 3)).all()
    assert not re.search("cannot decide|left out", notes)


def test_one_wrong_mark_is_named_and_does_not_move_the_camera(planted, fit):
    rows = fingertips(planted, BESIDE, 4)
    sound = fit(rows[:2] + rows[3:])[0]["top"]
    rows[2][5] = "right_fingertips"
    cameras, notes = fit(rows)

    assert "The mark on line 4 is left out" in notes and "fitted to 7 marks" in notes
    assert cameras["top"].eye == pytest.approx(sound.eye, abs=0.002)


def test_marks_overrule_a_mount_that_was_guessed_wrong(planted, fit):
    cameras, notes = fit(from_the_wrist(planted, ON_THE_WRIST, "top", "right_wrist"))

    assert cameras["top"].mount == "right_wrist" and "and not on overhead" in notes
    assert np.less(planted.errors(cameras["top"], ON_THE_WRIST, 75), (8, 2, 3)).all()


def test_two_marks_are_met_from_near_the_mount_and_said_to_be_too_few(planted, fit):
    cameras, notes = fit(fingertips(planted, look_at((0.03, 0.2, 0.7), (0, -0.06, 0)), 1))

    assert cameras["top"].eye == pytest.approx((0, 0.16, 0.75), abs=0.25)
    assert "error of 0.0 pixels" in notes
    assert "cannot decide top's position or direction or field of view" in notes and "too few marks" in notes


def test_flat_points_seen_square_on_cannot_tell_distance_from_zoom(planted, fit):
    above = look_at((0, 0, 0.7), (0, 0, 0), (0, -1, 0))
    places = [(x, y, 0) for x in (-0.2, 0, 0.2) for y in (-0.15, 0.15)]
    _, notes = fit([planted.marks("top", above, 55, "", 1, at=at, known=True)[0] for at in places])
    assert re.search("cannot decide top's position.*field of view", notes) and "too few" not in notes


def test_a_wrist_cameras_own_fingertips_do_not_place_it(planted, fit):
    rows = planted.marks("left_wrist", ON_THE_WRIST, 75, "left_fingertips", 8, mount="left_wrist")
    assert "cannot decide left_wrist's position" in fit(rows)[1]


def test_marks_that_no_camera_explains_change_nothing(planted, fit):
    rows = fingertips(planted, BESIDE, 5)
    for row in rows:
        row[3:5] = planted.rng.uniform(0, 480, 2)
    cameras, notes = fit(rows)
    assert cameras == planted.job.recipe.cameras and "no likely camera explains" in notes


def test_unknown_points_do_not_place_a_fixed_camera(planted, fit):
    cameras, notes = fit(planted.marks("top", BESIDE, 55, "tape", 4, at=(0, 0, 0)))
    assert cameras == planted.job.recipe.cameras and "say nothing about a fixed camera" in notes


def test_a_fitted_camera_survives_the_recipe_file(planted, fit, tmp_path):
    cameras, _ = fit(from_the_wrist(planted, ON_THE_WRIST))
    (tmp_path / "r.toml").write_text(recipe_text(planted.job.recipe.model_copy(update={"cameras": cameras})))
    assert read_recipe(tmp_path / "r.toml").cameras == cameras


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ("top,2,0,5,5,left_fingertips,,,", "episode 2 is kept for scoring.*fitting episodes: 0, 1"),
        ("top,9,0,5,5,left_fingertips,,,", "episode 9 is not in the reference.*0, 1"),
        ("top,0,60,5,5,left_fingertips,,,", "from 0 to 59"),
        ("tpo,0,0,5,5,left_fingertips,,,", "Did you mean 'top'"),
        ("top,0,0,5,600,left_fingertips,,,", "outside top's 640x480"),
        ("top,0,0,5,5,left_fingertip,,,", "Did you mean 'left_fingertips'"),
        ("top,0,0,5,5,left_fingertips,0,0,", "moves with the robot"),
        ("left_wrist,0,0,5,5,tape,,,", "only one of this camera's frames"),
        ("top,0,0,5,5,corner,0.2,0.1,", "somewhere else"),
    ],
)
def test_a_mark_that_cannot_be_used_is_refused_by_line(fit, row, said):
    with pytest.raises(BadInput, match=f"marks.csv, line 3: .*{said}"):
        fit([["top,0,0,9,9,corner,0.1,0.1,"], [row]])


def test_init_writes_the_camera_that_marks_give(planted, command, tmp_path):
    dataset, black = planted.reference.dataset, VideoArray(np.zeros((FRAMES, HEIGHT, WIDTH, 3), np.uint8))
    schema = replace(
        dataset.schema, cameras={"observation.images.top": CameraFormat(height=HEIGHT, width=WIDTH)}
    )
    write_lerobot(
        tmp_path / "real", schema, [replace(dataset.episodes[0], videos=dict.fromkeys(schema.cameras, black))]
    )
    marks = write_marks(tmp_path / "marks.csv", fingertips(planted, BESIDE, 10))
    result = command(
        "init",
        tmp_path / "r.toml",
        "--task",
        "fold_towel",
        "--reference",
        tmp_path / "real",
        "--marks",
        marks,
    )

    assert result.status == 0 and "Camera top is fitted to 20 marks" in result.err
    assert np.less(
        planted.errors(read_recipe(tmp_path / "r.toml").cameras["top"], BESIDE, 55), (60, 3, 5)
    ).all()

    # With both bases moved, the same marks put the camera that much further along.
    moved = ["setup.left_base.x=-0.05", "setup.right_base.x=0.25"]
    (tmp_path / "moved.toml").write_text(recipe_text(first := read_recipe(tmp_path / "r.toml", moved)))
    assert (
        command("init", tmp_path / "s.toml", "--from", tmp_path / "moved.toml", "--marks", marks).status == 0
    )
    second = read_recipe(tmp_path / "s.toml")
    assert second.model_copy(update={"cameras": first.cameras}) == first
    assert np.subtract(second.cameras["top"].eye, first.cameras["top"].eye) == pytest.approx(
        (0.1, 0, 0), abs=0.01
    )
