"""How a job's time and memory grow with its episodes, and how its time falls with a second worker.

python -m scripts.bench_scaling [size] [workers] [--episodes 2000] [--shared 350]

Each figure is of a whole `foldline generate`, from the command to the finished dataset, with a warm kernel
cache. It needs two idle cores.
"""

import argparse
import functools
import json
import os
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from scripts.clusters.jobs import TINY, finish, start

_SAMPLE_EVERY, _SEARCH_EVERY = 0.1, 20  # s; samples


@dataclass(frozen=True, kw_only=True)
class Cost:
    seconds: float
    megabytes: dict[str, float]
    """The largest peak of resident memory among the processes of each role."""


def role(process: psutil.Process, job: psutil.Process) -> str:
    if process.pid == job.pid:
        return "driver"
    return "worker" if " ".join(process.cmdline()).startswith("ray::Worker") else "rest of Ray"


def peak_megabytes(process: psutil.Process) -> float:
    """The kernel keeps the peak, so none is missed between samples."""
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return next((int(line.split()[1]) / 1000 for line in lines if line.startswith("VmHWM")), 0)


@functools.cache
def measure(episodes: int, workers: int, show: bool = True) -> Cost:
    megabytes, cpu, roles = defaultdict(float), {}, {}
    with tempfile.TemporaryDirectory() as folder:
        began, samples = time.monotonic(), 0
        job = start(TINY, folder, "--episodes", episodes, "--workers", workers, "--device", "cpu")
        while job.poll() is None:
            with suppress(psutil.Error, OSError):
                if samples % _SEARCH_EVERY == 0:
                    roles |= {one: role(one, job) for one in (job, *job.children(recursive=True))}
            for process, kind in roles.items():
                if kind == "driver" or samples % _SEARCH_EVERY == 0:
                    with suppress(psutil.Error, OSError):
                        megabytes[kind] = max(megabytes[kind], peak_megabytes(process))
                        cpu[process] = sum(process.cpu_times()[:2])
            samples += 1
            time.sleep(_SAMPLE_EVERY)
        seconds = time.monotonic() - began
        finish(job)
        summary = json.loads(Path(folder, "summary.json").read_text())
    assert summary["exported"] == episodes
    if show:
        print(f"{episodes} episodes, {workers} at a time: {seconds:.1f} s. By stage: {summary['seconds']}")
        for kind, peak in megabytes.items():
            spent = sum(seconds for process, seconds in cpu.items() if roles[process] == kind)
            print(f"  {kind:<12}{peak:6.0f} MB at most{spent:8.1f} CPU-s", flush=True)
    return Cost(seconds=seconds, megabytes=dict(megabytes))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help="size, workers")
    parser.add_argument("--episodes", type=int, default=2000, help="for size, against a tenth as many")
    parser.add_argument("--shared", type=int, default=350, help="episodes for one worker and for two")
    options = parser.parse_args()
    parts = options.parts or ("size", "workers")
    if unknown := set(parts) - {"size", "workers"}:
        parser.error(f"there is no part {min(unknown)}")
    print(f"{len(os.sched_getaffinity(0))} cores, with a load of {os.getloadavg()[0]:.1f} at the start")
    measure(1, 1, show=False)
    if "size" in parts:
        few, many = measure(options.episodes // 10, 2), measure(options.episodes, 2)
        memory = {kind: round(many.megabytes[kind] / few.megabytes[kind], 2) for kind in few.megabytes}
        print(f"Ten times the episodes: {many.seconds / few.seconds:.2f} times as long (12 at most).")
        print(f"Times the memory: {memory}")
    if "workers" in parts:
        one, two = measure(options.shared, 1), measure(options.shared, 2)
        fixed = measure(2, 2).seconds  # Starting Python, Ray and Taichi, which no worker can share
        print(f"Two workers: {one.seconds / two.seconds:.2f} times as fast as one (1.8 at least).")
        print(
            f"Less the {fixed:.1f} s of starting: {(one.seconds - fixed) / (two.seconds - fixed):.2f} times."
        )


if __name__ == "__main__":
    main()
