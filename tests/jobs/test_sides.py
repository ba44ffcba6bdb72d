"""No real episode is on both sides of a comparison, and an edited reference is not taken for the same."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from foldline.datasets import VideoArray, open_dataset, read_table, write_lerobot
from foldline.errors import BadInput
from foldline.jobs.recipes.reader import changed, read_recipe
from foldline.jobs.reporting.checking import check_source
from foldline.jobs.reporting.compare import compare
from foldline.jobs.resolve import resolve, with_all_fitted
from foldline.real2sim.reference import Reference, ReferenceSettings
from tests.factories import make_episode, make_schema
from tests.jobs.released import generate
from tests.jobs.restyling_doubles import inline  # noqa: F401


def split_of(lab):
    return json.loads((lab / "run/run.json").read_text())["split"]


def rewritten(lab, edit):
    """The recordings after `edit`, and each one's first name."""
    recorded = open_dataset(lab / "recordings")
    episodes = edit(list(recorded.episodes))
    write_lerobot(lab / "edited", recorded.schema, episodes)
    return str(lab / "edited"), [episode.name for episode in episodes]


def trimmed(episode):
    pictures = {key: VideoArray(video.read()[2:]) for key, video in episode.videos.items()}
    return replace(
        episode, time=episode.time[:-2], state=episode.state[2:], action=episode.action[2:], videos=pictures
    )


EDITS = {
    "appended": lambda all: [*all, replace(all[0], name="new", group=None, state=all[0].state + 0.01)],
    "renumbered": lambda all: all[::-1],
    "trimmed": lambda all: list(map(trimmed, all)),
}


@pytest.mark.parametrize("edit", EDITS)
def test_a_runs_fitting_episodes_never_score_it(released, edit):
    source, names = rewritten(released, EDITS[edit])
    scored = {names[int(number)] for number in compare(str(released / "run"), source).real.episodes}
    assert scored == set(names) - set(split_of(released)["fitting"])


@pytest.mark.usefixtures("no_camera_fitted")
@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("fitted_by", ["init", "craft train"])
def test_what_a_recipe_was_fitted_to_never_scores_a_later_run(released, command, edit, fitted_by):
    recipe = read_recipe(released / "recipe.toml")
    if fitted_by == "init":
        assert command("init", released / "new.toml", "--from", released / "recipe.toml").status == 0
        recipe = read_recipe(released / "new.toml")
    else:
        arguments = "--steps", 1, "--set", "craft.resolution=32", "--out", released / "model"
        assert command("craft", "train", released / "recordings", *arguments).status == 0
        recipe = with_all_fitted(changed(recipe, [f"craft.model={released / 'model'}"], "test"))
    source, names = rewritten(released, EDITS[edit])
    scoring = Reference.open(source, recipe.reference.model_copy(update={"split_seed": 5})).split.scoring
    assert len(scoring) >= 6 and not {names[int(n)] for n in scoring} & set(split_of(released)["fitting"])


def test_demonstrations_named_apart_leave_out_the_scoring_episodes(released):
    source, names = rewritten(released, lambda all: all[:0:-1])
    recipe = read_recipe(released / "recipe.toml", [f"motion.demos.path={source}"])
    job, _ = resolve(recipe, Reference.named_by(recipe.reference))
    assert {names[int(one.name)] for one in job.library.sources} == set(split_of(released)["fitting"]) - {"0"}


def test_two_copies_of_a_recording_fall_on_one_side(tmp_path):
    schema = make_schema(cameras={})
    write_lerobot(tmp_path / "twice", schema, [make_episode(n % 8, schema=schema) for n in range(16)])
    split = Reference.open(str(tmp_path / "twice"), ReferenceSettings()).split
    fitting, scoring = ({int(name) % 8 for name in side} for side in (split.fitting, split.scoring))
    assert (len(fitting), len(scoring), fitting & scoring) == (4, 4, set())


def test_a_mix_is_compared_without_its_real_episodes_and_its_repeats(released):
    report = compare(str(released / "mixed"), str(released / "recordings"))
    assert list(report.real.episodes) == split_of(released)["scoring"]
    assert len(report.synthetic.episodes) == len(open_dataset(released / "run").episodes)


def test_a_mix_scores_with_only_its_own_scoring_episodes_each_once(released, command):
    assert command("export", released / "run", "--real-share", 0.8, "--out", released / "new").status == 0
    mixed = open_dataset(released / "new").episodes
    report = compare(str(released / "run"), str(released / "new"))
    scored = [mixed[int(name)].provenance for name in report.real.episodes]
    assert {origin["split"] for origin in scored} == {"scoring"}
    assert len({origin["reference_episode"] for origin in scored}) == len(scored)


def test_a_runs_table_and_its_export_remember_what_it_was_fitted_to(released, command):
    assert command("export", released / "run", "--out", released / "plain").status == 0
    for source in ("plain", "run/report/synthetic.csv"):
        report = compare(
            str(released / source), str(released / "recordings"), read_recipe(released / "recipe.toml")
        )
        assert list(report.real.episodes) == split_of(released)["scoring"]


def test_a_run_with_no_checksum_of_its_reference_refuses_an_edited_copy(released, command):
    source, _ = rewritten(released, lambda all: [replace(one, task="Coil it.") for one in all])
    result = generate(command, released, "--set", f"reference.path={source}")
    assert result.status == 2 and "other reference data" in result.err


def test_real_episodes_among_the_synthetic_ones_do_not_score(released):
    recordings = open_dataset(released / "recordings")
    write_lerobot(
        released / "merged", recordings.schema, [replace(e, provenance={}) for e in recordings.episodes][:5]
    )
    assert compare(str(released / "merged"), str(released / "recordings")).real.episodes == tuple(
        map(str, range(5, 12))
    )
    table = str(released / "run/report/real.csv")
    with pytest.raises(BadInput, match="very values"):
        compare(table, table)


def test_check_leaves_out_the_fitting_episodes(released, command, inline):  # noqa: F811
    made = open_dataset(released / "run")
    noise = np.random.default_rng(0).normal(0, 0.01, (24, 14)).astype(np.float32)
    many = [replace(one := made.episodes[n % 7], group=None, state=one.state + noise[n]) for n in range(24)]
    write_lerobot(released / "many", made.schema, many)
    assert command("init", released / "new.toml", "--from", released / "recipe.toml").status == 0
    arguments = "--reference", released / "recordings", "--recipe", released / "new.toml"
    assert command("coverage", released / "many", *arguments, "--out", released / "report").status == 0
    assert list(read_table(released / "report/real.csv").episodes) == split_of(released)["scoring"]

    source, names = rewritten(released, EDITS["renumbered"])
    checked = {names[int(one.episode)] for one in check_source(released / "report", source).verdicts}
    assert checked == set(split_of(released)["scoring"])


def test_a_run_goes_on_with_a_moved_reference_and_not_with_an_edited_one(released, command, inline):  # noqa: F811
    assert generate(command, released).status == 0
    moved = shutil.copytree(released / "recordings", released / "moved")
    assert generate(command, released, "--set", f"reference.path={moved}").status == 0

    first, second, *_ = sorted(
        moved.rglob("*.mp4"), key=lambda path: len(open_dataset(moved).episodes[int(path.stem[-6:])])
    )
    shutil.copyfile(second, first)
    for result in (
        generate(command, released, "--set", f"reference.path={moved}"),
        command("export", released / "run", "--real-share", 0.5, "--out", released / "out"),
    ):
        assert result.status == 2 and "video" in result.err
