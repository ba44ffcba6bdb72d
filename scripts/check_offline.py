"""What synthetic episodes teach about real ones that were held out. It is not success on a robot.

python -m scripts.check_offline DATASET DIR [--episodes N] [--steps N] [--folds 0 1] [--workers N]

In each of two folds, plain `init` and `generate` see half of the episodes, and the other half is scored. The
image policy's action chunks are compared with the recorded ones, and so are the actions that are read from
the video by a model that has seen only synthetic video. DIR keeps each step, so the command resumes.
"""

import argparse
from collections import defaultdict
from functools import cached_property
from pathlib import Path

import numpy as np

from foldline.cli.terminal import TerminalReporter
from foldline.craft.actions.model import mean_trajectory
from foldline.datasets import open_dataset, writable, write_lerobot
from foldline.evaluation.learning.chunks import CHUNK, rows_ahead
from foldline.evaluation.learning.from_runs import footage_of
from foldline.evaluation.learning.image_policy import ImagePolicyCard
from foldline.evaluation.learning.image_training import Footage, train_image_policy
from foldline.jobs.flow import generate
from foldline.jobs.init import write_starter
from foldline.jobs.networks.actions import train_actions
from foldline.jobs.networks.clips import open_clip_renderer
from foldline.jobs.recipes.reader import read_recipe
from foldline.jobs.runs.access import job_of
from foldline.jobs.runs.run import Run
from foldline.real2sim.reference import Reference, ReferenceSettings
from foldline.sim1.rigs import Rig
from scripts.look.common import kept, with_interval

REAL, MEAN = "real episodes", "the real episodes' mean trajectory"
POLICIES = (REAL, "synthetic episodes", "both, half and half", "real episodes, with no pictures")
_EVERY = 0.5  # s between the chunks that are scored

Errors = dict[str, np.ndarray]
"""By name, [held-out episodes, 2]: degrees of the arms' joints, and % of the grippers' travel."""


def exchanged(source: str, out: Path) -> str:
    """A copy whose episodes are so ordered that `init` fits those which it scored before."""
    if not out.exists():
        reference = Reference.open(source, ReferenceSettings())
        by_name, split = {one.name: one for one in reference.dataset.episodes}, reference.split
        taken = dict(zip(split.fitting + split.scoring, split.scoring + split.fitting, strict=True))
        write_lerobot(out, writable(reference.dataset.schema)[0], (by_name[taken[name]] for name in by_name))
    return str(out)


