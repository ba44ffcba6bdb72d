"""The figures in docs/results.md.

python -m scripts.check_descriptors DATASET --recipe RECIPE [--embeddings MODEL]
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from foldline.alignment.descriptors.table import Descriptors
from foldline.datasets import Episode, VideoArray, open_dataset, write_video
from foldline.jobs.describing import Additions, Extras, describe_dataset, describe_source
from foldline.jobs.recipes.reader import read_recipe
from foldline.jobs.recipes.recipe import Recipe

_CLIP = 30
"""Frames from the middle of each episode that are encoded again."""


def cost(source: str, recipe: Recipe, extras: Extras) -> None:
    """CPU time with an empty cache and with a full one. It includes opening the dataset, but no imports."""
    Additions.of(extras).embedder()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["FOLDLINE_DESCRIPTOR_CACHE"] = folder
        for state in ("cold", "warm"):
            began = time.process_time()
            count = len(describe_source(source, recipe, extras=extras).descriptors)
            each = 1000 * (time.process_time() - began) / count
            print(f"{state}, embeddings {extras.embeddings or 'off'}: {each:.1f} ms for each of {count}")
        print(f"{sum(p.stat().st_size for p in Path(folder).glob('*/*')) / count / 1000:.1f} kB an episode")


def shifts(title: str, before: Descriptors, after: Descriptors) -> None:
    """How far each descriptor's mean moves, in standard deviations between episodes."""
    moved, constants = {}, []
    for name in (name for name in before.names if name in after.names):
        first, second = before.column(name), after.column(name)
        known = np.isfinite(first) & np.isfinite(second)
        if known.sum() < 3:
            continue
        shift = abs(np.mean(second[known] - first[known]))
        if np.ptp(first[known]) > 0:
            moved[name] = shift / first[known].std(ddof=1)
        elif shift:
            constants.append(f"{name} {first[known].mean():.3g} to {second[known].mean():.3g}")
    worst = ", ".join(f"{name} {moved[name]:.2f}" for name in sorted(moved, key=moved.get, reverse=True)[:5])
    print(
        f"{title}: median {np.median(list(moved.values())):.2f} sd of {len(moved)}; most: {worst}", *constants
    )


def steadiness(source: str, recipe: Recipe, model: str) -> None:
    """Describe the same episodes, recorded differently."""
    dataset, rng = open_dataset(source), np.random.default_rng(0)
    extras = Extras(cache=False, embeddings=model)

    def described(change: Callable[[Episode], Episode], pictures: bool = False) -> Descriptors:
        episodes = [change(e if pictures else replace(e, videos={})) for e in dataset.episodes]
        table = describe_dataset(replace(dataset, episodes=episodes), recipe, extras=extras).descriptors
        cameras = tuple(key.removeprefix("observation.images.") for key in dataset.schema.cameras)
        kept = [n for n, name in enumerate(table.names) if name.startswith(cameras) == pictures]
        return replace(table, columns=tuple(table.columns[n] for n in kept), values=table.values[:, kept])

    def halved(e: Episode) -> Episode:
        return replace(e, time=e.time[::2], state=e.state[::2], action=e.action[::2])

    def noisy(e: Episode) -> Episode:
        return replace(e, state=(e.state + rng.normal(0, 1, e.state.shape).round()).astype(np.float32))

    plain = described(lambda e: e)
    shifts("every second frame", plain, described(halved))
    shifts("noise of one dataset unit", plain, described(noisy))

    rows = {e.name: range(len(e) // 2, len(e) // 2 + _CLIP) for e in dataset.episodes}
    clips = {e.name: {key: v.read(rows[e.name]) for key, v in e.videos.items()} for e in dataset.episodes}
    with tempfile.TemporaryDirectory() as folder:

        def stored(codec: str) -> Descriptors:
            def encoded(e: Episode) -> Episode:
                videos = {
                    key: write_video(Path(folder, f"{e.name}{key}.mp4"), clip, dataset.schema.fps, codec)
                    if codec
                    else VideoArray(clip)
                    for key, clip in clips[e.name].items()
                }
                return replace(e, videos=videos)

            return described(encoded, pictures=True)

        raw, h264, av1 = map(stored, ("", "h264", "av1"))
    shifts("encoded once more as H.264", raw, h264)
    shifts("AV1 against H.264", h264, av1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--recipe", type=Path, required=True)
    parser.add_argument("--embeddings", default="", help="A DINOv2 model, to time it and see it hold steady.")
    options = parser.parse_args()
    recipe = read_recipe(options.recipe)
    for model in dict.fromkeys(["", options.embeddings]):
        cost(options.dataset, recipe, Extras(embeddings=model))
    steadiness(options.dataset, recipe, options.embeddings)


if __name__ == "__main__":
    main()
