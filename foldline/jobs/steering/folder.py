"""The folder that `foldline steer` works in. Each batch of pilots is kept, so steering resumes."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from foldline import __version__
from foldline.alignment.steering.space import Trial
from foldline.alignment.steering_record import AFTER, BEFORE, FORMAT_VERSION, RECORD
from foldline.errors import BadInput
from foldline.settings import Settings
from foldline.storage import atomic
from foldline.storage.files import read_json
from foldline.storage.output import OutputFolder

_ORIGIN = "origin.json"


class _Batch(Settings):
    asked: str
    """A hash of the attempts that were asked for."""
    trials: tuple[Trial, ...]


class SteeringFolder:
    """The places in it."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.recipe_file, self.stand_in = folder, folder / "recipe.toml", folder / "stand_in"
        self._pilots = folder / "pilots"

    @property
    def origin(self) -> object:
        """The digest of the origin that it was last held for, if it was."""
        path = self.folder / _ORIGIN
        return read_json(path).get("hash") if path.is_file() else None

    def held_for(self, origin: object, recordings: Mapping[str, str]) -> AbstractContextManager[None]:
        """`origin` is whatever decides the result. `recordings` are checksums of the datasets."""

        def begin(earlier: dict[str, Any] | None) -> dict[str, Any]:
            own = {"hash": digest(origin), "recordings": dict(recordings)}
            if earlier is not None and any((own | {"hash": None} | earlier)[key] != own[key] for key in own):
                raise BadInput(
                    f"{self.folder}: steering was started here with another recipe, reference or "
                    "--rollouts. Change it back, or choose a new folder."
                )
            return {"format_version": FORMAT_VERSION, "written_by": f"foldline {__version__}", **own}

        results = self.recipe_file.name, RECORD, BEFORE, AFTER
        return OutputFolder(
            path=self.folder,
            kind="steering",
            record=_ORIGIN,
            version=FORMAT_VERSION,
            results=results,
            work=(self._pilots.name,),
        ).claim(begin)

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
