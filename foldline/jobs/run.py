"""The run folder. Whatever has its proper name there is complete, so resuming is finding what is missing."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout
from pydantic import ValidationError

from foldline import __version__, atomic
from foldline.datasets.files import first_fault, read_json
from foldline.errors import BadInput
from foldline.jobs.recipe import Recipe
from foldline.jobs.recipe_reading import read_recipe
from foldline.jobs.recipe_writing import recipe_text
from foldline.jobs.reference import Split
from foldline.settings import Settings

FORMAT_VERSION = 1

Style = Literal["plain", "restyled"]

_LOCK = ".lock"
_CLUTTER = {_LOCK, ".DS_Store", "Thumbs.db", "desktop.ini"}
_FREE_TO_CHANGE = {"episodes", "reference.path"}  # The reference is known by its fingerprint.


class RunRecord(Settings):
    """The contents of `run.json`."""

    format_version: int = FORMAT_VERSION
    written_by: str = f"foldline {__version__}"
    split: Split | None = None


class Run:
    """The places in a run folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.record_file, self.recipe_file = folder / "run.json", folder / "recipe.toml"
        self.summary_file, self.attempts_table = folder / "summary.json", folder / "attempts.csv"
        self.dataset, self.report, self.preview = (
            folder / "dataset",
            folder / "report",
            folder / "preview.mp4",
        )
        self.model, self.stand_in = folder / "model", folder / "stand_in"
        self.attempts, self.episodes = folder / "attempts", folder / "episodes"

    def attempt(self, index: int) -> Path:
        """The folder of an attempt's plan, verdict and states."""
        return self.attempts / f"{index:06d}"

    def episode(self, index: int, style: Style) -> Path:
        """The folder of an accepted attempt's video."""
        return self.episodes / f"{index:06d}-{style}"

    def record(self) -> RunRecord:
        """Read `run.json`."""
        fields = read_json(self.record_file)
        version = fields.get("format_version")
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise BadInput(
                f"{self.folder}: this run has format {version}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade Foldline."
            )
        try:
            return RunRecord.model_validate({"format_version": None} | fields)
        except ValidationError as error:
            raise BadInput(
                f"{self.record_file}: this is not a Foldline run's record: {first_fault(error)}. "
                "Choose a new or empty folder."
            ) from error

    def keep_split(self, split: Split) -> None:
        """Record the reference's split, or check it against the one that earlier work here relied on."""
        record = self.record()
        if record.split not in (None, split) and self._has_work():
            raise BadInput(
                f"{self.folder}: this run was started with other reference data. "
                "Give it the same reference, or choose a new folder."
            )
        self._write_record(record.model_copy(update={"split": split}))

    def _write_record(self, record: RunRecord) -> None:
        atomic.write_text(self.record_file, record.model_dump_json(indent=2) + "\n")

    def _has_work(self) -> bool:
        return any(path.exists() for path in (self.attempts, self.model, self.stand_in))

    @contextmanager
    def claim(self, recipe: Recipe) -> Iterator[None]:
        """Hold the folder for one job with this resolved recipe, making it if need be."""
        self._refuse_other_contents()
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.folder / _LOCK, blocking=False)
        try:
            lock.acquire()
        except Timeout as error:
            raise BadInput(f"{self.folder}: another job is at work here. Wait for it, or stop it.") from error
        try:
            for folder in (self.folder, self.attempts, self.episodes, self.report):
                atomic.sweep(folder)
            if self._has_work():
                self._refuse_other_recipe(recipe)
            else:
                self._write_record(RunRecord())
            header = (
                "The recipe of this run, with nothing left out. To change it, copy it and start a new run."
            )
            atomic.write_text(self.recipe_file, recipe_text(recipe, [header]))
            yield
        finally:
            lock.release()

    def _refuse_other_contents(self) -> None:
        if self.record_file.is_file():
            self.record()
        elif self.folder.exists() and (
            not self.folder.is_dir()
            or any(
                path.name not in _CLUTTER and not atomic.is_partial(path) for path in self.folder.iterdir()
            )
        ):
            raise BadInput(
                f"{self.folder}: this holds something other than a run. Choose a new or empty folder."
            )

    def _refuse_other_recipe(self, recipe: Recipe) -> None:
        before, now = _by_key(read_recipe(self.recipe_file).model_dump()), _by_key(recipe.model_dump())
        keys = [key for key in before | now if key not in _FREE_TO_CHANGE and before.get(key) != now.get(key)]
        if bool(before["reference.path"]) != bool(now["reference.path"]):
            keys.insert(0, "reference.path")
        if keys:
            raise BadInput(
                f"{self.folder}: this run was started with another recipe, which differs in "
                f"{', '.join(keys[:5])}{' and more' if len(keys) > 5 else ''}. "
                f"Choose a new folder, or resume it with {self.recipe_file}."
            )


def _by_key(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= _by_key(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat
