"""The target world: the recipe's robot and task, with settings that the generator is never told."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from foldline.datasets import open_dataset, write_lerobot
from foldline.jobs.job import Job
from foldline.jobs.parameters import job_parameters, kind_of, with_ranges
from foldline.jobs.recipes.reader import changed
from foldline.jobs.runs.run import Run
from foldline.parameters import Parameter
from foldline.sim1.sensors.keypoints import POINTS

_OWN_SEED = 2**60  # So that the world shares no random number with the generator
_SHIFT, _WIDTH = 0.35, (0.3, 0.5)  # Of the recipe's range: how far a layout's middle moves, and its own width
_STYLE_SHIFT, _STYLE_WIDTH = 0.5, (0.4, 1.0)  # The same for how the operator moves
_FACTORS = {"diameter": 1.25, "table_friction": 1.4, "finger_friction": 1.4}
_OTHER_FACTORS = 2.0  # The most by which a stiffness or a density differs
_FAULTS = {
    "sensors.command_delay": (0.04, 0.15),
    "sensors.backlash_deg": (0.1, 0.6),
    "sensors.encoder_step_deg": (0.05, 0.1),
    "sensors.encoder_noise_deg": (0.02, 0.1),
    "sensors.keypoints.noise": (0.0015, 0.004),
    "sensors.keypoints.lost": (0.03, 0.15),
    "sensors.keypoints.latency": (0.05, 0.25),
}
_STEADY = np.array([0.9, 1.1])  # A lab has one towel and one robot, which vary little from day to day.

Span = tuple[float, float]


def hidden_ranges(job: Job) -> dict[str, Span]:
    """By recipe key, the ranges of the world that the job's seed draws."""
    rng = np.random.default_rng([job.recipe.seed, _OWN_SEED])
    ranges = {parameter.key: span for parameter in job_parameters(job) for span in _hidden(parameter, rng)}
    ranges |= {key: rng.uniform(*bounds) * _STEADY for key, bounds in _FAULTS.items()}
    return {key: (float(f"{low:.4g}"), float(f"{high:.4g}")) for key, (low, high) in ranges.items()}


def _hidden(parameter: Parameter, rng: np.random.Generator) -> Iterator[np.ndarray]:
    if (
        not parameter.enabled
        or parameter.key == "motion.undershoot"
        or kind_of(parameter) not in ("scene", "motion", "physics")
    ):
        return
    middle, width, name = np.mean(parameter.span), np.ptp(parameter.span), parameter.key.rpartition(".")[2]
    if kind_of(parameter) != "physics":
        shift, share = (_SHIFT, _WIDTH) if kind_of(parameter) == "scene" else (_STYLE_SHIFT, _STYLE_WIDTH)
        ends = middle + width * (rng.uniform(-shift, shift) + rng.uniform(*share) * np.array([-0.5, 0.5]))
    elif parameter.scaling or name in _FACTORS:
        ends = middle * _FACTORS.get(name, _OTHER_FACTORS) ** rng.uniform(-1, 1) * _STEADY
    else:
        return
    yield ends.clip(*parameter.limits)


def target_of(job: Job, demonstrations: int) -> Job:
    """The job that records the world's demonstrations. It runs on whichever solver `job` does not."""
    own = [
        f"episodes={demonstrations}",
        "motion.undershoot=0",
        f"seed={job.recipe.seed ^ _OWN_SEED}",
        f"solver={'mesh' if job.recipe.solver == 'mpm' else 'mpm'}",
    ]
    return with_ranges(replace(job, recipe=changed(job.recipe, own, "The target world")), hidden_ranges(job))


def hand_over(run: Run, out: Path) -> None:
    """Write the run's episodes as a lab's own dataset: joints, actions and keypoints, and no settings."""
    dataset = open_dataset(run.dataset)
    episodes = (
        replace(episode, side={POINTS: episode.side[POINTS]}, group=None, provenance={"simulated": True})
        for episode in dataset.episodes
    )
    write_lerobot(out, dataset.schema, episodes)
