"""What an export is made from: a finished run, and its reference."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from foldline.datasets import Dataset, Episode, Form, form_of, open_dataset
from foldline.datasets.cameras import feature_key
from foldline.datasets.episode import Scalar
from foldline.datasets.lerobot.layout import INFO
from foldline.datasets.sources import path_of
from foldline.errors import BadInput, FellShort
from foldline.jobs.exporting.builder import Lineage
from foldline.jobs.exporting.record import RECORD, Record, load_record
from foldline.jobs.exporting.run_dataset import with_colours
from foldline.jobs.painted import refuse_if_painted_since
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.runs.access import open_run
from foldline.jobs.runs.run import Run
from foldline.real2sim.instructions import of_one_task
from foldline.real2sim.joints.comparison import refuse_other_scales
from foldline.real2sim.joints.guess import check_one_unit, own_columns
from foldline.real2sim.reference import Reference, fitted_names, split_of, subset
from foldline.storage.privacy import without_places


@dataclass(frozen=True, kw_only=True, eq=False)
class Source:
    """A finished run."""

    run: Run
    recipe: Recipe
    dataset: Dataset
    record: Record
    revision: tuple[int, int]

    @classmethod
    def open(cls, place: str | Path, *, attempts: bool = False) -> "Source":
        """From a URI, its `attempts` are fetched only if they are asked for."""
        run = open_run(place, ["dataset", "report", "stand_in", *["attempts"] * attempts])
        if run is None:
            raise BadInput(
                f"{str(place).partition('?')[0]}: this is not a run, because there is no run.json. "
                "Give the folder that `foldline generate --out` made."
            )
        refuse_if_painted_since(run)
        recipe, revision = run.recipe(), _revision(run)
        dataset = open_dataset(run.folder, survey=False)
        record = load_record(run.dataset)
        if record is None:
            raise BadInput(
                f"{run.name}: its dataset has no {RECORD}. Run the same `foldline generate` command again."
            )
        if record.episodes != len(dataset.lengths):
            raise BadInput(
                f"{run.name}: its dataset has {len(dataset.lengths)} of its {record.episodes} episodes. "
                "Run the same `foldline generate` command again."
            )
        return cls(run=run, recipe=recipe, dataset=dataset, record=record, revision=revision)

    def episode(self, index: int, weight: float) -> Episode:
        """With its place in the run's dataset, and its weight, added to its provenance."""
        episode = with_colours(self.run.dataset, self.dataset.schema, index, self.dataset.episodes[index])
        if missing := [key for key in self.dataset.schema.cameras if key not in episode.videos]:
            cause = next((warning for warning in self.dataset.warnings if missing[0] in warning), "")
            raise BadInput(
                f"{self.run.name}: episode {index} has no readable video for {missing[0]}. {cause} "
                "Run the same `foldline generate` command again."
            )
        more: dict[str, Scalar] = {"origin": "synthetic", "run_episode": index, "weight": weight}
        return replace(episode, provenance={**episode.provenance, **more})

    def own_reference(self) -> str:
        """Where the run's reference was, or its stand-in is. Nothing if it had neither."""
        stand_in = self.run.stand_in
        return self.recipe.reference.path or (str(stand_in) if Run(stand_in).dataset.exists() else "")

    def open_reference(self, given: str | None, instructions: Sequence[str]) -> Reference:
        """The run's own reference, wherever it is now and with any episodes that were appended to it.

        A run that had no real one takes any that fits. `instructions` choose among its tasks.
        """
        place = given or self.own_reference()
        if not place:
            raise BadInput(
                f"{self.run.name}: this run had no reference to mix in. Name one with --reference."
            )
        if not given and (path := path_of(place)) and not path.exists():
            raise BadInput(f"{place}: the run's reference is no longer here. Name it with --reference.")
        whole, split, settings = open_dataset(place), self.run.record().split, self.recipe.reference
        chosen, rig = instructions or settings.instructions, self.recipe.bare_rig()
        dataset = subset(whole, of_one_task(whole.episodes, chosen, shown(place)))
        check_one_unit(dataset, settings.joints or own_columns(rig), rig)
        if split and self.run.part_of(whole):
            fitted = [*settings.fitted, *(split.signatures(whole) or ())]
            fitting = set(fitted_names(dataset, fitted))
            names = [episode.name for episode in dataset.episodes]
            sides = {
                "fitting": tuple(name for name in names if name in fitting),
                "scoring": tuple(name for name in names if name not in fitting),
            }
            return Reference(dataset=dataset, split=split.model_copy(update=sides))
        if settings.path:
            raise BadInput(
                f"{shown(place)}: this is not the data that the run was made from: its episodes, times, "
                "instructions or video differ. Name that data with --reference."
            )
        ours, theirs = self.dataset.schema, dataset.schema
        if (ours.state_names, ours.action_names) != (theirs.state_names, theirs.action_names):
            raise BadInput(
                f"{shown(place)}: its columns are not the run's. Generate with it as reference.path."
            )
        refuse_other_scales(dataset, settings.joints, rig, settings.units, shown(place))
        return Reference(dataset=dataset, split=split_of(dataset, settings))

    def is_own(self, reference: Reference) -> bool:
        """Whether the run's report and weights are about this reference."""
        split = self.run.record().split
        return bool(split and split.fingerprint == reference.split.fingerprint)

    def form(self, reference: Reference | None) -> tuple[Form, Lineage]:
        """The reference's form, or without one that of the run's dataset."""
        schema, record, features = self.dataset.schema, self.record, self.dataset.features
        if unused := set(map(feature_key, self.run.false_cameras())):
            schema = replace(schema, cameras={k: v for k, v in schema.cameras.items() if k not in unused})
            features = {key: feature for key, feature in features.items() if key not in unused}
        if reference:
            wanted = replace(schema, robot_type=reference.dataset.schema.robot_type)
            return form_of(wanted, reference.dataset).joinable_to(reference.dataset), Lineage.of(reference)
        form = Form(schema=schema, features=features)
        form = replace(form, repairs=tuple(record.repairs), filled=tuple(record.filled), exact=record.exact)
        return form.joinable_to(self.dataset), Lineage(kind=record.reference, faults=record.faults)

    def refuse_if_changed(self) -> None:
        """A job on the run replaces its dataset, whose episodes may then be numbered differently."""
        if _revision(self.run) != self.revision:
            raise FellShort(f"{self.run.name}: the run changed during the export. Export it again.")


def shown(place: str) -> str:
    """A dataset's name for a message, without a URI's credentials."""
    return place if path_of(place) else without_places(place)


def _revision(run: Run) -> tuple[int, int]:
    path = run.dataset / INFO
    return (path.stat().st_ino, path.stat().st_mtime_ns) if path.exists() else (0, 0)
