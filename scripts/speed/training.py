"""The small restyler's training on noise, as one process. It prints the wall-clock seconds of a step."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from foldline import craft
from foldline.cli.options import thread_count
from foldline.datasets import VideoArray

_STEPS, _WARM_UP, _LONGEST = 100, 3, 20.0  # The last is in s, since a step beside other work has taken 8.


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    frames = np.random.default_rng(0).integers(256, size=(2, 30, 64, 64, 3), dtype=np.uint8)
    times: list[float] = []

    def progress(done: int, total: int) -> None:
        if done >= _WARM_UP:
            times.append(time.monotonic())
            if done == total or times[-1] - times[0] > _LONGEST:
                print((times[-1] - times[0]) / (len(times) - 1))
                raise SystemExit

    with tempfile.TemporaryDirectory() as scratch:
        videos, settings = {"top": list(map(VideoArray, frames))}, craft.CraftSettings(train_steps=_STEPS)
        out = Path(scratch, "model")
        craft.train(videos, settings, out, seed=0, threads=thread_count(None), progress=progress)


if __name__ == "__main__":
    main()
