"""Each change of look or scene changes what it says, and nothing else."""

import re
import shutil
import typing
from pathlib import Path

import cv2
import numpy as np
import pytest

from foldline.errors import BadInput
from foldline.jobs.attempts.render import shots
from foldline.jobs.recipes.reader import build_recipe
from foldline.jobs.resolve import resolve
from foldline.jobs.runs.plan import plan_attempt
from foldline.jobs.runs.run import Run
from foldline.sim1.render import Label, look_settings
from tests.jobs.variations.sweeps import ARMS, TOP, filmed, frames, job_with, recoloured, rig_named


def others(kind, *usual):
    return [name for name in typing.get_args(kind) if name not in usual]


@pytest.mark.parametrize(
    ("change", "labels"),
    [
        ("fabric_colours=#10e010", {Label.OBJECT}),
        *((f"weave={name}", {Label.OBJECT}) for name in others(look_settings.Weave, "fine")),
        *((f"fabric_edge={name}", {Label.OBJECT}) for name in others(look_settings.Edge, "hem")),
        *((f"background={name}", {Label.BACKGROUND}) for name in others(look_settings.Background, "plain")),
        ("arm_colours=#2040f0", ARMS),
        ("fill_strength=0.4", {Label.BACKGROUND, Label.TABLE, Label.OBJECT, *ARMS}),
        ("light_warmth=1", {Label.BACKGROUND, Label.TABLE, Label.OBJECT, *ARMS}),
    ],
)
def test_a_change_of_look_recolours_only_its_own_part(change, labels):
    fast = "look.quality=fast"
    assert recoloured(frames(fast), frames(fast, f"look.{change}"), margin=0) == labels


def test_a_table_lights_the_arms_above_it_and_leaves_the_room_alone():
    found = recoloured(frames("look.quality=fast"), frames("look.quality=fast", "look.table=mat"), margin=0)
    assert found - {Label.OBJECT} == {Label.TABLE, *ARMS}


def test_the_back_of_a_cloth_shows_only_once_it_is_turned_over():
    green = ("look.fabric_back=plain", "look.back_colours=#10c010")
    assert recoloured(frames(), frames(*green)) == set()
    assert recoloured(frames(row=-1), frames(*green, row=-1)) == {Label.OBJECT}

    def mean(frame):
        return frame.rgb[frame.mask == Label.OBJECT].mean(axis=0)

    assert np.greater(mean(frames(*green, row=-1)[TOP]), (30, 120, 30)).tolist() == [False, True, False]
    front = mean(frames()[TOP])
    assert np.abs(mean(frames("look.fabric_back=same", row=-1)[TOP]) - front).max() < 8
    assert np.abs(mean(frames(row=-1)[TOP]) - front).max() > 15


@pytest.mark.parametrize("elevation", [0, 30, 90])
def test_a_fill_light_adds_its_colour_by_the_cosine_law_in_shadow_too(elevation):
    dim = ("look.light_strength=0.2", "look.ambient=0.1", "look.table=laminate", "look.table_colours=#c8c8c8")
    dim += ("look.occlusion=0",)
    fill = ("look.fill_strength=0.5", "look.fill_colours=#0000ff", f"look.fill_elevation_deg={elevation}")
    before, after = frames(*dim)[TOP], frames(*dim, *fill)[TOP]
    level = cv2.erode(np.uint8(before.mask == Label.TABLE), np.ones((7, 7))) > 0
    gain = ((after.rgb / 200) ** 2 - (before.rgb / 200) ** 2)[level]
    expected = np.broadcast_to([0, 0, 0.5 * np.sin(np.radians(elevation))], gain.shape)
    np.testing.assert_allclose(gain, expected, atol=0.04)


def test_the_objects_pose_moves_the_object_alone():
    here, there = (job_with(f"scene.x={x}") for x in (-0.05, 0.05))
    assert plan_attempt(here, 0).look == plan_attempt(there, 0).look
    (before,), (after,), rig = filmed(here), filmed(there), rig_named("aloha")
    shot = shots(here, rig)[TOP]
    expected = np.diff(shot.camera.project(shot.pose, [(-0.05, 0, 0), (0.05, 0, 0)])[:, 0])[0]
    columns = [np.nonzero(one[TOP].mask == Label.OBJECT)[1].mean() for one in (before, after)]

    assert columns[1] - columns[0] == pytest.approx(expected, abs=0.7)
    np.testing.assert_array_equal(*(np.isin(one[TOP].mask, list(ARMS)) for one in (before, after)))


def test_another_rig_changes_the_arms_and_keeps_the_object_and_the_look():
    same = ("scene={width=0.2, length=0.2, x=0, y=0, yaw_deg=5}", "cameras.top.fovy_deg=70")
    same += ("cameras.top.eye=[0, 0.1, 0.7]", "cameras.top.target=[0, 0, 0]")
    jobs = [job_with(*same, f"rig={name}") for name in ("aloha", "so101")]
    assert plan_attempt(jobs[0], 0) == plan_attempt(jobs[1], 0)
    one, other = (filmed(job)[0][TOP].mask for job in jobs)
    arms = [np.isin(mask, list(ARMS)) for mask in (one, other)]
    clear = ~(arms[0] | arms[1])

    assert (arms[0] & arms[1]).sum() < 0.2 * min(arms[0].sum(), arms[1].sum())
    np.testing.assert_array_equal((one == Label.OBJECT)[clear], (other == Label.OBJECT)[clear])


def test_a_run_is_tied_to_the_model_that_its_rig_file_names(tmp_path):
    rigs = shutil.copytree(Path(__file__).parents[3] / "examples/rigs", tmp_path / "rigs")

    def hold():
        job = resolve(
            build_recipe({"task": "fold_towel", "rig": str(rigs / "stick.toml")}, [], "test"), None
        )[0]
        with (run := Run(tmp_path / "run")).held_for(job.recipe, None, job.inputs):
            run.attempts.mkdir(exist_ok=True)

    hold()
    hold()
    model = rigs / "stick/urdf/stick.urdf"
    model.write_text(re.sub(r'<mass value="', '<mass value="1', model.read_text(), count=3))
    with pytest.raises(BadInput, match=r"what rig\.arm names has changed"):
        hold()
