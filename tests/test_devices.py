"""The whole GPU path on the device that FOLDLINE_TEST_DEVICE names. Mesa's software Vulkan needs no GPU."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

from foldline.datasets import load_episode
from foldline.jobs.runs.attempt import load_rollout
from foldline.jobs.runs.run import Run
from foldline.sim1.trial import PICTURE_TOLERANCE
from scripts.physics import schedules
from scripts.speed import device_pictures
from tests.commands import FOLDLINE, foldline

DEVICE = os.environ.get("FOLDLINE_TEST_DEVICE")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.xdist_group("devices"),
    pytest.mark.skipif(not DEVICE, reason="needs a GPU or software Vulkan: set FOLDLINE_TEST_DEVICE"),
]

RECIPE = """
task = "fold_towel"
fps = 10
craft.backend = "none"
reference.stand_in.episodes = 0
cameras.cam_high = { height = 48, width = 64 }
cloth.vertices = 11
motion.duration = 3
"""


def test_the_gpu_check_passes(tmp_path):
    small = ["--worlds", "2", "--vertices", "11", "--frames", "3", "--seconds", "3000"]
    command = [sys.executable, "-m", "scripts.gpu_check", tmp_path, "--device", DEVICE, *small]
    ended = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)

    assert ended.returncode == 0, ended.stdout + ended.stderr
    checks = {json.loads(line)["check"] for line in (tmp_path / "results.jsonl").read_text().splitlines()}
    assert checks >= {f"{name} against the CPU" for name in (*schedules.scenes(), "pictures")}
    assert checks >= {"arms against MuJoCo", "the trial of 2 worlds", "attempts in 2 worlds"}
    drawn, cpu = (dict(np.load(tmp_path / f"pictures-{one}.npz")) for one in (DEVICE, "cpu"))
    late = {key: np.roll(value, 1, axis=0) for key, value in drawn.items() if value.ndim}
    assert all(off > limit for off, limit in device_pictures.off_cpu(late, cpu).values())


def test_a_job_uses_the_device_and_ends_on_the_cpu_once_that_has_died(tmp_path):
    (recipe := tmp_path / "job.toml").write_text(RECIPE)
    run, alone = Run(tmp_path / "run"), Run(tmp_path / "alone")
    generate = ["generate", recipe, "--out", run.folder, "--device", DEVICE, "--worlds", "2", "--episodes"]
    first = foldline(*generate, 2)
    assert first.returncode == 0, first.stderr
    assert f"Simulating 2 worlds on {DEVICE}" in first.stderr and f"Drawing on {DEVICE}" in first.stderr
    assert "failed" not in first.stderr

    with (said := tmp_path / "said").open("w") as file:
        job = subprocess.Popen([*FOLDLINE, *generate, "8"], stderr=file)
    with job:
        while job.poll() is None and "Simulating" not in said.read_text():
            time.sleep(0.05)
        for process in psutil.Process(job.pid).children(recursive=True):
            if " ".join(process.cmdline()).startswith("ray::GpuActor"):
                process.send_signal(signal.SIGKILL)
    assert job.returncode == 0 and "A GPU has failed" in said.read_text(), said.read_text()
    assert "Trying" not in said.read_text()

    assert foldline("generate", recipe, "--out", alone.folder, "--device=cpu", "--episodes=8").returncode == 0
    names = [sorted(path.name for path in one.episodes.iterdir()) for one in (run, alone)]
    assert names[0] == names[1] and len(names[0]) == 8
    for index in (int(name.partition("-")[0]) for name in names[0]):
        own, expected = (load_rollout(one.attempt(index)) for one in (run, alone))
        assert np.abs(own.state[:10] - expected.state[:10]).max() < 1e-3
        assert np.linalg.norm(own.settled - expected.settled, axis=1).mean() < 0.015
        pictures = [
            load_episode(one.episode(index, "plain")).videos["observation.images.cam_high"].read(range(10))
            for one in (run, alone)
        ]
        assert np.abs(pictures[0].astype(int) - pictures[1]).mean() < PICTURE_TOLERANCE
