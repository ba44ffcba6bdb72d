import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from foldline import api
from foldline.datasets import write_csv
from tests.jobs.restyling_doubles import inline  # noqa: F401


def test_the_manuals_example_runs(finished_run, inline, tmp_path, monkeypatch, capsys):  # noqa: F811
    example = re.search(r"```python\n(.*?)```", Path("docs/python.md").read_text(), re.DOTALL)[1]
    shutil.copytree(finished_run.folder, tmp_path / "runs/fold")
    shutil.copy(finished_run.recipe, tmp_path / "fold.toml")
    monkeypatch.chdir(tmp_path)
    exec(example.replace("[5,6]", "5"), names := {})  # So that it resumes the finished run.
    assert capsys.readouterr().out.startswith("7 ")
    assert len(names["episode"]) > 40 and api.open_dataset("fold-v21").version == "v2.1"


def test_a_recipe_is_written_read_and_changed(tmp_path):
    api.init(str(tmp_path / "rope.toml"), "straighten_rope", rig="so101")
    recipe = api.read_recipe(tmp_path / "rope.toml", "seed=4")
    assert (recipe.rig, recipe.seed, api.read_recipe(recipe, "seed=5").seed) == ("so101", 4, 5)
    with pytest.raises(api.BadInput, match="episodes"):
        api.generate(recipe, tmp_path / "run", episodes=0)
    with pytest.raises(api.BadInput, match="rounds"):
        api.steer(recipe, tmp_path / "steered", rounds=0)
    with pytest.raises(api.BadInput, match="folder on this machine"):
        api.steer(recipe, "s3://bucket/steered")
    with pytest.raises(api.BadInput, match=r"rope\.bending"):
        api.stress(tmp_path / "rope.toml", tmp_path / "sweep", only=["rope.bendng"])


def test_tables_are_aligned_and_new_episodes_checked(tmp_path):
    rng = np.random.default_rng(0)
    tables = {
        "made": rng.normal(size=(80, 2)),
        "real": rng.normal((1.5, 0), 1, (20, 2)),
        "new": [[0, 0], [0, 9]],
    }
    for name, rows in tables.items():
        write_csv(tmp_path / f"{name}.csv", ["lift", "reach"], np.asarray(rows).tolist())
    report = api.align(tmp_path / "made.csv", tmp_path / "real.csv", tmp_path / "report")
    assert [gap.descriptor.name for gap in report.gaps] == ["lift"] and (
        tmp_path / "report/weights.csv"
    ).exists()
    assert api.check(tmp_path / "report", tmp_path / "new.csv").share_inside == 0.5


def test_tracks_that_are_not_there_are_bad_input(tmp_path):
    with pytest.raises(api.BadInput, match="nowhere"):
        api.calibrate(str(tmp_path / "nowhere"), tmp_path / "rope.toml")
    with pytest.raises(api.BadInput, match="nowhere"):
        api.replay([str(tmp_path / "nowhere.npz")], tmp_path / "out")


def test_importing_it_starts_nothing_heavy():
    code = "import sys, foldline.api; assert not {'taichi', 'ray', 'torch'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_report_is_not_written_to_a_folder_named_after_a_uri(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(api.BadInput, match="not a URI"):
        api.coverage("made.csv", "real.csv", "s3://bucket/report")
