import os
import subprocess
import sys
from pathlib import Path

import pytest
import scipy.linalg  # noqa: F401

from foldline.threads import blas_controls, sharing_cores

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, wheels use other libraries")


@pytest.fixture
def blas_threads(monkeypatch):
    """Each BLAS has two threads, and this reads how many they have."""
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    before = [(set_threads, get_threads()) for get_threads, set_threads in blas_controls()]
    for set_threads, _ in before:
        set_threads(2)
    yield lambda: [get_threads() for get_threads, _ in blas_controls()]
    for set_threads, count in before:
        set_threads(count)


def test_a_blas_that_is_loaded_has_one_thread_until_the_block_ends(blas_threads):
    with sharing_cores():
        assert blas_threads() == [1, 1]
    assert blas_threads() == [2, 2]
    assert "OPENBLAS_NUM_THREADS" not in os.environ


def test_a_users_own_setting_holds(blas_threads, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "2")
    with sharing_cores():
        assert blas_threads() == [2, 2]


def test_an_openmp_that_is_loaded_in_the_block_never_spins(monkeypatch):
    monkeypatch.delenv("OMP_WAIT_POLICY", raising=False)
    monkeypatch.setenv("OMP_DISPLAY_ENV", "VERBOSE")
    code = "from foldline.threads import sharing_cores\nwith sharing_cores(): import torch"
    shown = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stderr
    assert "GOMP_SPINCOUNT = '0'" in shown


def test_an_openmp_that_was_loaded_earlier_is_given_more_threads_than_cores_which_stops_its_spinning():
    from foldline.craft.compute import limited_threads

    before = set(Path("/proc/self/task").iterdir())
    with limited_threads(2):
        assert len(set(Path("/proc/self/task").iterdir()) - before) > os.cpu_count()
