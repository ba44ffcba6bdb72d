"""All that a report says beyond the tests' own figures. The page, the summary and the record share it."""

from dataclasses import dataclass

import numpy as np

from foldline.alignment.cautions import TOO_WIDE
from foldline.alignment.findings import Findings
from foldline.alignment.report.advice.plan import Advice, advise
from foldline.alignment.report.sections.duplicates import Duplicates, duplicates
from foldline.alignment.report.sections.limits import Limits, limits
from foldline.alignment.report.sections.neighbours import Neighbour, neighbours
from foldline.alignment.report.sections.success_filter import Filtering, filtering
from foldline.alignment.report.sections.workspace import Survey, survey
from foldline.alignment.report.tables import family_title
from foldline.alignment.statistics.pairing import pair_up
from foldline.alignment.wording import counted, joined


@dataclass(frozen=True, kw_only=True, eq=False)
class Explanation:
    """A part is None where the two sides and the evidence cannot speak to it."""

    verdict: str
    reading: str
    """The verdict's particulars, in plain words."""
    warnings: tuple[str, ...]
    advice: Advice
    survey: Survey | None
    neighbours: tuple[Neighbour, ...]
    filtering: Filtering | None
    duplicates: Duplicates | None
    limits: Limits


def explain(report: Findings) -> Explanation:
    """Work it all out. `Findings.explanation` keeps the result."""
    level, attempts = report.settings.error_level, report.evidence.attempts
    pair = pair_up(report.synthetic, report.real, np.random.default_rng(report.seed))[0]
    removed = filtering(attempts, report.gaps, report.real, level) if attempts else None
    advice = advise(report, pair, removed.gaps if removed else ())
    repeats = duplicates(report, pair)
    warnings = [
        text for text in report.warnings if not (advice.wide_on_purpose and text.startswith(TOO_WIDE))
    ]
    if repeats and repeats.redundant + repeats.copying > level * repeats.examined:
        warnings.append(
            f"The data is less varied than its size suggests: of {counted(repeats.examined, 'rollout')}, "
            f"{repeats.redundant:,} nearly repeat another and {repeats.copying:,} a demonstration."
        )
    return Explanation(
        verdict=_verdict(report, advice),
        reading=_reading(report),
        warnings=tuple(warnings),
        advice=advice,
        survey=survey(report.synthetic, report.real),
        neighbours=neighbours(report, pair),
        filtering=removed,
        duplicates=repeats,
        limits=limits(pair, level),
    )


def _verdict(report: Findings, advice: Advice) -> str:
    faults = [step for step in advice.steps if step.gaps or step.kind == "narrow"]
    if report.differs and advice.extrapolation and not faults:
        return f"The synthetic data goes beyond the {report.reference_name} on purpose, with no gap found."
    return report.verdict


def _reading(report: Findings) -> str:
    sentences, families = [], report.plain_families
    titles = {name: family_title(name).lower() for name in families}
    if coverage := report.coverage:
        reached = report.n_real - len(coverage.uncovered)
        share = "all" if not coverage.uncovered else f"{reached:,} of the" if reached else "none of the"
        sentence = f"It reaches {share} {counted(report.n_real, 'reference episode')}"
        # Among many descriptors an episode must be far out to be flagged, so the whole can hide a part.
        worse = {
            name: each.coverage.value
            for name, each in families.items()
            if each.differs and each.coverage and each.coverage.high < coverage.value
        }
        if worse:
            name = min(worse, key=lambda name: worse[name])
            left = f"only {worse[name]:.0%}" if worse[name] else "none"
            sentence += f", but {left} when judged on {titles[name]} alone"
        sentences.append(f"{sentence}.")
    differing = [titles[name] for name, each in families.items() if each.stands_apart]
    if len(differing) > 3:
        sentences.append(f"It differs in {len(differing)} of {len(families)} families of descriptors.")
    elif differing and len(families) > 1:
        sentences.append(f"It differs in {joined(differing)}.")
    if not report.differs:
        sentences.append("That is no proof of a match: a small reference hides small differences.")
    return " ".join(sentences)
