"""`attempts.csv`: every attempt's verdict beside its descriptors, and reading it back for the report."""

import csv
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from foldline.alignment.descriptors.object_state import HOLDING, REST
from foldline.alignment.descriptors.table import Descriptor, Descriptors
from foldline.alignment.evidence import ACCEPTED, Attempts, Effect, Generator
from foldline.datasets import Episode, write_csv
from foldline.datasets.csv import unguarded
from foldline.errors import BadInput
from foldline.jobs.describing import describe_on_rig
from foldline.jobs.job import Job
from foldline.jobs.parameters import STEERING_STEPS, kind_of, recipe_parameters
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.runs.attempt import load_attempt, load_rollout, motion_episode, object_arrays
from foldline.jobs.runs.plan import Plan
from foldline.jobs.runs.run import Run
from foldline.jobs.runs.summary import SummaryWriter
from foldline.sim1.rigs import describe_rig
from foldline.sim1.tabletop import Shape
from foldline.sim1.tasks import REASONS, load_task, task_names

_PACE = {"duration": 1.0, "time_*": 1.0, "hold_time": 1.0, "peak_*_speed": -1.0, "jerkiness": -1.0}
# A plan does not record what the motion drew, and a range that is fixed shows no slope. These stand in.
_POWERS = {
    "motion.duration": _PACE,
    "motion.demos.slowness": _PACE,
    "motion.lift": {"*_lift_height": 1.0},
    "motion.opening": {"*_gripper_opening": 1.0},
}
_SIZE = ("object_start_length", "object_start_width", "object_start_area")
_LAYS_OUT = {
    "scene.x": ("object_start_x",),
    "scene.y": ("object_start_y",),
    "scene.yaw_deg": ("object_start_angle",),
    "scene.width": _SIZE,
    "scene.length": _SIZE,
    "scene.waviness_deg": _SIZE,
}
_ADDS_TO = {
    "scene.x": "object_start_x",
    "scene.y": "object_start_y",
    "motion.arm_delay": "delay_between_grasps",
    "sensors.command_delay": "command_lag",
    "sensors.encoder_step_deg": "encoder_step",
    "sensors.encoder_noise_deg": "encoder_noise",
}


_MOST = 3000
"""Attempts that the report examines. They are independent draws, so the first are a fair sample."""


def generator_of(recipe: Recipe, shape: Shape) -> Generator:
    """Materials are left out: they are measured with `foldline calibrate`, not fitted to the arms' motion."""
    every = recipe_parameters(recipe, shape)
    advised = tuple(parameter for parameter in every if parameter.enabled and kind_of(parameter) != "physics")
    cameras, usual = recipe.cameras or {}, describe_rig(recipe.rig).recording
    return Generator(
        parameters=advised,
        effects=tuple(_effect(parameter.key) for parameter in advised),
        scripted=recipe.motion.source == "script",
        follows=bool(recipe.reference.twin)
        or (
            not recipe.setup.base
            and recipe.task in task_names()
            and load_task(recipe.task).locate is not None
        ),
        twins_grasps=_twins_grasps(recipe),
        camera_parameters=tuple(
            replace(one, key=f"sensors.cameras.{camera}.{name}", span=getattr(faults, name) or (0, 0))
            for camera in cameras
            if (faults := recipe.sensors.of_camera(camera))
            for one in every
            if one.key == f"sensors.camera.{(name := one.key.rpartition('.')[2])}"
        ),
        camera_sides={
            name: math.sqrt((one.height or usual.height) * (one.width or usual.width))
            for name, one in cameras.items()
        },
    )


def _twins_grasps(recipe: Recipe) -> tuple[str, ...]:
    demos = recipe.motion.demos
    wanted = {
        "motion.source=demos": recipe.motion.source == "demos",
        "motion.demos.grasps=twin": demos.grasps == "twin",
    }
    return (
        tuple(each for each in wanted if not wanted[each]) if recipe.reference.twin and not demos.path else ()
    )


def drawn_by(plan: Plan, key: str) -> float:
    """What an attempt drew from a range, or NaN if its plan does not say. Cameras give their mean."""
    section, _, name = key.rpartition(".")
    sections: dict[str, list[object]] = {
        "scene": [plan.tabletop],
        "cloth": [plan.tabletop.material],
        "rope": [plan.tabletop.material],
        "motion.demos": [plan],
        "look": [plan.look],
        "sensors": [plan.sensors],
        "sensors.camera": list(plan.sensors.cameras.values()),
    }
    values = [getattr(holder, name, None) for holder in sections.get(section, [])]
    numbers = [value for value in values if isinstance(value, float)]
    return sum(numbers) / len(numbers) if numbers else np.nan


