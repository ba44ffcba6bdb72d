"""`summary.json`: a run's yield, and where its time went."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from pydantic import Field

from foldline.settings import Settings
from foldline.storage import manifest


class Yield(Settings):
    """What came of the attempts that followed one demonstration."""

    attempted: int
    accepted: int
    rejected: dict[str, int]

    @classmethod
    def of(cls, reasons: Sequence[str | None]) -> Self:
        """From each attempt's reason for rejection, or None."""
        rejected = dict(Counter(reason for reason in reasons if reason).most_common())
        return cls(attempted=len(reasons), accepted=reasons.count(None), rejected=rejected)


class Restyling(Settings):
    """What came of the restyled copies."""

    asked: int = 0
    kept: int = 0
    dropped: dict[str, int] = Field(default_factory=dict)
    """Copies, by the reason that their last try failed."""
    retried: dict[str, int] = Field(default_factory=dict)
    """Tries that failed and were followed by another, by reason."""

    def __str__(self) -> str:
        dropped, retried = (
            ", ".join(f"{count} {reason}" for reason, count in counts.items()) or "none"
            for counts in (self.dropped, self.retried)
        )
        return f"Kept {self.kept} of {self.asked} restyled copies. Dropped: {dropped}. Retried: {retried}."


class Summary(Settings):
    """The file's contents."""

    attempted: int = 0
    accepted: int = 0
    rejected: dict[str, int] = Field(default_factory=dict)
    """Attempts by reason."""
    advice: dict[str, str] = Field(default_factory=dict)
    """By reason, the joint or the settings at fault."""
    sources: dict[str, Yield] = Field(default_factory=dict)
    """By the demonstration that the motion was taken from, if it was."""
    set_aside: dict[int, str] = Field(default_factory=dict)
    """By attempt, the last error of each that was rejected as `crashed`."""
    restyled: Restyling = Restyling()
    exported: int = 0
    """Episodes in the dataset, restyled copies included."""
    exported_attempts: int = 0
    """How many attempts the dataset was chosen from. A later one that crashed is tried again on resuming."""
    seconds: dict[str, float] = Field(default_factory=dict)
    """Wall-clock time by stage, added up over every time that the run was started."""
    cpu_seconds: dict[str, float] = Field(default_factory=dict)
    """What workers spent in the `solver`, `render`, `sense` and `encode`, likewise, in runs that ended."""


class SummaryWriter:
    """Keeps `summary.json` up to date as stages end."""

    def __init__(self, path: Path) -> None:
        self._path, self.summary = path, Summary()
        with suppress(OSError, ValueError):  # All but the times are worked out again.
            self.summary = Summary.model_validate_json(path.read_bytes())

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        """Add the block's time to `stage`, even if it is interrupted."""
        began = time.monotonic()
        try:
            yield
        finally:
            seconds = self.summary.seconds
            self.update(seconds=seconds | {stage: round(seconds.get(stage, 0) + time.monotonic() - began, 2)})

    def add_cpu(self, spent: Mapping[str, float]) -> None:
        """Add to `cpu_seconds`."""
        before = self.summary.cpu_seconds
        self.update(
            cpu_seconds=before | {kind: round(before.get(kind, 0) + spent[kind], 2) for kind in spent}
        )

    def count(
        self,
        verdicts: Mapping[int, str | None],
        sources: Mapping[int, str],
        errors: Mapping[int, str] | None = None,
    ) -> None:
        """Record each attempt's reason for rejection or None, and its demonstration's name, and its crash."""
        by_source: dict[str, list[str | None]] = {}
        for index in sorted(verdicts):
            by_source.setdefault(sources[index], []).append(verdicts[index])
        each = {name: Yield.of(reasons) for name, reasons in by_source.items() if name}
        whole = Yield.of([verdicts[index] for index in sorted(verdicts)])
        self.update(**dict(whole), sources=each, set_aside=dict(sorted((errors or {}).items())))

    def update(self, **fields: object) -> None:
        """Change some of the summary's fields, and write it."""
        self.summary = self.summary.model_copy(update=fields)
        manifest.write_text(self._path, self.summary.model_dump_json(indent=2) + "\n")
