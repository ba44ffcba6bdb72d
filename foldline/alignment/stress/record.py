"""`stress.json`. Add to its keys freely, and raise the version to change one."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from foldline.settings import Settings
from foldline.storage.atomic import write_text
from foldline.storage.files import read_record

FORMAT_VERSION = 1
FILE = "stress.json"

Side = Literal["below", "above"]
Cause = Literal["task", "arms", "solver", "layout"]
CAUSES: dict[Cause, str] = {
    "task": "the task fails",
    "arms": "the arms cannot make the motion",
    "solver": "the solver gives up",
    "layout": "the layout is at fault",
}
"""Only the first is a claim about cloth or rope."""


class Tally(Settings):
    """Successes among attempts, with the exact 95% interval of their share."""

    tried: int
    succeeded: int
    low: float
    high: float
    reasons: dict[str, int] = Field(default_factory=dict)
    """Why the rest failed, commonest first."""

    def __str__(self) -> str:
        return f"{self.succeeded} of {self.tried}"


class OtherSolverResult(Settings):
    """The same attempts by the other solver."""

    tally: Tally
    other_verdicts: int
    """How many succeed by one solver and fail by the other."""
    apart_mm: float | None
    """The median over attempts of the mean distance between the settled shapes. None if none settled."""
    most_apart_mm: float | None
    disagrees: tuple[Literal["verdicts", "shapes"], ...] = ()
    """In what the solvers differ by clearly more than they do inside the recipe's ranges."""


class Level(Settings):
    """One value of a parameter, at which every attempt was run."""

    value: float
    tally: Tally
    second: OtherSolverResult | None = None
    """None where every attempt fails for the arms or the layout."""


class Probe(Settings):
    """A value that the search left early. It chose its attempts, so their share estimates nothing."""

    value: float
    tried: int
    succeeded: int


class Edge(Settings):
    """How far one parameter can go in one direction."""

    side: Side
    ending: Literal["collapse", "limit", "cost"]
    """What ended the search: a collapse, the most that a recipe may give, or the bound on a level's cost."""
    held: Level | None
    """The furthest level at which over half surely succeed. None if not even the recipe's own end is one."""
    last: Level
    """The nearest level beyond it at which under half surely do, or else the furthest that could be tried."""
    cause: Cause | None
    """Of most failures at `last`."""
    probes: tuple[Probe, ...] = ()
    sentence: str = ""

    @property
    def levels(self) -> list[Level]:
        """`held` and `last`, where they are distinct."""
        return [self.held, self.last] if self.held and self.held.value != self.last.value else [self.last]

    @property
    def disputed(self) -> list[Level]:
        """Those at which the solvers disagree."""
        return [level for level in self.levels if level.second and level.second.disagrees]


class ParameterResult(Settings):
    """What the sweep found for one parameter. It has no edge on a side that is already at its limit."""

    key: str
    unit: str
    span: tuple[float, float]
    scaling: bool
    """Whether it was moved by factors."""
    edges: tuple[Edge, ...]


class Observation(Settings):
    """Something that a lab could see, and that would show the simulator to be wrong."""

    kind: Literal["collapse", "dispute", "shape", "survival"]
    key: str
    value: float
    sentence: str


class Sweep(Settings):
    """A stress sweep. All of it is simulated."""

    format_version: int = FORMAT_VERSION
    task: str
    solver: str
    other_solver: str
    attempts: tuple[int, ...]
    """The indices that every level ran: the first that succeed under the recipe."""
    baseline: Tally
    """Of the recipe's attempts, up to the last of those."""
    baseline_second: OtherSolverResult
    """How far the solvers disagree inside the recipe's ranges."""
    parameters: tuple[ParameterResult, ...]
    observations: tuple[Observation, ...]
    warnings: tuple[str, ...]
    rollouts: int

    def save(self, folder: Path) -> None:
        """Write `stress.json` there."""
        write_text(folder / FILE, self.model_dump_json(indent=2) + "\n")

    @classmethod
    def load(cls, folder: Path) -> "Sweep":
        """Read `stress.json` there."""
        return read_record(cls, folder / FILE, "stress sweep", FORMAT_VERSION, "Run `foldline stress` again.")
