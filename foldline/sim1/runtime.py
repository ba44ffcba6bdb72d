"""Starting Taichi, once a process and without its call home. Kernel modules import `ti` from here."""

import contextlib
import functools
import io
import os

# Taichi reads these when it is imported or started. Only exactly "ON" stops it posting an id home.
os.environ["TI_SKIP_VERSION_CHECK"] = "ON"
os.environ.setdefault("ENABLE_TAICHI_HEADER_PRINT", "False")

import taichi as ti

__all__ = ["start_taichi", "stop_taichi", "ti"]


@functools.cache
def start_taichi() -> None:
    """Start the CPU back end on one thread: a job scales by running one worker process a core."""
    with contextlib.redirect_stdout(io.StringIO()):  # Its banner would land among a command's results.
        ti.init(
            arch=ti.cpu,
            enable_fallback=False,
            cpu_max_num_threads=1,
            log_level=ti.ERROR,
            # This pass is three quarters of the solver's compile time, and LLVM does its work again.
            cfg_optimization=False,
            # It would reorder the grid transfers out of vector registers, and hide NaNs.
            fast_math=False,
        )


def stop_taichi() -> None:
    """Write compiled kernels to Taichi's cache, and free every field: existing solvers become unusable."""
    ti.reset()
    start_taichi.cache_clear()
