"""The figures in docs/results.md: the share rejected of simulated clips, spoiled and honestly recoloured.

python -m scripts.check_gate [--episodes N] [--frames N] [--seed N] [--no-geometry]

The gate's limits were chosen on seed 1. Each wrong verdict goes to stderr.
"""

import argparse
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from foldline.craft.clip import Clip
from foldline.craft.gate import check_clip
from scripts.gate.recolouring import honest
from scripts.gate.spoiling import BEYOND_THE_TARGET, spoiled
from scripts.gate.takes import Take, pair_of_episodes

_VIEWS = ("overhead", "wrist")


@dataclass(frozen=True, kw_only=True)
class Trial:
    view: str
    kind: str
    spoiled: bool
    rejected: bool
    ms_a_frame: float


def trials(take: Take, wrong: Take, rng: np.random.Generator, geometry: bool = True) -> Iterator[Trial]:
    """Put every kind of clip that can be made from one take through the gate."""
    render = take.render if geometry else Clip(rgb=take.render.rgb)
    for is_spoiled, clips in ((False, honest(take, rng)), (True, spoiled(take, wrong, rng))):
        for kind, video in clips:
            start = time.process_time()
            result = check_clip(render, video)
            cost, rejected = 1000 * (time.process_time() - start) / len(video), result.reason is not None
            if rejected != is_spoiled:
                print(f"{take.name}, {take.view}, {kind}: {result}", file=sys.stderr)
            yield Trial(view=take.view, kind=kind, spoiled=is_spoiled, rejected=rejected, ms_a_frame=cost)


def _row(name: str, chosen: list[Trial]) -> str:
    views = ([trial.rejected for trial in chosen if trial.view == view] for view in _VIEWS)
    cells = (f"{sum(view)} of {len(view)} ({np.mean(view):.1%})" if view else "" for view in views)
    return f"| {name} | {' | '.join(cells)} |"


def table(done: list[Trial]) -> Iterator[str]:
    yield "| Rejected | Overhead | Wrist |\n|---|---|---|"
    for is_spoiled, name in ((True, "spoiled"), (False, "honest")):
        group = [t for t in done if t.spoiled == is_spoiled and t.kind not in BEYOND_THE_TARGET]
        yield _row(f"**All {name}**", group)
        for kind in dict.fromkeys(trial.kind for trial in group):
            yield _row(kind, [trial for trial in group if trial.kind == kind])
    for kind in BEYOND_THE_TARGET:
        yield _row(f"Harder: {kind}", [trial for trial in done if trial.kind == kind])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=40, help="They are made in pairs.")
    parser.add_argument("--frames", type=int, default=72, help="The most that are taken from an episode.")
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--no-geometry", action="store_true", help="Give the gate no masks or depth.")
    options, done = parser.parse_args(), []
    cv2.setNumThreads(0)
    for number in range(max(1, options.episodes // 2)):
        rng = np.random.default_rng([options.seed, number, 1])
        for first, second in pair_of_episodes(options.seed, number, options.frames):
            for take, wrong in ((first, second), (second, first)):
                done += trials(take, wrong, rng, not options.no_geometry)
        print(f"{2 * number + 2} episodes, {time.process_time():.0f} CPU-s", file=sys.stderr)
    print(*table(done), sep="\n")
    print(f"The gate took {np.mean([trial.ms_a_frame for trial in done]):.1f} CPU-ms a frame.")


if __name__ == "__main__":
    main()
