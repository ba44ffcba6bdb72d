"""A folder that one kind of job writes in: owned, versioned, locked while in use, and resumable."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from foldline.errors import BadInput
from foldline.settings import refuse_newer
from foldline.storage import atomic, manifest
from foldline.storage.files import read_json

_LOCK = ".lock"
CLAIM = ".claim-"
"""How the name of a job's claim on an object store begins."""


@dataclass(frozen=True, kw_only=True)
class OutputFolder:
    """It is known by its record, a JSON file that says what the work there was made with."""

    path: Path
    kind: str
    """For messages, with its article: `a stress sweep`."""
    record: str
    version: int
    """The newest `format_version` of the record that is understood."""
    results: tuple[str, ...] = ()
    """The files that a job replaces when it ends."""
    work: tuple[str, ...] = ()
    """Patterns of the subfolders in which a killed job may have left unfinished writes."""
    known_as: Path | str | None = None

    def earlier(self) -> dict[str, Any] | None:
        """The record, or None if the folder is new. Refuses a folder that holds anything else."""
        if (self.path / self.record).is_file():
            fields = read_json(self.path / self.record)
            refuse_newer(fields, self.path, self.kind.removeprefix("an ").removeprefix("a "), self.version)
            return fields
        if not is_free(self.path):
            raise self.other_contents()
        return None

    def other_contents(self) -> BadInput:
        """The refusal of a folder that is not of this kind."""
        return BadInput(
            f"{self.known_as or self.path}: this holds something other than {self.kind}. "
            "Choose a new or empty folder."
        )

    @contextmanager
    def claim(self, begin: Callable[[dict[str, Any] | None], Mapping[str, Any]]) -> Iterator[None]:
        """Hold the folder for one job, making it if need be. A refusal changes nothing there.

        `begin` is given the earlier record. It gives this job's, or refuses to go on from the other.
        """
        self.earlier()
        with locked(self.path, self.known_as or self.path):
            earlier = self.earlier()
            manifest.check_files(self.path, self.results, self.known_as)
            record = begin(earlier)
            for folder in (
                self.path,
                *(one for pattern in self.work for one in self.path.glob(f"{pattern}/")),
            ):
                atomic.sweep(folder)
            atomic.write_text(self.path / self.record, json.dumps(record, indent=2) + "\n")
            manifest.adopt(self.path, self.results)
            yield


def is_free(folder: Path) -> bool:
    """Whether it is missing, or holds nothing but clutter, a lock and unfinished writes."""
    if not folder.exists():
        return True
    return folder.is_dir() and are_nothing(path.name for path in folder.iterdir())


def are_nothing(names: Iterable[str]) -> bool:
    """Whether a folder with these entries is as good as empty."""
    return all(not manifest.counts(name) or name.startswith(CLAIM) for name in names)


@contextmanager
def locked(folder: Path, known_as: Path | str) -> Iterator[None]:
    """Make `folder` if need be, and keep other jobs out. A refusal names `known_as`."""
    folder.mkdir(parents=True, exist_ok=True)
    with atomic.exclusive(folder / _LOCK, known_as):
        yield
