"""The folder that `foldline evaluate` works in. Whatever has its proper name there is complete."""

import json
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from foldline import __version__
from foldline.errors import BadInput
from foldline.evaluation.comparing.record import FORMAT_VERSION, Protocol
from foldline.evaluation.comparing.starts import Region
from foldline.settings import Settings
from foldline.storage import atomic
from foldline.storage.output import OutputFolder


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
        self.twin = folder / "twin"
        self.result, self.plot = folder / "evaluation.json", folder / "evaluation.png"
        self._trials, self._origin = folder / "trials", folder / "protocol.json"

    def held_for(self, settings: Mapping[str, Any]) -> AbstractContextManager[None]:
        """For a comparison with these settings, by key."""

        def begin(earlier: dict[str, Any] | None) -> dict[str, Any]:
            if earlier is not None:
                self._refuse_other(earlier, json.loads(json.dumps(settings)))
            return {
                "format_version": FORMAT_VERSION,
                "written_by": f"foldline {__version__}",
                "settings": settings,
            }

        return OutputFolder(
            path=self.folder,
            kind="an evaluation",
            record=self._origin.name,
            version=FORMAT_VERSION,
            results=(self.result.name, self.plot.name),
            work=(self.policies.name, self._trials.name),
        ).claim(begin)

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

    def _refuse_other(self, fields: Mapping[str, Any], settings: Mapping[str, Any]) -> None:
        if not isinstance(before := fields.get("settings"), dict):
            raise BadInput(
                f"{self._origin}: this is not an evaluation's record. Choose a new or empty folder."
            )
        # A key that a later release has added is not among the earlier ones, and is passed over.
        # The recipe's [craft] is never used.
        if other := [
            key for key in before if not key.startswith("craft.") and before[key] != settings.get(key)
        ]:
            quick = [f"--{name}" for name in Protocol.quick().model_fields_set]
            hint = " (--quick sets it too)" if other[0] in quick else ""
            raise BadInput(
                f"{self.folder}: this evaluation was started with other settings, in which {other[0]} was "
                f"{json.dumps(before[other[0]])}{hint}. Change it back, or choose a new folder."
            )
