"""The solver's device tests, and its benchmark from 1 to 1,024 worlds, in under 8 minutes.

python -m scripts.gpu_check OUT [--device DEVICE] [--worlds N...] [--seconds S]

Each result is added to OUT/results.jsonl as it comes, and each step's output is kept beside it. A step runs
in a process of its own, so a crash or a hang costs only that step. It needs no Ray, diffusers or pytest.
"""

import argparse
import ctypes
import json
import os
import platform
import shutil
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from scripts.physics import schedules
from scripts.speed.racing import describe
from scripts.speed.scenes import quality, towel_fold
from scripts.speed.work import TICK

WORLDS = (1, 4, 16, 64, 256, 1024)
_ROOT = Path(__file__).parents[1]


class Log:
    """The folder of results, and the time that is left."""

    def __init__(self, out: Path, seconds: float) -> None:
        self.out, self.failures, self._deadline = out, 0, time.monotonic() + seconds

    @property
    def left(self) -> float:
        return max(self._deadline - time.monotonic(), 0)

    def add(self, check: str, passed: bool, **figures: object) -> None:
        self.failures += not passed
        with (self.out / "results.jsonl").open("a", encoding="utf-8") as file:
            file.write(json.dumps({"check": check, "passed": passed, **figures}) + "\n")
        shown = "; ".join(f"{name}: {value}" for name, value in figures.items())
        print(f"{'ok    ' if passed else 'FAILED'} {check}. {shown}", flush=True)

    def run(self, check: str, arguments: Sequence[object], seconds: float) -> bool:
        """Run Python, and give whether it succeeded. Only a failure is a result."""
        path, seconds = self.out / f"{check.replace(' ', '-')}.log", min(seconds, self.left)
        with path.open("wb") as output:
            try:
                command = [sys.executable, *map(str, arguments)]
                status = subprocess.run(
                    command, cwd=_ROOT, stdout=output, stderr=output, timeout=seconds
                ).returncode
            except subprocess.TimeoutExpired:
                self.add(check, False, error=f"stopped after {seconds:.0f} s")
                return False
        if status:
            self.add(check, False, status=status, error=path.read_text(errors="replace").strip()[-600:])
        return not status


def describe_machine(log: Log, device: str, scratch: Path) -> None:
    figures = {"device": device, "python": platform.python_version(), "cores": len(os.sched_getaffinity(0))}
    if device == "cuda" and (tool := shutil.which("nvidia-smi")):
        command = [tool, "--query-gpu=name,driver_version,memory.total", "--format=csv,noheader"]
        figures["gpu"] = subprocess.run(command, capture_output=True, text=True, timeout=20).stdout.strip()
    if device == "cuda" and not _loaded("libcuda.so") and (driver := _loaded("libcuda.so.1")):
        (scratch / "libcuda.so").symlink_to(driver)
        paths = filter(None, [str(scratch), os.environ.get("LD_LIBRARY_PATH")])
        os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(paths)
        figures["note"] = "Taichi loads only libcuda.so, which is missing, so it is given libcuda.so.1"
    log.add("machine", True, **figures)


def _loaded(library: str) -> str:
    """The file that this name loads, or nothing."""
    try:
        ctypes.CDLL(library)
    except OSError:
        return ""
    return next(
        (
            line.split()[-1]
            for line in Path("/proc/self/maps").read_text().splitlines()
            if "libcuda.so" in line
        ),
        "",
    )


def check_results(log: Log, device: str) -> None:
    found = {}
    for one in dict.fromkeys([device, "cpu"]):
        arguments = ["-m", "scripts.physics.schedules", one, "--out", path := log.out / f"scenes-{one}.npz"]
        if log.run(f"scenes on {one}", arguments, log.left / 3):
            found[one] = dict(np.load(path))
    if device in found:
        compare(log, found[device], found.get("cpu"))


def compare(log: Log, results: Mapping[str, np.ndarray], cpu: Mapping[str, np.ndarray] | None) -> None:
    checks = {f"{name} against NumPy": (schedules.off_numpy, results, name) for name in schedules.STEPPED}
    for name in schedules.scenes() if cpu else ():
        checks[f"{name} against the CPU"] = (schedules.off_cpu, results, cpu, name)
    for check, (measure, *arguments) in checks.items():
        try:
            found = measure(*arguments)
        except (ValueError, ArithmeticError, IndexError) as error:  # As from a knot of NaNs
            log.add(check, False, error=repr(error))
        else:
            figures = {what: f"{off:.2g} (at most {limit:g})" for what, (off, limit) in found.items()}
            log.add(check, all(off <= limit for off, limit in found.values()), **figures)


def benchmark(log: Log, device: str, sizes: Sequence[int], scratch: Path) -> None:
    """The towel fold, against one CPU core. A size that would overrun its share of the time is cut short."""
    work, core = towel_fold(), None
    np.savez(scratch / "work.npz", **vars(work))
    laps = [("cpu", 1), *((device, worlds) for worlds in sizes if (device, worlds) != ("cpu", 1))]
    for number, (where, worlds) in enumerate(laps):
        check, share = f"{worlds} worlds on {where}", log.left / (len(laps) - number)
        settings = json.dumps({"worlds": worlds, "device": where, "most_seconds": share / 3})
        arguments = [
            "-m",
            "scripts.speed.own",
            scratch / "work.npz",
            settings,
            out := scratch / f"{number}.npz",
        ]
        if not log.run(check, arguments, 2 * share):
            continue
        lap = dict(np.load(out))
        ticks, whole = len(lap["frames"]), round(work.seconds / TICK)
        rate, fold = (
            worlds * ticks * TICK / float(lap["wall"]),
            quality(work, lap["frames"]) if ticks == whole else None,
        )
        core = rate if number == 0 else core
        log.add(
            check,
            not (fold and fold.fault),
            simulated_seconds_a_second=round(rate, 3),
            cpu_cores=core and round(rate / core, 2),
            set_up_cpu_seconds=round(float(lap["setup"]), 1),
            host_gb=round(float(lap["memory"]) / 1e9, 2),
            fold=describe(fold)
            if fold
            else f"not judged: only its first {ticks} of {whole} ticks were timed",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--device", default="cuda", choices=["cuda", "vulkan", "metal", "cpu"])
    parser.add_argument("--worlds", type=int, nargs="+", default=WORLDS)
    parser.add_argument("--seconds", type=float, default=450, help="The most that all the steps may take.")
    options = parser.parse_args()
    if min(*options.worlds, options.seconds) < 1:
        parser.error("--worlds and --seconds must be 1 or more.")
    if (options.out / "results.jsonl").exists() or options.out.is_file():
        parser.error(f"{options.out} holds earlier results, or is a file. Choose another folder.")
    options.out.mkdir(parents=True, exist_ok=True)
    log = Log(options.out.resolve(), options.seconds)
    with TemporaryDirectory() as scratch:
        describe_machine(log, options.device, Path(scratch))
        check_results(log, options.device)
        benchmark(log, options.device, options.worlds, Path(scratch))
    print(f"{log.failures} failed, in {options.seconds - log.left:.0f} s. The results are in {options.out}.")
    sys.exit(1 if log.failures else 0)


if __name__ == "__main__":
    main()
