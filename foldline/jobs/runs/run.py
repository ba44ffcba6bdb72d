"""The run folder. Whatever has its proper name there is complete, so resuming is finding what is missing."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationError

from foldline import __version__
from foldline.alignment.report import files as report_files
from foldline.craft.vace_settings import PLACEMENT_KEYS
from foldline.datasets import Dataset, open_dataset
from foldline.datasets.cameras import feature_key, named_kind
from foldline.datasets.identity import recording_checksum
from foldline.datasets.sources import path_of
from foldline.errors import BadInput
from foldline.jobs.recipes.reader import build_recipe
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.recipes.writer import recipe_text
from foldline.real2sim.reference import Split
from foldline.settings import Settings, refuse_newer
from foldline.sim1.objects.settings import LATER_PROPERTIES
from foldline.storage import atomic, manifest
from foldline.storage.files import first_fault, read_json
from foldline.storage.layout import is_numbered
from foldline.storage.mirror import Store
from foldline.storage.output import OutputFolder, are_nothing, locked
from foldline.storage.privacy import without_places

_OWN_FILE = re.compile(
    r"(attempt|episode|gate|crash)\.json|(states|dump|motion|side|colours)\.npz|camera-\d+\.mp4|dropped\.png"
)


FORMAT_VERSION = 1

Style = Literal["plain", "restyled", "dropped"]

# Files may move. The reference is known by its fingerprint, a material by its ranges, and a mesh from plans.
_FREE_TO_CHANGE = {"episodes", "reference.path", "cloth.material", "cloth.mesh", "rope.material"}
_FREE_TO_CHANGE |= {"reference.twin"}  # Where it decides anything, it has a fingerprint.
_WORK = {"attempts", "episodes", "dataset", "model", "stand_in"}
_IN_A_DATASET = re.compile(r"(data|videos|meta|side)/.+|README\.md|sampler\.py")
_HEADER = "The recipe of this run, with nothing left out. To change it, copy it and start a new run."


def broken_pieces(*folders: Path) -> list[Path]:
    """A power cut can leave empty files, and a copy of a stored run can hold a piece without its record."""
    broken = []
    for piece in (path for folder in folders for path in folder.glob("*/") if is_numbered(path.name)):
        sizes = {name: (piece / name).stat().st_size for name in own_files(piece)}
        sealed = "-dropped" in piece.name or {"attempt.json", "episode.json"} & sizes.keys()
        if not (sealed and all(sizes.values())):
            _refuse_added_files(piece)
            broken.append(piece)
    return broken


def remove_piece(piece: Path, store: Store) -> None:
    """Delete one that is to be made again, here and in its store."""
    _refuse_added_files(piece)
    store.discard(piece)
    atomic.remove(piece)


def own_files(piece: Path) -> list[str]:
    """The names of its files that Foldline writes."""
    return [path.name for path in piece.iterdir() if _OWN_FILE.fullmatch(path.name)]


def _refuse_added_files(piece: Path) -> None:
    manifest.refuse(piece, [name for name in manifest.names_in(piece) if not _OWN_FILE.fullmatch(name)])


# These change no copy that is already made.
_FREE_TO_CHANGE |= {"craft.copies", *(f"craft.vace.{key}" for key in PLACEMENT_KEYS)}
_FREE_TO_CHANGE |= {f"alignment.{key}" for key in ("steering", "keep", "fixed", "descriptors", "embeddings")}
_FREE_TO_CHANGE |= {"reference.fitted", "reference.held"}  # The split is compared.


def episode_name(index: int, style: Style, copy: int = 0) -> str:
    """`000007-restyled` for the first copy, and `000007-restyled-1` for the next."""
    return f"{index:06d}-{style}{f'-{copy}' if copy else ''}"


class RunRecord(Settings):
    """The contents of `run.json`."""

    format_version: int = FORMAT_VERSION
    written_by: str = f"foldline {__version__}"
    split: Split | None = None
    inputs: dict[str, str] = Field(default_factory=dict)
    """By recipe key, a fingerprint of the file or the data that it named."""
    finished: tuple[int, int] | None = None
    """The recipe's `episodes` and `craft.copies` when the dataset was last written."""
    began_as: str = ""
    """Its `identity` when it was first finished, once it has been resumed."""
    recipe: dict[str, Any] = Field(default_factory=dict)
    """What the work here was made with. `recipe.toml` says the same, unless someone has edited it."""

    @property
    def identity(self) -> str:
        """A hash of the recipe and its data. It stays when the run is moved or extended."""
        fields = self.recipe | {"episodes": 0, "reference": self.recipe.get("reference", {}) | {"path": ""}}
        made_from = [
            without_places(fields),
            self.split and self.split.fingerprint,
            sorted(self.inputs.values()),
        ]
        return self.began_as or hashlib.sha256(json.dumps(made_from, sort_keys=True).encode()).hexdigest()


