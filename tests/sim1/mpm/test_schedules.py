"""The GPU schedule against the CPU's, and both against NumPy. Mesa's software Vulkan needs no GPU."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from foldline.sim1.mpm.time_step import choose_time_step
from scripts import gpu_check
from scripts.physics import schedules
from tests.commands import foldline

pytestmark = pytest.mark.xdist_group("schedules")

DEVICE = os.environ.get("FOLDLINE_TEST_DEVICE")


@pytest.fixture(scope="module")
def on_cpu(solver):
    return schedules.run(solver)


@pytest.fixture(scope="module")
def on_gpu(tmp_path_factory):
    if not DEVICE:
        pytest.skip("needs a GPU or software Vulkan: set FOLDLINE_TEST_DEVICE (see docs/development.md)")
    out = tmp_path_factory.mktemp("gpu") / "results.npz"
    command = [sys.executable, "-m", "scripts.physics.schedules", DEVICE, "--out", out]
    subprocess.run(command, check=True, cwd=Path(__file__).parents[3])
    with np.load(out) as results:
        return dict(results)


@pytest.mark.parametrize("results", ["on_cpu", "on_gpu"])
@pytest.mark.parametrize("name", schedules.STEPPED)
def test_a_few_substeps_agree_with_numpy(solver, request, results, name):
    scene, found = schedules.scenes()[name], request.getfixturevalue(results)
    assert choose_time_step(scene.body).stages > 1 and np.abs(found[f"{name}.v"] - scene.v).max() > 0.05
    for what, (off, limit) in schedules.off_numpy(found, name).items():
        assert off <= limit, what


@pytest.mark.parametrize("name", schedules.scenes())
def test_the_gpu_schedule_agrees_with_the_cpus(on_cpu, on_gpu, name):
    for what, (off, limit) in schedules.off_cpu(on_gpu, on_cpu, name).items():
        assert off <= limit, what


def test_the_gpu_check_records_a_wrong_result_and_goes_on_past_a_crash_and_a_hang(on_cpu, tmp_path):
    log = gpu_check.Log(tmp_path, seconds=60)
    assert not log.run("crash", ["-c", "raise SystemExit('no driver')"], seconds=30)
    assert not log.run("hang", ["-c", "import time; time.sleep(60)"], seconds=0.5)
    gpu_check.compare(
        log, on_cpu | {"box.x": on_cpu["box.x"] + 0.01, "layers.x": on_cpu["layers.x"] * np.nan}, on_cpu
    )

    results = [json.loads(line) for line in (tmp_path / "results.jsonl").read_text().splitlines()]
    failed = {one["check"]: one for one in results if not one["passed"]}
    assert failed.keys() == {"crash", "hang", "box against the CPU", "layers against the CPU"}
    assert "no driver" in failed["crash"]["error"] and len(results) == 2 + 2 + len(schedules.scenes())


@pytest.mark.skipif(sys.platform == "darwin", reason="Metal exists here")
def test_a_missing_device_is_an_error(tmp_path):
    points = np.zeros((3, 3, 1)) + np.outer([0, 0.1, 0.2], (1, 0, 0))
    np.savez(
        tmp_path / "a.npz", time=[0, 0.1, 0.2], points=points, held=[True, False, False], rest=[0, 0.1, 0.2]
    )
    result = foldline("replay", tmp_path / "a.npz", "--out", tmp_path / "out", "--device", "metal")

    assert result.returncode == 2
    assert result.stderr.startswith("Error: --device metal: there is no such device")
    assert not (tmp_path / "out").exists()
