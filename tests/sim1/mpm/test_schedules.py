"""The CPU's schedule against NumPy, and the checks that hold a GPU's to it."""

import json
import sys

import numpy as np
import pytest

from foldline.sim1.mpm.time_step import choose_time_step, stage_table
from scripts import gpu_check
from scripts.physics import arms, schedules
from tests.commands import foldline

pytestmark = pytest.mark.xdist_group("schedules")


@pytest.fixture(scope="module")
def on_cpu(solver):
    return schedules.run(solver) | arms.run(solver)


@pytest.mark.parametrize("name", schedules.STEPPED)
def test_a_few_substeps_agree_with_numpy(solver, on_cpu, name):
    scene = schedules.scenes()[name]
    chosen, one_stage = choose_time_step(scene.body), stage_table()[0][0]
    assert chosen.fastest_wave * chosen.step**2 > one_stage
    assert np.abs(on_cpu[f"{name}.v"] - scene.v).max() > 0.05
    for what, (off, limit) in schedules.off_numpy(on_cpu, name).items():
        assert off <= limit, what


def test_the_gpu_check_records_a_wrong_result_and_goes_on_past_a_crash_and_a_hang(on_cpu, tmp_path):
    log = gpu_check.Log(tmp_path, seconds=60)
    assert not log.run("crash", ["-c", "raise SystemExit('no driver')"], seconds=30)
    assert not log.run("hang", ["-c", "import time; time.sleep(60)"], seconds=0.5)
    errors = {"box.x": 0.01, "layers.x": np.nan, "franka swinging": 0.01}
    gpu_check.compare(log, on_cpu | {key: on_cpu[key] + error for key, error in errors.items()}, on_cpu)

    results = [json.loads(line) for line in (tmp_path / "results.jsonl").read_text().splitlines()]
    failed = {one["check"]: one for one in results if not one["passed"]}
    assert failed.keys() == {
        "crash",
        "hang",
        "box against the CPU",
        "layers against the CPU",
        "arms against MuJoCo",
    }
    assert "no driver" in failed["crash"]["error"] and len(results) == 2 + 3 + len(schedules.scenes())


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
