"""A recipe's ranges as the report's advice sees them, and what each attempt drew from them."""

import numpy as np

from foldline.alignment.evidence import Effect, Generator
from foldline.jobs.generating.plan import Plan
from foldline.jobs.parameters import kind_of, recipe_parameters
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.steering.controls import is_steered
from foldline.sim1.tabletop import Shape
from foldline.sim1.tasks import load_task, task_names

_PACE = {"duration": 1.0, "time_*": 1.0, "hold_time": 1.0, "peak_*_speed": -1.0, "jerkiness": -1.0}
# A plan does not record what the motion drew, and a range that is fixed shows no slope. These stand in.
_POWERS = {
    "motion.duration": _PACE,
    "motion.demos.slowness": _PACE,
    "motion.lift": {"*_lift_height": 1.0},
    "motion.opening": {"*_gripper_opening": 1.0},
}
_ADDS_TO = {
    "motion.arm_delay": "delay_between_grasps",
    "sensors.command_delay": "command_lag",
    "sensors.encoder_step_deg": "encoder_step",
    "sensors.encoder_noise_deg": "encoder_noise",
}


def generator_of(recipe: Recipe, shape: Shape) -> Generator:
    """Materials are left out: they are measured with `foldline calibrate`, not fitted to the arms' motion."""
    every = recipe_parameters(recipe, shape)
    advised = tuple(parameter for parameter in every if parameter.enabled and kind_of(parameter) != "physics")
    return Generator(
        parameters=advised,
        effects=tuple(_effect(parameter.key) for parameter in advised),
        scripted=recipe.motion.source == "script",
        follows=recipe.task in task_names() and load_task(recipe.task).locate is not None,
        steered=frozenset(parameter.key for parameter in every if is_steered(parameter.key, recipe)),
    )


def drawn_by(plan: Plan, key: str) -> float:
    """What an attempt drew from a range, or NaN if its plan does not say. Cameras give their mean."""
    section, _, name = key.rpartition(".")
    sections: dict[str, list[object]] = {
        "scene": [plan.tabletop],
        "cloth": [plan.tabletop.material],
        "rope": [plan.tabletop.material],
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
    )
