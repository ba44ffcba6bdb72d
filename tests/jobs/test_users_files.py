"""No command removes or replaces a file that it did not write, or that has been changed since."""

import json
import shutil
from dataclasses import replace

import pytest

from foldline.datasets import open_dataset, write_lerobot
from foldline.jobs.runs.run import Run
from tests.folders import contents
from tests.jobs.restyling_doubles import inline  # noqa: F401

pytestmark = pytest.mark.usefixtures("inline")


@pytest.fixture
def run(finished_run, tmp_path):
    return Run(shutil.copytree(finished_run.folder, tmp_path / "run"))


def change(path):
    """Add the file, or alter one byte of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"~" + path.read_bytes()[1:] if path.exists() else b"mine")


@pytest.mark.parametrize(
    "name",
    [
        "dataset/README.md",
        "dataset/LICENSE",
        "dataset/.git/HEAD",
        "dataset/videos/mine.mp4",
        "dataset/outputs/train/model.safetensors",
        "report/weights.csv",
        "report/index.html",
        "attempts.csv",
        "preview.mp4",
        "episodes/000099-plain/notes.txt",
    ],
)
def test_generate_refuses_to_lose_a_file(finished_run, run, command, name):
    change(run.folder / name)
    before = contents(run.folder)
    result = command("generate", finished_run.recipe, "--out", run.folder)
    assert result.status == 2 and "would lose" in result.err and name.rpartition("/")[2] in result.err
    assert contents(run.folder) == before


def test_generate_goes_on_around_other_files_and_never_shrinks_the_dataset(finished_run, run, command):
    first = min(run.episodes.glob("*-plain")).name
    mine = dict.fromkeys(["report/notes.txt", "attempts/2026-best/list.txt", "notes.txt"], b"mine")
    mine |= {f"episodes/{first}/GOOD": b"", "recipe.toml": run.recipe_file.read_bytes() + b"# mine\n"}
    for name, data in mine.items():
        (run.folder / name).parent.mkdir(exist_ok=True)
        (run.folder / name).write_bytes(data)
    result = command("generate", finished_run.recipe, "--out", run.folder, "--episodes", 3)

    assert result.status == 0 and "keeps them" in result.err
    assert mine.items() <= contents(run.folder).items()
    assert open_dataset(run.folder).lengths == open_dataset(finished_run.folder).lengths

    shutil.rmtree(run.dataset)
    assert command("generate", finished_run.recipe, "--out", run.folder, "--episodes", 2).status == 0
    assert json.loads(run.summary_file.read_text())["exported"] == 2 + 1
    assert [path.name for path in run.report.glob("[!.]*")] == ["notes.txt"]  # Too few for a report


def test_a_runs_report_is_written_only_against_its_own_reference(run, command, tmp_path):
    own = open_dataset(run.stand_in)
    write_lerobot(
        tmp_path / "other", own.schema, [replace(one, state=one.state + 0.01) for one in own.episodes]
    )
    before = contents(run.folder)
    for synthetic, real in ((run.folder, tmp_path / "other"), (tmp_path / "other", run.stand_in)):
        result = command("align", synthetic, "--reference", real, "--out", run.report)
        assert result.status == 2 and "its own reference" in result.err
    assert contents(run.folder) == before
    assert command("coverage", run.folder, "--reference", run.stand_in, "--out", run.report).status == 0


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("export {run} --out {out}", "meta/info.json"),
        ("align {run} --reference {run}/stand_in --out {out}", "weights.csv"),
        ("craft train {run}/stand_in --steps 1 --set craft.resolution=32 --out {out}", "weights.safetensors"),
    ],
)
def test_a_command_replaces_its_own_output_until_that_is_edited(finished_run, command, tmp_path, line, name):
    arguments = line.format(run=finished_run.folder, out=tmp_path / "out").split()
    assert [command(*arguments).status for _ in range(2)] == [0, 0]
    change(tmp_path / "out" / name)
    before, result = contents(tmp_path), command(*arguments)
    assert result.status == 2 and name in result.err and contents(tmp_path) == before
