"""A run as format 1 wrote it: two simulated episodes of scripts/clusters/tiny.toml. Never make it again."""

import json
import shutil
from pathlib import Path

import numpy as np

from foldline.datasets import load_episode, open_dataset
from foldline.jobs.runs.attempt import load_rollout
from foldline.jobs.storage.opening import open_run
from tests.jobs.restyling_doubles import inline  # noqa: F401

CAMERA = "observation.images.cam_high"


def test_a_format_1_run_opens_resumes_and_extends(tmp_path, command, inline):  # noqa: F811
    shutil.unpack_archive(Path(__file__).with_name("format_1_run.tar.xz"), tmp_path / "run", filter="data")
    run = open_run(tmp_path / "run")
    assert (run.record().format_version, run.recipe().task) == (1, "straighten_rope")
    stored = [(one.state, one.videos[CAMERA].read()) for one in open_dataset(run.folder).episodes]
    for index, (state, pictures) in enumerate(stored):
        np.testing.assert_allclose(load_rollout(run.attempt(index)).state, state, atol=1e-6)
        assert np.array_equal(load_episode(run.episode(index, "plain")).videos[CAMERA].read(), pictures)

    shutil.rmtree(run.episode(1, "plain"))  # As if its job had been killed before that
    recipe = shutil.copy(run.recipe_file, tmp_path)
    result = command("generate", recipe, "--out", run.folder, "--episodes", 3)

    assert result.status == 0, result.err
    assert [call[0] for call in inline.calls] == ["simulate", "render", "render"]
    first, second, _ = open_dataset(run.folder).episodes
    assert np.array_equal(first.videos[CAMERA].read(), stored[0][1])
    assert np.array_equal(second.state, stored[1][0])
    assert np.abs(second.videos[CAMERA].read().astype(int) - stored[1][1]).mean() < 3
    assert json.loads(run.summary_file.read_text())["exported"] == 3
