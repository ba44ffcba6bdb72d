"""A job's ranges as a flat list, for whatever moves them: steering and the stress sweep."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import reduce
from typing import Any, Literal, get_args

from foldline.jobs.job import Job
from foldline.jobs.recipes.reader import changed
from foldline.jobs.recipes.recipe import Recipe
from foldline.parameters import Parameter
from foldline.settings import Limits, Settings
from foldline.sim1.tabletop import Shape

Kind = Literal["scene", "physics", "motion", "look", "sensors"]
_KINDS: dict[str, Kind] = {
    "scene": "scene",
    "cloth": "physics",
    "rope": "physics",
    "motion": "motion",
    "look": "look",
    "sensors": "sensors",
}

# These span decades from one material to the next, so they move by factors.
_SCALING = {"density", "weft", "warp", "shear", "bending", "stretch", "twist", "stuck_bending"}


# The least change that is worth trying. Where the recipe's own range is wider, that is taken.
STEERING_STEPS = {
    "scene.width": 0.04,
    "scene.length": 0.04,
    "scene.x": 0.04,
    "scene.y": 0.04,
    "scene.yaw_deg": 10,
    "scene.waviness_deg": 10,
    "motion.duration": 2,
    "motion.lift": 0.15,
    "motion.hover": 0.03,
    "motion.opening": 0.015,
    "motion.pitch_deg": 10,
    "motion.sway": 0.015,
    "motion.arm_delay": 0.1,
    "motion.start_spread_deg": 3,
    "motion.demos.slowness": 0.25,
    "motion.demos.waiting": 0.3,
    "sensors.command_delay": 0.06,
    "sensors.backlash_deg": 0.5,
    "sensors.encoder_step_deg": 0.1,
    "sensors.encoder_noise_deg": 0.05,
    "sensors.encoder_offset_deg": 2,
    "look.pattern_size": 0.02,
    "look.light_elevation_deg": 15,
    "look.light_strength": 0.2,
    "look.ambient": 0.15,
    "look.light_warmth": 0.5,
}
CAMERA_STEPS = {"exposure": 0.4, "white_balance": 0.3, "defocus": 0.6, "noise": 3, "dropped": 0.06}


def job_parameters(job: Job) -> list[Parameter]:
    """The ranges that this job's attempts draw from, less those that its task or motion never reads."""
    return recipe_parameters(job.recipe, job.task.shape)


def recipe_parameters(recipe: Recipe, shape: Shape) -> list[Parameter]:
    """The same of a resolved recipe, without loading its task."""
    rope = shape == "rope"
    unread = {"scene.length" if rope else "scene.waviness_deg"}
    found = [
        *_ranges(recipe, "scene"),
        *_material(recipe, "rope" if rope else "cloth"),
        *(
            parameter
            for parameter in _ranges(recipe, "motion")
            if recipe.motion.source == "script"
            or parameter.key in ("motion.start_spread_deg", "motion.undershoot")
        ),
        *(_ranges(recipe, "motion.demos") if recipe.motion.source == "demos" else ()),
        *_ranges(recipe, "sensors"),
    ]
    if recipe.cameras:
        found += [*_ranges(recipe, "look"), *_ranges(recipe, "sensors.camera")]
    return [parameter for parameter in found if parameter.key not in unread]


def kind_of(parameter: Parameter) -> Kind:
    """What one of a recipe's parameters varies."""
    return _KINDS[parameter.key.partition(".")[0]]


def with_ranges(job: Job, values: Mapping[str, float | tuple[float, float]]) -> Job:
    """The job with these keys fixed at a value, or given another range.

    An attempt takes as many random numbers either way, so its other draws stay as they were.
    """
    changes = [
        f"{key}={[float(end) for end in value] if isinstance(value, tuple) else float(value)}"
        for key, value in values.items()
    ]
    return replace(job, recipe=changed(job.recipe, changes, "A moved range"))


def _ranges(recipe: Recipe, path: str) -> Iterator[Parameter]:
    section: Settings = reduce(getattr, path.split("."), recipe)
    for name, field in type(section).model_fields.items():
        if limits := next(_limits_in([*field.metadata, field.annotation]), None):
            span = getattr(section, name)
            yield Parameter(
                key=f"{path}.{name}",
                span=span or (0, 0),
                limits=(limits.low, limits.high),
                unit=limits.unit,
                enabled=span is not None,
            )


def _limits_in(annotations: Any) -> Iterator[Limits]:
    for annotation in annotations:
        if isinstance(getattr(annotation, "func", None), Limits):
            yield annotation.func
        else:
            yield from _limits_in(get_args(annotation))


def _material(recipe: Recipe, path: str) -> Iterator[Parameter]:
    section = getattr(recipe, path)
    for name, field in section.model.model_fields.items():
        if name != "kind":
            span, (low, high) = getattr(section, name), field.metadata
            scaling = name in _SCALING and span[0] > 0
            yield Parameter(key=f"{path}.{name}", span=span, limits=(low.ge, high.le), scaling=scaling)


def fixed_keys(recipe: Recipe) -> tuple[str, ...]:
    if recipe.motion.source == "demos" and not recipe.motion.demos.path:
        # The critics hold the very episodes that are being followed, and would ask for copies of them.
        return (*recipe.alignment.fixed, "motion.demos.slowness", "motion.start_spread_deg")
    return recipe.alignment.fixed


def is_named(key: str, names: tuple[str, ...]) -> bool:
    """Whether `names` has the key, or a section that it is in."""
    return any(f"{key}.".startswith(f"{name}.") for name in names)
