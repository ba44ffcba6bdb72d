"""How near motion from demonstrations, and scripted motion, come to real episodes that were set aside.

python -m scripts.check_real_fold DATASET [--episodes N] [--scripted N]
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist, pdist

from foldline.alignment.descriptors.table import UMBRELLAS
from foldline.datasets import Episode
from foldline.jobs.attempts.simulate import run_attempts
from foldline.jobs.describing import describe_on_rig
from foldline.jobs.job import Job
from foldline.jobs.recipes.reader import read_recipe
from foldline.jobs.resolve import resolve
from foldline.jobs.runs.attempt import motion_episode
from foldline.real2sim.reference import Reference, subset
from foldline.sim1.rigs import Rig

RECIPE = Path(__file__).parents[1] / "examples/real_fold.toml"


def accepted(job: Job, count: int) -> list[Episode]:
    """The first `count`, of at most five times as many attempts."""
    episodes, verdicts = [], Counter[str]()
    while len(episodes) < count and verdicts.total() < 5 * count:
        ((plan, rejected, rollout),) = run_attempts(job, [verdicts.total()])
        verdicts[rejected or "accepted"] += 1
        episodes += [] if rejected else [motion_episode(plan, rollout, job.schema.fps)]
    print(
        f"{job.recipe.motion.source}: {verdicts.total()} attempts, {dict(verdicts.most_common())}", flush=True
    )
    return episodes


def motion(episodes: list[Episode], rig: Rig) -> np.ndarray:
    table = describe_on_rig(episodes, rig)
    return table.values[:, [column.family in UMBRELLAS["motion"] for column in table.columns]]


def courses(episodes: list[Episode], rig: Rig) -> np.ndarray:
    """Each one's arm joints at 100 even shares of its length, scaled so that distances are RMS degrees."""
    rows = [e.state[np.linspace(0, len(e) - 1, 100).astype(int)] for e in episodes]
    angles = np.degrees(np.delete(rows, rig.grippers, axis=2)).reshape(len(rows), -1)
    return angles / np.sqrt(angles.shape[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--episodes", type=int, default=200)
    parser.add_argument("--scripted", type=int, default=40)
    options = parser.parse_args()
    recipe = read_recipe(RECIPE, [f"reference.path={options.dataset}"])
    reference, rig = Reference.open(recipe.reference.path, recipe.reference), Rig(recipe.rig, recipe.setup)
    job, split = resolve(recipe, reference)[0], reference.split
    fitting, scoring = (
        [job.joint_map(rig).to_rig(episode) for episode in subset(reference.dataset, names).episodes]
        for names in (split.fitting, split.scoring)
    )
    # The demonstrations put the cloth's near corners almost at the bases.
    usual = ["motion.source=script", "scene={}", "cloth={vertices = 21}"]
    scripted = resolve(read_recipe(RECIPE, [f"reference.path={options.dataset}", *usual]), reference)[0]
    sets = {
        "real": fitting,
        "script": accepted(scripted, options.scripted),
        "demos": accepted(job, options.episodes),
    }

    tables, goal = {name: motion(episodes, rig) for name, episodes in sets.items()}, motion(scoring, rig)
    spread = np.vstack([tables["real"], goal]).std(axis=0, ddof=1)
    usable = np.isfinite(np.vstack([*tables.values(), goal])).all(axis=0) & (spread > 0)
    print(
        f"Energy distance to {len(goal)} scoring episodes, on {usable.sum()} descriptors in real deviations"
    )
    for name, table in tables.items():
        a, b = (each[:, usable] / spread[usable] for each in (table, goal))
        print(f"  {name}: {2 * cdist(a, b).mean() - pdist(a).mean() - pdist(b).mean():.2f}")
    for name, episodes in (("demos", sets["demos"]), ("scoring", scoring)):
        nearest = cdist(courses(episodes, rig), courses(fitting, rig)).min(axis=1)
        print(f"Nearest source, {name}: median {np.median(nearest):.1f}°, least {nearest.min():.1f}")


if __name__ == "__main__":
    main()
