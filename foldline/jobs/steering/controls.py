"""Which of a recipe's keys steering may move, and how a `Setting` is written back as those keys."""

import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
from scipy.stats import qmc

from foldline.alignment.arrays import Floats
from foldline.alignment.descriptors.table import Descriptor
from foldline.alignment.steering.rounds import Steered
from foldline.alignment.steering.space import Dimension, Setting, Space, Switch
from foldline.alignment.steering_record import Move, SteeringRecord, Value
from foldline.errors import BadInput, unknown_name
from foldline.jobs.job import Job
from foldline.jobs.parameters import (
    CAMERA_STEPS,
    STEERING_STEPS,
    fixed_keys,
    is_named,
    job_parameters,
    kind_of,
)
from foldline.jobs.recipes.recipe import Recipe
from foldline.parameters import Parameter
from foldline.sim1.render import draw_look

AXES = {"lightness": (0.0, 1.0), "warmth": (-1.0, 1.0), "greenness": (-1.0, 1.0)}
"""With their limits. Unlike red, green and blue, they vary separately among the colours of one material."""

_FROM_RGB = np.array([[0.299, 0.587, 0.114], [1, 0, -1], [-0.5, 1, -0.5]])


Path = tuple[str, ...]
"""A key's parts. A camera's name may have a dot in it."""

PALETTES = {f"look.{part}_colours": f"{part}_colour" for part in ("fabric", "table", "background")}
CHOICES = {"look.fabric": "fabric", "look.table": "table"}
"""Each with the field of a `Look` that is drawn from it."""
_COLOUR_STEP = 0.15
_COLOURS = 16


_SHOWN = 3


def along_axes(colours: Sequence[Sequence[float]]) -> Floats:
    """[colours, 3] from sRGB between 0 and 1."""
    return np.asarray(colours) @ _FROM_RGB.T


def box_of(colours: Sequence[Sequence[float]]) -> Floats:
    """[3, 2] the ranges with these colours' means and variances."""
    places = along_axes(colours)
    box = places.mean(axis=0)[:, None] + np.sqrt(3) * places.std(axis=0)[:, None] * (-1, 1)
    return np.clip(box, *np.array(list(AXES.values())).T[:, :, None])


def palette_in(box: Floats, count: int, seed: int = 0) -> tuple[str, ...]:
    """Up to `count` hex colours, evenly spread along each of the ranges, and darkest first."""
    shares = qmc.LatinHypercube(3, scramble=count == 1, seed=seed).random(count)
    places = box[:, 0] + shares[shares[:, 0].argsort()] * (box[:, 1] - box[:, 0])
    levels = np.round(255 * np.linalg.solve(_FROM_RGB, places.T).T.clip(0, 1)).astype(np.uint8)
    return tuple(dict.fromkeys(f"#{colour.tobytes().hex()}" for colour in levels))


class Controls:
    """A job's steerable keys. Materials are left to `calibrate`: joints and pictures say little of them."""

    def __init__(self, job: Job) -> None:
        self.recipe, every = job.recipe, {parameter.key: parameter for parameter in job_parameters(job)}
        self.paths: dict[str, Path] = {}
        """By key."""
        dimensions = [*self._ranges(every), *self._camera_ranges(every), *self._colours(job)]
        switches = list(self._choices())
        _check_names(self.recipe, self.paths)
        fixed = fixed_keys(self.recipe)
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
            if key in STEERING_STEPS:
                yield self._dimension(
                    tuple(key.split(".")), parameter, STEERING_STEPS[key], self._seen_by(kind_of(parameter))
                )

    def _camera_ranges(self, every: Mapping[str, Parameter]) -> Iterator[Dimension]:
        for camera in self.recipe.cameras or ():
            for name, step in CAMERA_STEPS.items():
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
        looks = [draw_look(self.recipe.look, rng, job.photo_set) for _ in range(200)]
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


def key_of(name: str) -> str:
    """The recipe key of a dimension. A palette has a dimension for each axis."""
    key = name.rpartition(":")[0]
    return key if key in PALETTES else name


def _of_cameras(cameras: list[str]) -> Callable[[Descriptor], bool]:
    prefixes = tuple(f"{camera}_" for camera in cameras)
    return lambda descriptor: descriptor.name.startswith(prefixes)


def _check_names(recipe: Recipe, paths: Mapping[str, Path]) -> None:
    known = dict.fromkeys(".".join(path[:end]) for path in paths.values() for end in range(1, len(path) + 1))
    for option in ("keep", "fixed"):
        for name in getattr(recipe.alignment, option):
            if name not in known:
                raise BadInput(f"alignment.{option}: {unknown_name('steerable key', name, known)}")


def moves_of(steered: Steered, controls: Controls) -> tuple[Move, ...]:
    """Each key that the reference moved. One that `alignment.keep` names also keeps what it had."""
    moves = []
    for key, fitted in controls.changes(steered.steps[steered.chosen].setting).items():
        before, kept = controls.given(key), is_named(key, controls.recipe.alignment.keep)
        shown = (d.name for name, found in steered.shown_by.items() if key_of(name) == key for d in found)
        moves.append(
            Move(
                key=key,
                before=before,
                after=_both(key, before, fitted) if kept else fitted,
                fitted=fitted,
                kept=kept,
                shown_by=tuple(dict.fromkeys(shown))[:_SHOWN],
            )
        )
    return tuple(moves)


def _both(key: str, before: Value, fitted: Value) -> Value:
    if key in PALETTES or key in CHOICES:  # An empty palette is every colour.
        return tuple(dict.fromkeys(map(str, (*before, *fitted)))) if before else ()
    ends = [float(end) for end in (*(before or (0,)), *fitted)]
    return min(ends), max(ends)


def sentences(record: SteeringRecord) -> Iterator[str]:
    """One for each move."""
    for move in record.moves:
        seen = f" It shows in {', '.join(move.shown_by)}." if move.shown_by else ""
        if move in record.extrapolated:
            yield (
                f"{move.key} is kept at {_shortly(move.key, move.after)}. The reference shows only "
                f"{_shortly(move.key, move.fitted)}, so the rest is extrapolation.{seen}"
            )
        else:
            yield f"{move.key}: {_shortly(move.key, move.before)} to {_shortly(move.key, move.after)}.{seen}"


def _shortly(key: str, value: Value) -> str:
    if not value:
        return "any colour" if key in PALETTES else "off"
    if key in PALETTES and len(value) > _SHOWN:
        return f"{len(value)} colours around {value[len(value) // 2]}"
    return json.dumps(value)
