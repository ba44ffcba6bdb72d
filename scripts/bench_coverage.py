"""The cost of `foldline coverage` on a table of 10,000 rollouts, and of `foldline check` on its report.

    python -m scripts.bench_coverage [--rollouts N] [--real N]

The 90 simulated descriptors are of mixed kinds in 9 families, and the sides differ, so weights are fitted.
It exits with 1 if `coverage` takes over 30 s or 2 GB.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from scripts.comparisons.worlds import Runs, mixed, table

_MOST_SECONDS, _MOST_GB = 30, 2


def measure(*arguments: str | Path) -> tuple[float, float]:
    """Run one `foldline` command, print its cost, and return its wall seconds and peak GB."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "foldline", *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"foldline {arguments[0]} failed")
    seconds, peak = time.perf_counter() - start, usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    print(f"{arguments[0]}: {seconds:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} CPU-s, {peak:.2f} GB")
    return seconds, peak


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rollouts", type=int, default=10_000)
    parser.add_argument("--real", type=int, default=50)
    options, world = parser.parse_args(), next(Runs(count=1).worlds(90))
    rows = mixed(np.vstack([1.3 * world.draw(options.rollouts) + 0.5, world.draw(options.real)]), world.rng)
    with tempfile.TemporaryDirectory() as scratch:
        synthetic, real, report = (Path(scratch, name) for name in ("synthetic.csv", "real.csv", "report"))
        table(rows[: options.rollouts], families=True).write(synthetic)
        table(rows[options.rollouts :], families=True).write(real)
        seconds, peak = measure("coverage", synthetic, "--reference", real, "--out", report)
        print(f"  the target is at most {_MOST_SECONDS} s and {_MOST_GB} GB")
        measure("check", report, real)
    sys.exit(int(seconds > _MOST_SECONDS or peak > _MOST_GB))


if __name__ == "__main__":
    main()