class Fold:
    """One twin, and its run."""

    def __init__(self, source: str, folder: Path, options: argparse.Namespace) -> None:
        self.options, self.run, self.reporter = options, Run(folder / "run"), TerminalReporter()
        folder.mkdir(parents=True, exist_ok=True)
        if not (path := folder / "recipe.toml").exists():
            write_starter(path, None, None, source, reporter=self.reporter)
        recipe = read_recipe(path, [f"episodes={options.episodes}"])
        if not self.run.dataset.exists():
            generate(recipe, self.run.folder, workers=options.workers, reporter=self.reporter)
        self.job, self.rig = job_of(self.run), Rig(recipe.rig, recipe.setup)
        self.reference = Reference.open(recipe.reference.path, recipe.reference)

    def error(self, found: np.ndarray, recorded: np.ndarray) -> tuple[float, float]:
        """Of [T, columns] actions."""
        to_rig = self.job.joint_map(self.rig).action.to_rig
        return self.in_joints(to_rig(found), to_rig(recorded))

    def in_joints(self, found: np.ndarray, recorded: np.ndarray) -> tuple[float, float]:
        """Of [..., J] actions in the rig's units."""
        off = np.abs(found - recorded).reshape(-1, len(self.rig.joints))
        return np.degrees(off[:, self.rig.arm_joints].mean()), 100 * off[:, self.rig.grippers].mean()

    @cached_property
    def footage(self) -> list[tuple[ImagePolicyCard, Rig, list[Footage]]]:
        """The fitting, the synthetic and the held-out."""
        parts = self.reference.fitting, open_dataset(self.run.dataset), self.reference.scoring
        return [
            footage_of(self.job, part.episodes, self.reporter, run)
            for part, run in zip(parts, (None, self.run, None), strict=True)
        ]

    def policy_errors(self, name: str) -> Errors:
        (card, rig, real), (*_, synthetic), (*_, held) = self.footage
        parts = [[real], [synthetic], [real, synthetic], [real]][POLICIES.index(name)]
        if name == POLICIES[-1]:
            card = card.model_copy(update={"views": {}, "calibrations": {}})
        weights = np.array([1 / sum(len(one.state) for one in part) for part in parts for _ in part])
        episodes, sizes = [one for part in parts for one in part], vars(self.options)
        with self.reporter.stage(name) as progress:
            policy = train_image_policy(
                card,
                rig,
                episodes,
                weights,
                steps=sizes["steps"],
                threads=sizes["workers"],
                progress=progress,
            )
        errors = []
        for one in held:
            rows = list(range(0, len(one.state), round(_EVERY * card.fps)))
            found = policy.predict(rig, one.state, {key: own[rows] for key, own in one.frames.items()}, rows)
            errors.append(self.in_joints(found, one.action[rows_ahead(len(one.action), card.chunk)[rows]]))
        return {name: np.array(errors)}

    def still_errors(self) -> np.ndarray:
        """Of chunks in which the joints stay where they are."""
        columns, fps, errors = self.job.joint_map(self.rig), self.job.schema.fps, []
        for one in map(columns.to_rig, self.reference.scoring.episodes):
            rows = rows_ahead(len(one), round(CHUNK * fps))[:: round(_EVERY * fps)]
            errors.append(self.in_joints(one.state[rows[:, :1]], one.action[rows]))
        return np.array(errors)

    def reading_errors(self) -> Errors:
        clips, held = open_clip_renderer([self.run.folder]), self.reference.scoring.episodes
        model = train_actions(clips, threads=self.options.workers, reporter=self.reporter)
        shown = [one.action for one in self.reference.fitting.episodes]
        return {
            MEAN: np.array([self.error(mean_trajectory(shown, len(one)), one.action) for one in held]),
            "read from video": np.array([self.error(model.infer(o.videos).actions, o.action) for o in held]),
        }


def report(title: str, errors: Errors, baseline: str) -> None:
    print(f"{title}, in {len(errors[baseline])} held-out episodes (95% interval)")
    for name, own in errors.items():
        both = np.column_stack([own[:, 0], errors[baseline][:, 0]])
        ratio = with_interval(lambda each: each[:, 0].mean() / each[:, 1].mean(), both, places=2)
        arms, grippers = (with_interval(np.mean, column, places=2) for column in own.T)
        print(f"  {name}: arms {arms} degrees, or {ratio} times the first; grippers {grippers}%")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("out", type=Path)
    parser.add_argument("--episodes", type=int, default=60)
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--folds", type=int, nargs="+", choices=[0, 1], default=[0, 1])
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    chunks, read = defaultdict(list), defaultdict(list)
    for number in options.folds:
        source = exchanged(options.dataset, options.out / "exchanged") if number else options.dataset
        fold = Fold(source, folder := options.out / f"fold-{number}", options)
        for k, name in enumerate(POLICIES):
            chunks[name] += [kept(folder / f"policy-{k}-{options.steps}.npz", fold.policy_errors, name)[name]]
        chunks["no policy: the joints stay still"].append(fold.still_errors())
        for name, errors in kept(folder / "actions.npz", fold.reading_errors).items():
            read[name].append(errors)
    report("Error of the image policy's chunks", {n: np.vstack(each) for n, each in chunks.items()}, REAL)
    report("Error of a whole episode's actions", {n: np.vstack(each) for n, each in read.items()}, MEAN)


if __name__ == "__main__":
    main()
