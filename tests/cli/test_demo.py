import json
import shlex
import shutil
from importlib import import_module

import pytest

from foldline.datasets import open_dataset
from foldline.jobs.recipes.reader import read_recipe
from tests.docs.manual import ROOT
from tests.jobs.restyling_doubles import work_inline


def next_command(result):
    label, program, *words = shlex.split(result.out.splitlines()[-1])
    assert (result.status, label, program) == (0, "Next", "foldline")
    return words


@pytest.mark.xdist_group("solver")
def test_a_new_recipe_goes_straight_to_its_episodes_by_the_commands_that_are_named(
    command, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    work_inline(monkeypatch)
    words = next_command(command("init", "my rope.toml", "--task", "straighten_rope"))
    small = "--episodes 1 --set fps=10 --set cameras={top={mount='overhead',height=48,width=64}}"

    assert next_command(command(*words, *small.split())) == ["view", "runs/my rope"]
    made = {path.name for path in (tmp_path / "runs/my rope").iterdir()}
    assert "dataset" in made
    assert not made & {"stand_in", "model"}


@pytest.mark.slow
@pytest.mark.xdist_group("solver")
def test_the_tutorials_demo_fits_what_it_was_not_told_and_resumes(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    work_inline(monkeypatch)
    monkeypatch.setattr(
        import_module("foldline.cli.demo"), "_SMALLER", ("--episodes", 6, "--set", "craft.backend=none")
    )
    first = command("demo")
    assert first.status == 0, first.err

    assert not any(one.side for one in open_dataset("runs/demo-recordings").episodes)
    fitted, true = (read_recipe(path) for path in (tmp_path / "runs/demo.toml", ROOT / "examples/demo.toml"))
    assert fitted.cameras["cam_high"].eye == pytest.approx(true.cameras["cam_high"].eye, abs=0.03)
    assert not fitted.cameras["cam_left_wrist"].fingers, "The recorded fingers are the model's."
    assert json.loads((tmp_path / "runs/demo/report/report.json").read_text())["n_synthetic"] == 6
    named = [line.split()[0] for line in first.out.partition("Open these:")[2].splitlines() if "(" in line]
    assert len(named) == 4
    assert all((tmp_path / path).is_file() for path in named)

    shutil.rmtree("runs/demo-mixed")
    again = command("demo")
    assert (again.status, again.out.count("(done before)")) == (0, 2)
    assert {one.provenance["origin"] for one in open_dataset("runs/demo-mixed").episodes} == {
        "reference",
        "synthetic",
    }
