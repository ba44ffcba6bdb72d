"""Which of a recipe's keys steering may move, and how a `Setting` is written back as those keys."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from foldline.alignment.descriptors.table import Descriptor
from foldline.alignment.steering.record import Value
from foldline.alignment.steering.space import Dimension, Setting, Space, Switch
from foldline.errors import BadInput, unknown_name
from foldline.jobs.job import Job
from foldline.jobs.parameters import job_parameters, kind_of
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.steering.colours import AXES, box_of, palette_in
from foldline.parameters import Parameter
from foldline.sim1.render import draw_look

Path = tuple[str, ...]
"""A key's parts. A camera's name may have a dot in it."""

PALETTES = {f"look.{part}_colours": f"{part}_colour" for part in ("fabric", "table", "background")}
CHOICES = {"look.fabric": "fabric", "look.table": "table"}
"""Each with the field of a `Look` that is drawn from it."""

# The least change that is worth trying. Where the recipe's own range is wider, that is taken.
_STEPS = {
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
_CAMERA_STEPS = {"exposure": 0.4, "white_balance": 0.3, "defocus": 0.6, "noise": 3, "dropped": 0.06}
_COLOUR_STEP = 0.15
_COLOURS = 16


class Controls:
    """A job's steerable keys. Materials are left to `calibrate`: joints and pictures say little of them."""

    def __init__(self, job: Job) -> None:
        self.recipe, every = job.recipe, {parameter.key: parameter for parameter in job_parameters(job)}
        self.paths: dict[str, Path] = {}
        """By key."""
        dimensions = [*self._ranges(every), *self._camera_ranges(every), *self._colours(job)]
        switches = list(self._choices())
        _check_names(self.recipe, self.paths)
        fixed = _fixed(self.recipe)
        self.space = Space(
            tuple(dimension for dimension in dimensions if not is_named(key_of(dimension.name), fixed)),
            tuple(switch for switch in switches if not is_named(switch.name, fixed)),
        )

    @property
    def ranges(self) -> dict[str, Path]:
        """The keys that are ranges."""
        return {key: path for key, path in self.paths.items() if key not in PALETTES and key not in CHOICES}

    def given(self, key: str) -> Value:
        """What the recipe has for a key."""
        *sections, last = self.paths[key]
        if sections[:2] == ["sensors", "cameras"]:
            return getattr(self.recipe.sensors.of_camera(sections[2]), last) or ()
        return getattr(reduce(getattr, sections, self.recipe), last) or ()

    def changes(self, setting: Setting, *, one_colour: int | None = None) -> dict[str, Value]:
        """By key, where a setting differs from the recipe. `one_colour` seeds a palette of just one."""
        changes: dict[str, Value] = {}
        names = [dimension.name for dimension in self.space.dimensions]
        for dimension, span in zip(self.space.dimensions, setting.spans, strict=True):
            key = key_of(dimension.name)
            if tuple(span) == dimension.parameter.span or key in changes:
                continue
            if key in PALETTES:
                box = setting.spans[[names.index(f"{key}:{axis}") for axis in AXES]]
                seed = names.index(dimension.name) + len(names) * (one_colour or 0)
                changes[key] = palette_in(box, _COLOURS if one_colour is None else 1, seed)
            else:
                decimals = 2 - math.floor(math.log10(dimension.step))
                changes[key] = tuple(np.round(span, decimals).clip(*dimension.parameter.limits).tolist())
        for switch, options in zip(self.space.switches, setting.options, strict=True):
            if options != switch.options:
                changes[switch.name] = options
        return changes

    def recipe_with(self, changes: Mapping[str, Value]) -> Recipe:
        """The recipe, with these keys changed."""
        fields = self.recipe.model_dump(mode="json", exclude_none=True)
        for key, value in changes.items():
            *sections, last = self.paths[key]
            table: Any = reduce(lambda table, name: table.setdefault(name, {}), sections, fields)
            table[last] = list(value)
        return Recipe.model_validate(fields)

    def _ranges(self, every: Mapping[str, Parameter]) -> Iterator[Dimension]:
        for key, parameter in every.items():
            if key in _STEPS:
                yield self._dimension(
                    tuple(key.split(".")), parameter, _STEPS[key], self._seen_by(kind_of(parameter))
                )

    def _camera_ranges(self, every: Mapping[str, Parameter]) -> Iterator[Dimension]:
        for camera in self.recipe.cameras or ():
            for name, step in _CAMERA_STEPS.items():
                parameter = every[f"sensors.camera.{name}"]
                yield self._dimension(
                    ("sensors", "cameras", camera, name), parameter, step, _of_cameras([camera])
                )

    def _dimension(
        self, path: Path, parameter: Parameter, step: float, seen_by: Callable[[Descriptor], bool] | None
    ) -> Dimension:
        self.paths[key := ".".join(path)] = path
        low, high = map(float, self.given(key) or (0, 0))
        parameter, step = replace(parameter, key=key, span=(low, high), enabled=True), max(step, high - low)
        if seen_by:
            return Dimension(parameter=parameter, step=step, risky=False, shows_in=seen_by)
        return Dimension(parameter=parameter, step=step)

    def _colours(self, job: Job) -> Iterator[Dimension]:
        if not self.recipe.cameras:
            return
        rng = np.random.default_rng(0)
        looks = [draw_look(self.recipe.look, rng, job.album) for _ in range(200)]
        for key, field in PALETTES.items():
            self.paths[key], box = tuple(key.split(".")), box_of([getattr(look, field) for look in looks])
            for (axis, limits), (low, high) in zip(AXES.items(), box.tolist(), strict=True):
                yield Dimension(
                    parameter=Parameter(key=f"{key}:{axis}", span=(low, high), limits=limits),
                    step=max(_COLOUR_STEP, (high - low) / 2),
                    risky=False,
                    shows_in=_of_cameras(list(self.recipe.cameras)),
                )

    def _choices(self) -> Iterator[Switch]:
        for key in CHOICES if self.recipe.cameras else ():
            self.paths[key] = tuple(key.split("."))
            options = tuple(dict.fromkeys(map(str, self.given(key))))
            if len(options) > 1:
                yield Switch(name=key, options=options, shows_in=_of_cameras(list(self.recipe.cameras or ())))

    def _seen_by(self, kind: str) -> Callable[[Descriptor], bool] | None:
        return _of_cameras(list(self.recipe.cameras or ())) if kind == "look" else None