class Run:
    """The places in a run folder. With a `store`, that is a working copy: see `access.py`."""

    def __init__(self, folder: Path, store: Store | None = None) -> None:
        self.folder, self.store = folder, store or Store(folder)
        self.name = self.store.name_of(folder)
        """Its path or URI, for messages."""
        self.record_file, self.recipe_file = folder / "run.json", folder / "recipe.toml"
        self.summary_file, self.attempts_table = folder / "summary.json", folder / "attempts.csv"
        self.dataset, self.report = folder / "dataset", folder / "report"
        self.preview = folder / "preview.mp4"
        self.model, self.stand_in = folder / "model", folder / "stand_in"
        self.attempts, self.episodes = folder / "attempts", folder / "episodes"
        self._results = self.summary_file.name, self.attempts_table.name, self.preview.name

    def exists(self) -> bool:
        """Whether a job has been started here."""
        return self.record_file.is_file()

    def attempt(self, index: int) -> Path:
        """The folder of an attempt's plan, verdict and states."""
        return self.attempts / f"{index:06d}"

    def episode(self, index: int, style: Style, copy: int = 0) -> Path:
        """The folder of an accepted attempt's video, or of the record that a copy of it was dropped."""
        return self.episodes / episode_name(index, style, copy)

    def record(self) -> RunRecord:
        """Read `run.json`."""
        fields = read_json(self.record_file)
        refuse_newer(fields, self.folder, "run", FORMAT_VERSION)
        try:
            return RunRecord.model_validate({"format_version": None} | fields)
        except ValidationError as error:
            raise BadInput(
                f"{self.store.name_of(self.record_file)}: this is not a Foldline run's record: "
                f"{first_fault(error)}. Choose a new or empty folder."
            ) from error

    def recipe(self) -> Recipe:
        """The resolved recipe that the run was last started with."""
        return build_recipe(self.record().recipe, [], str(self.record_file))

    def earlier_split(self) -> Split | None:
        """The split that work here has relied on, if there is any."""
        self.store.fetch(())
        return self.record().split if self.exists() and self._has_work() else None

    def part_of(self, dataset: Dataset) -> Dataset | None:
        """The episodes of `dataset` that are the run's reference. None if any is missing or was edited."""
        record = self.record()
        part = record.split.part_of(dataset) if record.split else None
        known = part and self._inputs().get("reference")
        return None if part is None or (known and known != recording_checksum(part.episodes)) else part

    def fitted(self, real: Dataset | None = None) -> list[str]:
        """The signatures of all that shaped it. `real` may be its reference, moved."""
        reference, split = self.recipe().reference, self.record().split
        found = split.signatures(real) if split and real else None
        if split and found is None and not (reference.fitted and reference.path):
            found = split.signatures(own) if (own := self._own_reference()) else None
        return list(dict.fromkeys([*reference.fitted, *(found or ())]))

    def false_cameras(self) -> list[str]:
        """Those that were drawn in colour for a reference's depth or mask streams. They are not exported."""
        recipe = self.recipe()
        keys = {feature_key(name): name for name in recipe.cameras or {} if recipe.reference.path}
        return [name for key, name in keys.items() if named_kind(key, keys, lambda: None)]

    def _inputs(self) -> dict[str, str]:
        """A record may have no checksum of its reference, which is then taken from where the data was."""
        record = self.record()
        if "reference" in record.inputs or not (record.split and self.recipe().reference.path):
            return record.inputs
        part = record.split.part_of(own) if (own := self._own_reference()) else None
        return record.inputs | ({"reference": recording_checksum(part.episodes)} if part else {})

    def _own_reference(self) -> Dataset | None:
        """If it is still on this machine. Nothing is downloaded for this."""
        source = self.recipe().reference.path or str(self.stand_in)
        with suppress(BadInput):
            return open_dataset(source) if path_of(source) else None
        return None

    def as_begun(self, recipe: Recipe) -> Recipe:
        """A recipe whose cloth has the ranges of 0.1.0, if the work here was begun with those."""
        if not (self.exists() and self._has_work()):
            return recipe
        cloth, stored = recipe.cloth.as_first_released(), self.recipe().cloth
        same = all(getattr(stored, name) == value for name, value in cloth if isinstance(value, tuple))
        return recipe.model_copy(update={"cloth": cloth}) if same else recipe

    def continued(self, recipe: Recipe, instructions: Sequence[str]) -> tuple[Recipe, list[str]]:
        """A resolved recipe as it goes on here, and a note if it asked for less than is finished.

        Unless its file gave other `instructions`, it keeps the run's.
        """
        if not (self.exists() and self._has_work()):
            return recipe, []
        earlier, asked = self.recipe(), (recipe.episodes, recipe.craft.copies)
        episodes, copies = kept = tuple(map(max, asked, self._finished() or asked))
        changes = {"episodes": episodes, "craft": recipe.craft.model_copy(update={"copies": copies})}
        if not instructions or tuple(instructions) == earlier.instructions:
            changes["instructions"] = earlier.instructions
        note = (
            f"The run's dataset was finished with episodes = {episodes} and craft.copies = {copies}, and "
            f"keeps them. For a smaller one, delete {self.store.name_of(self.dataset)} first."
        )
        return recipe.model_copy(update=changes), [note] * (kept != asked)

    def finish(self) -> None:
        """Record the size of the dataset that has just been written."""
        recipe = self.recipe()
        self._write_record(
            self.record().model_copy(update={"finished": (recipe.episodes, recipe.craft.copies)})
        )

    def _finished(self) -> tuple[int, int] | None:
        if not (self.exists() and self.dataset.name in self.store.names()):
            return None
        recipe = self.recipe()
        return self.record().finished or (recipe.episodes, recipe.craft.copies)

    def keep_split(self, split: Split) -> None:
        """Record the reference's split, or check it against the one that earlier work here relied on."""
        record = self.record()
        if record.split not in (None, split) and self._has_work():
            raise self._other_reference()
        self._write_record(record.model_copy(update={"split": split}))

    def _other_reference(self) -> BadInput:
        return BadInput(
            f"{self.name}: this run was started with other reference data: episodes, times, instructions or "
            "video have changed. Give it the same reference, or choose a new folder."
        )

    def _write_record(self, record: RunRecord) -> None:
        atomic.write_text(self.record_file, record.model_dump_json(indent=2) + "\n")

    def _has_work(self) -> bool:
        return bool(_WORK & self.store.names())

    @contextmanager
    def amending(self) -> Iterator[None]:
        """Hold a run to add to it, or to write its report again. What the block changes is stored."""
        with self.store.held(), locked(self.folder, self.folder):
            yield

    @contextmanager
    def held_for(
        self, recipe: Recipe, split: Split | None = None, inputs: Mapping[str, str] | None = None
    ) -> Iterator[None]:
        """Hold the folder for one job, making it if need be. A refusal changes nothing there.

        `recipe` is resolved. `split` is its reference's, unless that is yet to be simulated. `inputs`
        are `Job.inputs`.
        """
        output = OutputFolder(
            path=self.folder,
            kind="a run",
            record=self.record_file.name,
            version=FORMAT_VERSION,
            results=self._results,
            work=(self.attempts.name, self.episodes.name, self.report.name),
            known_as=self.name,
        )

        def begin(_: dict[str, Any] | None) -> dict[str, Any]:
            earlier = self.record().split if self._has_work() else None
            if earlier and split and earlier.fingerprint != split.fingerprint:
                raise self._other_reference()
            if self._has_work():
                self._refuse_other_recipe(recipe, inputs or {})
            self.store.fetch(self.store.names())
            self._refuse_to_lose_files()
            for folder in broken_pieces(self.attempts, self.episodes):
                remove_piece(folder, self.store)
            manifest.adopt(self.folder, [self.recipe_file.name, *self._results])
            return RunRecord(
                split=earlier or split,
                inputs=dict(inputs or {}),
                finished=self._finished(),
                began_as=self.record().identity if self._finished() else "",
                recipe=recipe.model_dump(mode="json", exclude_none=True),
            ).model_dump(mode="json")

        self.store.fetch(())
        if self.exists():
            self.record()
        elif self.store.is_file() or not are_nothing(self.store.names()):
            raise output.other_contents()
        with self.store.held(), output.claim(begin):
            if not manifest.changed(self.folder, [self.recipe_file.name]):  # It may be the one being run.
                manifest.write_text(self.recipe_file, recipe_text(recipe, [_HEADER]))
            self.store.sync()
            yield

    def _refuse_to_lose_files(self) -> None:
        """Found now, and not when the last episode has been made."""
        name_of = self.store.name_of
        manifest.check_files(self.report, report_files.FILES, name_of(self.report))
        manifest.check_folder(self.dataset, name_of(self.dataset))
        added = [name for name in manifest.names_in(self.dataset) if not _IN_A_DATASET.fullmatch(name)]
        manifest.refuse(name_of(self.dataset), added)

    def _refuse_other_recipe(self, recipe: Recipe, inputs: Mapping[str, str]) -> None:
        known = self._inputs()
        if other := [key for key in known if inputs.get(key, known[key]) != known[key]]:
            if other[0] == "reference":
                raise self._other_reference()
            raise BadInput(
                f"{self.name}: what {other[0]} names has changed since this run was started. "
                "Change it back, or choose a new folder."
            )
        free = _FREE_TO_CHANGE | (known.keys() & inputs.keys())
        before, now = (by_key(one.model_dump(mode="json")) for one in (self.recipe(), recipe))
        free |= {key for key in now if key.startswith("craft.vace.") and recipe.craft.backend != "vace"}
        unused = tuple(f"{part}cameras.{name}." for name in self.false_cameras() for part in ("", "sensors."))
        free |= {key for key in before if key.startswith(unused)}
        free |= {f"cloth.{name}" for name in LATER_PROPERTIES if before[f"cloth.{name}"] is None}
        keys = [key for key in before | now if key not in free and before.get(key) != now.get(key)]
        if bool(before["reference.path"]) != bool(now["reference.path"]):
            keys.insert(0, "reference.path")
        if keys:
            shown = ", ".join(f"{key} was {_briefly(before.get(key))}" for key in keys[:5])
            raise BadInput(
                f"{self.name}: this run was started with another recipe, in which {shown}"
                f"{', and more differs' if len(keys) > 5 else ''}. Change it back, or choose a new folder."
            )


def _briefly(value: Any) -> str:
    text = "left out" if value is None else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 60 else f"{text[:57]}..."


def unset_keys(recipe: Recipe) -> set[str]:
    """The dotted keys that have their defaults."""
    every, others = (recipe.model_dump(mode="json", exclude_defaults=bare) for bare in (False, True))
    return by_key(every).keys() - by_key(others).keys()


def by_key(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested tables as one, by dotted key."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= by_key(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat
