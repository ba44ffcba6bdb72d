"""`foldline check`, as a user runs it."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from foldline.alignment import AlignmentSettings, assess
from foldline.alignment.envelope.files import write_envelope
from foldline.datasets import write_lerobot
from foldline.jobs.recipes.reader import read_recipe
from foldline.jobs.reporting.compare import compare
from foldline.sim1.rigs import Rig
from tests.factories import make_descriptors, make_episode, make_schema

HEADERS = ["paths:lift [m]", "timing:duration [s]"]


def tables(folder, rollouts):
    rng = np.random.default_rng(0)
    sides = (make_descriptors(rng.normal([0.2, 6], [0.01, 0.5], (n, 2)), HEADERS) for n in (rollouts, 10))
    write_envelope(assess(*sides, AlignmentSettings(permutations=199)).envelope, folder)
    return folder


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return tables(tmp_path_factory.mktemp("report"), 59)


@pytest.fixture
def new(tmp_path):
    (tmp_path / "new.csv").write_text(
        "episode,lift [m],duration,grip\nusual,0.2,6,1\nhigh,0.35,6,1\nblank,,,1\n"
    )
    return tmp_path / "new.csv"


def test_episodes_outside_are_named_in_physical_units_beside_chance(command, report, new):
    result = command("check", report, new)
    assert result.status == 0
    assert (
        "1 of 2 episodes lies outside the envelope, with 2 descriptors checked.\nBy chance about 0.1"
        in result.out
    )
    assert "Episode high: Its lift is 0.350 m, above the synthetic" in result.out
    assert "1 episode unchecked, for lack of any value: blank." in result.out
    assert "1 descriptor unchecked, because the report did not compare them: grip." in result.out
    record = json.loads(command("check", report, new, "--json").out)
    assert [episode["inside"] for episode in record["episodes"]] == [True, False, None]
    assert [(e["episode"], e["descriptor"]) for e in record["outside"]] == [("high", "lift")]


def test_only_a_gate_that_was_asked_for_fails(command, report, new):
    assert command("check", report, new, "--fail-under", 0.5).status == 0
    assert command("check", report, new, "--fail-under", 0.6).status == 1
    assert command("check", report, new, "--fail-under", 1, "--family", "timing").status == 0


def test_what_cannot_be_checked_gets_its_cause_and_no_number(command, report, new, tmp_path):
    (tmp_path / "other.csv").write_text("a,b\n1,2\n")
    (tmp_path / "mm.csv").write_text("lift,duration\n200,6000\n")
    for arguments, cause in [
        ((tables(tmp_path / "few", 18), new), "at least 19 independent rollouts, and there are 18"),
        ((report, tmp_path / "other.csv"), "no shared descriptors"),
        ((report, tmp_path / "mm.csv"), "millimetres and metres"),
        ((new, report), "Give the report's folder first"),
        ((tmp_path, new), "this is not a report"),
        ((report, new, "--family", "motoin"), "Did you mean 'motion'?"),
    ]:
        result = command("check", *arguments)
        assert (result.status, result.out) == (2, "")
        assert cause in result.err


OWN = """
from pathlib import Path

Path({mark!r}).touch()


def describe(episode):
    return {{"first_angle": float(episode.state[0, 0])}}
"""


def test_a_moved_report_measures_a_dataset_by_itself_and_runs_no_code_unasked(command, tmp_path):
    project, mark = tmp_path / "project", tmp_path / "ran"
    shutil.copytree(Path(__file__).parents[2] / "examples/rigs", project)
    rig = Rig(project / "stick.toml")
    (project / "own.py").write_text(OWN.format(mark=str(mark)))
    schema = make_schema(joints=[f"motor_{n}" for n in range(len(rig.joints))], cameras={})
    entries = "".join(
        f'[[reference.joints]]\ncolumn = "motor_{n}"\njoint = "{joint}"\nscale = 1000\n'
        for n, joint in enumerate(rig.joints)
    )
    (project / "recipe.toml").write_text(
        'task = "fold_towel"\nrig = "stick.toml"\n'
        'alignment = { permutations = 199, descriptors = "own.py" }\n' + entries
    )

    def record(folder, numbers):
        episodes = [make_episode(n, length=90 if n == 99 else 20 + n % 4, schema=schema) for n in numbers]
        write_lerobot(
            folder, schema, [replace(e, state=1000 * e.state, action=1000 * e.action) for e in episodes]
        )
        return str(folder)

    real = record(tmp_path / "real", [50, 51, 52, 99])
    recipe = read_recipe(project / "recipe.toml")
    made = compare(record(project / "made", range(24)), real, recipe)
    write_envelope(made.envelope, tmp_path / "moved")
    own = shutil.copy(project / "own.py", tmp_path)
    shutil.rmtree(project)
    mark.unlink()

    alone = json.loads(command("check", tmp_path / "moved", record(tmp_path / "one", [99]), "--json").out)
    assert not mark.exists()
    assert "own.py. If you trust it, give it with --descriptors." in " ".join(alone["warnings"])
    assert [entry["descriptor"] for entry in alone["unchecked"] if entry["family"] == "other"] == [
        "first_angle"
    ]
    assert "left_path_length" in alone["descriptors"]
    assert ("duration", "s") in [(d["descriptor"], d["unit"]) for d in alone["outside"][0]["departures"]]

    every = json.loads(command("check", tmp_path / "moved", real, "--json", "--descriptors", own).out)
    assert [(e["episode"], e["sentence"]) for e in every["outside"]] == [
        (miss.episode, miss.sentence) for miss in made.coverage.uncovered
    ]

    path = tmp_path / "moved/envelope.json"
    path.write_text(path.read_text().replace("<worldbody>", "<include file='more.xml'/><worldbody>"))
    assert "may name no file" in command("check", tmp_path / "moved", real).err
