"""`export`: from a finished run to a dataset for a trainer."""

import itertools
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast, get_args

import numpy as np
from numpy.typing import NDArray

from foldline.alignment.wording import counted
from foldline.datasets.episode import spaced_episodes
from foldline.datasets.lerobot.writer import Version
from foldline.datasets.mixing import Copies, plan_mix
from foldline.datasets.sources import path_of
from foldline.errors import BadInput, unknown_name
from foldline.jobs.exporting.annotations import Annotator
from foldline.jobs.exporting.builder import DatasetBuilder, building_dataset
from foldline.jobs.exporting.card import train_command, write_card
from foldline.jobs.exporting.destination import SEAL, destination
from foldline.jobs.exporting.openpi import CONFIG, write_openpi_config
from foldline.jobs.exporting.real import RealEpisodes, real_episodes
from foldline.jobs.exporting.record import Mix, Record
from foldline.jobs.exporting.report import mix_weights, read_verdict
from foldline.jobs.exporting.source import Source, shown
from foldline.jobs.recipes.recipe import Recipe
from foldline.real2sim.instructions import are_built_in, in_proportion, in_turn
from foldline.real2sim.joints.comparison import refuse_other_units
from foldline.reporter import Reporter
from foldline.storage.publish import publishing
from foldline.storage.uris import is_uri
from foldline.threads import sharing_cores

VALIDATION = "validation"


@dataclass(frozen=True, kw_only=True)
class Exported:
    """A dataset that `export` wrote."""

    out: str | Path
    record: Record
    """What its `meta/foldline.json` says: the counts, the mix and the repairs."""

    @property
    def real_share(self) -> float:
        """Of the frames that are stored. Without copies, the sampler draws `record.mix.real_share`."""
        return self.record.real.frames / self.record.frames

    @property
    def validation(self) -> str | None:
        """The dataset of real episodes that were kept apart, if there is one."""
        return f"{self.out}/{VALIDATION}" if self.record.mix and self.record.mix.validation else None

    def summary(self) -> str:
        """Plain text for the terminal."""
        record, mix = self.record, self.record.mix
        real = "Stand-in" if record.reference == "stand-in" else "Real"
        lines = {"Dataset": f"{self.out} (LeRobot {record.version})"}
        for name, part in (("Synthetic", record.synthetic), (real, record.real)):
            if part.episodes:
                lines[name] = (
                    f"{part.episodes:,} episodes, {part.distinct:,} distinct; "
                    f"{part.frames:,} frames, {part.frames / record.frames:.1%}"
                )
        if mix and not mix.copies:
            lines["Sampler"] = f"draws {mix.real_share:.1%} from the reference"
        if mix and mix.validation:
            lines["Validation"] = f"{self.validation} ({counted(len(mix.validation), 'episode')})"
        if record.openpi:
            lines["openpi"] = f"{self.out}/{CONFIG}"
        lines["Card"] = f"{self.out}/README.md"
        if record.trainable and not is_uri(self.out):
            lines["Train"] = shlex.join([*train_command(record, str(self.out)), "--output_dir=outputs/act"])
        return "\n".join(f"{name:<11}{text}" for name, text in lines.items())


