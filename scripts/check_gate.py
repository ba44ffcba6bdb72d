"""The figures in docs/results.md: the share rejected of simulated clips, spoiled and honestly recoloured.

python -m scripts.check_gate [--episodes N] [--frames N] [--seed N] [--rooms VIDEO...] [--no-geometry]

The gate's limits were chosen on seeds 1 and 2. Each wrong verdict goes to stderr.
"""

import argparse
import sys
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from foldline.craft.clip import Clip
from foldline.craft.gate import check_clip
from scripts.gate.recolouring import honest
from scripts.gate.spoiling import BEYOND_THE_TARGET, locally_spoiled, spoiled
from scripts.gate.takes import Take, pair_of_episodes, room_photo

_VIEWS = ("overhead", "wrist")


@dataclass(frozen=True, kw_only=True)
class Trial:
    view: str
    kind: str
    group: str
    """`honest`, `spoiled` or `locally spoiled`."""
    reason: str | None
    ms_a_frame: float

    @property
    def rejected(self) -> bool:
        return self.reason is not None


def trials(take: Take, wrong: Take, rng: np.random.Generator, geometry: bool = True) -> Iterator[Trial]:
    """Put every kind of clip that can be made from one take through the gate."""
    render = take.render if geometry else Clip(rgb=take.render.rgb)
    groups = {
        "honest": honest(take, rng),
        "spoiled": spoiled(take, wrong, rng),
        "locally spoiled": locally_spoiled(take, rng),
    }
    for group, clips in groups.items():
        for kind, video in clips:
            start = time.process_time()
            result = check_clip(render, video)
            cost = 1000 * (time.process_time() - start) / len(video)
            if (result.reason is None) != (group == "honest"):
                print(f"{take.name}, {take.view}, {kind}: {result}", file=sys.stderr)
            yield Trial(view=take.view, kind=kind, group=group, reason=result.reason, ms_a_frame=cost)


def _row(name: str, chosen: list[Trial]) -> str:
    views = ([trial.rejected for trial in chosen if trial.view == view] for view in _VIEWS)
    cells = (f"{sum(view)} of {len(view)} ({np.mean(view):.1%})" if view else "" for view in views)
    return f"| {name} | {' | '.join(cells)} |"


def table(done: list[Trial]) -> Iterator[str]:
    yield "| Rejected | Overhead | Wrist |\n|---|---|---|"
    for name in ("spoiled", "locally spoiled", "honest"):
        group = [t for t in done if t.group == name and t.kind not in BEYOND_THE_TARGET]
        yield _row(f"**All {name}**", group)
        for kind in dict.fromkeys(trial.kind for trial in group):
            yield _row(kind, [trial for trial in group if trial.kind == kind])
    for kind in BEYOND_THE_TARGET:
        yield _row(f"Harder: {kind}", [trial for trial in done if trial.kind == kind])


def reasons(done: list[Trial]) -> Iterator[str]:
    """Which test did the rejecting, for each family of kinds."""
    families: dict[str, Counter[str | None]] = {}
    for trial in done:
        family = trial.kind.partition(":")[0] if trial.group == "locally spoiled" else trial.group
        families.setdefault(family, Counter())[trial.reason] += 1
    for family, counts in families.items():
        yield f"{family}: " + ", ".join(
            f"{count} {reason or 'passed'}" for reason, count in counts.most_common()
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=40, help="They are made in pairs.")
    parser.add_argument("--frames", type=int, default=72, help="The most that are taken from an episode.")
    parser.add_argument("--seed", type=int, default=4)
    parser.add_argument(
        "--rooms",
        type=Path,
        nargs="+",
        default=[],
        help="Videos whose first frames go behind half of the overhead views.",
    )
    parser.add_argument("--no-geometry", action="store_true", help="Give the gate no masks or depth.")
    options, done = parser.parse_args(), []
    cv2.setNumThreads(0)
    rooms = [room_photo(video) for video in options.rooms]
    for number in range(max(1, options.episodes // 2)):
        rng = np.random.default_rng([options.seed, number, 1])
        for first, second in pair_of_episodes(options.seed, number, options.frames, rooms):
            for take, wrong in ((first, second), (second, first)):
                done += trials(take, wrong, rng, not options.no_geometry)
        print(f"{2 * number + 2} episodes, {time.process_time():.0f} CPU-s", file=sys.stderr)
    print(*table(done), "", *reasons(done), sep="\n")
    print(f"The gate took {np.mean([trial.ms_a_frame for trial in done]):.1f} CPU-ms a frame.")


if __name__ == "__main__":
    main()
