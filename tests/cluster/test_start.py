"""What a job's start does without."""

import os
import subprocess
import sys

import pytest

WORKER = """
import os, psutil
from foldline.cluster.session import ray_session

with ray_session(None, 2) as ray:
    titles = [" ".join(child.cmdline()) for child in psutil.Process().children(recursive=True)]
    print(sum(title.startswith("ray::") for title in titles))
    print(*ray.get(ray.remote(lambda: (os.nice(0), os.environ["OPENBLAS_NUM_THREADS"])).remote()))
"""


def printed(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, env=os.environ | environment, text=True).split()


def test_generating_loads_no_library_that_only_a_later_stage_needs():
    late = {"scipy.stats", "scipy.signal", "matplotlib", "torch", "taichi", "ray"}
    assert printed(f"import sys, foldline.cli, foldline.jobs.flow; print(*{late} & {{*sys.modules}})") == []


@pytest.mark.xdist_group("ray")
def test_a_local_ray_has_no_agents_and_its_workers_have_one_thread_at_the_drivers_priority():
    assert printed(WORKER, OPENBLAS_NUM_THREADS="8") == ["0", str(os.nice(0)), "1"]
