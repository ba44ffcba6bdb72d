"""What the sections of a recipe are made of. Each section's model lives beside the code that reads it."""

import re
import tomllib
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from foldline import limits
from foldline.errors import BadInput

T = TypeVar("T")

DECIMAL_COMMA = r"-?[0-9]+,[0-9]+"
COMMA_REMEDY = "Write a number with a decimal point and no separators, and a range in square brackets"

# An unclosed string runs to the end, so that no text is scanned twice.
_STRING = "|".join(
    (
        r'"""(?:[^"\\]|\\.|"(?!""))*+"{0,5}',
        r"'''(?:[^']|'(?!''))*+'{0,5}",
        r'"(?:[^"\\\n]|\\.)*+"?',
        r"'[^'\n]*+'?",
    )
)
_TOML_TOKEN = re.compile(
    rf"#[^\n]*|(?P<dot>\.[ \t]*+)?(?:{_STRING}|(?P<bare>[\w+-]++))|(?P<bracket>[\[\]{{}}])", re.DOTALL
)


class Settings(BaseModel):
    """An immutable group of options that refuses keys it does not know."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, validate_default=True, use_attribute_docstrings=True
    )


def load_toml(text: str, where: object) -> dict[str, Any]:
    """`tomllib.loads`, within limits: its memory grows with the square of a key's parts, and it recurses."""
    limits.TOML.check(len(text), where)
    parts = depth = 0
    for count, token in enumerate((t for t in _TOML_TOKEN.finditer(text) if t[0][0] != "#"), 1):
        parts = parts + 1 if token["dot"] else 1
        depth = max(depth + {"[": 1, "{": 1, "]": -1, "}": -1}.get(token["bracket"], 0), 0)
        limits.TOML_ITEMS.check(count, where)
        limits.TOML_DEPTH.check(max(parts, depth), where)
        if re.match(r"[+-]?[0-9]", bare := token["bare"] or ""):
            limits.TOML_NUMBER.check(len(bare), where)
    return tomllib.loads(text)


def parse_toml(text: str, path: Path, kind: str, newest: int) -> dict[str, Any]:
    """The fields of a file of this `kind`, unless its `format_version` is after `newest`."""
    try:
        fields = load_toml(text, path)
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path}: this is not valid TOML: {error}. {_remedy(text, error)}") from error
    refuse_newer(fields, path, kind, newest)
    return fields


def _remedy(text: str, error: tomllib.TOMLDecodeError) -> str:
    place = re.search(r"at line ([0-9]+)", str(error))
    line = text.split("\n")[int(place[1]) - 1 if place else -1]
    if number := re.match(rf"[ \t]*[\w.]+ *= *{DECIMAL_COMMA}", line):
        return f"'{number[0].strip()}' is unclear. {COMMA_REMEDY}."
    if pasted := re.search(r"[^\w\0-\x7f]|`", line):
        name = unicodedata.name(pasted[0], "control character").lower()
        return f"That line has a {name}. Retype it with straight quotes and plain spaces, or delete it."
    return "Put text in straight quotes, and a path with backslashes in single ones."


def refuse_newer(fields: dict[str, Any], path: Path, kind: str, newest: int) -> None:
    """Refuse a stored thing of this `kind` whose `format_version` is after `newest`."""
    version = fields.get("format_version")
    if isinstance(version, int) and version > newest:
        raise BadInput(
            f"{path}: this {kind} has format {version}, and this release reads up to {newest}. "
            "Upgrade Foldline."
        )


def _listed(value: Any) -> Any:
    return (value,) if isinstance(value, str) else value


Several = Annotated[tuple[T, ...], BeforeValidator(_listed)]
"""A list, whose brackets may be left out if it has one entry."""
Choices = Annotated[tuple[T, ...], BeforeValidator(_listed), Field(min_length=1)]
"""Likewise, but never empty."""


def _widen(value: Any) -> Any:
    return (value, value) if isinstance(value, int | float) and not isinstance(value, bool) else value


def _ordered(value: tuple[float, float]) -> tuple[float, float]:
    if value[0] > value[1]:
        raise ValueError(f"a range is [low, high], but {value[0]:g} is above {value[1]:g}")
    return value


Range = Annotated[tuple[float, float], BeforeValidator(_widen), AfterValidator(_ordered)]
"""`[low, high]`, drawn from uniformly for each attempt. A single number fixes the value."""


@dataclass(frozen=True)
class Limits:
    """What a `Range` must lie within. Its error names the unit, because a wrong one is the usual cause."""

    low: float
    high: float
    unit: str = ""

    def __call__(self, value: tuple[float, float]) -> tuple[float, float]:
        if value[0] < self.low or value[1] > self.high:
            raise ValueError(f"must lie between {self.low:g} and {self.high:g} {self.unit}".rstrip())
        return value


def within(low: float, high: float, unit: str = "") -> AfterValidator:
    """Annotate a `Range` with its `Limits`."""
    return AfterValidator(Limits(low, high, unit))


class Watched(tuple[float, ...]):
    """A `Range` that keeps what is drawn from it, so that steering can learn what each draw does."""

    @cached_property
    def drawn(self) -> list[float]:
        """In order."""
        return []


def draw(rng: np.random.Generator, bounds: tuple[float, float]) -> float:
    """One value from a `Range`."""
    value = float(rng.uniform(*bounds))
    if isinstance(bounds, Watched):
        bounds.drawn.append(value)
    return value


Progress = Callable[[int, int], None]
"""Called with the units of work done so far, and their total."""
