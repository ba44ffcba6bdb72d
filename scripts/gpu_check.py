"""A device's solver, arms and renderer against the CPU's, and then whole batches on it, in under 8 minutes.

python -m scripts.gpu_check OUT [--device DEVICE] [--worlds N...] [--vertices V] [--frames N] [--seconds S]

Each result is added to OUT/results.jsonl as it comes, and each step's output is kept beside it. A step runs
in a process of its own, so a crash or a hang costs only that step. It needs no Ray, diffusers or pytest.
"""

import argparse
import json
import os
import platform
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from scripts.physics import arms, schedules
from scripts.speed import batch, device_pictures

WORLDS = (128, 512)
_LEAST_FOR_A_BATCH = 240  # s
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


def describe_machine(log: Log, device: str) -> None:
    figures = {"device": device, "python": platform.python_version(), "cores": len(os.sched_getaffinity(0))}
    if device == "cuda" and (tool := shutil.which("nvidia-smi")):
        command = [tool, "--query-gpu=name,driver_version,memory.total", "--format=csv,noheader"]
        figures["gpu"] = subprocess.run(command, capture_output=True, text=True, timeout=20).stdout.strip()
    log.add("machine", True, **figures)


def on_both(log: Log, check: str, module: str, device: str, *flags: object) -> list[dict[str, np.ndarray]]:
    """What a script saves on the device and then on the CPU, as far as it succeeds."""
    found = []
    for one in (device, "cpu"):
        path = log.out / f"{check}-{one}.npz"
        if not log.run(f"{check} on {one}", ["-m", module, one, "--out", path, *flags], log.left / 3):
            break
        found.append(dict(np.load(path)))
    return found


def hold(
    log: Log, check: str, measure: Callable[..., Mapping[str, tuple[float, float]]], *given: object
) -> None:
    """Add a check whose `measure` gives errors with their limits."""
    try:
        found = measure(*given)
    except (ValueError, ArithmeticError, IndexError) as error:  # As from a knot of NaNs
        log.add(check, False, error=repr(error))
    else:
        figures = {what: f"{off:.2g} (at most {limit:g})" for what, (off, limit) in found.items()}
        log.add(check, all(off <= limit for off, limit in found.values()), **figures)


def compare(log: Log, results: Mapping[str, np.ndarray], cpu: Mapping[str, np.ndarray] | None = None) -> None:
    for name in schedules.STEPPED:
        hold(log, f"{name} against NumPy", schedules.off_numpy, results, name)
    for name in schedules.scenes() if cpu else ():
        hold(log, f"{name} against the CPU", schedules.off_cpu, results, cpu, name)
    hold(log, "arms against MuJoCo", arms.off_mujoco, results)


def check_batches(log: Log, options: argparse.Namespace, scratch: Path) -> None:
    script = ["-m", "scripts.speed.batch", "--vertices", options.vertices, "--fold", scratch / "fold"]
    if not log.run("batch on cpu", [*script, "cpu"], log.left / 3):
        return
    for worlds in options.worlds:
        check, out = f"{worlds} worlds", scratch / f"{worlds}.json"
        if log.left < _LEAST_FOR_A_BATCH and worlds != options.worlds[0]:
            log.add(check, True, skipped="there was no time left")
        elif log.run(check, [*script, options.device, "--worlds", worlds, "--out", out], log.left):
            trial, whole = json.loads(out.read_text()).values()
            log.add(f"the trial of {check}", trial["draws_alike"] and not trial["disagreement"], **trial)
            alike = not whole["other_verdicts"] and whole["settled_m"] <= batch.SETTLED_TOLERANCE
            log.add(f"attempts in {check}", alike, **whole)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("--device", default="cuda", choices=["cuda", "vulkan", "metal"])
    parser.add_argument("--worlds", type=int, nargs="+", default=WORLDS)
    parser.add_argument("--vertices", type=int, default=25, help="Along a towel's side.")
    parser.add_argument("--frames", type=int, default=120, help="That are drawn of each look.")
    parser.add_argument("--seconds", type=float, default=450, help="The most that all the steps may take.")
    options = parser.parse_args()
    if min(*options.worlds, options.seconds) < 1 or min(options.vertices, options.frames) < 3:
        parser.error("--worlds and --seconds must be 1 or more, and --vertices and --frames 3 or more.")
    if (options.out / "results.jsonl").exists() or options.out.is_file():
        parser.error(f"{options.out} holds earlier results, or is a file. Choose another folder.")
    options.out.mkdir(parents=True, exist_ok=True)
    log = Log(options.out.resolve(), options.seconds)
    describe_machine(log, options.device)
    if scenes := on_both(log, "scenes", "scripts.physics.schedules", options.device):
        compare(log, *scenes)
    drawn = on_both(
        log, "pictures", "scripts.speed.device_pictures", options.device, "--frames", options.frames
    )
    if len(drawn) == 2:
        hold(log, "pictures against the CPU", device_pictures.off_cpu, *drawn)
        times = {
            key: [round(float(one[key]), 4) for one in drawn] for key in drawn[0] if key.endswith("seconds")
        }
        log.add("drawing a frame, there and on the CPU", True, **times)
    with TemporaryDirectory() as scratch:
        check_batches(log, options, Path(scratch))
    print(f"{log.failures} failed, in {options.seconds - log.left:.0f} s. The results are in {options.out}.")
    sys.exit(1 if log.failures else 0)


if __name__ == "__main__":
    main()
