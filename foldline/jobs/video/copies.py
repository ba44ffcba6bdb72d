"""The driver's part of restyling. Each copy ends as one folder, kept or dropped, and is never made twice."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from foldline.craft import action_check, gate
from foldline.craft.retrying import Verdict
from foldline.errors import FellShort
from foldline.jobs.execution.parcel import unpack
from foldline.jobs.execution.pool import GO_ON, Crash, Pool
from foldline.jobs.reporter import Reporter
from foldline.jobs.run import Style, episode_name
from foldline.jobs.summary import Restyling
from foldline.jobs.video.easel import Kit, Order
from foldline.jobs.video.restyling import STILL, VERDICT
from foldline.jobs.video.restyling_model import restyling_workers
from foldline.settings import Progress

_REASONS = gate.REASONS | action_check.REASONS
_WORRYING = 5  # Copies dropped in a row


@dataclass(frozen=True, kw_only=True)
class Work:
    """How to ask a worker for a copy."""

    method: str
    arguments: Callable[[int], tuple[Any, ...]]
    """From the index of what is restyled, those that come before the `Order`."""
    seed: int
    thing: str = ""


class Copies:
    """`count` restyled copies of each of some rollouts or episodes, in `folder`."""

    def __init__(self, folder: Path, count: int) -> None:
        self._folder, self._count = folder, count

    def kept(self, index: int) -> list[Path]:
        """The episode folders of its copies that passed."""
        return self._existing(index, "restyled")

    def dropped(self, index: int) -> list[Path]:
        """The records of those that did not."""
        return self._existing(index, "dropped")

    def make(
        self, indices: Sequence[int], work: Work, kit: Kit, pool: Pool, reporter: Reporter, progress: Progress
    ) -> None:
        """Those that the folder still lacks."""
        asked = [(index, copy) for index in indices for copy in range(self._count)]
        waiting = [
            (index, copy)
            for index, copy in asked
            if not (
                self._path(index, "restyled", copy).exists() or self._path(index, "dropped", copy).exists()
            )
        ]
        done, in_a_row, warned = len(asked) - len(waiting), 0, False
        progress(done, len(asked))
        if not waiting:
            return

        def calls() -> Iterator[tuple[int, tuple[Any, ...]]]:
            for key, (index, copy) in enumerate(waiting):
                order = Order(kit=kit, index=index, copy=copy, seed=work.seed, thing=work.thing)
                yield key, (*work.arguments(index), order)

        with restyling_workers(kit.settings, pool):
            for key, result in pool.each(work.method, calls()):
                index, copy = waiting[key]
                if isinstance(result, Crash):
                    cause = f"every try to restyle it failed ({result.error})"
                    raise FellShort(f"{self._path(index, 'restyled', copy)}: {cause}. {GO_ON}")
                folder = unpack(result, self._path(index, "dropped" if STILL in result else "restyled", copy))
                done, in_a_row = done + 1, in_a_row + 1 if STILL in result else 0
                progress(done, len(asked))
                if in_a_row == _WORRYING and not warned:
                    warned = True
                    reporter.note(
                        f"The gate has dropped {in_a_row} copies in a row. Look at {folder / STILL}."
                    )

    def tally(self, indices: Sequence[int]) -> Restyling:
        """Counted from the folders, so that it covers every time that the job was started."""
        kept, dropped, retried = 0, Counter[str](), Counter[str]()
        for index in indices:
            kept += len(self.kept(index))
            for folder in (*self.kept(index), *self.dropped(index)):
                if (folder / VERDICT).exists():  # An older release kept none.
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
