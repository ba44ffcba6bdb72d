"""The figures in docs/results.md. Run it on an idle machine.

python -m scripts.bench [cloth] [newton] [rope] [render] [job] [look] [scaling] [start] [gpu]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from scripts.speed.racing import describe, lap, race, simulate, tune
from scripts.speed.scenes import quality, rope_drag, to_and_fro, towel_fold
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


def _generate(scratch: str, episodes: int) -> list[str]:
    Path(scratch, "job.toml").write_text(JOB)
    return [
        *FOLDLINE,
        "generate",
        f"{scratch}/job.toml",
        "--out",
        f"{scratch}/run",
        "--episodes",
        str(episodes),
    ]


def job(options: argparse.Namespace) -> None:
    """A whole job, against its own solver, renderer and encoder"""
    with tempfile.TemporaryDirectory() as scratch:
        began, cores = time.monotonic(), len(os.sched_getaffinity(0))
        if (done := subprocess.run(_generate(scratch, options.episodes), capture_output=True)).returncode:
            sys.exit(done.stderr.decode()[-2000:])
        took, summary = time.monotonic() - began, json.loads(Path(scratch, "run/summary.json").read_text())
    parts = summary["cpu_seconds"]
    print(f"  {summary['accepted']} of {summary['attempted']} in {took:.0f} s on {cores} cores")
    print(f"  Stages: {summary['seconds']}")
    print(f"  {3600 * summary['accepted'] / took:.0f} accepted episodes an hour")
    print(f"  {cores * took / sum(parts.values()) - 1:.0%} over the sum of {parts}")


def look(options: argparse.Namespace) -> None:
    """Render time for a frame of that job at the default look, against another checkout's"""
    if not options.against:
        print("  Skipped: give --against, a checkout of the last release.")
        return

    def per_frame(checkout: Path) -> float:
        with tempfile.TemporaryDirectory() as scratch:
            command, own = (
                [*_generate(scratch, 4), "--workers", "1"],
                os.environ | {"PYTHONPATH": str(checkout)},
            )
            subprocess.run(command, check=True, capture_output=True, cwd=checkout, env=own)
            summary, info = (
                json.loads(Path(scratch, "run", name).read_text())
                for name in ("summary.json", "dataset/meta/info.json")
            )
        return 1000 * summary["cpu_seconds"]["render"] / info["total_frames"]

    checkouts = Path(__file__).parents[1], options.against.resolve()
    # The first round fills the kernels' caches.
    times = np.array([list(map(per_frame, checkouts)) for _ in range(1 + options.rounds)])[1:]
    ratios, (own, other) = times[:, 0] / times[:, 1], np.median(times, axis=0)
    print(f"  {own:.1f} ms against {other:.1f}: {np.median(ratios):.2f} times, of {np.sort(ratios).round(2)}")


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
    """Waiting, with a warm cache"""
    times = []
    for _ in range(5):
        began = time.monotonic()
        subprocess.run([*FOLDLINE, "--help"], check=True, capture_output=True)
        times.append(time.monotonic() - began)
    print(f"  --help: {np.median(times):.2f} s")
    for _ in range(2):  # The first time warms the cache.
        with tempfile.TemporaryDirectory() as scratch:
            began = time.monotonic()
            with subprocess.Popen(
                _generate(scratch, 1), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            ) as run:
                while run.poll() is None and not Path(scratch, "run/attempts/000000").exists():
                    time.sleep(0.05)
                first = time.monotonic() - began
            if run.returncode:
                sys.exit(f"generate ended with status {run.returncode}. `bench job` shows why.")
    print(f"  The first attempt has ended after {first:.1f} s")


def gpu(options: argparse.Namespace) -> None:
    """The fold on the GPU schedule, in simulated seconds a second of wall-clock time"""
    work = towel_fold()
    print(f"  One CPU core: {(core := work.seconds / simulate('own', work, {}).wall):.2f}", flush=True)
    for worlds in options.worlds:
        one = simulate("own", work, {"worlds": worlds, "device": options.device})
        rate, found = worlds * work.seconds / one.wall, describe(quality(work, one.frames))
        print(
            f"  {worlds} worlds on {options.device}: {rate:.2f}, or {rate / core:.2f} cores; {found}",
            flush=True,
        )


def main() -> None:
    usual = {part.__name__: part for part in (cloth, newton, rope, render, job, look, scaling, start)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="By default, all but gpu.")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--episodes", type=int, default=100)
    parser.add_argument("--data", type=Path, default=os.environ.get("FOLDLINE_TEST_DATA"))
    parser.add_argument("--against", type=Path, help="Another checkout, for `look`.")
    parser.add_argument("--newton", default=".venv-newton/bin/python", help="A Python that has Newton.")
    parser.add_argument("--device", default="cuda", choices=["cuda", "vulkan", "metal"])
    parser.add_argument("--worlds", type=int, nargs="+", default=[1, 4, 16, 64, 256, 1024])
    options = parser.parse_args()
    if unknown := set(options.parts) - {*usual, "gpu"}:
        parser.error(f"there is no part {min(unknown)}. Choose from {', '.join(usual)} and gpu.")
    if min(options.rounds, options.episodes, *options.worlds) < 1:
        parser.error("--rounds, --episodes and --worlds must be 1 or more.")
    for part in [(usual | {"gpu": gpu})[name] for name in options.parts or usual]:
        print(part.__doc__, flush=True)
        part(options)


if __name__ == "__main__":
    main()
