"""What a comparison found."""

from collections.abc import Mapping
from dataclasses import dataclass

from foldline.alignment.cautions import STAND_IN
from foldline.alignment.coverage import Coverage
from foldline.alignment.descriptors import Descriptor, Descriptors
from foldline.alignment.difference import Difference
from foldline.alignment.envelope import Envelope
from foldline.alignment.gaps import Gap
from foldline.alignment.pairing import Unchecked
from foldline.alignment.settings import AlignmentSettings
from foldline.alignment.weights import Weighting
from foldline.alignment.wording import counted, printable

_LINES_IN_SUMMARY = 5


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


@dataclass(frozen=True, kw_only=True, eq=False)
class Report(Figures):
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

    @property
    def weights(self) -> Mapping[str, float]:
        """By synthetic episode, with mean 1."""
        return dict(zip(self.synthetic.episodes, self.weighting.values.tolist(), strict=True))

    @property
    def unchecked_families(self) -> tuple[str, ...]:
        """Families with nothing to compare. `motion` and `appearance` are always one or the other."""
        named = [descriptor.family for group in self.unchecked for descriptor in group.descriptors]
        return tuple(
            name for name in dict.fromkeys([*named, "motion", "appearance"]) if name not in self.families
        )

    @property
    def verdict(self) -> str:
        """The outcome, in one sentence."""
        reference = "stand-in reference" if self.reference_simulated else "reference"
        if self.differs:
            return f"The synthetic data differs from the {reference}."
        differing = [name for name, family in self.families.items() if family.differs]
        if signs := differing + [gap.descriptor.label for gap in self.gaps]:
            return f"No difference detected overall, but there are signs of one in {', '.join(signs[:3])}."
        return f"No difference detected from the {reference}."

    def summary(self) -> str:
        """Plain text for the terminal."""
        lines = [STAND_IN] if self.reference_simulated else []
        lines += [
            self.verdict,
            f"  {self.n_synthetic:,} synthetic and {self.n_real:,} reference episodes, "
            f"{counted(len(self.descriptors), 'descriptor')}, p = {self.p_value:.2g}",
            f"  {_shares(self)}",
        ]
        if len(self.families) > 1:
            width = max(map(len, self.families))
            for name, family in self.families.items():
                outcome = "differs" if family.differs else "no difference detected"
                lines.append(f"    {name:<{width}}  {outcome}; {_shares(family)}")
        if self.gaps:
            lines.append(f"{counted(len(self.gaps), 'gap')}, largest first:")
            lines += _first_few([gap.sentence for gap in self.gaps])
        if self.coverage and (misses := self.coverage.uncovered):
            lines.append(f"{counted(len(misses), 'reference episode')} not covered, furthest first:")
            lines += _first_few([f"Episode {miss.episode}: {miss.sentence}" for miss in misses])
        if self.weighting.applied:
            lines.append(
                f"Weights remove {self.weighting.gain:.0%} of the distance on held-out episodes, and leave "
                f"an effective sample of {self.weighting.effective_size:,.0f} of {len(self.synthetic):,}."
            )
        else:
            lines.append(f"Weights are uniform: {self.weighting.reason}.")
        lines += [f"Warning: {warning}" for warning in self.warnings if warning != STAND_IN]
        return "\n".join(map(printable, lines))


def _first_few(sentences: list[str]) -> list[str]:
    rest = len(sentences) - _LINES_IN_SUMMARY
    more = [f"...and {rest} more in the report."] if rest > 0 else []
    return [f"  {line}" for line in sentences[:_LINES_IN_SUMMARY] + more]


def _shares(figures: Figures) -> str:
    coverage = figures.coverage
    covered = f"{coverage.value:.0%} ({coverage.low:.0%} to {coverage.high:.0%})" if coverage else "not given"
    return f"coverage {covered}, precision {figures.precision:.0%}"
