"""Simulated episodes in the form of a lab's own recordings, with nothing that tells how they were made."""

import tempfile
from dataclasses import replace
from pathlib import Path

from foldline.datasets import open_dataset, write_lerobot
from foldline.jobs.attempts.workers import worker_pool
from foldline.jobs.generation.stages import make_plain_run
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.resolve import resolve
from foldline.jobs.runs.plan import plan_attempt
from foldline.jobs.runs.run import Run
from foldline.reporter import Reporter
from foldline.sim1.sensors.keypoints import POINTS


def simulate_recordings(recipe: Recipe, out: Path, reporter: Reporter) -> None:
    """The recipe's episodes, all in its first attempt's look."""
    job = resolve(recipe, None)[0]
    job = replace(job, look=plan_attempt(job, 0).look)
    with (
        tempfile.TemporaryDirectory(prefix="foldline-") as scratch,
        worker_pool(None, None, reporter) as pool,
    ):
        hand_over(make_plain_run(job, Path(scratch), pool, reporter, "record"), out)


def hand_over(run: Run, out: Path) -> None:
    """Write the run's episodes as a lab's own dataset: joints, actions, and video or keypoints."""
    dataset = open_dataset(run.dataset)
    episodes = (
        replace(
            episode,
            side={key: episode.side[key] for key in episode.side if key == POINTS},
            group=None,
            provenance={"simulated": True},
        )
        for episode in dataset.episodes
    )
    write_lerobot(out, dataset.schema, episodes)
