"""Finding where success collapses along one ladder.

If each attempt succeeds up to a value of its own, the edge is the median of those values, and two of their
order statistics are its 95% interval. The search finds those two: the furthest rung that holds, and the
nearest that has collapsed. Only they need every attempt. Any other rung is left once it can be neither.
"""

from collections.abc import Iterable, Mapping, Sequence

from foldline.alignment.stress.ladder import Ladder
from foldline.alignment.stress.rates import exceptions_allowed
from foldline.alignment.stress.trials import Asking, Result, Trial

_STRIDE = 4  # Rungs. Starting from the limit would be dearer, and would miss a failure on the way there.


class LevelSearch:
    """One search. It reads `results`, which whoever runs its trials fills in."""

    def __init__(self, ladder: Ladder, attempts: Sequence[int], results: Mapping[Trial, Result]) -> None:
        self._ladder, self._attempts, self._results = ladder, attempts, results
        self._allowed = exceptions_allowed(len(attempts))
        self.seen: dict[int, dict[int, bool]] = {}
        """By rung and attempt, whether it succeeded."""

    def bracket(self) -> Asking[tuple[int | None, int | None]]:
        """The rung that holds and the rung that has collapsed. Either may be missing."""
        count = len(self._ladder.values)
        guess = yield from self._probe()
        fallen = yield from self._first(range(guess, count), succeeds=False)
        held = yield from self._first(reversed(range(count if fallen is None else fallen)), succeeds=True)
        # The scout may have been tougher than most, or just lucky.
        fallen = yield from self._first(range(0 if held is None else held + 1, count), succeeds=False)
        return held, fallen

    def _probe(self) -> Asking[int]:
        """The rung at which the first attempt fails, or the last."""
        probe, top = self._attempts[0], len(self._ladder.values) - 1
        good, bad = -1, top + 1
        while bad - good > 1:
            rung = min(max(good, 0) + _STRIDE, top) if bad > top else (good + bad) // 2
            yield from self._try(rung, [probe])
            good, bad = (rung, bad) if self.seen[rung][probe] else (good, rung)
        return min(bad, top)

    def _first(self, rungs: Iterable[int], *, succeeds: bool) -> Asking[int | None]:
        """The first rung at which all but the allowed few go this way."""
        for rung in rungs:
            seen = self.seen.setdefault(rung, {})
            while (spare := self._allowed - sum(each != succeeds for each in seen.values())) >= 0:
                waiting = [index for index in self._attempts if index not in seen]
                if not waiting:
                    return rung
                # The likeliest exceptions go first, and no more of them than could settle it.
                waiting.sort(key=self._toughness, reverse=not succeeds)
                yield from self._try(rung, waiting[: spare + 1])
        return None

    def _toughness(self, index: int) -> float:
        known = [(rung, seen[index]) for rung, seen in self.seen.items() if index in seen]
        passed = [rung for rung, succeeded in known if succeeded]
        failed = [rung for rung, succeeded in known if not succeeded]
        return max(passed, default=-1) + min(failed, default=len(self._ladder.values))

    def _try(self, rung: int, attempts: Sequence[int]) -> Asking[None]:
        key, value = self._ladder.parameter.key, self._ladder.values[rung]
        trials = [Trial(index=index, key=key, value=value) for index in attempts]
        yield trials
        self.seen.setdefault(rung, {}).update({one.index: self._results[one].succeeded for one in trials})
