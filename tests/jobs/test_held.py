"""What `init --from` holds and what it fits again. A made-up fit stands in for the twin's."""

import re
import shutil

import numpy as np
import pytest
from PIL import Image

from foldline.datasets import CameraFormat, write_lerobot
from foldline.datasets.identity import signature
from foldline.errors import BadInput
from foldline.jobs.exporting.source import Source
from foldline.jobs.held import set_by_the_user
from foldline.jobs.init import write_refitted, write_starter
from foldline.jobs.recipes.keys import flattened
from foldline.jobs.recipes.reader import read_recipe
from foldline.jobs.recipes.writer import recipe_text
from foldline.jobs.resolve import resolve
from foldline.jobs.runs.run import Run
from foldline.jobs.twin_fit import Fitted
from foldline.real2sim.twin.record import EpisodeFit, Twin
from foldline.sim1.rigs import Rig, Setup
from tests.factories import make_episode, make_schema


def record(folder, arms=1, cameras=("base",), length=12):
    """Cameras are often called `base`, as a section of `[setup]` is."""
    formats = {f"observation.images.{name}": CameraFormat(height=32, width=48) for name in cameras}
    schema = make_schema(joints=Rig("so101", Setup(arms=arms)).joints, cameras=formats)
    texts = ["fold it", "wipe the table"]
    write_lerobot(
        folder, schema, [make_episode(n, length=length, schema=schema, task=texts[n % 2]) for n in range(8)]
    )
    return str(folder)


def made_up_fit(number, folder, job, reference):
    """Every value differs from one fit to the next."""
    more, joint = number / 64, job.recipe.reference.joints[1]
    twin = Twin(
        episodes=[EpisodeFit(name=one.name, signature=signature(one)) for one in reference.fitting.episodes]
    )
    twin.save(folder)
    Image.fromarray(np.zeros((32, 48, 3), np.uint8)).save(folder / "table.jpg")
    values = {
        "reference.twin": str(folder),
        f"reference.joints.{joint.column}": joint.model_dump(exclude_none=True) | {"offset": more},
        "setup.base": {"x": more, "y": more - 0.25, "z": more, "yaw_deg": 90 + more},
        "setup.table": [-0.5, 0.5 + more, -0.5, 0.5],
        "cameras.base.fovy_deg": 50 + more,
        "cameras.base.pixel_aspect": 0.75 + more,
        "cameras.base.eye": [more, 0.5, 0.5],
        "cameras.base.target": [more, 0, 0],
        "cameras.base.background": str(folder / "table.jpg"),
        "scene.width": [0.125, 0.25 + more],
        "cloth.bending": [1e-5, 2e-5 + 1e-5 * number],
        "sensors.cameras.base.latency": [more, 2 * more],
        "look.table_photos": [str(folder / "table.jpg")],
    }
    return Fitted(values=values, remarks={"cameras.base": "It is made up."}, twin=twin)


@pytest.fixture
def first(tmp_path, monkeypatch):
    numbers = iter(range(1, 9))
    monkeypatch.setattr(
        "foldline.jobs.init.write_twin",
        lambda folder, job, reference, *_: made_up_fit(next(numbers), folder, job, reference),
    )
    monkeypatch.setattr("foldline.jobs.look_fit.add_look", lambda *_: None)
    (path := tmp_path / "lab/first.toml").parent.mkdir()
    write_starter(path, None, "so101", record(tmp_path / "lab/real"), instructions=["fold*"])
    return path


def edit(path, pattern, replacement):
    text, count = re.subn(pattern, replacement, path.read_text(), count=1, flags=re.M)
    assert count, pattern
    path.write_text(text)


def refitted(path):
    write_refitted(new := path.with_stem(f"{path.stem}+"), path)
    return new


def held(path):
    return set_by_the_user(read_recipe(path))[1]


def test_nothing_is_held_in_an_unedited_recipe_even_if_every_key_is_spelled_out(first):
    assert held(first) == {}
    first.write_text(recipe_text(read_recipe(first)))
    assert held(first) == {}


def test_a_new_fit_starts_from_the_joints_and_bases_but_not_from_the_old_cameras_or_pictures(first):
    before = read_recipe(first)
    start = set_by_the_user(before)[0]
    assert (start.reference.joints, start.setup) == (before.reference.joints, before.setup)
    assert not (start.cameras["base"].eye or start.look.table_photos or start.cloth.bending)


BASE = [f"setup.base.{key}" for key in ("x", "y", "z", "yaw_deg")]
EDITS = {
    "lens": (r"^fovy_deg = .*", "fovy_deg = 61", ["cameras.base.fovy_deg"]),
    "usual lens": (
        r"^fovy_deg = .*",
        f"fovy_deg = {Rig('so101').fovy_deg('overhead')}",
        ["cameras.base.fovy_deg"],
    ),
    "a default": (r"^pixel_aspect = .*", "pixel_aspect = 1", ["cameras.base.pixel_aspect"]),
    "pose": (r"^eye = .*", "eye = [0.3, 0.4, 0.5]", ["cameras.base.eye", "cameras.base.target"]),
    "base": (r"\{ x = [\d.]+", "{ x = 0.05", BASE),
    "height": (r" z = [\d.]+", " z = 0", ["setup.base.z"]),
    "offset": (r"offset = 0.015625", "offset = 0.1", ["reference.joints.arm_shoulder_lift"]),
    "size": (r"^width = \[.*", "width = 0.2", ["scene.width"]),
    "material": (r"^bending = .*", "bending = 5e-5", ["cloth.bending"]),
    "lag": (r"^latency = .*", "latency = 0", ["sensors.cameras.base.latency"]),
    "a deleted key": (r"^pixel_aspect = .*", "", []),
}


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_is_held_through_two_fits_while_the_rest_is_fitted_again(first, name):
    pattern, replacement, keys = EDITS[name]
    edit(first, pattern, replacement)
    assert set(own := held(first)) == set(keys)

    last = refitted(refitted(first))
    assert held(last) == own
    before, after = (flattened(read_recipe(path), defaults="all") for path in (first, last))
    changed = {key for key in after if after[key] != before[key]}
    assert changed >= {key for *_, some in EDITS.values() for key in some} - {"seed", *keys}
    assert not changed & set(keys)


