"""What a comparison found."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from foldline.alignment.descriptors.table import Descriptor, Descriptors
from foldline.alignment.envelope.coverage import Coverage
from foldline.alignment.envelope.region import Envelope
from foldline.alignment.evidence import Evidence
from foldline.alignment.settings import AlignmentSettings
from foldline.alignment.statistics.difference import Difference
from foldline.alignment.statistics.gaps import Gap
from foldline.alignment.statistics.pairing import Unchecked
from foldline.alignment.statistics.weights import Weighting


@dataclass(frozen=True, kw_only=True, eq=False)
class Figures:
    """The comparison on one set of descriptors: all of them, or a family."""

    descriptors: tuple[Descriptor, ...]
    n_real: int
    n_synthetic: int
    """Episodes with a value for any of the descriptors, copies included."""
    differs: bool
    p_value: float
    """A family's is raised, so that all the families and umbrellas share one error level."""
    difference: Difference
    coverage: Coverage | None
    """None with too few rollouts to reach the error level."""
    precision: float
    gaps: tuple[Gap, ...]
    """Largest first."""
    real_precision: float | None = None
    """That of real episodes against each other: about what a perfect generator scores. None for under 6."""
    members: tuple[str, ...] = ()
    """The families that an umbrella takes together. Empty for a plain family."""

    @property
    def stands_apart(self) -> bool:
        """Whether it differs as a whole or has a gap. A family is shown as differing in either case."""
        return self.differs or bool(self.gaps)


@dataclass(frozen=True, kw_only=True, eq=False)
class Findings(Figures):
    """Synthetic episodes against a reference."""

    synthetic: Descriptors
    real: Descriptors
    families: Mapping[str, Figures]
    """Those with a descriptor that could be compared."""
    envelope: Envelope
    """What coverage was measured against, and what `foldline check` reads."""
    unchecked: tuple[Unchecked, ...]
    weighting: Weighting
    warnings: tuple[str, ...]
    reference_simulated: bool
    settings: AlignmentSettings
    seed: int
    evidence: Evidence = field(default_factory=Evidence)
    """What is known beyond the two tables. The tests use none of it."""

    @property
    def weights(self) -> Mapping[str, float]:
        """By synthetic episode, with mean 1."""
        return dict(zip(self.synthetic.episodes, self.weighting.values.tolist(), strict=True))

    @property
    def differs_anywhere(self) -> bool:
        """As a whole, or in any family."""
        return self.differs or any(family.differs for family in self.families.values())

    @property
    def unchecked_families(self) -> tuple[str, ...]:
        """Families with nothing to compare. `motion` and `appearance` are always one or the other."""
        named = [descriptor.family for group in self.unchecked for descriptor in group.descriptors]
        named += [*self.real.family_reasons, *self.synthetic.family_reasons, "motion", "appearance"]
        return tuple(name for name in dict.fromkeys(named) if name not in self.families)

    @property
    def plain_families(self) -> Mapping[str, Figures]:
        """Without the umbrellas that have no descriptors of their own."""
        return {name: each for name, each in self.families.items() if name in (each.members or [name])}

    @property
    def reference_name(self) -> str:
        """What sentences call the real side."""
        return "stand-in reference" if self.reference_simulated else "reference"

    @property
    def verdict(self) -> str:
        """The outcome of the tests, in one sentence."""
        if self.differs:
            return f"The synthetic data differs from the {self.reference_name}."
        differing = [name for name, family in self.families.items() if family.differs]
        if signs := differing + [gap.descriptor.label for gap in self.gaps]:
            return f"No difference detected overall, but there are signs of one in {', '.join(signs[:3])}."
        return f"No difference detected from the {self.reference_name}."
