import csv
import json
import shutil
import signal
import subprocess
import time
from functools import partial

import numpy as np
import psutil

from foldline.datasets import open_dataset
from foldline.jobs.runs.attempt import load_attempt, load_rollout
from foldline.jobs.runs.run import Run
from scripts.clusters.jobs import survivors
from tests.commands import FOLDLINE, foldline
from tests.folders import contents

CAMERA = "observation.images.cam_high"


def test_a_run_ends_by_saying_where_its_results_are(finished_run):
    run, out = Run(finished_run.folder), finished_run.result.stdout
    for path in (run.dataset, run.preview, run.report / "index.html"):
        assert str(path) in out
        assert path.exists()
    assert "simulate: 7/7" in finished_run.result.stderr
    assert "simulate:" not in out


def test_the_summary_accounts_for_every_attempt_and_stage(finished_run):
    run = Run(finished_run.folder)
    summary = json.loads(run.summary_file.read_text())
    with run.attempts_table.open(encoding="utf-8-sig") as file:
        verdicts = [row["verdict"] for row in csv.DictReader(file)]

    assert summary["accepted"] == verdicts.count("accepted") == 7
    assert summary["attempted"] == len(verdicts) == 7 + sum(summary["rejected"].values())
    assert {"train", "simulate", "render", "restyle", "export", "align"} <= summary["seconds"].keys()


def test_the_report_says_that_its_reference_is_simulated_and_scores_half_of_it(finished_run):
    run = Run(finished_run.folder)
    report, split = json.loads((run.report / "report.json").read_text()), run.record().split

    assert report["n_real"] == len(split.scoring) == 4
    assert not set(split.scoring) & set(split.fitting)
    assert any("stand-in" in warning for warning in report["warnings"])
    assert "stand-in" in (run.report / "index.html").read_text()
    assert "stand-in" in finished_run.result.stdout
    assert {"motion", "appearance"} <= report["families"].keys()


def test_a_restyled_copy_has_its_rollouts_motion_and_other_pictures(finished_run):
    run = Run(finished_run.folder)
    plain, restyled, *others = open_dataset(str(run.dataset)).episodes
    rollout = load_rollout(run.attempt(plain.provenance["attempt"]))

    assert len(others) == 6
    assert (plain.provenance["style"], restyled.provenance["style"]) == ("plain", "restyled")
    assert plain.group == restyled.group != others[0].group
    for episode in (plain, restyled):
        np.testing.assert_allclose(episode.action, rollout.action, atol=1e-6)
        np.testing.assert_allclose(episode.state, rollout.state, atol=1e-6)
    assert np.abs(plain.videos[CAMERA].read().astype(int) - restyled.videos[CAMERA].read()).mean() > 3


def test_the_masks_show_the_towel_halved_and_the_depth_shows_it_on_the_table(finished_run):
    with np.load(Run(finished_run.folder).dataset / "side/episode_000000.npz") as side:
        towel, depth, cloth = side[f"mask.{CAMERA}"] == 2, side[f"depth.{CAMERA}"], side["object.vertices"]

    assert 0.4 < towel[-1].sum() / towel[0].sum() < 0.65
    assert 0.4 < np.ptp(cloth[-1, :, 1]) / np.ptp(cloth[0, :, 1]) < 0.7
    uncovered = towel[0] & ~towel[-1]
    assert 0 <= np.median(depth[-1][uncovered].astype(int) - depth[0][uncovered]) <= 4


def test_lerobot_trains_on_the_export(finished_run, shared, lerobot_python):
    command = [
        lerobot_python,
        shared("tools/lerobot_accepts.py"),
        Run(finished_run.folder).dataset,
        "--train",
    ]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_an_interrupted_run_resumes_on_one_worker_to_the_same_episodes_and_extends(finished_run, tmp_path):
    whole, run = Run(finished_run.folder), Run(shutil.copytree(finished_run.folder, tmp_path / "run"))
    attempts = sorted(path.name for path in run.attempts.iterdir())
    for folder in (run.dataset, run.report, *(run.attempts / name for name in attempts[1:])):
        shutil.rmtree(folder)
    for folder in sorted(run.episodes.iterdir())[1:]:
        shutil.rmtree(folder)
    kept = (run.attempt(0) / "states.npz").stat().st_mtime_ns
    arguments = ["generate", str(finished_run.recipe), "--out", str(run.folder), "--workers", "1"]

    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A shell's background jobs ignore it.
    with subprocess.Popen([*FOLDLINE, *arguments], stderr=subprocess.PIPE, text=True, preexec_fn=heed) as job:
        while job.poll() is None and not run.attempt(1).exists():
            time.sleep(0.02)
        family = psutil.Process(job.pid).children(recursive=True)
        job.send_signal(signal.SIGINT)
        said = job.communicate(timeout=120)[1]
    assert job.returncode == 130, said
    assert len(family) >= 3 and not survivors(family, 0)
    assert "run the same command" in said
    assert "Traceback" not in said

    result = foldline(*arguments, "--episodes", 8)
    assert result.returncode == 0, result.stderr
    assert (run.attempt(0) / "states.npz").stat().st_mtime_ns == kept
    for index in range(len(attempts)):
        assert load_attempt(run.attempt(index)) == load_attempt(whole.attempt(index))
    before, after = (open_dataset(str(one.dataset)).episodes for one in (whole, run))
    assert len(after) == len(before) + 1
    for old, new in zip(before, after, strict=False):
        np.testing.assert_array_equal(new.state, old.state)
        np.testing.assert_array_equal(new.videos[CAMERA].read(), old.videos[CAMERA].read())


def test_another_recipe_is_refused_and_the_run_is_left_as_it_was(finished_run, tmp_path, command):
    folder = shutil.copytree(finished_run.folder, tmp_path / "run")
    before = contents(folder)
    result = command("generate", finished_run.recipe, "--out", folder, "--seed", 4)

    assert result.status == 2
    assert "seed was 0" in result.err
    assert contents(folder) == before


def test_coverage_of_a_run_repeats_the_runs_own_report(finished_run, tmp_path, command):
    run = Run(finished_run.folder)
    assert command("coverage", run.folder, "--reference", run.stand_in, "--out", tmp_path).status == 0

    again, own = (json.loads((folder / "report.json").read_text()) for folder in (tmp_path, run.report))
    assert again == own
