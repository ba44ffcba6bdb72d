"""A comparison's findings, with their explanation."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from foldline.alignment.findings import Findings

if TYPE_CHECKING:
    from foldline.alignment.report.explanation import Explanation


@dataclass(frozen=True, kw_only=True, eq=False)
class Report(Findings):
    """Reading a recipe imports this, so the advice is imported only when it is asked for."""

    @cached_property
    def explanation(self) -> "Explanation":
        """What to do next, and the rest of what the page shows."""
        from foldline.alignment.report.explanation import explain

        return explain(self)

    def summary(self) -> str:
        """Plain text for the terminal."""
        from foldline.alignment.report.terminal import summary

        return summary(self, self.explanation)