def test_an_unedited_recipe_is_a_fixed_point_with_a_twin_of_its_own(first):
    second = refitted(first)
    shutil.rmtree(first.with_suffix(".twin"))
    third = refitted(second)
    assert third.read_text().replace("first++", "first").replace("'", "") == first.read_text()
    assert held(third) == {}


def test_an_edit_that_the_fit_does_not_rest_on_is_held_and_moves_nothing(first):
    edit(first, r"^rig = ", "seed = 7\nrig = ")
    last = refitted(refitted(first))
    assert held(last) == {"seed": 7}
    assert read_recipe(last).setup == read_recipe(first).setup


def test_a_second_refit_after_an_edit_moves_nothing(first):
    edit(first, *EDITS["lens"][:2])
    third = refitted(second := refitted(first))
    assert read_recipe(first).setup != read_recipe(second).setup == read_recipe(third).setup


def test_other_recordings_are_fitted_anew(first):
    shutil.rmtree(first.with_name("real"))
    record(first.with_name("real"), length=13)
    assert read_recipe(refitted(first)).setup != read_recipe(first).setup


def test_the_choice_among_a_references_tasks_is_kept_unless_another_is_made(first):
    assert read_recipe(refitted(first)).reference.instructions == ("fold*",)
    write_refitted(other := first.with_stem("other"), first, ["wipe*"])
    assert read_recipe(refitted(other)).instructions == ("wipe the table",)


def test_a_recipe_moves_with_its_twin(first, tmp_path):
    edit(first, *EDITS["lens"][:2])
    moved = shutil.move(first.parent, tmp_path / "elsewhere") / first.name
    assert held(moved) == {"cameras.base.fovy_deg": 61}
    assert read_recipe(refitted(moved)).cameras["base"].background == str(
        moved.with_name("first+.twin") / "table.jpg"
    )


def test_a_recipe_that_has_lost_its_twin_is_refused(first):
    shutil.rmtree(first.with_suffix(".twin"))
    with pytest.raises(BadInput, match=r"first\.twin"):
        refitted(first)


@pytest.mark.usefixtures("no_camera_fitted")
def test_the_guessed_place_of_a_camera_is_not_taken_for_the_users(tmp_path):
    source = record(tmp_path / "real", 2, ("top", "high"))
    write_starter(path := tmp_path / "r.toml", None, "so101", source, instructions=["fold*"])
    guessed = read_recipe(path).cameras
    assert any(camera.eye for camera in guessed.values()) and held(path) == {}
    assert read_recipe(refitted(path)).cameras == guessed


def test_nothing_has_its_proper_name_until_the_whole_fit_is_done(first, monkeypatch):
    """So an `init` that is killed can be run again."""
    seen, path = [], first.with_name("second.toml")
    monkeypatch.setattr(
        "foldline.jobs.init.find_sensors", lambda *_: seen.extend(path.parent.glob("second*")) or []
    )
    write_starter(path, None, "so101", str(path.parent / "real"), instructions=["fold*"])
    assert not seen and not list(path.parent.glob(".partial*")) and ".partial" not in path.read_text()
    assert read_recipe(path).cameras["base"].background == str(path.parent / "second.twin/table.jpg")
    assert not any(".partial" in file.read_text() for file in path.parent.glob("second.twin/*.json"))


def paint(path):
    Image.fromarray(np.full((32, 48, 3), 200, np.uint8)).save(read_recipe(path).look.table_photos[0])


def test_a_picture_that_was_painted_over_stays_so_through_two_fits_and_lies_where_it_did(first):
    paint(first)
    table, latest = read_recipe(first).setup.table, first
    for bending in ("5e-5", "6e-5"):
        edit(latest, r"^bending = .*", f"bending = {bending}")
        recipe = read_recipe(latest := refitted(latest))
        assert recipe.look.table_photos[0].startswith(recipe.reference.twin) and recipe.setup.table == table
        assert np.array(Image.open(recipe.look.table_photos[0])).min() > 190
        assert "painted over are kept: table.jpg" in latest.read_text()


def test_a_run_is_not_exported_if_its_pictures_have_been_painted_over_since(first):
    def begun(name):
        job = resolve(read_recipe(first), None, learn=False)[0]
        with (run := Run(first.parent / name)).held_for(job.recipe, None, job.inputs):
            return run.folder

    before = begun("before")
    paint(first)
    with pytest.raises(BadInput, match=r"made before you painted over table\.jpg"):
        Source.open(before)
    with pytest.raises(BadInput, match="dataset"):  # It gets as far as finding that it has none.
        Source.open(begun("after"))


def test_a_recipe_that_was_moved_without_its_twin_says_so(first):
    shutil.copy(first, first.parent.parent)
    with pytest.raises(BadInput, match="Move that folder together with its recipe"):
        resolve(read_recipe(first.parent.parent / first.name), None)
