"""The folder that `foldline evaluate` works in. Whatever has its proper name there is complete."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from foldline import __version__, atomic, manifest
from foldline.datasets.files import read_json
from foldline.errors import BadInput
from foldline.evaluation.comparing.record import FORMAT_VERSION
from foldline.evaluation.comparing.starts import Region
from foldline.jobs.runs.claiming import is_free, locked
from foldline.settings import Settings, refuse_newer


class Trial(Settings):
    """One rollout in the target world."""

    reason: str | None
    """Why it failed, or None."""
    seconds: float
    start: tuple[tuple[float, float, float], ...]
    """m: the object's true keypoints as it began."""


Trials = dict[int, Trial]
"""By attempt."""


class EvaluationFolder:
    """The places in it."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.target, self.demonstrations = folder, folder / "target", folder / "demonstrations"
        self.steered, self.runs, self.policies = folder / "steered", folder / "runs", folder / "policies"
        self.result, self.plot = folder / "evaluation.json", folder / "evaluation.png"
        self._trials, self._origin = folder / "trials", folder / "protocol.json"

    @contextmanager
    def claim(self, settings: Mapping[str, Any]) -> Iterator[None]:
        """Hold it for a comparison with these settings, by key. A refusal changes nothing."""
        if not self._origin.is_file() and not is_free(self.folder):
            raise BadInput(
                f"{self.folder}: this holds something other than an evaluation. Choose a new or empty folder."
            )
        with locked(self.folder, self.folder):
            if self._origin.is_file():
                self._refuse_other(json.loads(json.dumps(settings)))
            manifest.check_files(self.folder, results := [self.result.name, self.plot.name])
            for folder in (self.folder, self.policies, self._trials):
                atomic.sweep(folder)
            fields = {
                "format_version": FORMAT_VERSION,
                "written_by": f"foldline {__version__}",
                "settings": settings,
            }
            atomic.write_text(self._origin, json.dumps(fields, indent=2) + "\n")
            manifest.adopt(self.folder, results)
            yield

    def policy(self, condition: str, seed: int) -> Path:
        """A trained policy's folder."""
        return self.policies / f"{condition}-{seed}"

    def trials(self, condition: str, seed: int, region: Region) -> Trials:
        """Those that were kept."""
        try:
            return TypeAdapter(Trials).validate_json(self._file(condition, seed, region).read_bytes())
        except (FileNotFoundError, ValidationError):  # They can be run again.
            return {}

    def keep(self, condition: str, seed: int, region: Region, trials: Trials) -> None:
        """Add to them."""
        text = TypeAdapter(Trials).dump_json(self.trials(condition, seed, region) | trials).decode()
        atomic.write_text(self._file(condition, seed, region), text)

    def _file(self, condition: str, seed: int, region: Region) -> Path:
        return self._trials / f"{condition}-{seed}-{region}.json"

    def _refuse_other(self, settings: Mapping[str, Any]) -> None:
        refuse_newer(fields := read_json(self._origin), self.folder, "evaluation", FORMAT_VERSION)
        if not isinstance(before := fields.get("settings"), dict):
            raise BadInput(
                f"{self._origin}: this is not an evaluation's record. Choose a new or empty folder."
            )
        # A key that a later release has added is not among the earlier ones, and is passed over.
        # Nothing here is restyled.
        if other := [
            key for key in before if not key.startswith("craft.") and before[key] != settings.get(key)
        ]:
            hint = " (--quick sets it too)" if other[0].startswith("--") else ""
            raise BadInput(
                f"{self.folder}: this evaluation was started with other settings, in which {other[0]} was "
                f"{json.dumps(before[other[0]])}{hint}. Change it back, or choose a new folder."
            )
