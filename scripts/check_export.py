"""Check exports with LeRobot itself, at full size: `python -m scripts.check_export [CHECK]...`.

The checks are barcodes, long, codecs, training, shares and scale. All but the last two need
FOLDLINE_LEROBOT_PYTHON and FOLDLINE_LEROBOT_V21_PYTHON. Nothing is simulated: each picture is a barcode of
its row.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from foldline.datasets import CameraFormat, Schema, write_lerobot
from foldline.datasets.mixing import plan_mix
from foldline.jobs.exporting import export
from scripts.exports.barcodes import REAL, odd_lengths
from scripts.exports.lerobot_process import lerobot, train_as_the_card_says
from scripts.exports.runs import CAMERA, JOINTS, barcode_episodes, barcode_run, recorder_features

PYTHONS = {"v3.0": "FOLDLINE_LEROBOT_PYTHON", "v2.1": "FOLDLINE_LEROBOT_V21_PYTHON"}


@dataclass(frozen=True)
class Bench:
    folder: Path
    ask: dict[str, Callable[..., Any]]
    """LeRobot, by the format that it reads."""

    def reference(self, fps: int, dtype: str = "video", codec: str | None = None) -> Path:
        root, features = self.folder / f"real-{fps}-{dtype}-{codec}", recorder_features(dtype)
        if not root.exists():
            lengths = odd_lengths(12, 41, fps)
            self.ask["v3.0"]("record", root=root, fps=fps, lengths=lengths, features=features, codec=codec)
        return root

    def read(self, label: str, root: Path, version: str = "v3.0", ends_only: bool = False) -> None:
        seen = self.ask[version]("read", root=root, ends_only=ends_only)
        real = np.mean(np.array(seen["codes"]) >= REAL)
        print(
            f"{label:<44}{seen['episodes'][-1] + 1:>5} episodes {seen['pictures']:>6} pictures "
            f"{len(seen['wrong'])} wrong, {real:.1%} real",
            flush=True,
        )

    def merge(self, label: str, ours: Path, theirs: Path) -> None:
        for order, roots in (("export first", [ours, theirs]), ("recorder first", [theirs, ours])):
            out = self.folder / f"{ours.name}, {order}"
            self.ask["v3.0"]("merge", roots=roots, out=out)
            self.read(f"{label} merged, {order}", out)


def small_schema(fps: int) -> Schema:
    names, cameras = tuple(JOINTS), {CAMERA: CameraFormat(height=32, width=64)}
    return Schema(fps=fps, robot_type=None, state_names=names, action_names=names, cameras=cameras)


def barcodes(bench: Bench) -> None:
    for fps in (30, 50):
        real, weights = bench.reference(fps), np.random.default_rng(fps).lognormal(0, 0.6, 200)
        run = barcode_run(bench.folder / f"run-{fps}", odd_lengths(200, 21, fps), real, weights=weights)
        for version in PYTHONS:
            for name, share in (("plain", None), ("half real", 0.5)):
                out = bench.folder / f"{fps}-{version}-{name}"
                export(run.folder, out, version=version, real_share=share)
                bench.read(f"{fps} fps {version} {name}", out, version)
        bench.merge(f"{fps} fps", bench.folder / f"{fps}-v3.0-plain", real)


def long(bench: Bench) -> None:
    """Past episode 1,000 in v2.1, and past the longest video file in v3.0."""
    for version, lengths in (("v2.1", odd_lengths(1010, 5, 0)), ("v3.0", odd_lengths(200, 341, 0))):
        run = barcode_run(bench.folder / f"long-run-{version}", lengths, schema=small_schema(30))
        export(run.folder, out := bench.folder / f"long-{version}", version=version)
        bench.read(f"{version}, {sum(lengths) / 30:.0f} s, first and last rows", out, version, ends_only=True)


def codecs(bench: Bench) -> None:
    for name, dtype, codec in (
        ("images", "image", None),
        ("h264", "video", "h264"),
        ("hevc", "video", "hevc"),
    ):
        real = bench.reference(30, dtype, codec)
        run = barcode_run(bench.folder / f"run-{name}", odd_lengths(10, 21, 0), real)
        for version in PYTHONS:
            export(run.folder, out := bench.folder / f"{name}-{version}", version=version, real_share=0.5)
            bench.read(f"{name} {version} half real", out, version)
        if codec != "hevc":  # LeRobot cannot read every frame of the recorder's own.
            export(run.folder, bench.folder / name)
            bench.merge(name, bench.folder / name, real)


def training(bench: Bench) -> None:
    run = barcode_run(bench.folder / "run-training", odd_lengths(10, 21, 0), bench.reference(30))
    for version, python in PYTHONS.items():
        for copies in (True, False):
            out = bench.folder / f"training-{version}-{copies}" / "dataset"
            export(run.folder, out, version=version, real_share=0.5, copies=copies)
            losses, log = train_as_the_card_says(os.environ[python], out, bench.folder)
            print(
                f"{version} card's command, sampler used: {'MixSampler' in log}, losses {losses}", flush=True
            )


def shares(folder: Path) -> None:
    misses, rng = [], np.random.default_rng(0)
    for seed in range(2000):
        synthetic, real = (rng.integers(50, 1500, int(np.exp(rng.uniform(0, top)))) for top in (8, 4))
        copies = plan_mix(synthetic, rng.lognormal(0, 0.6, len(synthetic)), real, 0.5, seed)
        misses.append(abs(copies.real @ real / (copies.real @ real + copies.synthetic @ synthetic) - 0.5))
    print(f"Half real, in 2,000 random mixes: missed by {np.median(misses):.3%}, at most {max(misses):.3%}")


_MEASURED = """
import re, sys, time
from foldline.jobs.exporting import export
began = time.process_time()
export(sys.argv[1], sys.argv[2], version=sys.argv[3], real_share=0.5)
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(f"{time.process_time() - began:.1f} CPU-s, peak {int(peak) / 1024:.0f} MB")
"""


def scale(folder: Path) -> None:
    schema, real = small_schema(30), folder / "real"
    write_lerobot(real, schema, barcode_episodes(schema, odd_lengths(20, 41, 0), REAL))
    for count in (200, 2000):
        run = barcode_run(folder / f"run-{count}", odd_lengths(count, 41, 1), real)
        for version in PYTHONS:
            print(f"{count} episodes, half real, {version}: ", end="", flush=True)
            arguments = [run.folder, folder / f"{count}-{version}", version]
            subprocess.run([sys.executable, "-c", _MEASURED, *arguments], check=True)


def main() -> None:
    alone = {"shares": shares, "scale": scale}
    with_lerobot = {"barcodes": barcodes, "long": long, "codecs": codecs, "training": training}
    names = sys.argv[1:] or [*with_lerobot, *alone]
    if unknown := set(names) - {*alone, *with_lerobot}:
        sys.exit(f"There is no check called {unknown.pop()}. {__doc__}")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if checks := [with_lerobot[name] for name in names if name in with_lerobot]:
            pythons = [os.environ[variable] for variable in PYTHONS.values()]
            with lerobot(pythons[0], folder) as newer, lerobot(pythons[1], folder) as older:
                for check in checks:
                    check(Bench(folder, dict(zip(PYTHONS, (newer, older), strict=True))))
        for name in [name for name in names if name in alone]:
            (folder / name).mkdir()
            alone[name](folder / name)


if __name__ == "__main__":
    main()
