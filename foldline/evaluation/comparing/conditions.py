"""The kinds of training data that are compared."""

from dataclasses import dataclass

DEMONSTRATIONS, OPERATOR, ALIGNED = "demos", "operator", "aligned"
UNALIGNED, SENSED = "unaligned", "aligned_sensors"
GENERIC, DEFAULTS = "randomised", "defaults"


@dataclass(frozen=True, kw_only=True)
class Condition:
    """What a keypoint policy is trained on."""

    title: str
    data: str
    """A synthetic run's name, or `DEMONSTRATIONS`."""
    episodes: int | None = None
    """How many of its first ones. By default, all."""
    with_state: bool = False
    stacked: bool = False
    """Whether it also reads some earlier frames."""
    mixed: bool = False
    """Whether half of each batch is from the demonstrations."""


CONDITIONS = {
    DEMONSTRATIONS: Condition(title="Demonstrations alone", data=DEMONSTRATIONS),
    UNALIGNED: Condition(title="Unaligned", data=UNALIGNED),
    ALIGNED: Condition(title="Aligned", data=ALIGNED),
    SENSED: Condition(title="Aligned, sensor model", data=SENSED),
    "aligned_state": Condition(title="That, with information state", data=SENSED, with_state=True),
    "aligned_stacked": Condition(title="That, with stacked frames instead", data=SENSED, stacked=True),
    "mixed": Condition(title="Aligned, with demonstrations", data=ALIGNED, mixed=True),
}


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """What one kind of policy is compared on."""

    titles: dict[str, str]
    """By condition, its row of the table and of the plot."""
    main: str
    """The condition whose validity envelope is tested."""
    gains: dict[str, tuple[str, str]]
    """What is added, with the condition that has it and the one that lacks it."""


_PARTS = {
    "no_physics": "fitted physics",
    "no_camera_variation": "camera variation",
    "no_diffusion": "diffusion",
    "no_recovery": "recovery episodes",
    "no_sensors": "the sensor model",
    "no_weights": "weights",
}

COMPARISONS = {
    "keypoints": Comparison(
        titles={name: each.title for name, each in CONDITIONS.items()},
        main=ALIGNED,
        gains={
            "synthetic data": (ALIGNED, DEMONSTRATIONS),
            "alignment": (ALIGNED, UNALIGNED),
            "sensor model": (SENSED, ALIGNED),
            "information state": ("aligned_state", SENSED),
            "that state, over stacking": ("aligned_state", "aligned_stacked"),
            "mixing": ("mixed", ALIGNED),
        },
    ),
    "pictures": Comparison(
        titles={
            DEMONSTRATIONS: "Demonstrations alone",
            GENERIC: "Domain randomisation, no twin",
            DEFAULTS: "Foldline's defaults",
            **{name: f"Without {part}" for name, part in _PARTS.items()},
        },
        main=DEFAULTS,
        gains={
            "synthetic data": (DEFAULTS, DEMONSTRATIONS),
            "the twin": (DEFAULTS, GENERIC),
            **{part: (DEFAULTS, name) for name, part in _PARTS.items()},
        },
    ),
}
COMPARISONS["act"] = COMPARISONS["pictures"]


def smaller(episodes: int) -> dict[str, Condition]:
    """A thirtieth and a sixth of the aligned data."""
    counts = sorted({max(episodes // part, 1) for part in (30, 6)} - {episodes})
    return {
        f"{ALIGNED}_{n}": Condition(title=f"Aligned, {n} episodes", data=ALIGNED, episodes=n) for n in counts
    }
