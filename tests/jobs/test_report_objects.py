"""The object's descriptors, for real episodes from their twin."""

import numpy as np
import pytest

from foldline.alignment import Descriptor
from foldline.alignment.descriptors.built_in import Measured
from foldline.alignment.descriptors.object_state import HOLDING, PINCH, REST, object_state
from foldline.datasets import Episode, open_dataset
from foldline.jobs.describing import describe_dataset
from foldline.jobs.recipes.reader import changed, read_recipe
from foldline.jobs.reporting import replayed
from foldline.jobs.reporting.compare import compare
from foldline.jobs.reporting.objects import with_attempts_objects, with_twins_objects
from foldline.jobs.runs.run import Run
from foldline.sim1.tabletop import Tabletop
from tests.factories import make_descriptors
from tests.twins import TOWEL, Recording


def test_a_grasp_is_placed_on_the_cloth_wherever_that_lies_and_a_fumble_is_not_counted():
    towel = Tabletop(width=0.4, length=0.2, x=0.3, y=-0.1, yaw_deg=30)
    holding, tips = np.zeros((20, 2), bool), np.zeros((20, 2, 3))
    holding[1, 0] = holding[3:9, 0] = holding[12:18, 0] = True
    tips[2:9, 0], tips[11:, 0] = towel.point(-0.1, 0.06, 0), towel.point(0.25, -0.1, 0)
    side = {"object.vertices": np.tile(towel.positions(), (20, 1, 1)), PINCH: tips}
    side |= {REST: towel.body.rest, HOLDING: holding}
    episode = Episode(
        name="0", task="", time=np.arange(20) / 10, state=tips[:, 0], action=tips[:, 0], side=side
    )

    found = {one.name: value for one, value in object_state(episode, ("left", "right")).items()}
    assert {name: value for name, value in found.items() if "grasp" in name} == pytest.approx(
        {
            "object_left_grasp_across": 25,
            "object_left_grasp_along": 80,
            "object_left_grasp_2_across": 100,
            "object_left_grasp_2_along": 0,
        },
        abs=7,
    )


def test_restyled_copies_get_the_object_of_their_attempt():
    episodes = make_descriptors(np.zeros((3, 1)), groups=["rollout 0-2", "rollout 0-2", "rollout 0-9"])
    headers = ["object:object_start_x [m]", "timing:duration [s]"]
    attempts = make_descriptors([[1, 0], [3, 0]], headers, groups=["rollout 0-1", "rollout 0-2"])
    joined = with_attempts_objects(episodes, attempts)
    assert joined.names == ("d0", "object_start_x")
    np.testing.assert_equal(joined.column("object_start_x"), [3, 3, np.nan])


@pytest.fixture(scope="module")
def recording():
    return Recording.make()


def objects(source, recipe, simulate=True):
    dataset = open_dataset(source)
    return with_twins_objects(
        describe_dataset(dataset, recipe).descriptors, dataset, recipe, None, cached=True, simulate=simulate
    )


def test_real_episodes_get_their_object_from_the_twin_once(recording, tmp_path, monkeypatch):
    """The hand presses 6 cm right of the towel's middle. The twin misses the second episode's slide."""
    fits = [recording.fits[0], recording.fits[1].model_copy(update={"contacts": ()})]
    source, path = recording.write(tmp_path, episodes=fits)
    recipe = read_recipe(path).model_copy(update={"task": "never_run.py"})
    unreplayed = objects(source, recipe, simulate=False)
    assert "object_start_x" not in unreplayed.names and "foldline generate" in unreplayed.warnings[-1]
    table = objects(source, recipe)

    assert table.column("object_start_x") == pytest.approx([TOWEL.x] * 2, abs=0.002)
    assert table.column("object_grasp_across")[0] == pytest.approx(50 + 100 * 0.06 / TOWEL.width, abs=5)
    assert table.column("object_final_x")[0] == pytest.approx(TOWEL.x + 0.09, abs=0.015)
    assert np.isnan(table.column("object_final_x")[1]) and "does not end as the video" in table.warnings[-1]

    monkeypatch.setattr(replayed, "replayed", None)
    moved = objects(source, changed(read_recipe(path), ["scene.x=0.1"], "test"), simulate=False)
    np.testing.assert_equal(moved.values, table.values)


def test_a_twin_that_is_gone_leaves_the_object_unchecked_and_says_why(recording, tmp_path):
    source, path = recording.write(tmp_path)
    recipe = read_recipe(path)
    (tmp_path / "twin/twin.json").unlink()
    assert "twin.json" in objects(source, recipe).family_reasons["object"]


def test_a_runs_report_compares_the_twins_grasps_with_its_attempts(finished_run, monkeypatch):
    """The twin is made to say that every recorded towel is taken by the middle of its edge."""
    run, along = Run(finished_run.folder), Descriptor.from_header("object:object_left_grasp_along [%]")

    def by_the_middle(dataset, *_):
        return [Measured(values={along: 50.0 + n}) for n in range(len(dataset.episodes))]

    monkeypatch.setattr("foldline.jobs.reporting.objects._measured", by_the_middle)
    recipe = run.recipe()
    recipe = recipe.model_copy(update={"reference": recipe.reference.model_copy(update={"twin": "twin"})})
    report = compare(str(run.folder), str(run.stand_in), recipe)

    assert along in report.families["object"].descriptors
    assert report.synthetic.column(along.name).max() < 10 < report.real.column(along.name).min()
    assert along in report.evidence.fitting.columns
    assert not set(report.evidence.fitting.episodes) & set(report.real.episodes)


def test_episodes_that_start_from_a_heap_give_only_their_outlines(recording, tmp_path):
    source, path = recording.write(tmp_path)
    (tmp_path / "twin" / "endings").mkdir()
    table = objects(source, read_recipe(path))
    assert table.column("object_start_x") == pytest.approx([TOWEL.x] * 2, abs=0.002)
    assert not {"object_grasp_across", "object_start_height"} & set(table.names)
    assert "heap cannot be replayed" in table.warnings[-1]