@sharing_cores()
def export(
    run: str | Path,
    out: str | Path,
    *,
    version: str = "v3.0",
    real_share: float | None = None,
    reference: str | Path | None = None,
    instructions: Sequence[str] = (),
    validation: int | None = None,
    weights: bool = True,
    copies: bool = True,
    seed: int | None = None,
    end_effector: bool = False,
    segments: bool = False,
    reporter: Reporter | None = None,
) -> Exported:
    """Write the finished `run` to `out` as LeRobot `v3.0` or `v2.1`. Either may be a URI, given as text.

    With a `real_share` from 0 to 1, that share of the frames are the reference's, the report's `weights` are
    applied, and `validation` real episodes (by default, a tenth) are kept apart. Without
    `copies`, each episode is stored once and the dataset's `sampler.py` draws the mix. `reference` is where
    the run's reference is now, or one for a run that had none. `instructions` choose
    among its tasks. `seed` is the run's by default. `end_effector` adds the hands' poses and their targets
    to every episode, and `segments` adds each frame's segment and which hands hold the object.
    """
    reporter, known = reporter or Reporter(), _known_version(version)
    _check_options(out, real_share, validation, copies, seed)
    source, given = Source.open(run, attempts=segments), str(reference) if reference else None
    recipe, place = source.recipe, given or source.own_reference()
    seed = recipe.seed if seed is None else seed
    inputs = [source.run.dataset, source.run.report, source.run.attempts, source.run.episodes]
    inputs += [path] if place and (path := path_of(place)) else []
    with publishing(out, SEAL, reporter) as folder, destination(folder, source.run.record(), inputs) as root:
        opened = source.open_reference(given, instructions) if given or real_share else None
        form, lineage = source.form(opened)
        fitted = {"fitted": tuple(source.run.fitted(opened.dataset if opened else None))}
        recipe = recipe.model_copy(update={"reference": recipe.reference.model_copy(update=fitted)})
        real, count = RealEpisodes(), len(source.dataset.lengths)
        if opened and real_share:
            real = real_episodes(opened, shown(place), form.schema, recipe.instructions, validation, seed)
            made, recorded = spaced_episodes(source.dataset, 100), [*real.training, *real.validation]
            refuse_other_units(recorded, made, form.schema, recipe.reference.joints, shown(place))
        weighing = np.ones(count)
        if opened and not source.is_own(opened):
            reporter.note("The run was made without this reference, so no weights are applied.")
        elif weights:
            unseen = {one.name for one in real.validation}
            weighing = mix_weights(source.run.report, count, recipe, unseen, reporter)
        texts = _instructions(recipe, real, reporter)
        mix, planned = None, None
        if real_share is not None:
            form = form.trainable()
            planned = plan_mix(
                source.dataset.lengths, weighing, list(map(len, real.training)), real_share, seed
            )
            mix = Mix(
                real_share=real_share,
                copies=copies,
                weighted=bool(np.ptp(weighing) > 0),
                seed=seed,
                validation=[episode.name for episode in real.validation],
            )
        annotator = None
        if end_effector or segments:
            annotator = Annotator.of(
                source, form.schema, opened, end_effector=end_effector, segments=segments
            )
            form = annotator.extended(form)
        added = list(annotator.features) if annotator else []
        for note in (*form.repairs, *form.filled, *real.repairs, *_cautions(mix, lineage.kind, known, out)):
            reporter.note(note)
        verdict = read_verdict(source.run.report)

        with reporter.stage("export") as progress:
            done, total = itertools.count(1), len(real.training) + len(weighing) + len(real.validation)

            def step() -> None:
                progress(next(done), total)

            with building_dataset(root, form, known, recipe, folder, annotator) as dataset:
                _add_episodes(dataset, source, weighing, real, planned, copies, texts, step)
            for note in write_openpi_config(root, form, recipe) if known == "v2.1" else ():
                reporter.note(note)
            more: dict[str, object] = {"mix": mix, "added": added, "openpi": (root / CONFIG).is_file()}
            record = dataset.record(lineage, real.repairs).model_copy(update=more)
            if record.collaged:
                reporter.note(
                    f"{record.collaged} restyled episodes may show cut-outs of your own frames. To make them "
                    f"again without, delete {source.run.name}/episodes/*-restyled* and resume the run."
                )
            record.save(root)
            write_card(root, record, recipe, verdict)
            if real.validation:
                with building_dataset(root / VALIDATION, form, known, recipe, folder, annotator) as dataset:
                    for episode in real.validation:
                        dataset.add(episode, real=True)
                        step()
                more = {"purpose": "validation", "added": added}
                apart = dataset.record(lineage, real.repairs).model_copy(update=more)
                apart.save(root / VALIDATION)
                write_card(root / VALIDATION, apart, recipe, None)
        source.refuse_if_changed()
    return Exported(out=str(out).partition("?")[0].rstrip("/") if is_uri(out) else folder, record=record)


