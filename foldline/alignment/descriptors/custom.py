"""A user's own descriptors, from a Python file or from a table."""

import functools
import inspect
import math
import re
import sys
from collections.abc import Callable, Collection, Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType

import numpy as np

from foldline.alignment.descriptors.table import Descriptor, Descriptors
from foldline.alignment.wording import listed
from foldline.datasets import Episode, read_table
from foldline.errors import BadInput, errors_in_users_file

_MODULE = "foldline_users_descriptors"
_EXAMPLE = 'such as {"paths:top_height [m]": 0.31}'


_NUMBERED = re.compile(r"(?:episode[ _-]?)?0*(\d+)(?:\.0*)?", re.IGNORECASE)
_INDEX = "episode_index"


@dataclass(frozen=True, kw_only=True)
class OwnDescriptors:
    """A file's `describe`, with its mistakes turned into messages."""

    file: str
    function: Callable[[Episode], object]

    def describe(self, episode: Episode) -> dict[Descriptor, float]:
        """One episode's values. None and NaN are blanks."""
        try:
            # Results alone go to stdout, where a stray print would spoil --json.
            with errors_in_users_file(self.file), redirect_stdout(sys.stderr):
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
    with errors_in_users_file(file), redirect_stdout(sys.stderr):
        exec(compile(source, file, "exec"), vars(module))
    try:
        inspect.signature(module.describe).bind(None)
    except (AttributeError, TypeError, ValueError) as error:
        raise BadInput(
            f"{file}: a descriptor file must define describe(episode), which returns a dict {_EXAMPLE}."
        ) from error
    return OwnDescriptors(file=file, function=module.describe)


def join_table(described: Descriptors, path: Path, set_aside: Collection[str] = ()) -> Descriptors:
    """`described` with the table's columns and groups. It may also have rows for the episodes `set_aside`."""
    table = read_table(path)
    extra = Descriptors.from_table(table)
    kept = [n for n, name in enumerate(extra.names) if name != _INDEX]
    if taken := [extra.names[n] for n in kept if extra.names[n] in described.names]:
        raise BadInput(f"{path}: there is already a descriptor named {listed(taken)}. Rename the column.")
    names = list(extra.episodes)
    if _INDEX in extra.names and names == list(map(str, range(len(names)))):
        names = [f"{number:.15g}" for number in extra.column(_INDEX)]  # As LeRobot calls that column.
    rows = _rows(path, names, [*described.episodes, *set_aside])
    missing = [name for name in described.episodes if name not in rows]
    if len(missing) == len(described):
        raise BadInput(
            f"{path}: none of its episodes ({listed(names, 3)}) is among those compared "
            f"({listed(described.episodes, 3)}). Name them alike in its episode column."
        )
    warnings = list(extra.warnings)
    if missing:
        warnings.append(
            f"{path.name} has no row for episode {listed(missing)}, so its columns are blank there."
        )
    if unknown := [names[row] for row in sorted(set(range(len(names))) - set(rows.values()))]:
        warnings.append(
            f"{path.name}: the dataset has no episode {listed(unknown)}, so those rows are unused."
        )

    # A whole group follows any of its members, so that a table cannot part a rollout from its copies.
    moved = {
        group: f"{path.name}: {extra.groups[row]}"
        for name, group in zip(described.episodes, described.groups, strict=True)
        if table.groups and (row := rows.get(name)) is not None
        if extra.groups[row] != f"episode {extra.episodes[row]}"
    }
    padded = np.vstack([extra.values[:, kept], np.full((1, len(kept)), np.nan)])
    return replace(
        described,
        groups=tuple(moved.get(group, group) for group in described.groups),
        columns=(*described.columns, *(extra.columns[n] for n in kept)),
        values=np.hstack([described.values, padded[[rows.get(name, -1) for name in described.episodes]]]),
        warnings=(*described.warnings, *warnings),
    )


def _rows(path: Path, names: list[str], episodes: list[str]) -> dict[str, int]:
    """Each episode's row. `7`, `007`, `7.0` and `episode_000007` are one episode, unless one is exact."""
    known = {_plain(name): name for name in episodes} | {name: name for name in episodes}
    rows: dict[str, int] = {}
    for row, name in enumerate(names):
        if episode := known.get(name) or known.get(_plain(name)):
            if episode in rows:
                raise BadInput(f"{path}: more than one row is for episode {episode}. Give each one row.")
            rows[episode] = row
    return rows


def _plain(name: str) -> str:
    return match[1] if (match := _NUMBERED.fullmatch(name)) else name
