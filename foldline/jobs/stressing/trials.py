"""Running the sweep's trials on the pool, or finding them in its folder."""

import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np

from foldline.alignment.stress.trials import Result, Trial
from foldline.cluster.pool import GO_ON, Crash, Pool
from foldline.errors import FellShort
from foldline.jobs.attempts import workers
from foldline.jobs.job import Job
from foldline.jobs.parameters import with_ranges
from foldline.jobs.runs.plan import plan_attempt
from foldline.jobs.stressing.folder import CRASHED, SweepFolder, load_trial, save_trial
from foldline.reporter import Reporter
from foldline.sim1.devices import Method
from foldline.sim1.rigs import Rig
from foldline.sim1.rigs.solids import solids
from foldline.sim1.tabletop import Tabletop
from foldline.storage.packing import unpack

_HEADROOM = (0.0, 0.015, 0.03)  # m. A base may stand clear of the table, and still trap what lies under it.


def layout_fault(rig: Rig, tabletop: Tabletop) -> str | None:
    """`over_edge` or `under_arm`, if that is how the object is laid."""
    points = tabletop.positions()
    low, high = np.reshape(rig.table, (2, 2)).T
    if ((points[:, :2] < low) | (points[:, :2] > high)).any():
        return "over_edge"
    links = solids(rig, rig.geom_poses(rig.start), 0.0)
    above = np.concatenate([points + np.array([0, 0, height]) for height in _HEADROOM])
    local = np.einsum("pkd,kda->pka", above[:, None] - links.centre, links.axes)
    inside = np.linalg.norm(np.maximum(np.abs(local) - links.half, 0), axis=2) <= links.radius
    return "under_arm" if inside[:, links.hand == 0].any() else None


def solver_for(job: Job, *, second: bool) -> Method:
    """The recipe's, or the other one."""
    return next(method for method in get_args(Method) if (method != job.recipe.solver) == second)


class Runner:
    """The `Simulate` that the sweep is handed. A crash is never kept, so a later command tries it again."""

    def __init__(self, job: Job, folder: SweepFolder, pool: Pool, reporter: Reporter) -> None:
        self._job, self._folder, self._pool, self._reporter = job, folder, pool, reporter
        self._rig = Rig(job.recipe.rig, job.recipe.setup)
        self.seconds: dict[Trial, float] = {}
        """What each trial took, now or earlier."""
        self.progress: Callable[[int], None] = lambda done: None

    def path(self, trial: Trial) -> Path:
        """Where it is kept."""
        return self._folder.trial(trial, solver_for(self._job, second=trial.second))

    def __call__(self, trials: Sequence[Trial]) -> list[Result]:
        results: dict[Trial, Result] = {}
        crashes = self._run([trial for trial in trials if not self._recall(trial, results)], results)
        if crashes:
            # A value far from the recipe's may break a worker. If the recipe's own does, it is the machine.
            own = [crash for trial, crash in crashes.items() if not trial.key]
            if own := own or list(self._run([Trial(index=0)], {}).values()):
                raise FellShort(f"The recipe's own attempts crash on every try ({own[0].error}). {GO_ON}")
        for trial, crash in crashes.items():
            self._reporter.note(
                f"Attempt {trial.index} crashed at {trial.key}={trial.value:g}: {crash.error}"
            )
        return [results.get(trial, CRASHED) for trial in trials]

    def _recall(self, trial: Trial, results: dict[Trial, Result]) -> bool:
        if kept := load_trial(self.path(trial)):
            result, self.seconds[trial] = kept
            results[trial] = result if result.succeeded else self._explained(trial, result)
            self.progress(len(self.seconds))
        return kept is not None

    def _explained(self, trial: Trial, failure: Result) -> Result:
        """A towel that is laid under an arm's base snags on it, and the judge sees only that it stretched."""
        fault, usual = (
            layout_fault(self._rig, plan_attempt(job, trial.index).tabletop)
            for job in (self._job_for(trial), self._job)
        )
        # On a small rig the recipe's own layout may touch an arm, and then that explains nothing.
        return replace(failure, reason=fault, cause="layout") if fault and fault != usual else failure

    def _run(self, trials: Sequence[Trial], results: dict[Trial, Result]) -> dict[Trial, Crash]:
        pool, waiting, began, crashes = self._pool, list(enumerate(trials))[::-1], {}, {}
        while waiting or pool.busy:
            if waiting and not pool.full:
                number, trial = waiting.pop()
                pool.submit(number, workers.simulate, self._job_for(trial), trial.index)
                began[number] = time.monotonic()
                continue
            number, packed = pool.take()
            if isinstance(packed, Crash):
                crashes[trials[number]] = packed
                continue
            with tempfile.TemporaryDirectory(prefix="foldline-") as scratch:
                attempt = unpack(packed, Path(scratch, "attempt"))
                save_trial(self.path(trials[number]), attempt, time.monotonic() - began[number])
            self._recall(trials[number], results)
        return crashes

    def _job_for(self, trial: Trial) -> Job:
        job = with_ranges(self._job, {trial.key: trial.value}) if trial.key else self._job
        solver = solver_for(job, second=trial.second)
        return replace(job, recipe=job.recipe.model_copy(update={"solver": solver}))
