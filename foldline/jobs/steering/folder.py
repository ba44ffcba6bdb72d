"""The folder that `foldline steer` works in. Each batch of pilots is kept, so steering resumes."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from pydantic import ValidationError

from foldline import __version__, atomic, manifest
from foldline.alignment.steering.record import AFTER, BEFORE, FORMAT_VERSION, RECORD
from foldline.alignment.steering.trials import Trial
from foldline.datasets.files import read_json
from foldline.errors import BadInput
from foldline.jobs.runs.claiming import is_free, locked
from foldline.settings import Settings, refuse_newer


class _Batch(Settings):
    asked: str
    """A hash of the attempts that were asked for."""
    trials: tuple[Trial, ...]


class SteeringFolder:
    """The places in it."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.recipe_file, self.stand_in = folder, folder / "recipe.toml", folder / "stand_in"
        self._pilots = folder / "pilots"
        self._origin = folder / "origin.json"

    @contextmanager
    def claim(self, origin: object, recordings: Mapping[str, str]) -> Iterator[None]:
        """Hold it for steering from `origin`: whatever decides the result. A refusal changes nothing.

        `recordings` are checksums of the datasets that it reads, by recipe key.
        """
        if not self._origin.is_file() and not is_free(self.folder):
            raise BadInput(
                f"{self.folder}: this holds something other than steering. Choose a new or empty folder."
            )
        with locked(self.folder, self.folder):
            if self._origin.is_file():
                refuse_newer(fields := read_json(self._origin), self.folder, "steering", FORMAT_VERSION)
                if fields.get("hash") != digest(origin) or fields.get("recordings", recordings) != recordings:
                    raise BadInput(
                        f"{self.folder}: steering was started here with another recipe, reference or "
                        "--rollouts. Change it back, or choose a new folder."
                    )
            manifest.check_files(self.folder, results := [self.recipe_file.name, RECORD, BEFORE, AFTER])
            for folder in (self.folder, self._pilots):
                atomic.sweep(folder)
            fields = {"format_version": FORMAT_VERSION, "written_by": f"foldline {__version__}"}
            fields |= {"hash": digest(origin), "recordings": dict(recordings)}
            atomic.write_text(self._origin, json.dumps(fields, indent=2) + "\n")
            manifest.adopt(self.folder, results)
            yield

    def recall(self, name: str, asked: object) -> list[Trial] | None:
        """A batch that was kept, if these same attempts were asked for."""
        try:
            batch = _Batch.model_validate_json(self._file(name).read_bytes())
        except (FileNotFoundError, ValidationError):  # It can be made again.
            return None
        return list(batch.trials) if batch.asked == digest(asked) else None

    def keep(self, name: str, asked: object, trials: list[Trial]) -> None:
        """Store a batch."""
        atomic.write_text(
            self._file(name), _Batch(asked=digest(asked), trials=tuple(trials)).model_dump_json()
        )

    def _file(self, name: str) -> Path:
        return self._pilots / f"{name.replace(' ', '-')}.json"


def digest(value: object) -> str:
    """Of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
