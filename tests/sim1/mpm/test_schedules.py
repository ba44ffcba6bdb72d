"""The GPU schedule against the CPU's, and both against NumPy. Mesa's software Vulkan needs no GPU."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from foldline.sim1.mpm.pacing import pace
from foldline.sim1.mpm.status import Status
from scripts.physics import ropes, schedules
from tests.commands import foldline
from tests.sim1.mpm import reference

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
@pytest.mark.parametrize(
    ("name", "steps"), [("cloth steps", reference.cloth_steps), ("rope steps", reference.rope_steps)]
)
def test_a_few_substeps_agree_with_numpy(solver, request, results, name, steps):
    scene = schedules.scenes()[name]
    stages = pace(scene.body).stages
    assert stages > 1
    x, v = steps(scene.body, scene.x, scene.v, scene.duration / schedules.STEPS, schedules.STEPS, stages)
    found = request.getfixturevalue(results)

    assert np.abs(v - scene.v).max() > 0.05
    np.testing.assert_allclose(found[f"{name}.x"], x, rtol=0, atol=1e-6)
    np.testing.assert_allclose(found[f"{name}.v"], v, rtol=0, atol=2e-4)


@pytest.mark.parametrize("name", schedules.scenes())
def test_the_gpu_schedule_agrees_with_the_cpus(on_cpu, on_gpu, name):
    assert (
        on_gpu[f"{name}.status"] == on_cpu[f"{name}.status"] == (Status.UNSTABLE if name == "blow-up" else 0)
    )
    assert on_gpu[f"{name}.crossings"] == on_cpu[f"{name}.crossings"]
    assert np.abs(on_gpu[f"{name}.x"] - on_cpu[f"{name}.x"]).max() <= schedules.scenes()[name].tolerance


def test_a_knot_holds_on_the_gpu(on_gpu):
    assert ropes.knot_determinant(on_gpu["knot.x"].astype(float)) == 3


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
