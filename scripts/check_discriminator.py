"""A discriminator's AUC on its held-out attempts, in looks that it never saw, and after restyling.

foldline generate examples/rough_folds.toml --out runs/rough
foldline discriminator train runs/rough --out runs/judge
python -m scripts.check_discriminator runs/judge runs/rough [--restyler FOLDER]
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from foldline.craft import Restyler
from foldline.craft.discriminator import Discriminator
from foldline.craft.discriminator.roc import assess
from foldline.jobs.networks.clips import open_clip_renderer
from foldline.jobs.networks.discriminator import divide, labelled_clips
from foldline.reporter import Reporter
from scripts.unseen_looks import REPAINTED, UNSEEN, encoded


def restyled(restyler: Restyler, frames: dict, seed: int) -> dict:
    """A camera that the restyler does not know takes the look of one that it does."""
    known = restyler.cameras
    return {
        key: restyler.restyle(each[..., :3].copy(), key if key in known else known[k % len(known)], seed=seed)
        for k, (key, each) in enumerate(frames.items())
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("model", type=Path)
    parser.add_argument("runs", type=Path, nargs="+", help="those that it was trained on")
    parser.add_argument("--restyler", type=Path, help="a folder from `foldline craft train`")
    parser.add_argument("--only", nargs="+", help="some of: own unseen repainted restyled")
    given = parser.parse_args()

    model = Discriminator.load(given.model)
    clip_renderer = open_clip_renderer(given.runs, list(model.card.views))
    training, held = divide(clip_renderer, model.card.seed)
    if len(training) != model.card.trained_on:
        parser.error("these are not the attempts that the model was trained with")
    restyler = Restyler.load(given.restyler) if given.restyler else None
    cases = {"own": None, "unseen": UNSEEN, "repainted": REPAINTED} | ({"restyled": None} if restyler else {})
    for name in given.only or cases:
        verdicts, rng = [], np.random.default_rng(1)
        for clip in labelled_clips(replace(clip_renderer, looks=cases[name]), held, rng, Reporter(), name):
            frames = restyled(restyler, clip, len(verdicts)) if name == "restyled" else clip
            with tempfile.TemporaryDirectory() as folder:
                verdicts.append(model.judge(encoded(frames, Path(folder), 10)))
        scores, reasons = [one.score for one in verdicts], [filmed.attempt.rejected for filmed in held]
        found = assess(scores, reasons, model.card.threshold)
        familiar = np.mean([one.familiar for one in verdicts])
        print(
            f"{name}: AUC {found.auc}; keeps {found.kept:.0%}, catches {found.caught:.0%}; "
            f"{familiar:.0%} familiar"
        )
        for reason, auc in found.by_reason.items():
            print(f"  {auc.rejected} {reason}: {auc}", flush=True)
    print(f"{time.process_time():.0f} CPU-s")


if __name__ == "__main__":
    main()
