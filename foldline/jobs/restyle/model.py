"""Getting ready to restyle: finding out early what cannot work, and what a model may learn from."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from foldline.cluster.pool import GO_ON, Crash, Pool
from foldline.craft import CraftSettings
from foldline.craft.action_check import ActionCheck
from foldline.craft.backend import TrainingSet
from foldline.craft.backends import backend_for, maker_of
from foldline.craft.cameras import matching_notes
from foldline.datasets import Schema
from foldline.datasets.cameras import camera_name
from foldline.errors import BadInput, FellShort
from foldline.jobs.attempts import workers
from foldline.jobs.attempts.restyle import RestyleModel
from foldline.jobs.job import Job
from foldline.real2sim.reference import Reference
from foldline.real2sim.twin.record import Twin
from foldline.reporter import Reporter
from foldline.sim1.rigs import Rig
from foldline.storage.atomic import CLUTTER
from foldline.storage.packing import pack

_LEAST_TRAVEL = 0.1  # Of a gripper's range. One that moves less has grasped nothing.


def check_restyling(
    craft: CraftSettings, pool: Pool, instead: str = "set craft.backend to 'small'"
) -> dict[str, str]:
    """Refuse what cannot work, downloading nothing. Gives a fingerprint of each file named, by recipe key."""
    if not craft.restyles:
        return {}
    backend = backend_for(craft)
    if backend.device == "cuda" and (lack := _why_no_gpu(pool)):
        raise BadInput(
            f"The {craft.backend} back end needs a CUDA GPU, and {lack}. Nothing was downloaded or made. "
            f"Use a machine with one, give a cluster with --ray, or {instead}."
        )
    found = backend.check()
    if craft.model:
        found["craft.model"] = check_model(craft, Path(craft.model))
    if craft.actions:
        ActionCheck(Path(craft.actions))
        found["craft.actions"] = folder_fingerprint(Path(craft.actions))
    return found


def refuse_gpu_restyling(craft: CraftSettings, device: str) -> None:
    """`--device cpu` holds for the networks too."""
    if device == "cpu" and craft.restyles and backend_for(craft).device != "cpu":
        raise BadInput(
            f"--device cpu allows no GPU, and the {craft.backend} back end is set to use one. Leave the "
            f"option out, which also simulates on the CPU, or set craft.{craft.backend}.device to 'cpu'."
        )


def check_actions(craft: CraftSettings, schema: Schema) -> None:
    """Refuse an inverse-dynamics model that could not read this dataset."""
    if craft.restyles and craft.actions:
        ActionCheck(Path(craft.actions)).refuse_other_robot(schema)


def _why_no_gpu(pool: Pool) -> str:
    if not pool.is_local:
        return "" if pool.count("GPU") else "the Ray cluster has none"
    import torch

    if not torch.cuda.is_available():
        return "this machine has none" if torch.version.cuda else f"torch {torch.__version__} cannot use one"
    return "" if pool.count("GPU") else "Ray finds none on this machine"


def check_model(craft: CraftSettings, model: Path) -> str:
    """Refuse a folder that is not a finished model of this back end's. Gives its fingerprint."""
    maker = maker_of(model)
    if maker is None:
        cause = "this is not a finished restyling model" if model.exists() else "there is no such folder"
        raise BadInput(
            f"{model}: {cause}. Make one with `foldline craft train`, or give a run's model folder."
        )
    if maker != craft.backend:
        raise BadInput(
            f"{model}: this model is for the {maker} back end, and not for {craft.backend}. "
            f"Set craft.backend to '{maker}', or give another."
        )
    backend_for(craft).cameras(model)
    return folder_fingerprint(model)


def folder_fingerprint(folder: Path) -> str:
    """A hash of a flat folder's files, whatever a file manager has left there."""
    files = (data for name, data in pack(folder).items() if name not in CLUTTER and not name.startswith("."))
    return hashlib.sha256(b"".join(files)).hexdigest()


def changes_anything(craft: CraftSettings, model: Path, cameras: Sequence[str], reporter: Reporter) -> bool:
    """Whether the model improves on the renders of any of `cameras`. It names those of which it does not."""
    if alone := backend_for(craft).left_alone(model, cameras):
        outcome = (
            "Restyling is left out." if len(alone) == len(cameras) else "That video is left as it is drawn."
        )
        reporter.note(
            f"The model does not improve on the renders of {', '.join(map(camera_name, alone))}. {outcome}"
        )
    return len(alone) < len(cameras)


def try_model(
    craft: CraftSettings, model: Path, cameras: Sequence[str], pool: Pool, reporter: Reporter
) -> None:
    """Say which cameras the model lacks, and have one worker fetch and load any large weights."""
    backend = backend_for(craft)
    if known := backend.cameras(model):
        for note in matching_notes(cameras, known):
            reporter.note(note)
    if backend.large:
        with reporter.stage("load weights") as progress, restyling_workers(craft, pool):
            progress(0, 1)
            pool.submit(0, workers.try_restyle_model, RestyleModel.pack(craft, model, pool.cores))
            if isinstance(result := pool.take()[1], Crash):
                raise FellShort(
                    f"Every try to load the {craft.backend} back end failed ({result.error}). {GO_ON}"
                )
            progress(1, 1)


@contextmanager
def restyling_workers(craft: CraftSettings, pool: Pool) -> Iterator[None]:
    """Within the block, the pool has an actor on each GPU, or as many on the CPU as there is room for."""
    backend = backend_for(craft)
    pool.use(backend.device, 1 if backend.large and backend.device == "cpu" else None)
    yield
    if backend.large:
        pool.retire()  # Their memory is wanted back.
    pool.use("cpu")


def has_twin(job: Job) -> bool:
    """Whether any of its cameras was fitted to the reference, so that replays can be set beside the video."""
    folder = job.recipe.reference.twin
    return bool(folder and Twin.load(Path(folder)).lags().keys() & (job.recipe.cameras or {}).keys())


def job_training_set(job: Job, reference: Reference | None, threads: int) -> TrainingSet:
    """The fitting episodes, and when their hands are closed."""
    episodes, rig = reference.fitting.episodes if reference else (), Rig(job.recipe.rig, job.recipe.setup)
    to_rig = job.joint_map(rig, reference.dataset.schema if reference else None).to_rig
    pairs = None
    if reference and has_twin(job):
        from foldline.jobs.restyle.pairs import replayed_pairs  # It loads the solver.

        pairs = partial(replayed_pairs, job, reference)
    return TrainingSet(
        pairs=pairs,
        episodes=episodes,
        cameras=list(job.schema.cameras),
        holding=[holding(to_rig(episode).state[:, list(rig.grippers)]) for episode in episodes],
        seed=job.recipe.seed,
        threads=threads,
    )


def holding(openings: NDArray[np.float32]) -> NDArray[np.bool_]:
    """[T] from [T, arms], 0 closed to 1 open: whether the most hands are closed that ever are together.

    A hand counts only between two openings, since many rest closed.
    """
    low, high = openings.min(axis=0), openings.max(axis=0)
    is_open = (openings > (low + high) / 2) | (high - low < _LEAST_TRAVEL)
    between = np.maximum.accumulate(is_open) & np.maximum.accumulate(is_open[::-1])[::-1]
    hands = (between & ~is_open).sum(axis=1)
    return hands == max(hands.max(), 1)
