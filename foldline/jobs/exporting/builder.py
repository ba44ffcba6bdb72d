"""Filling one dataset's folder: the episodes, and the sampler with its table."""

import csv
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from foldline.datasets import Episode, Form
from foldline.datasets.episode import ENVIRONMENT
from foldline.datasets.lerobot.stats import for_training, is_normalised
from foldline.datasets.lerobot.writer import Version, Writer, Written, lerobot_writer
from foldline.datasets.lerobot.writing.files import write_json
from foldline.datasets.lerobot.writing.statistics import Tally
from foldline.jobs.exporting.record import Part, Record
from foldline.jobs.recipes.recipe import Recipe
from foldline.real2sim.reference import Reference
from foldline.storage import atomic
from foldline.storage.privacy import without_places

SAMPLER, SAMPLING, SAMPLED_STATS = "sampler.py", "meta/sampling.csv", "meta/sampled_stats.json"
Annotate = Callable[[Episode], Episode]


@dataclass(frozen=True, kw_only=True)
class Lineage:
    """What an export says about the reference."""

    kind: Literal["real", "stand-in", "none"] = "none"
    faults: Sequence[str] = ()

    @classmethod
    def of(cls, reference: Reference | None) -> "Lineage":
        if not reference:
            return cls()
        simulated = reference.dataset.episodes[0].provenance.get("simulated") is True
        # Details, which may name files, follow a warning's first sentence.
        faults = [warning.partition(". ")[0].rstrip(".") + "." for warning in reference.dataset.warnings]
        return cls(kind="stand-in" if simulated else "real", faults=faults)


class DatasetBuilder:
    """A dataset being written, and a count of what has gone into it."""

    def __init__(
        self,
        root: Path,
        writer: Writer,
        form: Form,
        version: Version,
        drawn: Tally,
        fitted: Sequence[str],
        annotate: Annotate | None,
    ) -> None:
        self._root, self._writer, self._form, self._version = root, writer, form, version
        self._drawn, self._fitted, self._annotate = drawn, list(fitted), annotate
        self._synthetic, self._real, self._restyled = Part(), Part(), 0
        self._side, self._collaged = list[str](), 0
        (root / SAMPLING).parent.mkdir(parents=True, exist_ok=True)
        (root / SAMPLING).write_text("episode,frames,real,weight\n", encoding="utf-8", newline="\n")

    def add(
        self, episode: Episode, *, real: bool = False, copies: int = 1, weight: float = 1, draws: int = 0
    ) -> Written:
        """`weight` is for the sampler, and `draws` is how often the episode counts in its statistics."""
        written = self._writer.add(self._annotate(episode) if self._annotate else episode, copies)
        with (self._root / SAMPLING).open("a", encoding="utf-8", newline="\n") as table:
            for index in range(self._writer.episodes - copies, self._writer.episodes):
                table.write(f"{index},{len(episode)},{int(real)},{weight:.9g}\n")
        if draws:
            inputs = {key: values for key, values in written.columns.items() if is_normalised(key)}
            self._drawn.add(inputs, written.colours, draws)
        part = self._real if real else self._synthetic
        part.distinct += 1
        part.episodes += copies
        part.frames += copies * len(episode)
        self._restyled += not real and episode.provenance.get("style") == "restyled"
        origin = episode.provenance
        self._collaged += not real and origin.get("backend") == "small" and "scenery" not in origin
        self._side = self._side or list(episode.side)
        return written

    def record(self, lineage: Lineage, more_repairs: Sequence[str] = ()) -> Record:
        """Of what has been added."""
        form = replace(self._form, repairs=(*self._form.repairs, *more_repairs))
        return Record(
            version=self._version,
            fps=int(form.schema.fps),
            cameras=list(form.schema.cameras),
            codecs=[camera.codec for camera in form.schema.cameras.values()],
            trainable=bool(form.schema.cameras) or ENVIRONMENT in form.features,
            synthetic=self._synthetic,
            real=self._real,
            restyled=self._restyled,
            collaged=self._collaged,
            side=self._side,
            reference=lineage.kind,
            exact=form.exact,
            repairs=without_places(form.repairs),
            filled=without_places(form.filled),
            faults=without_places(lineage.faults),
            fitted=self._fitted,
        )


@contextmanager
def building_dataset(
    root: Path, form: Form, version: Version, recipe: Recipe, known_as: Path, annotate: Annotate | None = None
) -> Iterator[DatasetBuilder]:
    """Fill `root`, a scratch folder that the caller publishes."""
    joints = {
        column: entry.joint
        for entry in recipe.reference.joints
        for column in (entry.action_column, entry.column)
        if column
    }
    with ExitStack() as stack:
        writer = stack.enter_context(lerobot_writer(root, form, version, known_as=known_as, joints=joints))
        drawn = Tally(Path(stack.enter_context(TemporaryDirectory(dir=root))))
        yield DatasetBuilder(root, writer, form, version, drawn, recipe.reference.fitted, annotate)
        if stats := drawn.stats():
            write_json(root / SAMPLED_STATS, for_training(stats))
    shutil.copyfile(Path(__file__).with_name(SAMPLER), root / SAMPLER)


def reweigh(root: Path, out: Path, weights: Sequence[float]) -> None:
    """Write the sampler's table of the dataset `root` in `out`, with other weights."""
    with (
        atomic.new_file(out / SAMPLING) as scratch,
        scratch.open("w", newline="") as new,
        (root / SAMPLING).open(newline="") as old,
    ):
        rows, table = csv.reader(old), csv.writer(new, lineterminator="\n")
        table.writerow(next(rows))
        table.writerows([*row[:-1], f"{weight:.9g}"] for row, weight in zip(rows, weights, strict=True))
