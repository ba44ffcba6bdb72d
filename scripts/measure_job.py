"""Wall-clock time and peak memory of a command and all its child processes, with a cold kernel cache.

python -m scripts.measure_job make demo
"""

import argparse
import os
import sys
import tempfile
import time
from contextlib import suppress

import psutil


def memory_of_tree(root: psutil.Process) -> tuple[int, int]:
    """Bytes in use, counting shared pages once, and counting them in every process that maps them."""
    proportional = resident = 0
    for process in (root, *root.children(recursive=True)):
        with suppress(psutil.Error):
            memory = process.memory_full_info()
            proportional, resident = proportional + memory.pss, resident + memory.rss
    return proportional, resident


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", nargs=argparse.REMAINDER)
    with tempfile.TemporaryDirectory() as cache:
        began, samples = time.monotonic(), [(0, 0)]
        job = psutil.Popen(parser.parse_args().command, env=os.environ | {"XDG_CACHE_HOME": cache})
        while job.poll() is None:
            with suppress(psutil.NoSuchProcess):
                samples.append(memory_of_tree(job))
            time.sleep(0.5)
    proportional, resident = (max(column) / 1e9 for column in zip(*samples, strict=True))
    print(f"\n{time.monotonic() - began:.0f} s on {len(os.sched_getaffinity(0))} cores")
    print(f"Peak memory {proportional:.2f} GB ({resident:.2f} GB with shared pages counted in each process)")
    sys.exit(job.returncode)


if __name__ == "__main__":
    main()
