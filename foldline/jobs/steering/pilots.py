"""Running batches of pilot attempts on the workers."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from foldline.alignment.steering.record import Value
from foldline.alignment.steering.space import Setting
from foldline.alignment.steering.trials import Trial
from foldline.errors import FellShort
from foldline.jobs.describing.extras import Additions
from foldline.jobs.execution.pool import GO_ON, Crash, Pool
from foldline.jobs.job import Job
from foldline.jobs.reporter import Reporter
from foldline.jobs.steering.controls import Controls
from foldline.jobs.steering.folder import SteeringFolder
from foldline.jobs.steering.scout import pilot

_APART = 2**32
"""Between the indices of batches. No run reaches the first, so a dataset shares no attempt with a pilot."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Pilots:
    """It is the `Simulate` that steering is handed."""

    job: Job
    controls: Controls
    additions: Additions
    folder: SteeringFolder
    pool: Pool
    reporter: Reporter

    def __call__(self, name: str, settings: Sequence[Setting]) -> list[Trial]:
        # A palette is a short list. Exploring attempts each get a colour of their own, to see more of them.
        alike = all(setting is settings[0] for setting in settings)
        first = _first_index(name)
        return self.run(
            name,
            [
                self.controls.changes(s, one_colour=None if alike else first + n)
                for n, s in enumerate(settings)
            ],
        )

    def run(self, name: str, changes: Sequence[Mapping[str, Value]]) -> list[Trial]:
        """One attempt for each set of changes to the recipe."""
        if (kept := self.folder.recall(name, changes)) is not None:
            return kept
        told = self.controls.ranges, self.additions
        calls = (
            (n, (self.job, self.controls.recipe_with(each), _first_index(name) + n, *told))
            for n, each in enumerate(changes)
        )
        results: dict[int, Trial | Crash] = {}
        with self.reporter.stage(name) as progress:
            for number, result in self.pool.each(pilot, calls):
                results[number] = result
                progress(len(results), len(changes))
                crashes = [each for each in results.values() if isinstance(each, Crash)]
                if len(crashes) > max(2, len(results) // 2):
                    raise FellShort(
                        f"{len(crashes)} pilots crashed on every try ({crashes[0].error}). {GO_ON}"
                    )
        trials = [
            Trial(draws={}, rejected="crashed") if isinstance(result, Crash) else result
            for _, result in sorted(results.items())
        ]
        self.folder.keep(name, changes, trials)
        return trials


def _first_index(name: str) -> int:
    return _APART * (1 + zlib.crc32(name.encode()) % 2**20)
