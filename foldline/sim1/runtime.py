"""Starting Taichi, once a process and without its call home. Kernel modules import `ti` from here."""

import contextlib
import hashlib
import inspect
import io
import os
import sys
from pathlib import Path
from typing import NamedTuple

from foldline.errors import BadInput
from foldline.sim1.devices import Device, missing_device
from foldline.sim1.libraries import alias
from foldline.sim1.tracing import shorten_tracing

# Taichi reads these when it is imported or started. Only exactly "ON" stops it posting an id home.
os.environ["TI_SKIP_VERSION_CHECK"] = "ON"
os.environ.setdefault("ENABLE_TAICHI_HEADER_PRINT", "False")
# Each `@ti.func` asks which module the importer's frame is in. Untold, `inspect` searches them all each time.
inspect.modulesbyfile["<frozen importlib._bootstrap>"] = "importlib._bootstrap"

import taichi as ti  # noqa: E402

__all__ = ["cache_folder", "running_device", "start_taichi", "stop_taichi", "ti"]

_COMPILER = {
    # This pass is three quarters of the solver's compile time, and LLVM does its work again.
    "cfg_optimization": False,
    # It would reorder the grid transfers out of vector registers, and hide NaNs.
    "fast_math": False,
    # This pass keeps a vector's element from before a loop that assigns the whole vector.
    "cache_loop_invariant_global_vars": False,
}


class _Start(NamedTuple):
    device: Device
    process: int


_started: list[_Start] = []


def start_taichi(device: Device = "cpu") -> None:
    """Start this process's one back end. The CPU's has one thread: a job runs a worker process a core."""
    if _started:
        if (first := _started[0]).process != os.getpid():  # It would wait for threads that it does not have.
            raise BadInput(
                "This process was forked from one that had simulated, so it cannot simulate. Start it with "
                "multiprocessing's spawn: for Gymnasium, give vector_kwargs={'context': 'spawn'}."
            )
        if first.device != device:
            raise BadInput(
                f"This process already uses the device {first.device}. Start another for {device}."
            )
        return
    shorten_tracing(ti)
    if device == "cuda" and sys.platform == "linux":
        alias("libcuda.so", "libcuda.so.1")
    try:
        with contextlib.redirect_stdout(io.StringIO()):  # Its banner would land among a command's results.
            ti.init(
                arch=getattr(ti, device),
                enable_fallback=False,
                cpu_max_num_threads=1,
                log_level=ti.ERROR,
                unrolling_limit=0,
                offline_cache_file_path=str(_kernel_cache()),
                **_COMPILER,
            )
    except RuntimeError as error:
        raise missing_device(device) from error
    _started.append(_Start(device, os.getpid()))


def running_device() -> Device:
    """The one on which this process has started Taichi. If it has not, that will be the CPU."""
    return _started[0].device if _started else "cpu"


def stop_taichi() -> None:
    """Write compiled kernels to Taichi's cache, and free every field: existing solvers become unusable."""
    ti.reset()
    _started.clear()


def cache_folder() -> Path:
    """For what this machine need work out only once."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "foldline")


def _kernel_cache() -> Path:
    """Taichi's cache keys leave out some compiler options, so each set of them has a folder of its own."""
    options = hashlib.sha256(repr(_COMPILER).encode()).hexdigest()[:8]
    return cache_folder() / f"kernels-{options}"
