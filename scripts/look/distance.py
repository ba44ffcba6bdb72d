"""The DINOv2 kernel distance from a twin's new episodes to the real ones that were held out.

python -m scripts.look.distance RECIPE DIR [--episodes N] [--kinds KIND ...] [--threads N] [--set KEY=VALUE]

RECIPE is as `init` wrote it. Frames are scored as exported: through the sensors and the encoder. DIR keeps
the model, the rollouts, their embeddings and contact sheets, and a second call goes on from them.
"""

import argparse
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

import cv2
import numpy as np

from foldline.alignment.descriptors.embeddings import Embedder, kernel_distance
from foldline.craft.backend import Painter, RestyleRequest
from foldline.craft.clip import Clip
from foldline.craft.compute import limited_threads
from foldline.craft.gate import check_clip
from foldline.datasets import Episode, write_video
from foldline.datasets.cameras import camera_name
from foldline.jobs.attempts.render import clean_frames
from foldline.jobs.attempts.simulate import run_attempts
from foldline.jobs.job import Job
from foldline.jobs.recipes.reader import read_recipe
from foldline.jobs.resolve import resolve
from foldline.jobs.runs.plan import plan_attempt
from foldline.real2sim.reference import Reference
from foldline.sim1.rollout import Rollout
from foldline.sim1.sensors import CameraSensor
from foldline.sim1.sensors.faults import CameraFaults
from scripts.look.common import generic, kept, painter, with_interval

FRAMES = 6
"""Embedded from each clip."""
KINDS = "generic", "fitted", "restyled"


def spread_rows(length: int, seed: Sequence[int]) -> np.ndarray:
    return ((np.arange(FRAMES) + np.random.default_rng(seed).random()) / FRAMES * (length - 1)).astype(int)


def simulated(job: Job, index: int) -> dict[str, np.ndarray]:
    ((_, rejected, rollout),) = run_attempts(job, [index])
    return (
        {}
        if rejected
        else {name: getattr(rollout, name) for name in ("state", "action", "vertices", "holding", "settled")}
    )


def measure(
    job: Job, index: int, rollout: Rollout, paint: Painter | None, embedder: Embedder, sheet: Path
) -> dict[str, np.ndarray]:
    plan = plan_attempt(job, index)
    frames, found, pictures = list(clean_frames(job, plan, rollout)), {}, []
    clips = {
        key: Clip(
            **{part: np.stack([getattr(f[key], part) for f in frames]) for part in ("rgb", "depth", "mask")}
        )
        for key in frames[0]
    }
    videos, rows = {key: clip.rgb for key, clip in clips.items()}, spread_rows(len(frames), [index])
    if paint:
        began, videos = time.process_time(), dict(paint(clips, RestyleRequest(seed=index)).videos)
        found["seconds"] = np.array((time.process_time() - began) / len(frames) / len(clips))
        found["reasons"] = np.array([check_clip(clips[key], videos[key]).reason or "passed" for key in clips])
    for key, video in videos.items():
        faults = plan.sensors.cameras.get(camera_name(key), CameraFaults())
        sensor = CameraSensor(faults, job.schema.fps)
        sensed = np.array(
            [sensor(replace(f[key], rgb=rgb)).rgb for f, rgb in zip(frames, video, strict=True)]
        )
        # The encoder starts afresh at every second frame, so pairs suffice.
        pairs = sensed[(rows[:, None] // 2 * 2 + [0, 1]).ravel()]
        encoded = write_video(sheet.with_suffix(".mp4"), pairs, job.schema.fps, job.schema.cameras[key].codec)
        pictures += list(encoded.read(2 * np.arange(FRAMES) + rows % 2))
    sheet.with_suffix(".mp4").unlink()
    cv2.imwrite(
        str(sheet), np.hstack([cv2.resize(each, pictures[0].shape[1::-1]) for each in pictures])[..., ::-1]
    )
    return found | {"embeddings": embedder.embed(pictures)}


def embed_real(embedder: Embedder, episodes: Sequence[Episode]) -> dict[str, np.ndarray]:
    return {
        episode.name: embedder.embed(
            frame
            for view, video in enumerate(episode.videos.values())
            for frame in video.read(spread_rows(len(video), [number, view, 1]))
        )
        for number, episode in enumerate(episodes)
    }


def distance(ours: np.ndarray, real: np.ndarray) -> float:
    return kernel_distance(np.concatenate(ours), np.concatenate(real))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--episodes", type=int, default=8)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--set", action="append", default=[])
    options = parser.parse_args()
    if options.episodes < 2:
        parser.error("intervals need at least 2 episodes")
    recipe, out = read_recipe(options.recipe, ["look.randomised_share=0", *options.set]), options.out
    out.mkdir(parents=True, exist_ok=True)
    reference, embedder = Reference.open(recipe.reference.path, recipe.reference), Embedder()
    job, rollouts = resolve(recipe, reference)[0], {}
    for index in count():
        if states := kept(out / f"rollout-{index}.npz", simulated, job, index):
            rollouts[index] = Rollout(**states, still_holding=False, crossings=0, stopped="")
        if len(rollouts) == options.episodes:
            break
    with limited_threads(options.threads):
        real, split = (
            kept(out / "real.npz", embed_real, embedder, reference.dataset.episodes),
            reference.split,
        )
        fitting, scoring = (
            np.array([real[name] for name in names]) for names in (split.fitting, split.scoring)
        )
        print(
            f"Kernel distance of {len(rollouts)} rollouts to {len(scoring)} held-out episodes (95% interval)"
        )
        print(f"  real fitting episodes: {with_interval(distance, fitting, scoring)}")
        for kind in options.kinds:
            own = resolve(generic(recipe), reference)[0] if kind == "generic" else job
            paint = painter(recipe, out / "model", options.threads) if kind == "restyled" else None
            found = [
                kept(
                    out / f"{kind}-{n}.npz",
                    measure,
                    own,
                    n,
                    rollout,
                    paint,
                    embedder,
                    out / f"{kind}-{n}.png",
                )
                for n, rollout in rollouts.items()
            ]
            ours = np.array([one["embeddings"] for one in found])
            print(f"  {kind}: {with_interval(distance, ours, scoring)}", flush=True)
            if paint:
                reasons = Counter(np.concatenate([one["reasons"] for one in found]).tolist())
                print(f"  Gate, first try: {dict(reasons)}")
                print(f"  Restyling: {1000 * np.mean([one['seconds'] for one in found]):.0f} CPU-ms a frame")


if __name__ == "__main__":
    main()
