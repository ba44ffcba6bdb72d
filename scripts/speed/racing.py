"""Running contenders in processes of their own, on one thread, and comparing them."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from scripts.speed.scenes import Quality, quality
from scripts.speed.work import Work

_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


@dataclass(frozen=True, kw_only=True, eq=False)
class Lap:
    """One run of one contender, in CPU seconds and bytes."""

    spent: float
    setup: float
    memory: float
    frames: np.ndarray
    wall: float = np.nan
    substeps: float = np.nan


def lap(module: str, *arguments: object, python: str = sys.executable, cold: bool = False) -> Lap:
    """Run one of this package's modules. With `cold`, it finds no compiled kernels."""
    with tempfile.TemporaryDirectory() as scratch:
        out, caches = Path(scratch, "out.npz"), {"XDG_CACHE_HOME": scratch, "WARP_CACHE_PATH": scratch}
        paths = filter(None, [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")])
        environment = os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(paths)}
        command = [python, "-m", f"scripts.speed.{module}", *map(str, arguments), out]
        done = subprocess.run(
            command, env=environment | (caches if cold else {}), cwd=scratch, capture_output=True
        )
        if done.returncode:
            sys.exit(f"{module} failed:\n{done.stderr.decode()[-2000:]}")
        with np.load(out) as found:
            return Lap(
                frames=found["frames"], **{name: float(found[name]) for name in found if name != "frames"}
            )


def simulate(module: str, work: Work, settings: dict, **how: object) -> Lap:
    """A simulator's lap."""
    with tempfile.TemporaryDirectory() as scratch:
        np.savez(Path(scratch, "work.npz"), **vars(work))
        return lap(module, Path(scratch, "work.npz"), json.dumps(settings), **how)


def describe(found: Quality) -> str:
    gap = f", gap {1000 * found.gap:.1f} mm, {found.crossings} crossings" if np.isfinite(found.gap) else ""
    return f"{found.fault or 'holds'}; stretch {found.stretch:.1%}{gap}"


def tune(module: str, work: Work, candidates: Sequence[dict], **how: object) -> dict | None:
    """The fastest settings at which the result holds, if any do."""
    times = {}
    for number, settings in enumerate(candidates):
        one = simulate(module, work, settings, **how)
        found = quality(work, one.frames)
        print(
            f"  {module} {json.dumps(settings)}: {one.spent / work.seconds:.3f} CPU-s/s, "
            f"set-up {one.setup:.1f} s, {one.memory / 1e9:.2f} GB; {describe(found)}",
            flush=True,
        )
        times[number] = np.inf if found.fault else one.spent
    best = min(times, key=times.__getitem__)
    return candidates[best] if np.isfinite(times[best]) else None


def race(ours: Callable[[], Lap], theirs: Callable[[], Lap], rounds: int) -> str:
    """Take turns, so that both meet the same load on the machine."""
    laps = np.array([(ours().spent, theirs().spent) for _ in range(rounds)])
    ratios, (our_time, their_time) = laps[:, 1] / laps[:, 0], np.median(laps, axis=0)
    return (
        f"{np.median(ratios):.1f} times as fast ({ratios.min():.1f} to {ratios.max():.1f}, {rounds} rounds): "
        f"{our_time:.4g} CPU-s against {their_time:.4g}"
    )
