"""What `craft apply` restyles: a run's rollouts, which can be filmed again, or a dataset's video."""

import hashlib
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from foldline.datasets import Dataset, Episode, Schema, load_episode, open_dataset, save_episode, writable
from foldline.datasets.cameras import camera_name
from foldline.datasets.identity import fingerprint
from foldline.errors import BadInput
from foldline.jobs.attempts import workers
from foldline.jobs.attempts.restyle import object_name
from foldline.jobs.restyle.copies import Work
from foldline.jobs.runs.access import job_of
from foldline.jobs.runs.run import Run
from foldline.sim1.tasks import task_names
from foldline.storage.packing import PackedFolder, pack


@dataclass(frozen=True, kw_only=True, eq=False)
class Originals:
    """Numbered things to restyle."""

    schema: Schema
    indices: Sequence[int]
    plain: Callable[[int], Episode]
    work: Work
    fingerprint: str
    notes: Sequence[str]


def local_run(source: str) -> Run | None:
    """The run that `source` is. Its `dataset` folder is only a dataset."""
    run = Run(Path(source).expanduser())
    return run if source.strip() and run.exists() else None


def usual_seed(source: str) -> int:
    """One that does not repeat the copies which a run has already."""
    return run.recipe().seed + 1 if (run := local_run(source)) else 0


def open_originals(source: str, seed: int) -> Originals:
    """`source` is a run, a LeRobot folder or a Hub id."""
    dataset, run = open_dataset(source), local_run(source)
    if not dataset.schema.cameras:
        raise BadInput(f"{source}: this has no cameras, so there is nothing to restyle. Give one with video.")
    if run is None:
        return _recordings(source, dataset, seed)
    recipe = run.recipe()
    rendered = sorted(int(path.name.partition("-")[0]) for path in run.episodes.glob("[0-9]*-plain"))
    indices = rendered[: recipe.episodes]
    if not indices or not all(run.attempt(index).exists() for index in indices):
        found = _recordings(source, dataset, seed)
        return replace(found, notes=["The run's states are gone, so its video is restyled.", *found.notes])
    repeats = "With the run's own seed and model, copies repeat those in its dataset. --seed gives new looks."
    job = job_of(run)
    return Originals(
        schema=job.schema,
        indices=indices,
        plain=lambda index: load_episode(run.episode(index, "plain")),
        work=Work(
            function=workers.restyle,
            arguments=lambda index: (job, pack(run.attempt(index))),
            seed=seed,
            thing=object_name(job) if recipe.task in task_names() else "",  # A user's task file is not run.
        ),
        fingerprint=_fingerprint(dataset, [0]),
        notes=[repeats] * (seed == recipe.seed and recipe.craft.restyles),
    )


def _recordings(source: str, dataset: Dataset, seed: int) -> Originals:
    schema, repairs = writable(dataset.schema)
    notes, indices, lacking, flat = [*dataset.warnings, *repairs], [], [], 0
    styles = [episode.provenance.get("style") for episode in dataset.episodes]
    if mixed := {"plain", "restyled"} <= set(styles):
        notes.append(f"{styles.count('restyled')} episodes are restyled already, and are left out.")
    for index, episode in enumerate(dataset.episodes):
        if mixed and styles[index] == "restyled":
            continue
        if all(key in episode.videos for key in schema.cameras):
            indices.append(index)
            flat += not all(f"mask.{key}" in episode.side for key in schema.cameras)
        else:
            lacking.append(episode.name)
    if not indices:
        cameras = ", ".join(map(camera_name, schema.cameras))
        raise BadInput(f"{source}: no episode has video from all of {cameras}. Copy or download it again.")
    if lacking:
        notes.append(f"Episodes that lack a camera's video are left out: {', '.join(lacking)}.")
    if dataset.extras:
        notes.append(f"The new dataset does not have these features: {', '.join(dataset.extras)}.")
    if flat:
        notes.append(
            f"{flat} of {len(indices)} episodes have no masks, so only their pictures' edges are checked."
        )

    def plain(index: int) -> Episode:
        episode = dataset.episodes[index]
        return replace(episode, group=episode.group or f"episode {episode.name}")

    def packed(index: int) -> PackedFolder:
        with tempfile.TemporaryDirectory(prefix="foldline-") as scratch:
            save_episode(Path(scratch, "episode"), plain(index), schema.fps)
            return pack(Path(scratch, "episode"))

    return Originals(
        schema=schema,
        indices=indices,
        plain=plain,
        work=Work(
            function=workers.restyle_recording, arguments=lambda index: (schema, packed(index)), seed=seed
        ),
        fingerprint=_fingerprint(dataset, indices),
        notes=notes,
    )


def _fingerprint(dataset: Dataset, indices: Sequence[int]) -> str:
    """Of the motion and of a few pictures, since a restyled dataset has its source's motion."""
    digest = hashlib.sha256(f"{fingerprint(dataset.episodes)} {list(indices)}".encode())
    for index in (indices[0], indices[-1]):
        for video in dataset.episodes[index].videos.values():
            digest.update(video.read([0]).tobytes())
    return digest.hexdigest()
