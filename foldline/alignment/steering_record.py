"""`steering.json`: what steering changed, and what that did on episodes which it never saw."""

from pathlib import Path
from typing import Self

from foldline.alignment.descriptors.table import Descriptors
from foldline.datasets import read_table
from foldline.errors import BadInput
from foldline.settings import Settings
from foldline.storage import atomic
from foldline.storage.files import read_record

FORMAT_VERSION = 1
RECORD, BEFORE, AFTER = "steering.json", "before.csv", "after.csv"
"""The tables are the descriptors of accepted pilot rollouts, from the first recipe and the steered one."""

Value = tuple[float, ...] | tuple[str, ...]
"""A range, or a list of colours or choices. It is empty where a recipe leaves the key out."""


class Move(Settings):
    """One recipe key that the reference speaks to."""

    key: str
    before: Value
    after: Value
    fitted: Value
    """What the reference suggests. It is `after`, unless the key is kept."""
    kept: bool = False
    """`alignment.keep` names it, so what it had beyond `fitted` stays, as extrapolation."""
    shown_by: tuple[str, ...] = ()
    """The descriptors that it moves most."""


class Round(Settings):
    """One recipe, as physics ran it. Distances are to the fitting episodes, so they flatter it."""

    attempted: int
    accepted: int
    distance: float | None
    """None with too few accepted to tell."""
    predicted: float | None = None
    """What the surrogate expected of it."""
    abstained: tuple[str, ...] = ()
    """Keys that stopped at the edge of what the surrogate had seen."""


class Closeness(Settings):
    """Of some episodes to the scoring ones. None is a figure that there were too few episodes for."""

    distance: float | None = None
    coverage: float | None = None
    precision: float | None = None


class Score(Settings):
    """One family on the scoring episodes. All three distances are on one scale."""

    before: Closeness
    after: Closeness
    real: Closeness
    """Of the fitting episodes: what a perfect generator could expect."""


class SteeringRecord(Settings):
    """The contents of `steering.json`."""

    format_version: int = FORMAT_VERSION
    reference: str
    """The fingerprint of its data."""
    fitting: tuple[str, ...]
    scoring: tuple[str, ...]
    moves: tuple[Move, ...]
    rounds: tuple[Round, ...]
    """The first is the recipe as it was given."""
    chosen: int
    """The round whose recipe was written."""
    scores: dict[str, Score]
    """By family, and `all`. They are of the fitted ranges, without what is kept beyond them."""
    notes: tuple[str, ...] = ()

    @property
    def extrapolated(self) -> tuple[Move, ...]:
        """The keys that reach beyond the reference on purpose."""
        return tuple(move for move in self.moves if move.kept and move.after != move.fitted)

    def save(self, folder: Path) -> None:
        """Write it in `folder`."""
        atomic.write_text(folder / RECORD, self.model_dump_json(indent=2) + "\n")

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read the one in `folder`."""
        remedy = "Name a folder that `foldline steer` has finished."
        if not (folder / RECORD).is_file():
            raise BadInput(f"{folder}: there is no {RECORD} here. {remedy}")
        return read_record(cls, folder / RECORD, "steering record", FORMAT_VERSION, remedy)


def load_before(folder: Path) -> Descriptors:
    """The descriptors of the recipe's rollouts before it was steered."""
    return Descriptors.from_table(read_table(str(folder / BEFORE)))
