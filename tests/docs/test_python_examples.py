"""The manual's Python examples, run on a small stored run."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import trimesh

from foldline import api
from foldline.datasets import read_track, write_csv
from tests.docs.manual import PAGES, blocks, run_python

RUN_BY = {
    "docs/calibration.md": ["here"],
    "docs/export.md": ["here"],
    "docs/extending.md": ["tests/cli/test_craft.py", "here"],
    "docs/garments.md": ["here"],
    "docs/policies.md": ["tests/evaluation/test_envs.py"] * 2,
    "docs/python.md": ["tests/test_api.py", "here", "here", "here", "here"],
    "docs/video-models.md": ["tests/docs/test_typing_along.py"],
}
"""What runs each block. Those that need a simulation or a trained model run beside one."""


@pytest.fixture
def lab(released, monkeypatch):
    shutil.copytree(released / "run", released / "runs/fold")
    shutil.copytree(released / "recordings", released / "path/to/dataset")
    monkeypatch.chdir(released)
    return released


def test_every_example_has_a_test():
    counts = {page: len(blocks(page, "python")) for page in PAGES if blocks(page, "python")}
    assert counts == {page: len(tests) for page, tests in RUN_BY.items()}


def test_the_track_is_one_that_calibrate_reads(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_python("docs/calibration.md")
    assert read_track(Path("clip.npz")).points.shape == (100, 11, 3)


def test_the_garment_has_its_left_cuff_on_the_left():
    shirt = run_python("docs/garments.md")["shirt"]
    assert shirt.landmarks["cuff_left"][0] < 0.1 and shirt.rest[:, 0].max() == pytest.approx(1.4)


def test_the_python_page_after_its_first_example(lab):
    rng = np.random.default_rng(0)
    for name, rows, mean in (("real", 12, 0), ("before", 30, 3), ("after", 30, 0)):
        write_csv(lab / f"{name}.csv", ["lift", "reach"], rng.normal(mean, 1, (rows, 2)).tolist())
    corners = [[0, 0, 0], [0.1, 0, 0], [0.1, 0.1, 0], [0, 0.1, 0]]
    trimesh.Trimesh(corners, [[0, 1, 2], [0, 2, 3]]).export(lab / "scan.ply")

    names = run_python(
        "docs/python.md",
        [("train_steps=2500", "train_steps=1, resolution=32"), ("threads=2", "threads=1")],
        skip=1,
    )

    assert names["first_and_last"].shape == (2, 48, 64, 3)
    assert len(api.open_dataset("first-two").episodes) == 2
    assert names["exported"].real_share == pytest.approx(0.5, abs=0.01)
    distance, real, scale = names["energy_distance"], names["real"], names["scale"]
    assert distance(names["before"], real, scale) > distance(names["after"], real, scale)
    assert names["restyled"].shape == names["frames"].shape
    assert "hem_left" in names["shirt"].landmarks
    assert np.ptp(names["scan"].rest, axis=0) == pytest.approx([0.1, 0.1], abs=0.005)


def test_the_descriptor_file_adds_a_column(lab):
    (lab / "mine.py").write_text(blocks("docs/extending.md", "python")[1])
    recipe = api.read_recipe("runs/fold/recipe.toml", "alignment.descriptors=mine.py")
    api.coverage("runs/fold", "path/to/dataset", "report", recipe=recipe)
    assert "highest_tip" in (lab / "report/real.csv").read_text()


def test_the_sampler_feeds_lerobots_dataset(lab, lerobot_python, command):
    assert command("export", "runs/fold", "--out", "mix", "--real-share", 0.5, "--no-copies").status == 0
    example = blocks("docs/export.md", "python")[0].replace('"mixed"', '"mix"')
    script = f"{example}\nassert 0 <= min(loader.sampler) < max(loader.sampler) < len(dataset)"
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(lab / "hub")}
    ended = subprocess.run([lerobot_python, "-c", script], env=offline, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
