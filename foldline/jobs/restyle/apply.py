"""`craft apply`: from a run or a dataset to a new, restyled dataset."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from foldline.craft import CraftSettings
from foldline.craft.backend import TrainingSet
from foldline.craft.backends import backend_for, maker_of
from foldline.craft.vace_settings import PLACEMENT_KEYS
from foldline.datasets import Episode, load_episode, write_lerobot
from foldline.errors import BadInput
from foldline.jobs.attempts.restyle import RestyleModel
from foldline.jobs.attempts.workers import worker_pool
from foldline.jobs.resolve import learns_from_video
from foldline.jobs.restyle.copies import Copies
from foldline.jobs.restyle.model import changes_anything, check_actions, check_restyling, try_model
from foldline.jobs.restyle.sources import Originals, open_originals, usual_seed
from foldline.jobs.runs.run import by_key, own_files
from foldline.jobs.runs.summary import Restyling
from foldline.reporter import Reporter
from foldline.settings import Settings
from foldline.storage import atomic, manifest
from foldline.storage.files import read_record
from foldline.storage.layout import is_numbered
from foldline.storage.output import OutputFolder, is_free

FORMAT_VERSION = 1
RECORD = "summary.json"

_FREE_WHEN_UNFINISHED = {"craft.episodes", "craft.copies", "craft.keep_plain"}


class Application(Settings):
    """`summary.json`: what was asked, and in a finished dataset, what came of it."""

    format_version: int = FORMAT_VERSION
    seed: int
    inputs: dict[str, str]
    """Fingerprints of the source, and by key of the files that `craft` names."""
    craft: dict[str, Any]
    restyled: Restyling = Restyling()
    exported: int = 0

    @classmethod
    def of(cls, craft: CraftSettings, seed: int, inputs: Mapping[str, str]) -> Self:
        """Before any work."""
        return cls(seed=seed, inputs=dict(inputs), craft=craft.model_dump(mode="json"))

    def differences(self, other: "Application") -> list[str]:
        """The keys in which they ask for different things. A file is known by its contents, and may move."""
        ours, theirs = (
            {"seed": one.seed, **by_key(one.craft, "craft."), **one.inputs} for one in (self, other)
        )
        free = {f"craft.vace.{key}" for key in PLACEMENT_KEYS}
        return [key for key in ours if key not in free and theirs.get(key, ours[key]) != ours[key]]


class ApplyFolder:
    """`out`, and `out.restyling` beside it."""

    def __init__(self, out: Path) -> None:
        self.out, whole = out, out.resolve()
        self.work = whole.parent / f"{whole.name}.restyling"
        self.model, self.episodes, self.dataset = (
            self.work / name for name in ("model", "episodes", "dataset")
        )

    def refuse_to_touch(self, *inputs: str) -> None:
        """Keep the output apart from these paths."""
        for path in (Path(name).expanduser().resolve() for name in inputs if name.strip()):
            if any(
                own.is_relative_to(path) or path.is_relative_to(own)
                for own in (self.out.resolve(), self.work)
            ):
                raise BadInput(
                    f"{self.out}: this and {path} cannot lie in one another. Choose another folder."
                )

    def finished(self, asked: Application) -> Application | None:
        """The record in `out` if this very job has been done, or None if `out` is free."""
        if is_free(self.out):
            return None
        if not (self.out / RECORD).is_file() or not (self.out / "meta").is_dir():
            raise BadInput(f"{self.out}: this holds something already. Choose a new or empty folder.")
        done = _read(self.out / RECORD)
        if keys := asked.differences(done):
            raise BadInput(f"{self.out}: this was restyled with another {keys[0]}. Choose a new folder.")
        return done

    @contextmanager
    def held_for(self, asked: Application) -> Iterator[None]:
        """Hold the work folder for one job. It is deleted after `publish`, unless files were added."""

        def begin(earlier: dict[str, Any] | None) -> dict[str, Any]:
            if any(is_numbered(path.name) for path in self.episodes.glob("*")):
                differences = asked.differences(_read(self.work / RECORD))
                if keys := [key for key in differences if key not in _FREE_WHEN_UNFINISHED]:
                    raise BadInput(
                        f"{self.work}: this was started with another {keys[0]}. Change it back, delete this "
                        "folder, or choose another --out."
                    )
            else:
                manifest.check_folder(self.model)
                atomic.remove(self.model)  # It may be for other settings.
            return asked.model_dump(mode="json")

        output = OutputFolder(
            path=self.work,
            kind="unfinished restyling",
            record=RECORD,
            version=FORMAT_VERSION,
            work=(self.episodes.name,),
        )
        with output.claim(begin):
            yield
        if not self._added():
            shutil.rmtree(self.work)

    def _added(self) -> list[str]:
        """What someone else has put in the work folder."""
        pieces = [piece for piece in self.episodes.glob("*/") if is_numbered(piece.name)]
        own = {RECORD, *(f"{self.model.name}/{name}" for name in manifest.read(self.model))}
        own |= {f"{self.episodes.name}/{piece.name}/{name}" for piece in pieces for name in own_files(piece)}
        return [name for name in manifest.names_in(self.work) if name not in own]

    def publish(self, done: Application) -> None:
        """Move the finished dataset to `out`."""
        atomic.write_text(self.dataset / RECORD, done.model_dump_json(indent=2) + "\n")
        manifest.record(self.dataset)
        out = self.out.resolve()
        if out.exists():
            if not is_free(out):
                raise BadInput(f"{self.out}: something has been put here meanwhile. Move it, and run again.")
            shutil.rmtree(out)
        self.dataset.rename(out)


def _read(path: Path) -> Application:
    remedy = "`craft apply` did not write this. Choose a new or empty folder."
    return read_record(Application, path, "summary", FORMAT_VERSION, remedy)


def apply(
    source: str,
    out: Path,
    craft: CraftSettings,
    *,
    seed: int | None = None,
    workers: int | None = None,
    address: str | None = None,
    reporter: Reporter | None = None,
) -> Application:
    """Start or resume restyling `source` into the LeRobot dataset `out`, with the model in `craft.model`.

    Only the first `craft.episodes` are taken. With `craft.keep_plain`, each comes before its copies.
    """
    reporter, folder = reporter or Reporter(), ApplyFolder(out)
    if not craft.restyles:
        raise BadInput(
            "craft.backend is 'none' or craft.episodes is 0, so nothing would be restyled. Set it."
        )
    folder.refuse_to_touch(source, craft.model)
    seed = usual_seed(source) if seed is None else seed
    with worker_pool(workers, address, reporter) as pool:
        inputs = check_restyling(craft, pool, "use --backend small with a --model made for it")
        if learns_from_video(craft):
            raise BadInput(
                f"The {craft.backend} back end has no look to take after. Make a model with `foldline craft "
                f"train REFERENCE --backend {craft.backend} --out MODEL`, and give it with --model."
            )
        originals = open_originals(source, seed)
        check_actions(craft, originals.schema)
        asked = Application.of(craft, seed, inputs | {"source": originals.fingerprint})
        if done := folder.finished(asked):
            reporter.note(f"{out} is finished already.")
            return done
        for note in originals.notes:
            reporter.note(note)
        with folder.held_for(asked):
            model, cameras = Path(craft.model or folder.model), list(originals.schema.cameras)
            if not maker_of(model):
                training_set = TrainingSet(episodes=(), cameras=cameras, seed=seed)
                backend_for(craft).prepare(training_set, model, lambda done, total: None)
                manifest.record(model)
            if not changes_anything(craft, model, cameras, reporter):
                raise BadInput(
                    f"{model}: this would change no camera's video. Give a model that was made for them."
                )
            try_model(craft, model, cameras, pool, reporter)
            indices, copies = originals.indices[: craft.episodes], Copies(folder.episodes, craft.copies)
            with reporter.stage("restyle") as progress:
                copies.make(
                    indices,
                    originals.work,
                    RestyleModel.pack(craft, model, pool.cores),
                    pool,
                    reporter,
                    progress,
                )
            tally = copies.tally(indices)
            total = tally.kept + craft.keep_plain * len(indices)
            if not tally.kept:
                raise copies.none_kept(indices)
            with reporter.stage("export") as progress:
                episodes = _in_order(originals, indices, copies, craft.keep_plain)
                write_lerobot(
                    folder.dataset, originals.schema, episodes, lambda done, _: progress(done, total)
                )
            for record in (record for index in indices for record in copies.dropped(index)):
                shutil.copytree(record, folder.dataset / "dropped" / record.name)
            done = asked.model_copy(update={"restyled": tally, "exported": total})
            folder.publish(done)
    return done


def _in_order(originals: Originals, indices: Sequence[int], copies: Copies, plain: bool) -> Iterator[Episode]:
    for index in indices:
        if plain:
            yield originals.plain(index)
        yield from map(load_episode, copies.kept(index))
