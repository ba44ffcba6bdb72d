"""The figures in docs/results.md. Run it on an idle machine.

python -m scripts.bench [cloth] [newton] [rope] [render] [job] [scaling] [start] [shared]
python -m scripts.bench [gpu] [gpu_shirts]
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from unittest import mock

import cv2
import numpy as np
import tomli_w

from foldline.cluster.session import local_cores
from scripts.speed.racing import lap, race, simulate, tune
from scripts.speed.scenes import rope_drag, to_and_fro, towel_fold
from scripts.speed.work import Work

FOLDLINE = [sys.executable, "-m", "foldline"]
JOB = """
task = "fold_towel"
fps = 30
craft.backend = "none"
reference.stand_in.episodes = 0
cameras.cam_high = { height = 240, width = 320 }
cameras.cam_left_wrist = { height = 240, width = 320 }
cameras.cam_right_wrist = { height = 240, width = 320 }
"""
RELEASED_LOOK = ("look.quality=fast", "sensors.vary_colour=false")
"""What draws as 0.1.0 did."""
HERE = Path(__file__).resolve().parents[1]
_WARMING = 3  # Episodes, whose looks between them need the usual kernels
_THREAD_SETTING = re.compile("(G?OMP|KMP|MKL|OPENBLAS)_|RAY_worker_niceness")
FLEX = [
    *({"step": 0.02 / n, "iterations": k} for n, k in ((4, 50), (5, 20), (6, 15), (6, 20), (8, 10))),
    *({"step": 0.02 / n, "iterations": k, "firmness": 0.999} for n, k in ((4, 50), (5, 20))),
    {"step": 0.005, "integrator": "discrete", "iterations": 20},
]
ROD = [
    {"step": step, "integrator": "discrete", "solver": solver, "firmness": firmness}
    for step in (0.01, 0.005, 0.004, 0.002)
    for solver, firmness in (("Newton", 0.999), ("Newton", 0.95), ("CG", 0.95))
]


def against_mujoco(work: Work, candidates: list[dict], rounds: int) -> None:
    if tune("own", work, [{}], cold=True) is None or (best := tune("mujoco_peer", work, candidates)) is None:
        sys.exit("One side's result does not hold, so there is nothing to compare.")
    print(f"  Against {json.dumps(best)}: ", end="", flush=True)
    print(race(partial(simulate, "own", work, {}), partial(simulate, "mujoco_peer", work, best), rounds))


def cloth(options: argparse.Namespace) -> None:
    """A 25x25 towel fold, against MuJoCo's flex"""
    against_mujoco(towel_fold(), FLEX, options.rounds)


def newton(options: argparse.Namespace) -> None:
    """The same fold in Newton's VBD"""
    python = str(Path(options.newton).absolute())
    tune("own", towel_fold(), [{}])
    tune(
        "newton_peer",
        towel_fold(),
        [{"substeps": n, "iterations": k} for n, k in ((2, 4), (5, 5), (10, 10))],
        python=python,
    )


def rope(options: argparse.Namespace) -> None:
    """A 1 m rope of 40 segments on a table, against MuJoCo's rod"""
    against_mujoco(rope_drag(), ROD, options.rounds)


def render(options: argparse.Namespace) -> None:
    """A frame of the published ALOHA scene, against MuJoCo on software OpenGL"""
    if not options.data:
        print("  Skipped: give --data, the folder of third-party files in docs/credits.md.")
        return
    if not (scene := options.data.resolve() / "robots/aloha/scene.xml").is_file():
        sys.exit(f"{scene} is missing. Check --data.")
    laps = {name: partial(lap, "pictures", name, scene, n) for name, n in (("foldline", 60), ("mujoco", 2))}
    firsts = {name: run(cold=True) for name, run in laps.items()}
    for name, one in firsts.items():
        print(f"  {name}: set up in {one.setup:.1f} s, {one.memory / 1e9:.2f} GB")
    Path("runs").mkdir(exist_ok=True)
    cv2.imwrite("runs/bench.png", np.hstack([one.frames for one in firsts.values()])[..., ::-1])
    print(f"  {race(*laps.values(), options.rounds)}. Both pictures are in runs/bench.png")


@dataclass(frozen=True, kw_only=True)
class Timing:
    """Of one `foldline generate` of `JOB`."""

    first_attempt: float
    """s from the command until the first attempt has ended and is stored."""
    seconds: float
    summary: dict

    @property
    def hourly(self) -> float:
        return 3600 * self.summary["accepted"] / self.seconds


def _generate(
    episodes: int, *flags: str, recipe: str = JOB, checkout: Path = HERE, **environment: str
) -> Timing:
    with tempfile.TemporaryDirectory() as scratch, Path(scratch, "said").open("w") as said:
        (path := Path(scratch, "job.toml")).write_text(recipe)
        run, own = Path(scratch, "run"), os.environ | environment
        command = [*FOLDLINE, "generate", path, "--out", run, "--episodes", str(episodes), *flags]
        began = time.monotonic()
        with subprocess.Popen(command, cwd=checkout, env=own, stdout=said, stderr=said) as running:
            while running.poll() is None and not (run / "attempts/000000").exists():
                time.sleep(0.02)
            first_attempt = time.monotonic() - began
        seconds = time.monotonic() - began
        if running.returncode:
            sys.exit(Path(said.name).read_text()[-2000:])
        summary = json.loads((run / "summary.json").read_text())
    return Timing(first_attempt=first_attempt, seconds=seconds, summary=summary)


def job(options: argparse.Namespace) -> None:
    """A whole job, with a warm kernel cache"""

    def hourly(name: str, checkout: Path, changes: tuple[str, ...] = ()) -> float:
        flags = [f"--set={change}" for change in changes]
        _generate(min(options.episodes, _WARMING), *flags, "--workers=1", checkout=checkout)
        one = _generate(options.episodes, *flags, checkout=checkout)
        summary, parts, whole = one.summary, one.summary["cpu_seconds"], local_cores() * one.seconds
        split = ", ".join(f"{kind} {spent:.0f}" for kind, spent in parts.items())
        print(f"  {name}: {one.hourly:.0f} accepted episodes an hour")
        print(f"    {summary['attempted']} attempts in {one.seconds:.0f} s: {summary['seconds']}")
        print(f"    {whole:.0f} core-seconds: {split}, other {whole - sum(parts.values()):.0f}", flush=True)
        return one.hourly

    other = options.against and hourly(str(options.against), options.against.resolve())
    released, usual = hourly("At the look of 0.1.0", HERE, RELEASED_LOOK), hourly("At the default look", HERE)
    if other:
        print(f"  Times as many: {released / other:.2f} at the look of 0.1.0, {usual / other:.2f} by default")


def scaling(options: argparse.Namespace) -> None:
    """Cost for each unit of work, at ten times the size, over that at the usual size"""

    def per_substep(vertices: int) -> float:
        one = simulate("own", towel_fold(vertices), {})
        return one.spent / one.substeps / vertices**2

    costs = {
        "Vertices, a substep": lambda scale: per_substep(round(17 * scale**0.5)),
        "Episode length": lambda scale: simulate("own", to_and_fro(scale), {}).spent / scale,
        "Worlds": lambda scale: simulate("own", towel_fold(17), {"worlds": scale}).spent / scale,
    }
    for name, cost in costs.items():
        ratios = [cost(10) / cost(1) for _ in range(options.rounds)]
        print(f"  {name}: {np.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})", flush=True)


def start(options: argparse.Namespace) -> None:
    """Waiting"""
    times = []
    for _ in range(5):
        began = time.monotonic()
        subprocess.run([*FOLDLINE, "--help"], check=True, capture_output=True)
        times.append(time.monotonic() - began)
    print(f"  --help: {np.median(times):.2f} s")
    with tempfile.TemporaryDirectory() as cache:
        cold, *warm = (_generate(1, XDG_CACHE_HOME=cache).first_attempt for _ in range(1 + options.rounds))
    print(f"  The first attempt has ended after {cold:.1f} s with a cold kernel cache")
    print(f"  With a warm one, after {np.median(warm):.1f} s ({min(warm):.1f} to {max(warm):.1f})")


@contextmanager
def _busy_cores() -> Iterator[None]:
    """A process for each core, which spins until the block or this process ends."""
    spin = f"import os\nwhile os.getppid() == {os.getpid()}: sum(range(100_000))"
    with ExitStack() as stack:
        for _ in range(local_cores()):
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", spin])).kill)
        yield


def shared(options: argparse.Namespace) -> None:
    """Work beside as many busy processes as there are cores, against the same work alone"""

    def step() -> float:
        return float(subprocess.check_output([sys.executable, "-m", "scripts.speed.training"], cwd=HERE))

    works = {"A job of 4 episodes": lambda: _generate(4).seconds, "A step of the restyler's training": step}
    with mock.patch.dict(os.environ):
        for name in list(filter(_THREAD_SETTING.match, os.environ)):  # It is the defaults that are measured.
            del os.environ[name]
        _generate(_WARMING, "--workers=1")
        for name, work in works.items():
            alone = work()
            with _busy_cores():
                beside = work()
            print(f"  {name}: {beside:.3g} s against {alone:.3g}, or {beside / alone:.2f} times", flush=True)


def _against_cores(options: argparse.Namespace, recipe: str) -> None:
    timings, device = [], [f"--device={options.device}", f"--worlds={options.worlds}"]
    _generate(min(options.episodes, _WARMING), *device, recipe=recipe)  # It compiles, and tries the device.
    for flags in (device, ["--device=cpu"]):
        timings.append(one := _generate(options.episodes, *flags, recipe=recipe))
        stages = ", ".join(f"{stage} {spent:.0f}" for stage, spent in one.summary["seconds"].items())
        print(f"  {flags[0]}: {24 * one.hourly:.0f} a day, in {one.seconds:.0f} s ({stages})", flush=True)
    print(f"  That is {timings[0].hourly / timings[1].hourly:.2f} times as many")


def gpu(options: argparse.Namespace) -> None:
    """A job of towels on a device and the cores beside it, against the cores alone"""
    _against_cores(options, JOB)


def gpu_shirts(options: argparse.Namespace) -> None:
    """The same for adult shirts"""
    shirt = tomllib.loads((HERE / "examples/fold_adult_shirt.toml").read_text())
    shirt = {key: shirt[key] for key in ("task", "setup", "scene", "cloth")}
    _against_cores(options, tomli_w.dumps(tomllib.loads(JOB) | shirt))


def main() -> None:
    usual = {part.__name__: part for part in (cloth, newton, rope, render, job, scaling, start, shared)}
    parts = usual | {part.__name__: part for part in (gpu, gpu_shirts)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="By default, all that need no GPU.")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--episodes", type=int, default=100, help="In a job. A GPU needs many.")
    parser.add_argument("--data", type=Path, default=os.environ.get("FOLDLINE_TEST_DATA"))
    parser.add_argument("--against", type=Path, help="Another checkout, for `job`.")
    parser.add_argument("--newton", default=".venv-newton/bin/python", help="A Python that has Newton.")
    parser.add_argument("--device", default="cuda", choices=["cuda", "vulkan", "metal"])
    parser.add_argument("--worlds", type=int, default=128)
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {min(unknown)}. Choose from {', '.join(parts)}.")
    if min(options.rounds, options.episodes, options.worlds) < 1:
        parser.error("--rounds, --episodes and --worlds must be 1 or more.")
    for part in [parts[name] for name in options.parts or usual]:
        print(part.__doc__, flush=True)
        part(options)


if __name__ == "__main__":
    main()
