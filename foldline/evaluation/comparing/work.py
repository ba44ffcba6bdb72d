"""The steps that every comparison takes. Each does only what the folder still lacks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from foldline.cluster.pool import GO_ON, Crash, Pool
from foldline.datasets import open_dataset
from foldline.errors import FellShort
from foldline.evaluation.comparing.conditions import COMPARISONS, OPERATOR
from foldline.evaluation.comparing.figures import Results
from foldline.evaluation.comparing.folder import EvaluationFolder
from foldline.evaluation.comparing.record import Protocol
from foldline.evaluation.comparing.starts import REGIONS, Starts
from foldline.evaluation.comparing.worker import roll_out_policy
from foldline.evaluation.lerobot_training import ActTrainer
from foldline.jobs.generation.stages import LowYield, make_plain_run
from foldline.jobs.job import Job
from foldline.jobs.recordings import hand_over
from foldline.jobs.runs.attempt import load_attempt
from foldline.reporter import Reporter
from foldline.storage.packing import pack

_PATIENCE = 1.5  # Times the longest demonstration
_IN_A_CALL = 10  # Rollouts


@dataclass(frozen=True, kw_only=True, eq=False)
class Work:
    """One evaluation under way."""

    job: Job
    """As one who has seen nothing of the target would run it."""
    protocol: Protocol
    folder: EvaluationFolder
    pool: Pool
    reporter: Reporter
    act: ActTrainer | None = None

    def demonstrate(self, target: Job) -> Starts:
        """Record the target's demonstrations, and find the starts that lie in their range and out of it."""
        folder = self.folder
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

    def roll_out_policy(self, conditions: Sequence[str], starts: Starts) -> Results:
        """Try each condition's policies from the same starts."""
        shown = open_dataset(self.folder.demonstrations, videos=False)
        seconds = _PATIENCE * max(map(len, shown.episodes)) / shown.schema.fps
        main = COMPARISONS[self.protocol.policy].main
        folder, seeds, calls = self.folder, range(self.protocol.seeds), {}
        drawn = {
            (s, region): starts.draw(region, s, self.protocol.rollouts) for s in seeds for region in REGIONS
        }
        # Only the envelope's test needs starts that are beyond the recipe.
        regions = {name: REGIONS if name in (main, OPERATOR) else REGIONS[:2] for name in conditions}
        for seed in seeds:
            for name in conditions:
                policy = None if name == OPERATOR else pack(folder.policy(name, seed))
                for region in regions[name]:
                    kept = folder.trials(name, seed, region)
                    missing = [index for index in drawn[seed, region] if index not in kept]
                    for first in range(0, len(missing), _IN_A_CALL):
                        attempts = missing[first : first + _IN_A_CALL]
                        task = starts.jobs[region], policy, attempts, seconds, self.act and self.act.python
                        calls[name, seed, region, first] = task
        for (name, seed, region, _), trials in self.each(roll_out_policy, calls):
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

    def each(
        self, function: Callable[..., Any], calls: Mapping[Any, tuple[Any, ...]]
    ) -> Iterator[tuple[Any, Any]]:
        """Make the calls in workers, and give each one's key with its result."""
        if not (keys := list(calls)):
            return
        name = function.__name__
        with self.reporter.stage(name) as progress:
            for done, (number, result) in enumerate(self.pool.each(function, enumerate(calls.values())), 1):
                if isinstance(result, Crash):  # Counting it as a policy's failure would falsify the figures.
                    raise FellShort(f"A worker failed on every try to {name} ({result.error}). {GO_ON}")
                yield keys[number], result
                progress(done, len(keys))
