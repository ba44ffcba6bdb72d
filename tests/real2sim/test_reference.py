import shutil
from pathlib import Path

import pytest

from foldline.datasets import CameraFormat, write_lerobot
from foldline.errors import BadInput
from foldline.jobs.flow import generate
from foldline.jobs.recipes.reader import build_recipe, read_recipe
from foldline.jobs.recipes.recipe import CameraSettings, Recipe
from foldline.jobs.resolve import resolve
from foldline.real2sim.cameras.mounts import resolve_cameras
from foldline.real2sim.joints.guess import own_columns
from foldline.real2sim.reference import Reference, ReferenceSettings
from foldline.sim1.rigs import Rig
from tests.factories import make_dataset, make_episode, make_schema


def test_the_split_keeps_groups_whole_and_survives_a_move(tmp_path):
    schema = make_schema(cameras={})
    episodes = [make_episode(n, schema=schema, group=f"day {n // 3}") for n in range(12)]
    write_lerobot(tmp_path / "here", schema, episodes)
    reference = Reference.open(str(tmp_path / "here"), ReferenceSettings())
    group = {episode.name: episode.group for episode in reference.dataset.episodes}
    fitting, scoring = (
        {group[n] for n in part} for part in (reference.split.fitting, reference.split.scoring)
    )

    assert (len(fitting), len(scoring), fitting & scoring) == (2, 2, set())
    assert {episode.group for episode in reference.fitting.episodes} == fitting
    moved = shutil.move(tmp_path / "here", tmp_path / "there")
    assert Reference.open(str(moved), ReferenceSettings()).split == reference.split


def test_a_job_takes_the_real_datasets_columns_rate_and_cameras(shared):
    example = Path(__file__).parents[2] / "examples/real_fold.toml"
    recipe = read_recipe(example, [f"reference.path={shared('data/so101_cloth_fold')}"])
    reference = Reference.open(recipe.reference.path, recipe.reference)
    made, real = resolve(recipe, reference)[0].schema, reference.dataset.schema

    assert (made.state_names, made.action_names, made.fps) == (real.state_names, real.action_names, 20)
    assert {key: (c.height, c.width) for key, c in made.cameras.items()} == dict.fromkeys(
        real.cameras, (224, 224)
    )


def test_cameras_are_mounted_by_name_and_a_guess_is_said():
    names = ("top", "wrist_right", "cam7")
    recorded = {f"observation.images.{name}": CameraFormat(height=48, width=64) for name in names}
    cameras, notes = resolve_cameras(None, recorded, Rig("so101"))

    assert [camera.mount for camera in cameras.values()] == ["overhead", "right_wrist", "overhead"]
    about_its_mount, about_its_place = notes
    assert "cameras.cam7.mount" in about_its_mount and "cameras.cam7.eye" in about_its_place
    assert cameras["cam7"].eye and not cameras["top"].eye, "two cameras do not draw one picture"
    with pytest.raises(BadInput, match="Did you mean 'top'"):
        resolve_cameras({"tpo": CameraSettings()}, recorded, Rig("so101"))


def test_a_reference_from_another_robot_is_refused_before_anything_is_written(tmp_path):
    make_dataset(tmp_path / "real")
    with pytest.raises(BadInput, match="3 columns"):
        generate(Recipe(task="fold_towel", reference={"path": str(tmp_path / "real")}), tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_run_cannot_be_put_inside_its_reference(tmp_path):
    make_dataset(tmp_path / "real")
    with pytest.raises(BadInput, match="cannot lie in one another"):
        generate(Recipe(task="fold_towel", reference={"path": str(tmp_path / "real")}), tmp_path / "real/run")


def test_a_reference_made_here_keeps_the_rigs_own_columns(finished_run):
    recipe = build_recipe({"task": "fold_towel"}, [], "test")
    job, _ = resolve(recipe, Reference.open(str(finished_run.folder / "stand_in"), recipe.reference))
    assert job.recipe.reference.joints == own_columns(Rig("aloha"))
