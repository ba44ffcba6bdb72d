import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from scripts.speed import device_pictures

DEVICE = os.environ.get("FOLDLINE_TEST_DEVICE")


def beyond(results, cpu):
    return {what for what, (off, limit) in device_pictures.off_cpu(results, cpu).items() if off > limit}


@pytest.mark.slow
@pytest.mark.skipif(not DEVICE, reason="needs a GPU or software Vulkan: set FOLDLINE_TEST_DEVICE")
def test_a_devices_pictures_agree_with_the_cpus(tmp_path):
    out = tmp_path / "pictures.npz"
    command = [sys.executable, "-m", "scripts.speed.device_pictures", DEVICE, "--out", out, "--frames", "3"]
    subprocess.run(command, check=True, cwd=Path(__file__).parents[3])
    with np.load(out) as saved:
        results, cpu = dict(saved), device_pictures.run(3)
    assert not beyond(results, cpu)
    late = {key: np.roll(value, 1, axis=0) for key, value in results.items() if value.ndim}
    assert beyond(late, cpu) == set(device_pictures.off_cpu(results, cpu))
