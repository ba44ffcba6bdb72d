"""How near the `small` back end brings renders of examples/real_fold.toml to real video that was set aside.

python -m scripts.check_restyling DATASET --out DIR [--episodes N] [--train-steps N] [--threads N]

DIR keeps the model, each episode's measurements and contact sheets, and a second call goes on from them.
"""

import argparse
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count, islice
from pathlib import Path

import cv2
import numpy as np
from scipy import stats

from foldline.alignment.descriptors.embeddings import Embedder, kernel_distance
from foldline.craft import CraftSettings, Restyler, train
from foldline.craft.clip import Clip
from foldline.craft.compute import limited_threads
from foldline.craft.gate import check_clip
from foldline.datasets import Episode, write_video
from foldline.datasets.episode import Label
from foldline.jobs.attempts.render import clean_frames
from foldline.jobs.attempts.simulate import run_attempts
from foldline.jobs.job import Job
from foldline.jobs.recipes.reader import read_recipe
from foldline.jobs.resolve import resolve
from foldline.jobs.runs.plan import Plan
from foldline.real2sim.reference import Reference
from foldline.sim1.rollout import Rollout
from foldline.storage import atomic

RECIPE = Path(__file__).parents[1] / "examples/real_fold.toml"
FRAMES = 6
"""Embedded from each clip."""
KINDS = "plain", "colour matching", "restyled"


def spread_rows(length: int, seed: Sequence[int]) -> np.ndarray:
    return ((np.arange(FRAMES) + np.random.default_rng(seed).random()) / FRAMES * (length - 1)).astype(int)


def rollouts(job: Job) -> Iterator[tuple[Plan, Rollout]]:
    for index in count():
        ((plan, rejected, rollout),) = run_attempts(job, [index])
        if not rejected:
            yield plan, rollout


def colour_matched(frames: np.ndarray, render: np.ndarray, real: np.ndarray) -> np.ndarray:
    """With each channel's mean and deviation over the render moved to those of a real video."""
    own, wanted = (video.reshape(-1, 3)[::97].astype(float) for video in (render, real))
    matched = (frames - own.mean(axis=0)) / own.std(axis=0) * wanted.std(axis=0) + wanted.mean(axis=0)
    return matched.round().clip(0, 255).astype(np.uint8)


def cut(clips: Mapping[str, Clip], rows: slice | np.ndarray) -> dict[str, Clip]:
    return {key: Clip(rgb=c.rgb[rows], depth=c.depth[rows], mask=c.mask[rows]) for key, c in clips.items()}


def seed_change(restyler: Restyler, clips: Mapping[str, Clip], seed: int) -> list[float]:
    """Levels between two seeds over the first frames: everywhere, and on the cloth."""
    start = cut(clips, slice(4))
    first, second = (restyler.restyle_views(start, seed=seed + n) for n in (0, 1000))
    changes = np.array([cv2.absdiff(first[key], second[key]) for key in start])
    cloth = np.array([clip.mask == Label.OBJECT for clip in start.values()])
    return [changes.mean(), changes[cloth].mean()]


