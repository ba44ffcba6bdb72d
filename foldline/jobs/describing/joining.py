"""Adding the columns of a user's table to a dataset's descriptors."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from foldline.alignment.descriptors.table import Descriptors
from foldline.alignment.wording import listed
from foldline.datasets import read_table
from foldline.errors import BadInput

_NUMBERED = re.compile(r"(?:episode[ _-]?)?0*(\d+)(?:\.0*)?", re.IGNORECASE)
_INDEX = "episode_index"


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
