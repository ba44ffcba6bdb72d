"""The page's first screen, as plain text."""

from collections.abc import Iterator

from foldline.alignment.cautions import STAND_IN
from foldline.alignment.findings import Figures, Findings
from foldline.alignment.report.explanation import Explanation
from foldline.alignment.report.tables import family_title
from foldline.alignment.wording import counted, listed
from foldline.reporter import printable

_STEPS, _EPISODES = 5, 3


def summary(report: Findings, told: Explanation) -> str:
    """What to trust, what is missing and what to do next."""
    lines = [
        *([STAND_IN] if report.reference_simulated else []),
        told.verdict,
        *([f"  {told.reading}"] if told.reading else []),
        f"  {report.n_synthetic:,} synthetic and {report.n_real:,} reference episodes, "
        f"{counted(len(report.descriptors), 'descriptor')}, p = {report.p_value:.2g}",
        "",
        *_families(report, told),
        *_steps(told),
        "",
        *_details(report, told),
        *(f"Warning: {warning}" for warning in told.warnings if warning != STAND_IN),
    ]
    return "\n".join(map(printable, lines))


def _families(report: Findings, told: Explanation) -> Iterator[str]:
    plain = {family_title(name): each for name, each in report.plain_families.items()}
    rows: dict[str, Figures] = {"Overall": report, **(plain if len(plain) > 1 else {})}
    width = max(map(len, rows))
    yield f"  {'':<{width}}  {'coverage (95%)':<20} precision"
    for title, figures in rows.items():
        found = figures.coverage
        covered = f"{found.value:>4.0%} ({found.low:.0%} to {found.high:.0%})" if found else "not given"
        differs = report.differs if figures is report else figures.stands_apart
        outcome = "differs" if differs else "no difference detected"
        if figures is not report and told.advice.explains(figures):
            outcome = "wider on purpose, with no gap"
        yield f"  {title:<{width}}  {covered:<20} {figures.precision:>4.0%}  {outcome}"
    if unchecked := [family_title(name).lower() for name in report.unchecked_families]:
        yield f"  Unchecked: {', '.join(unchecked)}."


def _steps(told: Explanation) -> Iterator[str]:
    steps = told.advice.steps
    if steps:
        yield from ("", "What is missing, and what to do:")
    for number, step in enumerate(steps[:_STEPS], 1):
        related = f" ({counted(len(step.gaps) - 1, 'related gap')})" if step.gaps[1:] else ""
        yield f"  {number}. {step.finding}{related}"
        relief = f"That is predicted to remove {step.relief:.0%} of the gap." if step.relief else ""
        yield "     " + " ".join(filter(None, (step.stakes, step.advice, relief)))
        if step.command:
            yield f"       {step.command}"
    if steps[_STEPS:]:
        yield f"  ...and {len(steps) - _STEPS} more in the report."
    if any(step.settings for step in steps[:_STEPS]):
        yield "  Give those flags to `foldline generate` with a new --out: a run cannot change its recipe."


def _details(report: Findings, told: Explanation) -> Iterator[str]:
    weighting = report.weighting
    if record := report.evidence.steering:
        yield f"Steering fitted {counted(len(record.moves), 'recipe key')}."
    if kept := told.advice.extrapolation:
        yield f"Kept wider than the reference, as extrapolation: {listed([each.key for each in kept])}."
    if report.coverage and (misses := report.coverage.uncovered):
        yield f"{counted(len(misses), 'reference episode')} not covered, furthest first:"
        yield from (f"  Episode {miss.episode}: {miss.sentence}" for miss in misses[:_EPISODES])
    if weighting.applied:
        yield (
            f"By a rough estimate on held-out episodes, weights remove {weighting.gain:.0%} of the distance. "
            f"They leave an effective sample of {weighting.effective_size:,.0f} of {len(report.synthetic):,}."
        )
    else:
        yield f"Weights are uniform: {weighting.reason}."
    if (removed := told.filtering) and removed.reasons:
        yield (
            f"The success filter removed {removed.attempted - removed.accepted:,} of {removed.attempted:,} "
            f"attempts, most often as {removed.reasons[0].reason}."
        )
    if (repeats := told.duplicates) and repeats.redundant + repeats.copying:
        yield f"Near-duplicates: {repeats.redundant:,} of a rollout, {repeats.copying:,} of a demonstration."
    yield (
        f"With {counted(told.limits.independent_real, 'independent reference episode')}, a shift under "
        f"{told.limits.detectable_shift:.1f} standard deviations can go unnoticed."
    )
