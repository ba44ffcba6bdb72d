"""Variations as a recipe states them."""

import numpy as np
import pytest

from foldline.errors import BadInput
from foldline.jobs.recipes.reader import read_recipe
from foldline.jobs.recipes.writer import recipe_text
from foldline.jobs.resolve import resolve
from foldline.jobs.runs.plan import Plan, plan_attempt
from foldline.sim1.render import LookSettings, draw_look
from scripts.draw_variations import RECIPE
from tests.jobs.variations.sweeps import job_with


def test_the_paths_in_craft_are_relative_to_the_recipe_but_a_hub_id_is_kept(tmp_path):
    (tmp_path / "wan" / "small").mkdir(parents=True)
    for weights, expected in [
        ("wan/small", tmp_path / "wan/small"),
        ("./new", tmp_path / "new"),
        ("a/b", "a/b"),
    ]:
        lines = [
            "task='fold_towel'",
            "craft.model='net'",
            f"craft.vace={{weights='{weights}', reference='a.jpg'}}",
        ]
        (tmp_path / "mine.toml").write_text("\n".join(lines))
        craft = read_recipe(tmp_path / "mine.toml").craft
        assert craft.vace.weights == str(expected)
        assert (craft.model, craft.vace.reference) == (str(tmp_path / "net"), str(tmp_path / "a.jpg"))


def test_optional_variations_leave_the_rest_of_a_look_and_plans_without_them_alone():
    plain = draw_look(LookSettings(), np.random.default_rng(3))
    varied = read_recipe(RECIPE, ["look.table=[wood, laminate, stone]"]).look
    old = list(type(plain).model_fields)[: list(type(plain).model_fields).index("weave")]
    kept = {key for key in old if not key.startswith(("light_", "ambient", "arm_", "finger_"))}

    assert draw_look(varied, np.random.default_rng(3)).model_dump(include=kept) == plain.model_dump(
        include=kept
    )
    stored = type(plain).model_validate(plain.model_dump(include=set(old)))
    assert (stored.quality, stored.weave, stored.clutter, stored.viewpoints) == ("fast", "fine", (), {})


def test_the_example_survives_being_written_and_its_plans_being_stored(tmp_path):
    job = resolve(read_recipe(RECIPE), None)[0]
    (tmp_path / "again.toml").write_text(recipe_text(job.recipe))
    assert read_recipe(tmp_path / "again.toml") == job.recipe
    plan = plan_attempt(job, 1)
    assert Plan.model_validate_json(plan.model_dump_json()) == plan


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("cameras.wrist.distortion=[-9]", r"cameras\.wrist\.distortion is too strong.*OpenCV's order"),
        ("cameras.wrist.distortion=[0, 0, 0.4]", "p1 and p2 fold"),
        ("cameras.top.distortion=[0,0,0,0,0,0,0,0,1,0,0,0]", "thin-prism"),
        ("cameras.top.distortion=barrel", "valid number"),
        ("look.wrist_cameras.shift=5", "between 0 and 0.05 m"),
        ("look.wrist_cameras.orbit_deg=5", r"look\.fixed_cameras\.orbit_deg"),
        ("look.clutter=0.5", "whole numbers"),
        ("look.table_photos=", r"write \[\]"),
        ("look.table_photo_size=60", "between 0.05 and 10 m"),
    ],
)
def test_a_bad_variation_is_refused_before_any_work(change, message):
    with pytest.raises(BadInput, match=message):
        job_with(change)


def test_coefficients_can_be_pasted_as_opencv_prints_them():
    job = job_with("cameras.top.distortion=[[-0.1, 0.02, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]]")
    assert job.recipe.cameras["top"].distortion == (-0.1, 0.02, 0, 0, 0, 0, 0, 0)
