"""Keeping the numerical libraries' threads from spinning.

OpenBLAS's and OpenMP's threads wait for each other in a busy loop. When other work holds the core of the one
that they wait for, each small operation costs a whole time slice, and a job runs a hundred times slower.
"""

import ctypes
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

# A library reads these when it is loaded. Foldline's matrices are too small to gain much from BLAS threads.
_UNLESS_SET = {"OMP_WAIT_POLICY": "PASSIVE", "OPENBLAS_NUM_THREADS": "1"}
_LINKED_TO_BLAS = ("numpy._core._multiarray_umath", "scipy.linalg._fblas")
_BLAS_NAMES = ("scipy_openblas_{}64_", "scipy_openblas_{}", "openblas_{}")


@contextmanager
def sharing_cores() -> Iterator[None]:
    """In the block or the decorated function, BLAS has one thread, and an OpenMP that is loaded sleeps.

    What the user has set in the environment holds.
    """
    with ExitStack() as undo:
        for name in (unset := _UNLESS_SET.keys() - os.environ.keys()):
            os.environ[name] = _UNLESS_SET[name]
            undo.callback(os.environ.pop, name, None)
        for get_threads, set_threads in blas_controls() if "OPENBLAS_NUM_THREADS" in unset else ():
            undo.callback(set_threads, get_threads())
            set_threads(1)
        yield


def blas_controls() -> Iterator[tuple[Callable[[], int], Callable[[int], object]]]:
    """What gets and sets the threads of NumPy's OpenBLAS and of SciPy's, if they are loaded."""
    for module in filter(None, map(sys.modules.get, _LINKED_TO_BLAS)):
        library = ctypes.CDLL(module.__file__)  # A symbol is also looked for in what it is linked to.
        for name in _BLAS_NAMES:
            if get_threads := getattr(library, name.format("get_num_threads"), None):
                yield get_threads, getattr(library, name.format("set_num_threads"))
