"""The pool that jobs use, and the stages that they run on it.

A stage's result depends on its arguments alone. Taichi and torch are imported only where they are needed.
"""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2

from foldline import stopwatch
from foldline.cluster.actors import Hooks
from foldline.cluster.pool import Pool
from foldline.datasets import Schema, load_episode, save_episode
from foldline.jobs.attempts.gpu import GpuShare
from foldline.jobs.attempts.restyle import (
    CopyRequest,
    LoadedModel,
    RestyleModel,
    restyle_episode,
    restyle_rollout,
)
from foldline.jobs.job import Job
from foldline.jobs.runs.attempt import load_attempt, load_rollout, save_attempt
from foldline.jobs.runs.plan import Plan
from foldline.reporter import Reporter
from foldline.settings import Progress
from foldline.sim1.rollout import Rollout
from foldline.storage.packing import PackedFolder, pack, unpack

_LOADED: list[LoadedModel] = []
"""The restyling model that this process last used."""
_HOUR = 3600.0


def worker_pool(
    workers: int | None, address: str | None, reporter: Reporter, timeout: float | None = None
) -> Pool:
    """Workers on the Ray cluster at `address`, or else on this machine."""
    first: dict[Any, float] = {simulate: _HOUR, simulate_beside: _HOUR, trial_fold: _HOUR, render: _HOUR}
    hooks = Hooks(start=_start, stop=_stop, share=_share, first_limits=first)
    return Pool(workers, address, hooks, timeout=timeout, note=reporter.note)


def simulate(job: Job, index: int) -> PackedFolder:
    """Plan, run and judge an attempt."""
    from foldline.jobs.attempts.simulate import run_attempts

    return _packed(*run_attempts(job, [index])[0])


def simulate_beside(job: Job, indices: Sequence[int], gpu: GpuShare) -> tuple[dict[int, PackedFolder], str]:
    """The same for several, as `run_beside` does."""
    from foldline.jobs.attempts.simulate import run_beside

    results, fault = run_beside(job, indices, gpu)
    return {index: _packed(*result) for index, result in results.items()}, fault


def most_vertices(job: Job) -> int:
    """How many a GPU's worlds need."""
    from foldline.jobs.attempts import simulate

    return simulate.most_vertices(job)


def trial_fold(vertices: int) -> object:
    """What a GPU whose worlds take so many vertices is held to."""
    from foldline.sim1.mpm.solver import shared_solver
    from foldline.sim1.trial import fold_on

    return fold_on(shared_solver(vertices))


def render(job: Job, attempt: PackedFolder, progress: Progress | None = None) -> PackedFolder:
    """Turn an attempt into an episode."""
    from foldline.jobs.attempts.render import render_episode

    with _scratch() as scratch:
        folder = unpack(attempt, scratch / "attempt")
        episode = render_episode(
            job, load_attempt(folder).plan, load_rollout(folder), scratch, progress=progress
        )
        save_episode(scratch / "episode", episode, job.schema.fps)
        return pack(scratch / "episode")


def restyle(job: Job, attempt: PackedFolder, order: CopyRequest) -> PackedFolder:
    """A restyled episode of an attempt, or the record that the gate dropped it."""
    with _scratch() as scratch:
        folder = unpack(attempt, scratch / "attempt")
        return pack(restyle_rollout(_loaded_model(order.restyle_model), order, job, folder, scratch))


def restyle_recording(schema: Schema, episode: PackedFolder, order: CopyRequest) -> PackedFolder:
    """The same, of an episode from a dataset."""
    with _scratch() as scratch:
        source = load_episode(unpack(episode, scratch / "source"))
        return pack(restyle_episode(_loaded_model(order.restyle_model), order, schema, source, scratch))


def try_restyle_model(restyle_model: RestyleModel) -> None:
    """Fetch and load what restyling needs, to find out early if that cannot be done."""
    _loaded_model(restyle_model)


def _loaded_model(restyle_model: RestyleModel) -> LoadedModel:
    """Loading can take minutes, so a worker keeps the last one."""
    if not _LOADED or _LOADED[0].restyle_model != restyle_model:
        _LOADED.clear()  # There may be no room for two.
        with _scratch() as scratch:
            _LOADED.append(LoadedModel.load(restyle_model, scratch))
    return _LOADED[0]


def _packed(plan: Plan, rejected: str | None, rollout: Rollout) -> PackedFolder:
    with _scratch() as scratch:
        save_attempt(scratch / "attempt", plan, rejected, rollout)
        return pack(scratch / "attempt")


def _share(device: Any) -> None:
    from foldline.sim1.runtime import start_taichi

    start_taichi(device)


def _start() -> None:
    cv2.setNumThreads(1)


def _stop() -> dict[str, float]:
    """Save compiled kernels, since Ray never lets Taichi's exit hook run."""
    if "taichi" in sys.modules:
        from foldline.sim1.runtime import stop_taichi

        stop_taichi()
    return stopwatch.spent()


@contextmanager
def _scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="foldline-") as folder:
        yield Path(folder)
