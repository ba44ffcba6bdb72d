"""Training a policy or an information state on a run, and writing that state beside a dataset."""

from pathlib import Path

from foldline.craft.learning.folder import check_replaceable
from foldline.datasets import Schema, open_dataset
from foldline.datasets.arrays import ArrayFile, write_arrays
from foldline.errors import BadInput
from foldline.evaluation.learning.experience import Experience, experience_of, experiences
from foldline.evaluation.learning.policy import Policy, train_policy
from foldline.evaluation.learning.state import StateEncoder, train_encoder
from foldline.jobs.runs.access import job_of
from foldline.jobs.runs.run import Run
from foldline.real2sim.reference import Reference
from foldline.reporter import Reporter
from foldline.storage import manifest
from foldline.storage.output import is_free

SIDE_ARRAY = "information_state"


def policy_from(
    folder: Path, out: Path, *, mix: str | None, state: Path | None, steps: int, seed: int, reporter: Reporter
) -> Policy:
    """Train on a run's dataset, with half of each batch from `mix` if that is given, and save the policy."""
    check_replaceable(out, "policy")
    job, encoder = job_of(run := _finished(folder)), StateEncoder.load(state) if state else None
    if encoder:
        require_alike(job.schema, str(folder), encoder.card.state_names, encoder.card.fps, str(state))
    parts = [_read(source, job.schema, run) for source in (str(run.dataset), mix) if source]
    with reporter.stage("train") as progress:
        policy = train_policy(job, parts, encoder, steps=steps, seed=seed, progress=progress)
    policy.save(out)
    return policy


def encoder_from(
    folder: Path, out: Path, *, reference: str | None, steps: int, seed: int, reporter: Reporter
) -> StateEncoder:
    """Train on a run, aligned to `reference` or else to the fitting part of the run's own, and save it."""
    check_replaceable(out, "state")
    dataset, settings = open_dataset((run := _finished(folder)).dataset), run.recipe().reference
    synthetic, real = experiences(dataset, run.name, run), []
    if reference:
        real = _read(reference, dataset.schema, run)
    elif settings.path:
        real = experiences(Reference.open(settings.path, settings, run.record().split).fitting, settings.path)
    else:
        reporter.note("The run has no reference and none is given, so the state is aligned to nothing.")
    with reporter.stage("train") as progress:
        encoder = train_encoder(dataset.schema, synthetic, real, steps=steps, seed=seed, progress=progress)
    encoder.save(out)
    return encoder


def export_state(model: Path, source: str, out: Path) -> int:
    """Write `out/episode_NNNNNN.npz` for each of a dataset's episodes, and give their number."""
    encoder, dataset = StateEncoder.load(model), open_dataset(source, videos=False)
    require_alike(dataset.schema, source, encoder.card.state_names, encoder.card.fps, str(model))
    if out.resolve().is_relative_to(Path(source).resolve()):
        raise BadInput(f"{out}: this lies in {source}, and inputs are never changed. Choose another folder.")
    if not is_free(out) and not (out.is_dir() and all(map(_is_exported, out.iterdir()))):
        raise BadInput(
            f"{out}: this holds something other than exported states. Choose a new or empty folder."
        )
    with manifest.new_folder(out) as scratch:
        for number, episode in enumerate(dataset.episodes):
            index = int(episode.name) if episode.name.isdecimal() else number
            values = encoder.encode(experience_of(episode, source))
            write_arrays(scratch / f"episode_{index:06d}.npz", {SIDE_ARRAY: values})
    return len(dataset.episodes)


def require_alike(schema: Schema, known_as: str, columns: tuple[str, ...], fps: float, other: str) -> None:
    """Refuse data or an environment whose columns or frame rate are not those of `other`."""
    if schema.state_names != columns:
        raise BadInput(
            f"{known_as} has the columns {', '.join(schema.state_names)}, and {other} has "
            f"{', '.join(columns)}. Give two that are of the same robot."
        )
    if round(schema.fps) != round(fps):
        raise BadInput(
            f"{known_as} runs at {schema.fps:g} fps, and {other} at {fps:g}. Give the recipe that fps."
        )


def _finished(folder: Path) -> Run:
    if not (run := Run(folder.expanduser())).exists() or not run.dataset.exists():
        raise BadInput(f"{folder}: this is not a finished run. Give a folder that `foldline generate` wrote.")
    return run


def _read(source: str, like: Schema, run: Run) -> list[Experience]:
    dataset = open_dataset(source, videos=False)
    require_alike(dataset.schema, source, like.state_names, like.fps, run.name)
    return experiences(dataset, source)


def _is_exported(path: Path) -> bool:
    return not manifest.counts(path.name) or (
        path.match("episode_*.npz") and list(ArrayFile(path)) == [SIDE_ARRAY]
    )
