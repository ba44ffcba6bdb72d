"""The work that every simulator is given, and what it hands back. This needs only NumPy, for peers' sake."""

import json
import re
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

TICK = 0.02  # s between held points' targets


@dataclass(frozen=True, kw_only=True, eq=False)
class Work:
    """An object on a table at z = 0 with a friction of 0.5. Some vertices are carried, and then let go."""

    x: np.ndarray
    """[V, 3] m."""
    faces: np.ndarray
    held: np.ndarray
    path: np.ndarray
    """[K + 1, held, 3] m."""
    free_ticks: int

    @property
    def seconds(self) -> float:
        return TICK * (len(self.path) - 1 + self.free_ticks)

    def ticks(self) -> Iterator[tuple[np.ndarray, np.ndarray] | None]:
        """Where the held points start and end each tick, or None once they are free."""
        yield from pairwise(self.path)
        yield from [None] * self.free_ticks


Run = Callable[[], np.ndarray]
"""Does the work from its start, and gives the vertices after each tick, [ticks, V, 3]."""


def peak_memory() -> int:
    """Bytes, on Linux. `getrusage` would count the peak of the process that started this one."""
    return 1024 * int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1])


def serve(prepare: Callable[..., Run]) -> None:
    """Be one contender's process: `python -m MODULE WORK.npz SETTINGS_JSON OUT.npz`.

    `prepare(work, **settings)` builds and compiles everything, and its time is counted apart.
    """
    with np.load(sys.argv[1]) as arrays:
        work = Work(**{name: arrays[name] for name in arrays} | {"free_ticks": int(arrays["free_ticks"])})
    began = time.process_time()
    run = prepare(work, **json.loads(sys.argv[2]))
    ready, clock = time.process_time(), time.monotonic()
    frames = run()
    spent, wall = time.process_time() - ready, time.monotonic() - clock
    substeps = getattr(run, "substeps", np.nan)
    np.savez(
        Path(sys.argv[3]),
        frames=frames,
        setup=ready - began,
        spent=spent,
        wall=wall,
        memory=peak_memory(),
        substeps=substeps,
    )