def _effect(key: str) -> Effect:
    return Effect(
        visual=key.startswith(("look.", "sensors.camera.")),
        powers=_POWERS.get(key, {}),
        adds_to=_ADDS_TO.get(key, ""),
        averaged=key == "motion.demos.slowness",
        scatters=key in ("motion.demos.variety", "motion.demos.displacement"),
        lays_out=_LAYS_OUT.get(key, ()),
        margin=2 * STEERING_STEPS[key] if key in _LAYS_OUT else 0.0,
    )


def list_attempts(job: Job, run: Run, count: int, out: Path) -> None:
    """Write the table in the folder `out`, holding one attempt's states at a time."""
    verdicts: dict[int, str] = {}

    def episodes() -> Iterator[Episode]:
        for index in range(count):
            attempt = load_attempt(run.attempt(index))
            if not attempt.error:
                verdicts[index], rollout = attempt.rejected or ACCEPTED, load_rollout(run.attempt(index))
                side = object_arrays(attempt.plan, rollout)
                side |= {REST: attempt.plan.tabletop.body.rest, HOLDING: rollout.holding}
                yield replace(motion_episode(attempt.plan, rollout, job.schema.fps), side=side)

    table = describe_on_rig(episodes(), job.recipe.bare_rig())
    rows = (
        [index, verdict, *("" if np.isnan(v) else v for v in values.tolist())]
        for (index, verdict), values in zip(verdicts.items(), table.values, strict=True)
    )
    header = ["episode", "verdict", *(column.header for column in table.columns)]
    write_csv(out / run.attempts_table.name, header, rows)


def read_attempts_table(run: Run, most: int | None = None) -> tuple[Descriptors, tuple[str, ...]]:
    """The descriptors and the verdicts of the first `most` attempts, or of all."""
    try:
        with run.attempts_table.open(encoding="utf-8-sig", newline="") as file:
            header, *rows = islice(csv.reader(file), most and most + 1)
        indices, verdicts = [int(row[0]) for row in rows], tuple(unguarded(row[1]) for row in rows)
        values = np.array([[float(cell or "nan") for cell in row[2:]] for row in rows])
        values = values.reshape(len(rows), len(header) - 2)
    except (OSError, ValueError, IndexError, csv.Error) as error:
        raise BadInput(
            f"{run.attempts_table} is missing or has been changed. "
            "Move it away, and run `foldline generate` again to write it."
        ) from error
    seed = run.recipe().seed
    table = Descriptors(
        episodes=tuple(map(str, indices)),
        groups=tuple(f"rollout {seed}-{index}" for index in indices),
        columns=tuple(Descriptor.from_header(unguarded(name)) for name in header[2:]),
        values=values,
    )
    return table, verdicts


def read_attempts(run: Run) -> Attempts:
    """The table, with what each attempt drew. Attempts whose folders were deleted give only descriptors."""
    table, verdicts = read_attempts_table(run, _MOST)
    recipe, summary = run.recipe(), SummaryWriter(run.summary_file).summary
    ranges = recipe_parameters(recipe, shape_of(run))
    drawn = np.full((len(table), len(ranges)), np.nan)
    for row, index in enumerate(map(int, table.episodes)):
        if run.attempt(index).is_dir():
            plan = load_attempt(run.attempt(index)).plan
            drawn[row] = [drawn_by(plan, parameter.key) for parameter in ranges]
    keys = tuple(
        Descriptor(name=parameter.key, family=kind_of(parameter), unit=parameter.unit) for parameter in ranges
    )
    return Attempts(
        counts={ACCEPTED: summary.accepted, **summary.rejected} if summary.attempted else Counter(verdicts),
        meanings=REASONS,
        verdicts=verdicts,
        descriptors=table,
        drawn=replace(table, columns=keys, values=drawn),
        sources={name: (each.attempted, each.accepted) for name, each in summary.sources.items()},
    )


def shape_of(run: Run) -> Shape:
    """What its task handles, without running a user's task file. With no attempt to ask, a towel."""
    return load_attempt(run.attempt(0)).plan.tabletop.shape if run.attempt(0).is_dir() else "towel"
