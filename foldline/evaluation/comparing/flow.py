"""From a recipe to the success of policies that were trained on its data."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from foldline.cluster.pool import GO_ON, Crash, Pool
from foldline.datasets import open_dataset
from foldline.errors import BadInput, FellShort
from foldline.evaluation.comparing import worker
from foldline.evaluation.comparing.conditions import (
    ALIGNED,
    CONDITIONS,
    DEMONSTRATIONS,
    OPERATOR,
    Condition,
    smaller,
)
from foldline.evaluation.comparing.figures import Results, figures
from foldline.evaluation.comparing.folder import EvaluationFolder
from foldline.evaluation.comparing.plot import save_plot
from foldline.evaluation.comparing.record import Evaluation, Protocol
from foldline.evaluation.comparing.starts import REGIONS, Starts
from foldline.evaluation.comparing.worker import roll_out_policy, train
from foldline.evaluation.comparing.world import hand_over, target_of
from foldline.evaluation.learning.experience import Experience, experiences
from foldline.jobs.attempts.workers import worker_pool
from foldline.jobs.generation.stages import LowYield, make_plain_run
from foldline.jobs.job import Job
from foldline.jobs.recipes.reader import changed
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.runs.access import refuse_to_write_in_inputs
from foldline.jobs.runs.attempt import load_attempt
from foldline.jobs.runs.run import Run, by_key
from foldline.reporter import Reporter
from foldline.storage import manifest
from foldline.storage.packing import pack, unpack
from foldline.storage.uris import is_uri

_PATIENCE = 1.5  # Times the longest demonstration
_IN_A_CALL = 10  # Rollouts


def evaluate(
    recipe: Recipe,
    out: Path | str,
    protocol: Protocol | None = None,
    *,
    workers: int | None = None,
    address: str | None = None,
    reporter: Reporter | None = None,
) -> Evaluation:
    """Compare the conditions in the world that the recipe's seed draws, and write the results in `out`.

    The same call resumes, and one with more seeds or rollouts adds them.
    """
    if is_uri(str(out)):
        raise BadInput(f"--out {out}: give a folder on this machine.")
    protocol, reporter = protocol or Protocol(), reporter or Reporter()
    folder = EvaluationFolder(Path(out).expanduser())
    refuse_to_write_in_inputs(recipe, Run(folder.folder))
    if recipe.reference.path:
        reporter.note("The recipe's reference is not used: the target world's demonstrations take its place.")
    job = worker.job_for(recipe := worker.stripped(recipe))
    with ExitStack() as stack:
        stack.enter_context(folder.held_for(_settings(job, protocol)))
        pool = stack.enter_context(worker_pool(workers, address, reporter))
        work = _Work(job=job, protocol=protocol, folder=folder, pool=pool, reporter=reporter)
        starts = work.demonstrate()
        runs = work.generate(recipe)
        data = work.read(runs)
        conditions = CONDITIONS | smaller(recipe.episodes)
        work.train(conditions, data)
        seconds = _PATIENCE * max(map(len, data[DEMONSTRATIONS])) / job.schema.fps
        results = work.roll_out_policy([OPERATOR, *conditions], starts, seconds)
        evaluation = figures(
            job, protocol, results, data[ALIGNED], {DEMONSTRATIONS: Run(folder.target), **runs}
        )
        with manifest.new_files(folder.folder) as scratch:
            save_plot(evaluation, scratch / folder.plot.name)
            (scratch / folder.result.name).write_text(evaluation.model_dump_json(indent=2) + "\n", "utf-8")
    return evaluation


def _settings(job: Job, protocol: Protocol) -> dict[str, Any]:
    """All that decides a dataset or a policy. A file that may move is known by what it holds."""
    keys = by_key(job.recipe.model_dump(mode="json")) | dict(job.inputs)
    keys["cloth.mesh"] = job.own_mesh and [len(job.own_mesh.rest), *job.own_mesh.size.tolist()]
    own = {f"--{name}": value for name, value in protocol if name not in ("seeds", "rollouts")}
    return own | {key: value for key, value in keys.items() if not key.endswith(".material")}


@dataclass(frozen=True, kw_only=True, eq=False)
class _Work:
    """Each step does only what the folder still lacks."""

    job: Job
    protocol: Protocol
    folder: EvaluationFolder
    pool: Pool
    reporter: Reporter

    def demonstrate(self) -> Starts:
        folder, target = self.folder, target_of(self.job, self.protocol.demonstrations)
        try:
            run = make_plain_run(target, folder.target, self.pool, self.reporter, folder.target.name)
        except LowYield as error:
            raise FellShort(
                f"The script cannot do the task in this world, so try another --seed. {error}"
            ) from error
        if not folder.demonstrations.exists():
            hand_over(run, folder.demonstrations)
        shown = (int(episode.provenance["attempt"]) for episode in open_dataset(run.dataset).episodes)
        return Starts.around([load_attempt(run.attempt(n)).plan.tabletop for n in shown], target, self.job)

    def generate(self, recipe: Recipe) -> dict[str, Run]:
        folder, tools = self.folder, (self.pool, self.reporter)
        steered = worker.aligned_to(folder.demonstrations, recipe, folder.steered, self.protocol, *tools)
        recipes = {
            "unaligned": recipe,
            ALIGNED: changed(steered, ["sensors={}"], "The steered recipe"),
            "aligned_sensors": steered,
        }
        return {
            name: make_plain_run(worker.job_for(each), folder.runs / name, *tools, name)
            for name, each in recipes.items()
        }

    def read(self, runs: Mapping[str, Run]) -> dict[str, list[Experience]]:
        shown = self.folder.demonstrations
        data = {DEMONSTRATIONS: experiences(open_dataset(shown), str(shown))}
        with self.reporter.stage("read") as progress:
            for done, (name, run) in enumerate(runs.items(), 1):
                data[name] = experiences(open_dataset(run.dataset), run.name, run)
                progress(done, len(runs))
        return data

    def train(self, conditions: Mapping[str, Condition], data: Mapping[str, list[Experience]]) -> None:
        calls, real = {}, data[DEMONSTRATIONS]
        for name, condition in conditions.items():
            parts = [data[condition.data][: condition.episodes], *[real] * condition.mixed]
            for seed in range(self.protocol.seeds):
                if not (place := self.folder.policy(name, seed)).exists():
                    calls[place] = (
                        self.job,
                        parts,
                        real if condition.with_state else None,
                        self.protocol.steps,
                        seed,
                    )
        for place, packed in self._each(train, calls):
            unpack(packed, place)

    def roll_out_policy(self, conditions: Sequence[str], starts: Starts, seconds: float) -> Results:
        folder, seeds, calls = self.folder, range(self.protocol.seeds), {}
        drawn = {
            (s, region): starts.draw(region, s, self.protocol.rollouts) for s in seeds for region in REGIONS
        }
        # Only the envelope's test needs starts that are beyond the recipe.
        regions = {name: REGIONS if name in (ALIGNED, OPERATOR) else REGIONS[:2] for name in conditions}
        for seed in seeds:
            for name in conditions:
                policy = None if name == OPERATOR else pack(folder.policy(name, seed))
                for region in regions[name]:
                    kept = folder.trials(name, seed, region)
                    missing = [index for index in drawn[seed, region] if index not in kept]
                    for first in range(0, len(missing), _IN_A_CALL):
                        attempts = missing[first : first + _IN_A_CALL]
                        calls[name, seed, region, first] = starts.jobs[region], policy, attempts, seconds
        for (name, seed, region, _), trials in self._each(roll_out_policy, calls):
            folder.keep(name, seed, region, trials)
        return {
            name: {
                region: [
                    list(map(folder.trials(name, s, region).__getitem__, drawn[s, region])) for s in seeds
                ]
                for region in regions[name]
            }
            for name in conditions
        }

    def _each(
        self, function: Callable[..., Any], calls: Mapping[Any, tuple[Any, ...]]
    ) -> Iterator[tuple[Any, Any]]:
        if not (keys := list(calls)):
            return
        name = function.__name__
        with self.reporter.stage(name) as progress:
            for done, (number, result) in enumerate(self.pool.each(function, enumerate(calls.values())), 1):
                if isinstance(result, Crash):  # Counting it as a policy's failure would falsify the figures.
                    raise FellShort(f"A worker failed on every try to {name} ({result.error}). {GO_ON}")
                yield keys[number], result
                progress(done, len(keys))
