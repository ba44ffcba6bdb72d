"""The figures in docs/results.md. DATA is the folder of third-party recordings in docs/credits.md.

python -m scripts.check_calibration DLO1|DLO2|DLO3|hanging|drape|known-rope|known-cloth OUT [--data DATA]
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from foldline.datasets import read_track, write_track
from foldline.sim1.mpm.solver import shared_solver
from foldline.sim1.objects.material_file import open_material_file
from scripts.physics import drape, recordings
from scripts.physics.bench import Bench


def foldline(*arguments: object) -> None:
    began = time.monotonic()
    subprocess.run([sys.executable, "-m", "foldline", *map(str, arguments)], check=True)
    print(
        f"{arguments[0]} took {time.monotonic() - began:.0f} s on {len(os.sched_getaffinity(0))} cores",
        flush=True,
    )


def hanging(folder: Path, out: Path) -> None:
    """Euclidean error against the depth camera's mesh, on the scoring takes."""
    takes = recordings.takes(folder)
    for take, track in zip(takes, recordings.hanging_tracks(takes), strict=True):
        write_track(out / "tracks" / ("train" if take.fits else "eval") / f"{take.name}.npz", track)
    foldline("calibrate", out / "tracks", "--out", out / "material.toml")
    foldline("replay", out / "tracks/eval", "--material", out / "material.toml", "--out", out / "replays")
    scoring = [take for take in takes if not take.fits]
    for name, predict in {
        "Replay": lambda take: read_track(out / "replays" / f"{take.name}.npz").points,
        "Rigid, from the first two frames": lambda take: take.carried(np.nanmean(take.in_tool[:2], axis=0)),
        "Rigid, from the whole take's mean shape": lambda take: take.carried(
            np.nanmean(take.in_tool, axis=0)
        ),
        "Regression on the tool's motion": recordings.learnt_response(takes),
    }.items():
        errors = [1000 * np.linalg.norm(predict(take) - take.mesh, axis=2) for take in scoring]
        overall, bottom = (
            np.mean([np.nanmean(e[:, nodes]) for e in errors]) for nodes in (slice(64), slice(56, 64))
        )
        print(f"{name}: {overall:.1f} mm over all nodes, {bottom:.1f} mm on the bottom row")


def known(kind: str, out: Path) -> None:
    """Eight simulated clips with 2 mm of noise."""
    bench = Bench(shared_solver(1024))
    for seed in range(8):
        write_track(out / "tracks" / f"{seed}.npz", recordings.simulated(bench, kind, seed), simulated=True)
    foldline("calibrate", out / "tracks", "--out", out / "material.toml")
    found, true = open_material_file(out / "material.toml").material, recordings.KNOWN[kind]
    for name in ("bending", "table_friction"):
        ours, theirs = getattr(found, name), getattr(true, name)
        print(f"{name}: {ours:g} for {theirs:g}, {ours / theirs - 1:+.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "check", choices=["DLO1", "DLO2", "DLO3", "hanging", "drape", "known-rope", "known-cloth"]
    )
    parser.add_argument("out", type=Path)
    parser.add_argument("--data", type=Path, default=os.environ.get("FOLDLINE_TEST_DATA"))
    arguments = parser.parse_args()
    if arguments.check.startswith("known-"):
        known(arguments.check.removeprefix("known-"), arguments.out)
    elif not arguments.data:
        parser.error(f"{arguments.check} needs --data or FOLDLINE_TEST_DATA")
    elif arguments.check == "hanging":
        hanging(arguments.data / "data/hanging_cloth", arguments.out)
    elif arguments.check == "drape":
        for line in drape.compare(
            Bench(shared_solver(1024)), arguments.data / "data/fabrics/drape", arguments.out
        ):
            print(line, flush=True)
    else:
        foldline(
            "calibrate",
            arguments.data / "data/ropes" / arguments.check,
            "--out",
            arguments.out / "material.toml",
        )


if __name__ == "__main__":
    main()
