"""What an evaluation asks for, and what it finds: `evaluation.json`."""

from typing import Literal, Self

from pydantic import Field

from foldline.evaluation.comparing.conditions import COMPARISONS, OPERATOR
from foldline.evaluation.comparing.starts import Region
from foldline.settings import Settings

FORMAT_VERSION = 1
QUICK_EPISODES = 20
LABEL = "Sim-to-sim: the target world is simulated, and no robot was used."


class Protocol(Settings):
    """The sizes of a comparison. The recipe gives its episodes and its seed."""

    policy: Literal["keypoints", "pictures", "act"] = "keypoints"
    """What the small policies see, beside the joints. `act` is LeRobot's, and sees pictures."""
    act: tuple[str, ...] = ()
    """More flags for `lerobot-train`."""
    occluded: bool = False
    """Whether the world's keypoints are mostly lost and very late, so that a policy needs a memory."""
    only: tuple[str, ...] = ()
    """The conditions to run. Empty is all."""
    demonstrations: int = Field(10, ge=5, le=100)
    seeds: int = Field(3, ge=1, le=50)
    """Policies for each condition."""
    rollouts: int = Field(30, ge=1, le=1000)
    """For each policy, inside the demonstrations' range, and as many outside it."""
    steps: int = Field(1500, ge=1)
    """Of training, for every policy alike."""
    rounds: int = Field(2, ge=1, le=50)
    """Of steering."""
    pilots: int = Field(24, ge=10, le=2000)
    """In each of steering's batches."""
    restyled: int = Field(30, ge=0)
    """Of a twin's rollouts. Restyling one takes three times as long as simulating and drawing it."""
    restyler_steps: int | None = Field(None, ge=1)
    """In place of the twin's `craft.train_steps`, to save time."""

    @classmethod
    def quick(cls) -> Self:
        """Enough to see that it works, and no more."""
        return cls(demonstrations=5, seeds=1, rollouts=3, steps=400, rounds=1, pilots=10, restyler_steps=20)


class Interval(Settings):
    """A figure, with its 95% interval."""

    value: float
    low: float
    high: float


class Rate(Interval):
    """A share of rollouts that succeeded."""

    succeeded: int
    tried: int
    by_seed: tuple[float | None, ...]
    failures: dict[str, int]


class Gain(Settings):
    """What one condition adds to another."""

    of: str
    over: str
    inside: Interval
    outside: Interval


class Size(Settings):
    """Success with the first `episodes` of the aligned data."""

    episodes: int
    inside: Rate
    outside: Rate


class EpisodeEquivalence(Settings):
    """Aligned episodes for each demonstration, at equal success. None is beyond the sizes that were tried."""

    value: float | None
    low: float | None
    high: float | None
    sentence: str


class EnvelopeTest(Settings):
    """The main condition's success, by whether the start lay in their data's validity envelope."""

    descriptors: tuple[str, ...]
    inside: Rate | None
    outside: Rate | None
    difference: Interval | None
    auroc: Interval | None = None
    """The chance that a failure's start has a higher outlier score than a success's."""


class Evaluation(Settings):
    """The contents of `evaluation.json`."""

    format_version: int = FORMAT_VERSION
    label: str = LABEL
    task: str
    seed: int
    episodes: int
    protocol: Protocol
    success: dict[str, dict[Region, float]]
    rates: dict[str, dict[Region, Rate]]
    """The same with intervals, and for `operator`: the script that gave the demonstrations."""
    gains: dict[str, Gain]
    sizes: tuple[Size, ...]
    worth: dict[Region, EpisodeEquivalence]
    """Both are empty unless the keypoint policy was trained on every size."""
    envelope: EnvelopeTest | None
    """None with too few episodes for one."""
    world: dict[str, tuple[float, float]]
    """The target's hidden ranges."""
    solvers: dict[str, str]
    yields: dict[str, float]
    """By dataset, the share of attempts that were accepted."""

    @property
    def titles(self) -> dict[str, str]:
        """Of the conditions that were run, and of the operator."""
        known = COMPARISONS[self.protocol.policy].titles | {OPERATOR: "The operator"}
        return {name: known[name] for name in self.rates}
