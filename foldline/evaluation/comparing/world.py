"""The target world: the recipe's robot and task, with settings that the generator is never told."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from foldline.evaluation.comparing.habits import Habits
from foldline.jobs.job import Job
from foldline.jobs.parameters import job_parameters, kind_of, with_ranges
from foldline.jobs.recipes.reader import changed
from foldline.jobs.runs.plan import plan_attempt
from foldline.parameters import Parameter
from foldline.sim1.render.look import ANYTHING
from foldline.sim1.tasks import Task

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
_OCCLUDED = {
    "sensors.command_delay": (0.35, 0.45),
    "sensors.keypoints.lost": (0.7, 0.8),
    "sensors.keypoints.latency": (0.6, 0.85),
}
"""In their place, for a world in which a policy needs a memory."""
_CAMERA_FAULTS = {
    "latency": (0.03, 0.2),
    "dropped": (0, 0.05),
    "exposure": (-0.4, 0.4),
    "white_balance": (-0.3, 0.3),
    "contrast": (-0.2, 0.2),
    "defocus": (0.3, 0.9),
    "noise": (1, 4),
    "jpeg_quality": (65, 90),
}
# People lean on the table as they grasp, which gives their policies a margin too.
_PRESSING = (0.002, 0.004)  # m
_STEADY = np.array([0.9, 1.1])  # A lab has one towel and one robot, which vary little from day to day.

RANDOMISED = (
    *(f"look.{key}={list(choices)}" for key, choices in ANYTHING.items() if key != "clutter"),
    "look.fixed_cameras={orbit_deg = [-25, 25], shift = [0, 0.1], turn_deg = [0, 4], fovy_deg = [-5, 5]}",
    "look.wrist_cameras={shift = [0, 0.015], turn_deg = [0, 8], fovy_deg = [-5, 5]}",
    *(f"{key}={list(span)}" for key, span in _FAULTS.items() if "keypoints" not in key),
    *(f"sensors.camera.{key}={list(span)}" for key, span in _CAMERA_FAULTS.items()),
)
"""Generic domain randomisation. A filmed world is one draw from it, which favours it as a baseline."""

Span = tuple[float, float]


def hidden_ranges(job: Job, occluded: bool = False) -> dict[str, Span]:
    """By recipe key, the ranges of the world that the job's seed draws."""
    rng = np.random.default_rng([job.recipe.seed, _OWN_SEED])
    ranges = {parameter.key: span for parameter in job_parameters(job) for span in _hidden(parameter, rng)}
    faults = _FAULTS | (_OCCLUDED if occluded else {})
    ranges |= {key: rng.uniform(*bounds) * _STEADY for key, bounds in faults.items()}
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


def target_of(job: Job, demonstrations: int, occluded: bool = False) -> Job:
    """The job that records the world's demonstrations. It runs on whichever solver `job` does not."""
    own = [
        f"episodes={demonstrations}",
        "motion.undershoot=0",
        f"seed={job.recipe.seed ^ _OWN_SEED}",
        f"solver={'mesh' if job.recipe.solver == 'mpm' else 'mpm'}",
    ]
    return with_ranges(
        replace(job, recipe=changed(job.recipe, own, "The target world")), hidden_ranges(job, occluded)
    )


@dataclass(frozen=True, kw_only=True)
class Operated(Job):
    """A job whose script is performed by an operator."""

    habits: Habits

    @property
    def task(self) -> Task:
        task = super().task
        assert task.script
        return replace(task, script=partial(self.habits.perform, task.script))


def filmed_ranges(job: Job) -> dict[str, Span]:
    """`hidden_ranges`, for a world that has one object and its own cameras' faults."""
    ranges = {key: span for key, span in hidden_ranges(job).items() if "keypoints" not in key}
    rng = np.random.default_rng([job.recipe.seed, _OWN_SEED, 1])
    fixed = {key: sum(ranges[key]) / 2 for key in ranges.keys() & {"scene.width", "scene.length"}}
    for name in job.recipe.cameras or ():
        fixed |= {f"sensors.cameras.{name}.{key}": rng.uniform(*span) for key, span in _CAMERA_FAULTS.items()}
    return ranges | {key: (float(f"{value:.3g}"),) * 2 for key, value in fixed.items()}


def filmed_target_of(job: Job, demonstrations: int) -> Job:
    """`target_of`, with a look, a light, cameras and an operator of its own."""
    target = with_ranges(target_of(job, demonstrations), filmed_ranges(job))
    look = plan_attempt(
        replace(target, recipe=changed(target.recipe, RANDOMISED, "The target world")), 0
    ).look
    habits = Habits.draw(rng := np.random.default_rng([job.recipe.seed, _OWN_SEED, 2]))
    own = ["sensors.vary_colour=false", f"motion.press_depth={rng.uniform(*_PRESSING):.4f}"]
    steady = changed(target.recipe, own, "The target world")
    return Operated(**vars(replace(target, recipe=steady, look=look)), habits=habits)
