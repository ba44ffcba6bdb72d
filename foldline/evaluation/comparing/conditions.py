"""The kinds of training data that are compared."""

from dataclasses import dataclass

DEMONSTRATIONS, OPERATOR, ALIGNED = "demos", "operator", "aligned"


@dataclass(frozen=True, kw_only=True)
class Condition:
    """What one kind of policy is trained on."""

    title: str
    data: str
    """A synthetic run's name, or `DEMONSTRATIONS`."""
    episodes: int | None = None
    """How many of its first ones. By default, all."""
    with_state: bool = False
    mixed: bool = False
    """Whether half of each batch is from the demonstrations."""


CONDITIONS = {
    DEMONSTRATIONS: Condition(title="Demonstrations alone", data=DEMONSTRATIONS),
    "unaligned": Condition(title="Unaligned", data="unaligned"),
    ALIGNED: Condition(title="Aligned", data=ALIGNED),
    "aligned_sensors": Condition(title="Aligned, sensor model", data="aligned_sensors"),
    "aligned_state": Condition(title="That, with information state", data="aligned_sensors", with_state=True),
    "mixed": Condition(title="Aligned, with demonstrations", data=ALIGNED, mixed=True),
}

TITLES = {name: each.title for name, each in CONDITIONS.items()} | {OPERATOR: "The operator's script"}
"""The rows of the table and of the plot."""

GAINS = {
    "synthetic data": (ALIGNED, DEMONSTRATIONS),
    "alignment": (ALIGNED, "unaligned"),
    "sensor model": ("aligned_sensors", ALIGNED),
    "information state": ("aligned_state", "aligned_sensors"),
    "mixing": ("mixed", ALIGNED),
}
"""What is added, with the condition that has it and the one that lacks it."""


def smaller(episodes: int) -> dict[str, Condition]:
    """A thirtieth and a sixth of the aligned data."""
    counts = sorted({max(episodes // part, 1) for part in (30, 6)} - {episodes})
    return {
        f"{ALIGNED}_{n}": Condition(title=f"Aligned, {n} episodes", data=ALIGNED, episodes=n) for n in counts
    }