def is_steered(key: str, recipe: Recipe) -> bool:
    """Whether steering may move this range. One in `sensors.camera` stands for that of every camera."""
    section, _, name = key.rpartition(".")
    if section == "sensors.camera":
        keys = [f"sensors.cameras.{camera}.{name}" for camera in recipe.cameras or ()]
        return name in _CAMERA_STEPS and not any(is_named(each, _fixed(recipe)) for each in keys)
    return key in _STEPS and not is_named(key, _fixed(recipe))


def _fixed(recipe: Recipe) -> tuple[str, ...]:
    if recipe.motion.source == "demos" and not recipe.motion.demos.path:
        # The critics hold the very episodes that are being followed, and would ask for copies of them.
        return (*recipe.alignment.fixed, "motion.demos.slowness", "motion.start_spread_deg")
    return recipe.alignment.fixed


def key_of(name: str) -> str:
    """The recipe key of a dimension. A palette has a dimension for each axis."""
    key = name.rpartition(":")[0]
    return key if key in PALETTES else name


def is_named(key: str, names: tuple[str, ...]) -> bool:
    """Whether `names` has the key, or a section that it is in."""
    return any(f"{key}.".startswith(f"{name}.") for name in names)


def _of_cameras(cameras: list[str]) -> Callable[[Descriptor], bool]:
    prefixes = tuple(f"{camera}_" for camera in cameras)
    return lambda descriptor: descriptor.name.startswith(prefixes)


def _check_names(recipe: Recipe, paths: Mapping[str, Path]) -> None:
    known = dict.fromkeys(".".join(path[:end]) for path in paths.values() for end in range(1, len(path) + 1))
    for option in ("keep", "fixed"):
        for name in getattr(recipe.alignment, option):
            if name not in known:
                raise BadInput(f"alignment.{option}: {unknown_name('steerable key', name, known)}")
