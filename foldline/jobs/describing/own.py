"""A user's own descriptors, from a Python file."""

import functools
import inspect
import math
import sys
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass
from types import ModuleType

import numpy as np

from foldline.alignment.descriptors.table import Descriptor
from foldline.datasets import Episode
from foldline.errors import BadInput
from foldline.sim1.tasks import blaming

_MODULE = "foldline_users_descriptors"
_EXAMPLE = 'such as {"paths:top_height [m]": 0.31}'


@dataclass(frozen=True, kw_only=True)
class OwnDescriptors:
    """A file's `describe`, with its mistakes turned into messages."""

    file: str
    function: Callable[[Episode], object]

    def describe(self, episode: Episode) -> dict[Descriptor, float]:
        """One episode's values. None and NaN are blanks."""
        try:
            # Results alone go to stdout, where a stray print would spoil --json.
            with blaming(self.file), redirect_stdout(sys.stderr):
                given = self.function(episode)
        except BadInput as error:
            raise BadInput(f"{error} It was describing episode {episode.name}.") from error
        if not isinstance(given, Mapping):
            raise BadInput(
                f"{self.file}: describe returned {type(given).__name__} for episode {episode.name}. "
                f"Return a dict, {_EXAMPLE}."
            )
        return {self._named(header): self._number(header, value, episode) for header, value in given.items()}

    def _named(self, header: object) -> Descriptor:
        if not isinstance(header, str) or header.strip().lower() in ("", "episode", "group"):
            raise BadInput(f"{self.file}: {header!r} cannot name a descriptor. Use other text, {_EXAMPLE}.")
        return Descriptor.from_header(header.strip())

    def _number(self, header: str, value: object, episode: Episode) -> float:
        if value is None:
            return math.nan
        number = np.asarray(value) if isinstance(value, int | float | np.generic | np.ndarray) else None
        if number is None or number.size != 1 or number.dtype.kind not in "biuf":
            raise BadInput(
                f"{self.file}: '{header}' of episode {episode.name} is of type {type(value).__name__}, and "
                "not one number. Give each number a name of its own, or None for a blank."
            )
        return float(number.item())


@functools.lru_cache(maxsize=8)
def load_descriptors(file: str, source: str) -> OwnDescriptors:
    """Run `source`, the text of `file`."""
    module = sys.modules[_MODULE] = ModuleType(_MODULE)
    module.__file__ = file
    with blaming(file), redirect_stdout(sys.stderr):
        exec(compile(source, file, "exec"), vars(module))
    try:
        inspect.signature(module.describe).bind(None)
    except (AttributeError, TypeError, ValueError) as error:
        raise BadInput(
            f"{file}: a descriptor file must define describe(episode), which returns a dict {_EXAMPLE}."
        ) from error
    return OwnDescriptors(file=file, function=module.describe)
