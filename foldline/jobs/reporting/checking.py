"""Checking new episodes against a report's envelope, with nothing but the report's folder."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from foldline.alignment import Report
from foldline.alignment.envelope.files import RECORD, REMEDY, load_envelope
from foldline.alignment.envelope.region import Envelope
from foldline.alignment.envelope.verdicts import Check
from foldline.alignment.wording import listed
from foldline.datasets import JointColumn, is_table, open_dataset
from foldline.datasets.identity import Signature
from foldline.errors import BadInput
from foldline.jobs.describing import Described, Extras, describe_dataset_with, describe_source
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.runs.access import open_run
from foldline.jobs.runs.run import Run
from foldline.real2sim.reference import Split, fitted_names, subset
from foldline.reporter import Reporter
from foldline.settings import Progress, Settings
from foldline.sim1.rigs import Rig, RigDescription, Setup
from foldline.sim1.rigs.arm import Arm
from foldline.sim1.rigs.description import Mjcf
from foldline.storage.files import first_fault
from foldline.threads import sharing_cores


class StoredRig(Settings):
    """A whole rig, so that neither a user's rig file nor its model need still exist."""

    description: RigDescription
    mjcf: Mjcf
    setup: Setup


class Measuring(Settings):
    """What it takes to describe new episodes as the report's were."""

    rig: StoredRig | None = None
    joints: tuple[JointColumn, ...] = ()
    """The reference's. If it was a guess, the same guess serves for new episodes, however few."""
    fitted: tuple[Signature, ...] = ()
    """The real episodes that shaped the synthetic ones."""
    split: Split | None = None
    """The same by name, in a report that has no `fitted`."""
    descriptors: str = ""
    """With `embeddings`, the file and the model that added descriptors. They are named, and never used."""
    embeddings: str = ""


def with_measuring(
    report: Report, reference: Described, recipe: Recipe | None, fitted: Sequence[str]
) -> Report:
    """The same report, whose envelope records how to describe new episodes."""
    stored, joints = None, recipe.reference.joints if recipe else ()
    if recipe:
        rig = recipe.bare_rig()
        stored = StoredRig(description=rig.description, mjcf=rig.arm.mjcf, setup=rig.setup)
    if reference.joints and not reference.simulated:  # A stand-in's columns say nothing of a real robot's.
        joints = reference.joints
    file, model = (str(name or "") for name in (reference.extras.descriptors, reference.extras.embeddings))
    # Reports are shared, and a whole path would give away the writer's folders.
    model = Path(model).name if Path(model).is_absolute() else model
    measuring = Measuring(
        rig=stored,
        joints=joints,
        fitted=tuple(dict.fromkeys(fitted)),
        descriptors=Path(file).name,
        embeddings=model,
    )
    return replace(report, envelope=replace(report.envelope, measuring=measuring.model_dump(mode="json")))


def fitted_beside(table: Path) -> list[str]:
    """The signatures of what a report was fitted to, for a table in that report's folder."""
    folder = table.expanduser().parent
    if (run := Run(folder.parent)).exists():
        return run.fitted()
    return list(_measuring(load_envelope(folder), folder).fitted) if (folder / RECORD).is_file() else []


@sharing_cores()
def check_source(
    report: str | Path,
    source: str | Path,
    *,
    family: str | None = None,
    recipe: Recipe | None = None,
    extras: Extras | None = None,
    reporter: Reporter | None = None,
) -> Check:
    """Check a run, a LeRobot folder, a Hub id or a table against the envelope of a report or a run.

    Nothing that the report names is run or fetched: a descriptor file or a model comes only from `extras`
    or a `recipe`, which also replaces the report's rig and joint map.
    """
    folder = _report_folder(report)
    envelope = load_envelope(folder)
    measuring = _measuring(envelope, folder)
    envelope = envelope.family(family) if family is not None else envelope
    try:
        envelope.require_enough()
    except BadInput as error:
        raise BadInput(f"{report}: {error}") from error
    with (reporter or Reporter()).stage("describe") as progress:
        described = _describe(str(source), measuring, recipe, extras or Extras(), progress, folder)
    try:
        check = envelope.check(described.descriptors)
    except BadInput as error:
        raise BadInput(f"{source}: {error}") from error
    simulated = ["These episodes are simulated."] if described.simulated else []
    return replace(check, warnings=(*check.warnings, *described.notes, *simulated))


def _report_folder(report: str | Path) -> Path:
    given = str(report).rstrip("/")
    for source in (given, given.removesuffix("/report")) if "://" in given else (given,):
        if run := open_run(source, ["report"]):
            if not run.report.is_dir():
                raise BadInput(f"{report}: this run has no report. Write one with `foldline coverage`.")
            return run.report
    path = Path(given).expanduser()
    if path.is_file() and path.name in ("index.html", "report.json", RECORD):
        return path.parent
    if not path.is_dir():
        cause = "this is a file" if path.exists() else "there is no such folder"
        raise BadInput(f"{report}: {cause}. Give the report's folder first, then the episodes to check.")
    if not (path / RECORD).exists() and not (path / "report.json").exists():
        raise BadInput(
            f"{report}: this is not a report. Give the report's folder first, then the episodes to check."
        )
    return path


def _measuring(envelope: Envelope, folder: Path) -> Measuring:
    try:
        return Measuring.model_validate(envelope.measuring or {})
    except ValidationError as error:
        raise BadInput(f"{folder / RECORD}: in measuring, {first_fault(error)}. {REMEDY}") from error


def _describe(
    source: str, measuring: Measuring, recipe: Recipe | None, extras: Extras, progress: Progress, folder: Path
) -> Described:
    if is_table(source):
        return describe_source(source, None, None, progress, extras)
    whole = open_dataset(source)
    known = [*measuring.fitted, *((measuring.split and measuring.split.signatures(whole)) or ())]
    fitted = fitted_names(whole, known)
    dataset = subset(whole, [*{one.name for one in whole.episodes} - {*fitted}]) if fitted else whole
    if not dataset.episodes:
        raise BadInput(f"{source}: the run was fitted to all of these episodes. Check new ones against it.")
    if recipe:
        described = describe_source(source, recipe, dataset, progress, extras, fitted)
    else:
        rig = _rig(measuring.rig, folder) if measuring.rig else None
        described = describe_dataset_with(dataset, rig, measuring.joints, extras, progress, fitted)
    notes = list(described.notes)
    if fitted:
        notes.append(f"The run was fitted to episodes {listed(fitted)}, so they are left out.")
    for option in ("descriptors", "embeddings"):
        if (name := getattr(measuring, option)) and getattr(described.extras, option) is None:
            notes.append(f"The report also measured with {name}. If you trust it, give it with --{option}.")
    return replace(described, notes=tuple(notes))


def _rig(stored: StoredRig, folder: Path) -> Rig:
    try:
        return Rig(Arm(description=stored.description, mjcf=stored.mjcf), stored.setup)
    except (ValueError, KeyError) as error:
        raise BadInput(f"{folder / RECORD}: its rig cannot be built ({error}). {REMEDY}") from error