def measure(
    job: Job,
    plan: Plan,
    rollout: Rollout,
    number: int,
    real: Episode,
    restyler: Restyler,
    embedder: Embedder,
    out: Path,
) -> dict[str, np.ndarray]:
    """One rollout's embeddings by kind, and its other figures."""
    frames = list(clean_frames(job, plan, rollout))
    clips = {
        key: Clip(
            **{part: np.stack([getattr(f[key], part) for f in frames]) for part in ("rgb", "depth", "mask")}
        )
        for key in frames[0]
    }
    began = time.process_time()
    restyled = restyler.restyle_views(clips, seed=number)
    seconds = (time.process_time() - began) / len(frames) / len(clips)
    rows = spread_rows(len(frames), [number])
    # Frames are scored as exported. The encoder starts afresh at every second frame, so pairs suffice.
    pairs = (rows[:, None] // 2 * 2 + [0, 1]).ravel()
    pictures = {kind: [] for kind in KINDS}
    for view, (key, clip) in enumerate(clips.items()):
        matched = colour_matched(clip.rgb[pairs], clip.rgb, real.videos[key].read())
        videos = clip.rgb[pairs], matched, restyled[key][pairs]
        for kind, video in zip(KINDS, videos, strict=True):
            encoded = write_video(out / "pairs.mp4", video, job.schema.fps, job.schema.cameras[key].codec)
            pictures[kind] += list(encoded.read(2 * np.arange(FRAMES) + rows % 2))
        write_video(
            out / f"{number}-{view}.mp4", np.concatenate([clip.rgb, restyled[key]], axis=2), job.schema.fps
        )
    cv2.imwrite(
        str(out / f"{number}.png"), np.vstack([np.hstack(row) for row in pictures.values()])[..., ::-1]
    )
    verdicts = [check_clip(clip, restyled[key]) for key, clip in clips.items()]
    return {kind: embedder.embed(row) for kind, row in pictures.items()} | {
        "reasons": np.array([verdict.reason or "passed" for verdict in verdicts]),
        "flicker": np.array([verdict.flicker for verdict in verdicts], float),
        "seeds": np.array(seed_change(restyler, clips, number)),
        "seconds": np.array(seconds),
    }


def kept(path: Path, make: Callable[..., dict[str, np.ndarray]], *arguments: object) -> dict[str, np.ndarray]:
    if not path.exists():
        with atomic.new_file(path) as scratch:
            np.savez(scratch, **make(*arguments))
    return dict(np.load(path))


def embed_real(embedder: Embedder, episodes: Sequence[Episode]) -> dict[str, np.ndarray]:
    return {
        episode.name: embedder.embed(
            frame
            for view, video in enumerate(episode.videos.values())
            for frame in video.read(spread_rows(len(video), [number, view, 1]))
        )
        for number, episode in enumerate(episodes)
    }


def with_interval(
    figure: Callable[[np.ndarray, np.ndarray], float], ours: np.ndarray, real: np.ndarray
) -> str:
    """A 95% interval by the two-sample jackknife, over the episodes along the first axis of each."""
    left_out = (
        [figure(np.delete(ours, n, axis=0), real) for n in range(len(ours))],
        [figure(ours, np.delete(real, n, axis=0)) for n in range(len(real))],
    )
    error = np.sqrt(sum((len(values) - 1) * np.var(values) for values in left_out))
    value, reach = figure(ours, real), error * stats.t.ppf(0.975, min(len(ours), len(real)) - 1)
    return f"{value:.1f} ({value - reach:.1f} to {value + reach:.1f})"


def distance(ours: np.ndarray, real: np.ndarray) -> float:
    return kernel_distance(np.concatenate(ours), np.concatenate(real))


def percent_below(both: np.ndarray, real: np.ndarray) -> float:
    return 100 * (1 - distance(both[:, 0], real) / distance(both[:, 1], real))


def report(episodes: Sequence[Mapping[str, np.ndarray]], fitting: np.ndarray, scoring: np.ndarray) -> None:
    sets = {kind: np.array([episode[kind] for episode in episodes]) for kind in KINDS}

    def below(kind: str, other: str) -> str:
        return with_interval(percent_below, np.stack([sets[kind], sets[other]], axis=1), scoring)

    print(f"Kernel distance of {len(episodes)} rollouts to {len(scoring)} scoring episodes (95% interval)")
    for kind, ours in sets.items():
        print(f"  {kind}: {with_interval(distance, ours, scoring)}, % below plain {below(kind, 'plain')}")
    print(f"  real fitting episodes: {with_interval(distance, fitting, scoring)}")
    print(f"Restyled, % below colour matching: {below('restyled', 'colour matching')}")
    reasons, flicker = (np.concatenate([e[name] for e in episodes]) for name in ("reasons", "flicker"))
    print(f"Gate, first try: {dict(Counter(reasons.tolist()))}; flicker at most {np.nanmax(flicker):.1f}")
    seeds, seconds = (np.mean([e[name] for e in episodes], axis=0) for name in ("seeds", "seconds"))
    print(f"Levels between seeds, overall and on the cloth: {seeds.round(1)}")
    print(f"Restyling: {1000 * seconds:.0f} CPU-ms a frame")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--episodes", type=int, default=8)
    parser.add_argument("--train-steps", type=int, default=CraftSettings().train_steps)
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    if options.episodes < 2:
        parser.error("intervals need at least 2 episodes")
    recipe, out = read_recipe(RECIPE, [f"reference.path={options.dataset}"]), options.out
    reference = Reference.open(recipe.reference.path, recipe.reference)
    job, fitting = resolve(recipe, reference)[0], reference.fitting.episodes
    if not (out / "model").exists():
        videos, began = (
            {key: [e.videos[key] for e in fitting] for key in job.schema.cameras},
            time.process_time(),
        )
        settings = CraftSettings(train_steps=options.train_steps)
        training = train(videos, settings, out / "model", seed=0, threads=options.threads)
        print(
            f"Trained from step {training.resumed_from} in {time.process_time() - began:.0f} CPU-s",
            flush=True,
        )
    restyler, embedder = Restyler.load(out / "model"), Embedder()
    with limited_threads(options.threads):
        real = kept(out / "real.npz", embed_real, embedder, reference.dataset.episodes)
        episodes = [
            kept(out / f"{n}.npz", measure, job, *pair, n, fitting[n % len(fitting)], restyler, embedder, out)
            for n, pair in enumerate(islice(rollouts(job), options.episodes))
        ]
    split = reference.split
    report(episodes, *(np.array([real[name] for name in names]) for names in (split.fitting, split.scoring)))


if __name__ == "__main__":
    main()
