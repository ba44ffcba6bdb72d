"""`replay` of a dataset, from its files to its page in headless Chromium."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from foldline import api
from foldline.datasets import VideoArray, open_dataset
from foldline.datasets.episode import Label
from foldline.errors import BadInput
from foldline.jobs.recipes.reader import read_recipe
from foldline.jobs.replaying.replayer import Replayer
from foldline.jobs.resolve import resolve
from foldline.jobs.restyle.model import job_training_set
from foldline.real2sim.reference import Reference
from foldline.real2sim.replay import page
from foldline.real2sim.replay.record import summarise
from foldline.real2sim.twin.record import Twin
from tests.twins import FOVY, KEY, ROWS, TOUCH, Recording

pytestmark = pytest.mark.xdist_group("solver")

MARKUP = '</svg><img src="gone.png" class="planted"><script>document.title = "ran"</script>{{ 7 }}'
OFFLINE = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND", "--disable-gpu"]


@pytest.fixture(scope="module")
def recording():
    return Recording.make()


@pytest.fixture(scope="module")
def replayed(recording, tmp_path_factory):
    folder = tmp_path_factory.mktemp("replay")
    dataset, recipe = recording.write(folder, [replace(one, task=MARKUP) for one in recording.episodes])
    return folder, api.replay_dataset(dataset, recipe, folder / "out")


def frames(folder):
    return open_dataset(folder / "out/dataset").episodes[0].videos[KEY].read()


def test_the_dataset_has_the_same_rows_and_is_labelled_simulated(replayed):
    real, made = (open_dataset(replayed[0] / name) for name in ("real", "out/dataset"))

    assert (made.schema, made.lengths) == (real.schema, real.lengths)
    for ours, theirs in zip(made.episodes, real.episodes, strict=True):
        assert np.array_equal(ours.state, theirs.state)
        assert np.array_equal(ours.action, theirs.action)
        assert (ours.task, ours.provenance["simulated"]) == (MARKUP, True)


def test_a_true_twin_overlaps_the_video_throughout_with_its_lag(replayed):
    record = json.loads((replayed[0] / "out/replay.json").read_text())
    top = record["episodes"][0]["cameras"]["top"]

    assert record["format_version"] == 1
    assert list(record["summary"]) == ["fitted"]
    assert min(top["arm"]) > 0.8
    assert min(top["object"]) > 0.75
    assert record["episodes"][0]["verdict"] == "not_folded"


def test_a_camera_that_the_user_moves_in_the_recipe_is_moved_and_scores_worse(replayed, tmp_path):
    recipe = api.read_recipe(replayed[0] / "recipe.toml", "cameras.top.eye=[0.3, 0.1, 0.4]")
    [episode] = api.replay_dataset(replayed[0] / "real", recipe, tmp_path, episodes=[1]).episodes

    assert (episode.name, episode.index) == ("1", 0)
    assert episode.cameras["top"].scores.arm < 0.5


def test_black_frames_after_the_touch_change_no_simulated_pixel_and_have_no_overlap(
    recording, replayed, tmp_path
):
    pictures = recording.episodes[0].videos[KEY].read().copy()
    pictures[TOUCH:] = 0
    dark = replace(recording.episodes[0], videos={KEY: VideoArray(pictures)})
    [episode] = api.replay_dataset(*recording.write(tmp_path, [dark]), tmp_path / "out").episodes

    assert np.array_equal(frames(tmp_path), frames(replayed[0]))
    assert [value is None for value in episode.cameras["top"].object] == [row >= TOUCH for row in range(ROWS)]
    assert episode.cameras["top"].scores.object_at_end is None


@pytest.mark.parametrize(("changes", "bending"), [((), 1e-3), (("cloth.bending=[1e-5, 4e-5]",), 2e-5)])
def test_an_episodes_own_material_holds_until_the_user_sets_that_key(recording, tmp_path, changes, bending):
    own = recording.fits[0].model_copy(update={"material": {"bending": 1e-3}})
    source, recipe = recording.write(tmp_path, episodes=[own])
    dataset = open_dataset(source)
    replayer, _ = Replayer.of(str(source), dataset, api.read_recipe(recipe, *changes))
    fit, _ = replayer.fit(recording.rig, dataset.episodes[0], tmp_path)

    assert fit.tabletop.material.bending == pytest.approx(bending)


def test_a_latency_or_a_once_held_lens_that_the_user_edits_is_used(recording, tmp_path):
    source, recipe = recording.write(tmp_path, held={"cameras.top.fovy_deg": FOVY})
    edited = api.read_recipe(recipe, "cameras.top.fovy_deg=40", "sensors.cameras.top.latency=[0.2, 0.4]")
    replayer, _ = Replayer.of(str(source), dataset := open_dataset(source), edited)
    fit, _ = replayer.fit(recording.rig, dataset.episodes[0], tmp_path)

    assert (fit.cameras["top"].fovy_deg, fit.lags["top"]) == (40, pytest.approx(0.3))


def test_a_twin_of_another_rig_or_left_behind_is_named(recording, tmp_path):
    second = recording.fits[0].contacts[0].model_copy(update={"arm": 1})
    dataset, recipe = recording.write(
        tmp_path, episodes=[recording.fits[0].model_copy(update={"contacts": (second,)})]
    )
    with pytest.raises(BadInput, match="more arms than the rig"):
        api.replay_dataset(dataset, recipe, tmp_path / "out")
    with pytest.raises(BadInput, match="Move it along with its recipe"):
        Twin.load(tmp_path / "elsewhere")


def test_another_robots_dataset_is_called_that(replayed):
    dataset = open_dataset(replayed[0] / "real")
    schema = replace(dataset.schema, robot_type="ur5", state_names=tuple("abcdef"))
    with pytest.raises(BadInput, match=r"not from the robot .* \(so101\). It has robot_type ur5"):
        Replayer.of("real", replace(dataset, schema=schema), api.read_recipe(replayed[0] / "recipe.toml"))


def test_an_episode_that_init_never_saw_is_fitted_from_its_start_and_held_out(recording, tmp_path):
    dataset, recipe = recording.write(tmp_path, episodes=recording.fits[:1])
    result = api.replay_dataset(dataset, recipe, tmp_path / "out")

    assert [episode.part for episode in result.episodes] == ["fitted", "held_out"]
    assert result.summary["held_out"].cameras["top"].object_at_end > 0.6


def test_with_no_object_the_command_draws_the_arm_alone_and_says_so(command, recording, tmp_path):
    bare = recording.fits[0].model_copy(update={"tabletop": None, "contacts": ()})
    dataset, recipe = recording.write(
        tmp_path, recording.episodes[:1], episodes=[bare], unfitted={"top": "Why."}
    )
    result = command("replay", dataset, "--recipe", recipe, "--out", tmp_path / "out")
    changed = np.abs(frames(tmp_path)[0].astype(int) - recording.background).max(axis=2) > 90
    red, _, blue = frames(tmp_path)[0][changed].T.astype(int)

    assert result.status == 0
    assert "no cloth or rope" in result.out
    assert "(not fitted)" in result.out
    assert changed.mean() > 0.02
    assert (red > blue + 50).mean() > 0.5  # The arm is yellow.


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--out", "new"], "Give --recipe"),
        (["--recipe", "recipe.toml", "--out", "new", "--episode", "7"], "no episode '7'"),
        (["--recipe", "recipe.toml", "--out", "new", "--material", "denim"], "are for tracks"),
        (["--recipe", "recipe.toml", "--out", "real/inside"], "which is an input"),
        (["--recipe", "recipe.toml", "--out", "recipe.toml"], "something other than"),
        (["--recipe", "recipe.toml", "--out", "out"], "would lose files"),
    ],
)
def test_bad_input_gets_one_message_and_no_file_is_lost(
    command, replayed, tmp_path, monkeypatch, arguments, message
):
    monkeypatch.chdir(folder := shutil.copytree(replayed[0], tmp_path / "copy"))
    (folder / "out/mine.txt").write_text("mine")
    before = sorted(folder.rglob("*"))
    result = command("replay", "real", *arguments)

    assert (result.status, result.err.count("Error:")) == (2, 1)
    assert message in result.err
    assert sorted(folder.rglob("*")) == before


@pytest.fixture(scope="module")
def tab():
    if not (executable := shutil.which("chromium")):
        pytest.skip("needs `chromium` on PATH (see docs/development.md)")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=OFFLINE).new_page()


@pytest.mark.parametrize("embedded", [True, False])
def test_the_page_plays_seeks_keeps_text_as_text_and_parts_held_out_from_fitted(
    tab, replayed, tmp_path, monkeypatch, embedded
):
    first, second = replayed[1].episodes
    episodes = first, second.model_copy(update={"part": "held_out", "notes": (MARKUP,)})
    changes = {"episodes": episodes, "summary": summarise(episodes), "unfitted": {"top": MARKUP}}
    shutil.copytree(replayed[0] / "out/videos", tmp_path / "videos")
    monkeypatch.setattr(page, "MOST_EMBEDDED", page.MOST_EMBEDDED * embedded)
    page.write_page(replayed[1].model_copy(update=changes), {"top": 240}, tmp_path)
    if embedded:
        shutil.rmtree(tmp_path / "videos")
    messages = []
    tab.on("console", lambda message: messages.append(message.text))
    tab.on("pageerror", lambda error: messages.append(error.message))
    tab.goto((tmp_path / "index.html").as_uri())
    held_out = tab.locator("#held_out .episode")

    held_out.get_by_role("button", name="Play").click()
    held_out.get_by_text("row 3").or_(held_out.get_by_text("row 1")).wait_for()
    held_out.get_by_role("slider").fill("12")
    assert held_out.locator(".clock").inner_text() == "1.2 s, row 12"
    assert held_out.locator(".now-object").inner_text() == f"{second.cameras['top'].object[12]:.2f}"
    assert held_out.locator("video").evaluate("video => [video.videoWidth, video.paused]") == [960, True]
    assert "Episode 1" in held_out.inner_text()
    assert held_out.inner_text().count(MARKUP) == 2
    assert f"cloth.bending = {second.material['cloth.bending']:g} and" in held_out.inner_text()
    assert "not fitted" in held_out.inner_text()
    assert "Episode 0" in tab.locator("#fitted").inner_text()
    assert (tab.locator(".planted").count(), messages) == (0, [])
    for width in (1280, 360):
        tab.set_viewport_size({"width": width, "height": 800})
        assert tab.evaluate("document.documentElement.scrollWidth") <= width


def test_restyling_pairs_each_real_frame_with_the_twins_render_of_that_moment(recording, tmp_path):
    real, path = recording.write(tmp_path)
    recipe = read_recipe(path, [f"reference.path={real}", "look.fabric=plain", "look.fabric_colours=#2040c0"])
    reference = Reference.open(str(real), recipe.reference)
    pairs = list(job_training_set(resolve(recipe, reference, learn=False)[0], reference, 1).pairs())
    assert len(pairs) == ROWS
    assert {(pair.episode, pair.fixed) for pair in pairs} == {(*reference.split.fitting, True)}
    for pair in pairs[::5]:
        blue, drawn = pair.real[..., 2] > 1.5 * pair.real[..., 0] + 20, pair.render.mask[1] == Label.OBJECT
        assert (blue & drawn).sum() / (blue | drawn).sum() > 0.7
