"""What the sweep asks of a simulator, and what it gets back."""

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from foldline.alignment.arrays import Floats
from foldline.alignment.stress.record import Cause


@dataclass(frozen=True, kw_only=True)
class Trial:
    """One of the recipe's attempts, with one parameter fixed and every other draw as it was."""

    index: int
    key: str = ""
    """Empty leaves the recipe as it is."""
    value: float = 0.0
    second: bool = False
    """Whether the other solver runs it."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Result:
    """How a trial went."""

    reason: str | None
    """Why it failed, or None for a success."""
    cause: Cause = "task"
    settled: Floats | None = None
    """[V, 3] m, or None if the solver stopped."""
    lengths: Mapping[str, float] = field(default_factory=dict)
    """What a ruler would read on the settled object, in m, by names such as `height`."""

    @property
    def succeeded(self) -> bool:
        """Whether it was accepted."""
        return self.reason is None


Simulate = Callable[[Sequence[Trial]], Sequence[Result]]
"""Runs trials, in any order or all at once. A result depends on its trial alone."""

Found = TypeVar("Found")
Asking = Generator[list[Trial], None, Found]
"""A search. It yields the trials whose results it must have before it goes on."""


class TrialRunner:
    """Runs searches side by side, and no trial twice."""

    def __init__(self, simulate: Simulate) -> None:
        self._simulate = simulate
        self.results: dict[Trial, Result] = {}

    def run(self, trials: Sequence[Trial]) -> list[Result]:
        """The result of each."""
        if new := [trial for trial in dict.fromkeys(trials) if trial not in self.results]:
            self.results.update(zip(new, self._simulate(new), strict=True))
        return [self.results[trial] for trial in trials]

    def finish(self, searches: Sequence[Asking[Found]]) -> list[Found]:
        """What each finds. They advance in rounds, so nothing depends on which trial ends first."""
        found: dict[int, Found] = {}
        while len(found) < len(searches):
            wanted: list[Trial] = []
            for number, search in enumerate(searches):
                if number not in found:
                    try:
                        wanted += next(search)
                    except StopIteration as end:
                        found[number] = end.value
            self.run(wanted)
        return [found[number] for number in range(len(searches))]
