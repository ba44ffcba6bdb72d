"""Inferred actions on held-out episodes and looks, and the second check on spoiled clips.

foldline generate examples/small_folds.toml --out runs/folds
python -m scripts.check_actions runs/actions runs/folds

The model is trained if its folder is not there, as `foldline actions train` does but on three of the five
fabric patterns. It exits with 1 if the error in unseen looks is over a third of the mean trajectory's.
"""

import argparse
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from foldline.cli.terminal import TerminalReporter
from foldline.craft.actions import ActionModel
from foldline.craft.actions.model import excess_error
from foldline.craft.learning.frames import spread_rows
from foldline.datasets import VideoArray
from foldline.jobs.networks.actions import STEPS, Parts, accuracy, divide, train_actions
from foldline.jobs.networks.clips import open_clip_renderer
from scripts.unseen_looks import REPAINTED, SEEN_FABRICS, UNSEEN, encoded

TARGET = 1 / 3


def through_video(frames: dict, fps: float) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        return {key: video.read() for key, video in encoded(frames, Path(folder), fps).items()}


def late(frames: np.ndarray, by: int) -> np.ndarray:
    return frames[np.maximum(np.arange(len(frames)) - by, 0)]


def spoiled(clip: dict, other: dict) -> dict[str, dict]:
    """Another episode is stretched to this one's length, which makes it harder to tell."""
    first, *_, last = clip
    length = len(clip[first])
    return {
        "1 frame late": {key: late(frames, 1) for key, frames in clip.items()},
        "3 frames late": {key: late(frames, 3) for key, frames in clip.items()},
        f"only {first} 3 frames late": clip | {first: late(clip[first], 3)},
        f"only {last} 3 frames late": clip | {last: late(clip[last], 3)},
        "wrong episode": {key: frames[spread_rows(len(frames), length)] for key, frames in other.items()},
    }


def report(name: str, parts: Parts, inferred: list) -> float:
    found = accuracy(parts, [one.actions for one in inferred], [one.deviations for one in inferred])
    grippers = np.isin(np.arange(len(found.error)), parts.scoring[0].rig.grippers)
    familiar = np.mean([one.familiar for one in inferred])
    print(
        f"{name}: ratio {found.ratio:.3f}; 90% intervals hold {found.coverage:.1%}; {familiar:.0%} familiar"
    )
    for what, columns in (("arm joints", ~grippers), ("grippers", grippers)):
        error, baseline = (np.mean(each, where=columns) for each in (found.error, found.baseline))
        print(f"  {what}: {error:.4f} against {baseline:.4f}, ratio {error / baseline:.3f}", flush=True)
    return found.ratio


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", type=Path)
    parser.add_argument("runs", type=Path, nargs="+")
    parser.add_argument("--steps", type=int, default=STEPS)
    given = parser.parse_args()

    clip_renderer = open_clip_renderer(given.runs)
    seen = clip_renderer.stored_attempts[0].job.recipe.look.model_copy(update={"fabric": SEEN_FABRICS})
    if not given.model.exists():
        train_actions(
            replace(clip_renderer, looks=seen), steps=given.steps, reporter=TerminalReporter()
        ).save(given.model)
        print(f"Trained in {time.process_time():.0f} CPU-s", flush=True)
    model, rng = ActionModel.load(given.model), np.random.default_rng(1)
    parts, fps = divide(clip_renderer, model.card.seed), model.card.fps
    if len(parts.training) != model.card.trained_on:
        parser.error("these are not the attempts that the model was trained with")
    print(f"{len(parts.training)} train, {len(parts.calibrating)} calibrate, {len(parts.scoring)} score")

    def infer(clip: dict) -> object:
        return model.infer({key: VideoArray(frames) for key, frames in clip.items()})

    clips, inferred, ratios = {}, {}, {}
    for name, looks in {"seen": seen, "unseen": UNSEEN, "repainted": REPAINTED}.items():
        clips[name] = [
            through_video(replace(clip_renderer, looks=looks).film(filmed, rng), fps)
            for filmed in parts.scoring
        ]
        inferred[name] = [infer(clip) for clip in clips[name]]
        ratios[name] = report(f"{name} looks", parts, inferred[name])

    scores, unseen = defaultdict(list), clips["unseen"]
    for k, filmed in enumerate(parts.scoring):
        cases = {f"honest, {name} looks": inferred[name][k] for name in ("unseen", "repainted")}
        cases |= {name: infer(clip) for name, clip in spoiled(unseen[k], unseen[k - 1]).items()}
        for name, after in cases.items():
            scores[name].append(excess_error(after, inferred["seen"][k], filmed.motion().action, fps))
    print(f"The second check, whose threshold is {model.card.most_disagreement:.2f}, refuses:")
    for name, values in scores.items():
        refused = np.greater(values, model.card.most_disagreement).sum()
        print(f"  {name}: {refused} of {len(values)}, with scores of {min(values):.2f} to {max(values):.2f}")
    print(f"{time.process_time():.0f} CPU-s")
    sys.exit(int(ratios["unseen"] > TARGET))


if __name__ == "__main__":
    main()