def _add_episodes(
    dataset: DatasetBuilder,
    source: Source,
    weights: NDArray[np.float64],
    real: RealEpisodes,
    planned: Copies | None,
    copies: bool,
    texts: Sequence[str],
    step: Callable[[], None],
) -> None:
    """Real ones come first. `step` is called after each, even one that its weight of 0 leaves out.

    Any `texts` replace the synthetic episodes' instructions.
    """
    stored = planned if planned and copies else None
    for is_real, count in ((True, len(real.training)), (False, len(weights))):
        times = (planned.real if is_real else planned.synthetic) if planned else np.zeros(count, int)
        # Neighbours that are repeated equally often share their video files.
        for index in np.argsort(times, kind="stable").tolist() if stored else range(count):
            if stored and not times[index]:
                step()
                continue
            weight = 1.0 if is_real else float(weights[index])
            episode = real.training[index] if is_real else source.episode(index, weight)
            if real.training and not is_real:  # The form says how a mix fills their other features.
                episode = replace(episode, task=in_turn(texts, index) or episode.task, extras={})
            if stored:
                dataset.add(episode, real=is_real, copies=int(times[index]))
            else:
                dataset.add(episode, real=is_real, weight=weight, draws=int(times[index]))
            step()


def _known_version(version: str) -> Version:
    name = "v" + version.strip().lower().removeprefix("v")
    name = "v3.0" if name == "v3" else name
    if name not in get_args(Version):
        raise BadInput(f"--format: {unknown_name('format', version, get_args(Version))}")
    return cast(Version, name)


def _check_options(
    out: str | Path, share: float | None, validation: int | None, copies: bool, seed: int | None
) -> None:
    if not str(out).strip():
        raise BadInput("--out is empty. Give a new or empty folder for the dataset.")
    if share is not None and not 0 <= share <= 1:
        example = share / 100 if 1 < share <= 100 else 0.5
        raise BadInput(f"--real-share is a share from 0 to 1, such as {example:g}, and cannot be {share:g}.")
    if share is None and not copies:
        raise BadInput("--no-copies is a way to mix. Add --real-share, or leave it out.")
    if not share and validation is not None:
        raise BadInput("--validation keeps real episodes out of a mix. Add a --real-share above 0.")
    for flag, number in (("--validation", validation), ("--seed", seed)):
        if number is not None and number < 0:
            raise BadInput(f"{flag} cannot be negative. Give 0 or more.")


def _instructions(recipe: Recipe, real: RealEpisodes, reporter: Reporter) -> tuple[str, ...]:
    """What the synthetic episodes are to say in place of the run's, so that text tells nothing."""
    own, recorded = recipe.instructions, [episode.task for episode in real.training]
    if not recorded or set(own) <= set(recorded):
        return ()
    # With no reference, a run takes its instructions from its task or from other demonstrations.
    if are_built_in(own) or (recipe.motion.demos.path and not recipe.reference.path):
        return in_proportion(recorded)
    reporter.note(
        "The run's episodes have instructions that no real one has, by which a policy could tell them apart. "
        "For the real ones' wording, generate without `instructions` in the recipe."
    )
    return ()


def _cautions(mix: Mix | None, reference: str, version: Version, out: str | Path) -> Iterator[str]:
    if version == "v2.1" and not is_uri(out) and "[" in str(Path(out).absolute()):
        yield "lerobot 0.3.3 cannot load a path with square brackets. Move the export before you train."
    if mix and not mix.copies and version == "v2.1":
        yield "openpi and GR00T do not use sampler.py. For them, leave out --no-copies."
    if mix and mix.real_share and reference == "stand-in":
        yield "The reference is a simulated stand-in, so nothing in this mix is real."
    if mix and mix.real_share and not mix.validation:
        yield "No real episodes are kept apart for validation."
