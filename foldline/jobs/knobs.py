"""A job's ranges as a flat list, for whatever moves them: steering and the stress sweep."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Literal, get_args

from foldline.jobs.job import Job
from foldline.jobs.recipes.reading import changed
from foldline.jobs.recipes.recipe import Recipe
from foldline.settings import Limits, Settings
from foldline.sim1.tabletop import Shape

Kind = Literal["scene", "physics", "motion", "look", "sensors"]

# These span decades from one material to the next, so they move by factors.
_SCALING = {"density", "weft", "warp", "shear", "bending", "stretch", "twist", "stuck_bending"}


@dataclass(frozen=True, kw_only=True)
class Knob:
    """One range in a recipe."""

    key: str
    """As for `--set`."""
    kind: Kind
    span: tuple[float, float] | None
    """What the recipe gives. None where it leaves the effect off."""
    limits: Limits
    """What a recipe may give."""
    scaling: bool = False
    """Whether factors suit it better than differences."""


def knobs(job: Job) -> list[Knob]:
    """The ranges that this job's attempts draw from, less those that its task or motion never reads."""
    return knobs_of(job.recipe, job.task.shape)


def knobs_of(recipe: Recipe, shape: Shape) -> list[Knob]:
    """The same of a resolved recipe, without loading its task."""
    rope = shape == "rope"
    unread = {"scene.length" if rope else "scene.waviness_deg"}
    found = [
        *_ranges(recipe, "scene", "scene"),
        *_material(recipe, "rope" if rope else "cloth"),
        *(
            knob
            for knob in _ranges(recipe, "motion", "motion")
            if recipe.motion.source == "script"
            or knob.key in ("motion.start_spread_deg", "motion.undershoot")
        ),
        *(_ranges(recipe, "motion.demos", "motion") if recipe.motion.source == "demos" else ()),
        *_ranges(recipe, "sensors", "sensors"),
    ]
    if recipe.cameras:
        found += [*_ranges(recipe, "look", "look"), *_ranges(recipe, "sensors.camera", "sensors")]
    return [knob for knob in found if knob.key not in unread]


def turned(job: Job, values: Mapping[str, float | tuple[float, float]]) -> Job:
    """The job with these keys fixed at a value, or given another range.

    An attempt takes as many random numbers either way, so its other draws stay as they were.
    """
    changes = [
        f"{key}={[float(end) for end in value] if isinstance(value, tuple) else float(value)}"
        for key, value in values.items()
    ]
    return replace(job, recipe=changed(job.recipe, changes, "A moved range"))


def _ranges(recipe: Recipe, path: str, kind: Kind) -> Iterator[Knob]:
    section: Settings = reduce(getattr, path.split("."), recipe)
    for name, field in type(section).model_fields.items():
        if limits := next(_limits_in([*field.metadata, field.annotation]), None):
            yield Knob(key=f"{path}.{name}", kind=kind, span=getattr(section, name), limits=limits)


def _limits_in(annotations: Any) -> Iterator[Limits]:
    for annotation in annotations:
        if isinstance(getattr(annotation, "func", None), Limits):
            yield annotation.func
        else:
            yield from _limits_in(get_args(annotation))


def _material(recipe: Recipe, path: str) -> Iterator[Knob]:
    section = getattr(recipe, path)
    for name, field in section.model.model_fields.items():
        if name != "kind":
            span, (low, high) = getattr(section, name), field.metadata
            limits, scaling = Limits(low.ge, high.le), name in _SCALING and span[0] > 0
            yield Knob(key=f"{path}.{name}", kind="physics", span=span, limits=limits, scaling=scaling)
