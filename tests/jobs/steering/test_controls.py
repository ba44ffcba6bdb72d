import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldline.errors import BadInput
from foldline.jobs.parameters import job_parameters, with_ranges
from foldline.jobs.recipes.reader import build_recipe
from foldline.jobs.resolve import resolve
from foldline.jobs.runs.plan import plan_attempt
from foldline.jobs.steering.controls import Controls, along_axes, box_of, palette_in
from foldline.sim1.render.palettes import rgb


def job_with(*changes, task="fold_towel"):
    return resolve(build_recipe({"task": task}, changes, "test"), None)[0]


def number_of(controls, name):
    return [dimension.name for dimension in controls.space.dimensions].index(name)


def test_a_job_lists_only_the_ranges_that_it_reads():
    rope = {
        parameter.key: parameter
        for parameter in job_parameters(job_with("cameras={}", "craft.backend=none", task="route_rope"))
    }
    assert {"scene.waviness_deg", "rope.bending", "motion.lift"} < rope.keys()
    assert not [key for key in rope if key.startswith(("cloth", "look", "scene.length", "motion.demos"))]
    assert (rope["scene.x"].limits[1], rope["scene.x"].unit) == (1, "m")


def test_moving_one_parameter_leaves_an_attempts_other_draws_alone():
    job = job_with()
    before, after = (plan_attempt(each, 3).tabletop for each in (job, with_ranges(job, {"scene.x": 0.2})))
    assert after == before.model_copy(update={"x": 0.2})


def test_the_starting_setting_changes_nothing():
    controls = Controls(job_with("sensors.camera.noise=[1,2]"))
    assert controls.changes(controls.space.start) == {}
    assert controls.recipe_with({}) == controls.recipe


def test_a_camera_starts_from_the_faults_that_all_share_and_is_written_by_itself():
    job = job_with("sensors.camera.noise=[1,2]")
    controls, key = Controls(job), "sensors.cameras.cam_high.noise"
    assert controls.space.dimensions[number_of(controls, key)].parameter.span == (1, 2)
    changes = controls.changes(
        controls.space.start.with_span(number_of(controls, key), np.array([3.14159, 5]))
    )
    sensors = controls.recipe_with(changes).sensors
    assert (sensors.of_camera("cam_high").noise, sensors.camera.noise) == ((3.14, 5), (1, 2))


def test_fixed_keys_are_not_offered_and_a_mistyped_one_gets_a_suggestion():
    names = [
        dimension.name for dimension in Controls(job_with("alignment.fixed=[look, scene.x]")).space.dimensions
    ]
    assert "scene.y" in names and not [name for name in names if name.startswith(("look", "scene.x"))]
    with pytest.raises(BadInput, match=r"alignment\.keep: .*scene\.width"):
        Controls(job_with("alignment.keep=[scene.widht]"))


@given(st.floats(0.3, 0.6), st.floats(0.01, 0.1), st.floats(-0.1, 0.1))
def test_a_palette_has_the_middle_and_the_width_of_its_ranges(lightness, width, warmth):
    box = np.array([[lightness, lightness + width], [warmth, warmth + width], [0, 0]])
    colours = [rgb(text) for text in palette_in(box, 16)]
    assert box_of(colours) == pytest.approx(box, abs=0.01)
    assert (np.diff(along_axes(colours)[:, 0]) > -0.005).all()
