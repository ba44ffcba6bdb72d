"""Clearing up after a local Ray, however its driver ends.

Ray's servers die with the driver, but its agents and busy workers outlive them, and its files stay. So a
small process waits on a pipe from the driver, and when that closes it kills what bears the job's mark. It
runs this file alone, with nothing imported but the standard library.
"""

import os
import secrets
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

_VARIABLE = "FOLDLINE_LOCAL_RAY"
_PATIENCE = 20.0  # s


@contextmanager
def cleaned_up(folders: Sequence[str]) -> Iterator[dict[str, str]]:
    """Yield an environment. Processes started with it, and `folders`, go when the block or driver ends."""
    mark = secrets.token_hex(8)
    command = [sys.executable, "-I", "-S", __file__, mark, *folders]
    quiet = subprocess.DEVNULL
    # In a session of its own, a signal to the job's process group passes it by.
    watcher = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
    )
    try:
        yield {_VARIABLE: mark, "SPT_NOENV": "1"}  # Or a worker's title is written over its environment.
    finally:
        watcher.communicate()


def _marked(mark: str) -> list[int]:
    """Only Linux shows environments here. Elsewhere, Ray's own reaper kills the job's process group."""
    found = []
    for environment in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            if f"{_VARIABLE}={mark}".encode() in environment.read_bytes().split(b"\0"):
                found.append(int(environment.parent.name))
    return found


def _clean_up(mark: str, *folders: str) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    sys.stdin.buffer.read()
    deadline = time.monotonic() + _PATIENCE
    while (processes := _marked(mark)) and time.monotonic() < deadline:
        for process in processes:
            with suppress(OSError):
                os.kill(process, signal.SIGKILL)
        time.sleep(0.02)
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _clean_up(*sys.argv[1:])
