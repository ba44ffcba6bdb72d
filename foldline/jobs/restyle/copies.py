"""The driver's part of restyling. Each copy ends as one folder, kept or dropped, and is never made twice."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from foldline.cluster.crashes import Crashes
from foldline.cluster.pool import Crash, Pool
from foldline.craft import action_check, gate
from foldline.craft.retries import Verdict
from foldline.errors import FellShort
from foldline.jobs.attempts.restyle import STILL, VERDICT, CopyRequest, RestyleModel
from foldline.jobs.restyle.model import restyling_workers
from foldline.jobs.runs.run import Style, episode_name, remove_piece
from foldline.jobs.runs.summary import Restyling
from foldline.reporter import Reporter
from foldline.settings import Progress
from foldline.storage.mirror import Store
from foldline.storage.packing import PackedFolder, unpack

_CRASH = "crash.json"
_REASONS = gate.REASONS | action_check.REASONS | {"crashed": "its worker failed on every try"}
_WORRYING = 5  # Copies dropped in a row


@dataclass(frozen=True, kw_only=True)
class Work:
    """How to ask a worker for a copy."""

    function: Callable[..., PackedFolder]
    arguments: Callable[[int], tuple[Any, ...]]
    """From the index of what is restyled, those that come before the `CopyRequest`."""
    seed: int
    thing: str = ""


class Copies:
    """`count` restyled copies of each of some rollouts or episodes, in `folder`."""

    def __init__(self, folder: Path, count: int, store: Store | None = None) -> None:
        self._folder, self._count, self._store = folder, count, store or Store(folder)

    def kept(self, index: int) -> list[Path]:
        """The episode folders of its copies that passed."""
        return self._existing(index, "restyled")

    def dropped(self, index: int) -> list[Path]:
        """The records of those that did not."""
        return self._existing(index, "dropped")

    def make(
        self,
        indices: Sequence[int],
        work: Work,
        restyle_model: RestyleModel,
        pool: Pool,
        reporter: Reporter,
        progress: Progress,
    ) -> None:
        """Those that the folder still lacks. One that crashed in an earlier job is tried again."""
        asked = [(index, copy) for index in indices for copy in range(self._count)]
        again = {
            (index, copy) for index, copy in asked if (self._path(index, "dropped", copy) / _CRASH).exists()
        }
        waiting = [
            (index, copy)
            for index, copy in asked
            if (index, copy) in again
            or not (
                self._path(index, "restyled", copy).exists() or self._path(index, "dropped", copy).exists()
            )
        ]
        done, in_a_row, warned = len(asked) - len(waiting), 0, False
        progress(done, len(asked))
        if not waiting:
            return

        def calls() -> Iterator[tuple[int, tuple[Any, ...]]]:
            for key, (index, copy) in enumerate(waiting):
                order = CopyRequest(
                    restyle_model=restyle_model, index=index, copy=copy, seed=work.seed, thing=work.thing
                )
                yield key, (*work.arguments(index), order)

        def set_aside(index: int, copy: int, error: str) -> None:
            record = {_CRASH: json.dumps({"error": error}).encode()}
            self._store.keep(unpack(record, self._path(index, "dropped", copy)))
            reporter.note(
                f"The copy {episode_name(index, 'restyled', copy)} is set aside. It failed: {error}"
            )

        (crashes := Crashes("restyled copies")).succeeded_earlier(done)
        with restyling_workers(restyle_model.settings, pool):
            for key, result in pool.each(work.function, calls()):
                index, copy = waiting[key]
                if isinstance(result, Crash):
                    if (index, copy) not in again:
                        crashes.add(partial(set_aside, index, copy, result.error), result.error, pool.busy)
                    progress(done := done + 1, len(asked))
                    continue
                if (index, copy) in again:
                    remove_piece(self._path(index, "dropped", copy), self._store)
                folder = unpack(result, self._path(index, "dropped" if STILL in result else "restyled", copy))
                self._store.keep(folder)
                crashes.succeeded()
                done, in_a_row = done + 1, in_a_row + 1 if STILL in result else 0
                progress(done, len(asked))
                if in_a_row == _WORRYING and not warned:
                    warned = True
                    reporter.note(
                        f"The gate has dropped {in_a_row} copies in a row. Look at {folder / STILL}."
                    )
        crashes.settle()

    def tally(self, indices: Sequence[int]) -> Restyling:
        """Counted from the folders, so that it covers every time that the job was started."""
        kept, dropped, retried = 0, Counter[str](), Counter[str]()
        for index in indices:
            kept += len(self.kept(index))
            for folder in (*self.kept(index), *self.dropped(index)):
                dropped.update(["crashed"] if (folder / _CRASH).exists() else [])
                if (folder / VERDICT).exists():
                    *earlier, last = Verdict.read(folder / VERDICT).tries
                    retried.update(one.reason for one in earlier if one.reason)
                    dropped.update([last.reason] if last.reason else [])
        return Restyling(
            asked=len(indices) * self._count,
            kept=kept,
            dropped=dict(dropped.most_common()),
            retried=dict(retried.most_common()),
        )

    def none_kept(self, indices: Sequence[int]) -> FellShort:
        """The error for a job that is left with nothing to export."""
        reasons = "; ".join(
            f"{count} {reason} ({_REASONS.get(reason, 'a reason of another release')})"
            for reason, count in self.tally(indices).dropped.items()
        )
        return FellShort(
            f"There is nothing to export, because the gate dropped every restyled copy: {reasons}. Their "
            f"scores and pictures are in {self._folder}. Change the model or [craft], and use a new folder."
        )

    def _path(self, index: int, style: Style, copy: int) -> Path:
        return self._folder / episode_name(index, style, copy)

    def _existing(self, index: int, style: Style) -> list[Path]:
        return [path for copy in range(self._count) if (path := self._path(index, style, copy)).exists()]
