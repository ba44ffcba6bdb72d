"""What a report can use beyond two tables of descriptors. Each part is optional."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from foldline.alignment.descriptors.table import Descriptors
from foldline.alignment.steering_record import SteeringRecord
from foldline.alignment.stress.record import Sweep
from foldline.parameters import Parameter

ACCEPTED = "accepted"


@dataclass(frozen=True, kw_only=True)
class Effect:
    """What is known beforehand about how a parameter shows in the descriptors."""

    visual: bool = False
    """Whether it changes the pictures. If not, it changes the motion."""
    powers: Mapping[str, float] = field(default_factory=dict)
    """By a pattern of names, descriptors known to go as this power of it. The first is proportional."""
    adds_to: str = ""
    """A descriptor in its unit that is known to rise by as much as it does."""
    averaged: bool = False
    """Whether an attempt draws it many times, so that only the middle of its range shows."""
    scatters: bool = False
    """Whether it sets how far attempts stray, to either side."""
    lays_out: tuple[str, ...] = ()
    """The descriptors of the object's start that it may set."""
    margin: float = 0.0
    """For a layout, how far in its own unit it may pass the recorded ones and still be taken as meant."""


@dataclass(frozen=True, kw_only=True)
class Generator:
    """The recipe, as far as advice needs it."""

    parameters: tuple[Parameter, ...]
    effects: tuple[Effect, ...]
    """One for each parameter."""
    scripted: bool
    """Whether motion comes from the task's script, and not from demonstrations."""
    follows: bool
    """Whether the task is known to be one that can take its motion from demonstrations."""
    twins_grasps: tuple[str, ...] = ()
    """The settings with which the hands would take hold where the twin saw them, if they do not now."""
    camera_parameters: tuple[Parameter, ...] = ()
    """Each camera's own faults, those that are off included."""
    camera_sides: Mapping[str, float] = field(default_factory=dict)
    """By camera, the geometric mean of its pictures' height and width."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Attempts:
    """A run's attempts, rejected ones included. The tables may hold only the first few thousand."""

    counts: Mapping[str, int]
    """Of all of them, by verdict: `ACCEPTED` or a reason."""
    meanings: Mapping[str, str]
    """By reason."""
    verdicts: tuple[str, ...]
    """One for each row of the tables."""
    descriptors: Descriptors
    drawn: Descriptors
    """What each drew, by recipe key. Its groups are those of the synthetic episodes."""
    sources: Mapping[str, tuple[int, int]] = field(default_factory=dict)
    """By the demonstration that they followed, how many were tried and how many accepted."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Filmstrips:
    """A real episode and a synthetic one, at the same shares of their lengths."""

    camera: str
    real: NDArray[np.uint8] | None
    """[frames, height, width, 3] RGB, or None if that side has no video."""
    synthetic: NDArray[np.uint8] | None


@dataclass(frozen=True, kw_only=True, eq=False)
class Evidence:
    """Whatever is absent, the report does without."""

    generator: Generator | None = None
    attempts: Attempts | None = None
    fitting: Descriptors | None = None
    """The real episodes that were set aside for fitting."""
    sources: Descriptors | None = None
    """Demonstrations from another dataset that motion was taken from."""
    film: Callable[[str, str], Filmstrips | None] | None = None
    """Given the names of a real episode and a synthetic one."""
    steering: SteeringRecord | None = None
    unsteered: Descriptors | None = None
    """Rollouts of the recipe as it was before steering."""
    stress: Sweep | None = None
