import re
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldline.errors import BadInput
from foldline.jobs.recipes.keys import flattened, with_values
from foldline.jobs.recipes.reader import changed, read_recipe
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.recipes.writer import recipe_text
from foldline.jobs.resolve import resolve
from foldline.jobs.runs.plan import plan_attempt

EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*.toml"))


@pytest.fixture
def recipe_file(tmp_path):
    def write(text="", encoding="utf-8"):
        path = tmp_path / "recipe.toml"
        path.write_bytes(f'task = "fold_towel"\r\n{text}'.encode(encoding))
        return path

    return write


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_every_example_resolves(path):
    job, _ = resolve(read_recipe(path, ["reference.path="]), None, learn=False)
    assert job.schema.cameras
    assert job.recipe.episodes >= 40 or path.stem == "demo"  # Its episodes are a lab's recordings.


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_recipe_opens_as_editors_save_it(recipe_file, encoding):
    path = recipe_file('instructions = ["plie la serviette à moitié"]\r\n', encoding)
    assert read_recipe(path).instructions == ("plie la serviette à moitié",)


@pytest.mark.parametrize(
    ("change", "read", "expected"),
    [
        ("motion.duration=[8,10]", lambda recipe: recipe.motion.duration, (8, 10)),
        ("motion.duration = 7", lambda recipe: recipe.motion.duration, (7, 7)),
        ("craft.backend=none", lambda recipe: recipe.craft.backend, "none"),
        ("craft.keep_plain=False", lambda recipe: recipe.craft.keep_plain, False),
        ("cameras.top.mount=front", lambda recipe: recipe.cameras["top"].mount, "front"),
        ("instructions=[fold it, halve it]", lambda recipe: recipe.instructions, ("fold it", "halve it")),
    ],
)
def test_set_takes_values_as_a_shell_leaves_them(recipe_file, change, read, expected):
    assert read(read_recipe(recipe_file(), [change])) == expected


@pytest.mark.parametrize(
    ("text", "changes", "message"),
    [
        ("epsiodes = 3", [], "Did you mean 'episodes'?"),
        ("duration = 3", [], "Did you mean motion.duration?"),
        ("[motion]\nduration = [9, 6]", [], "motion.duration: a range is [low, high]"),
        ("[scene]\nwidth = 300", [], "scene.width: must lie between 0.08 and 2 m"),
        ("rig = 'aloah'", [], "Did you mean 'aloha'?"),
        ("[cloth]\ndensity = 200", [], "cloth.density: must lie between 0.005 and 5, in SI units"),
        ("seed = nan", [], "seed cannot be nan"),
        ("rig = aloha", [], "not valid TOML"),
        ("format_version = 99", [], "Upgrade Foldline"),
        ("", ["episodes"], "--set: 'episodes' is not KEY=VALUE"),
        ("", ["episodes=0"], "--set: episodes cannot be 0"),
        ("", ["task.name=x"], "no place for 'task.name'"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(recipe_file, text, changes, message):
    with pytest.raises(BadInput, match=re.escape(message)) as error:
        read_recipe(recipe_file(text), changes)
    assert "\n" not in str(error.value)
    assert ("--set" if changes else "recipe.toml") in str(error.value)


def test_a_path_is_relative_to_the_file_but_in_set_to_the_current_folder(recipe_file, tmp_path, monkeypatch):
    for folder in ("data", "elsewhere/data"):
        (tmp_path / folder).mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "elsewhere")
    path = recipe_file("reference.path = 'data'")

    assert read_recipe(path).reference.path == str(tmp_path / "data")
    assert read_recipe(path, ["reference.path=data"]).reference.path == str(tmp_path / "elsewhere/data")


@given(words=st.lists(st.text(min_size=1), max_size=3), camera=st.text(min_size=1), header=st.text())
def test_a_written_recipe_reads_back_the_same(words, camera, header):
    recipe = Recipe(task="fold_towel", instructions=words, cameras={camera: {"height": 32}})
    assert Recipe.model_validate(tomllib.loads(recipe_text(recipe, [header]))) == recipe


def test_an_attempt_depends_on_its_seed_and_index_and_its_object_not_on_the_look():
    job = resolve(Recipe(task="fold_towel"), None)[0]
    plan = plan_attempt(job, 3)

    def with_change(change):
        return plan_attempt(replace(job, recipe=changed(job.recipe, [change], "test")), 3)

    assert with_change("episodes=7") == plan
    assert with_change("look.fabric=print").tabletop == plan.tabletop
    assert with_change("seed=1").tabletop != plan.tabletop
    assert plan_attempt(job, 4).tabletop != plan.tabletop


def test_a_windows_path_whose_backslashes_toml_took_for_escapes_is_found(tmp_path):
    (tmp_path / "data/towels/blue").mkdir(parents=True)
    (tmp_path / "r.toml").write_text('task = "fold_towel"\nreference.path = "data\\towels\\blue"\n')
    assert read_recipe(tmp_path / "r.toml").reference.path == str(tmp_path / "data/towels/blue")


@pytest.mark.parametrize("name", ["top", "wrist.left", "response", "left.height", "cameras.0"])
def test_a_cameras_keys_are_set_whatever_its_name(name):
    values = {
        f"cameras.{name}.width": 64,
        f"cameras.{name}.response.blur": 0.5,
        f"sensors.cameras.{name}.shutter": [0.01, 0.02],
    }
    recipe = with_values(Recipe(task="fold_towel"), values)
    assert list(recipe.cameras) == list(recipe.sensors.cameras) == [name]
    assert flattened(recipe).items() >= values.items()
