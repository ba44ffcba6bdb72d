"""What to do next: every gap in one step, and the steps in order of how much they would mend."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import f as variance_ratio

from foldline.alignment.arrays import is_constant, mean_of_known, sd_of_known
from foldline.alignment.cautions import FEW_REAL, TOO_WIDE
from foldline.alignment.envelope.region import rollouts_needed
from foldline.alignment.findings import Findings
from foldline.alignment.report.advice.extrapolation import Extrapolation, extrapolations, kept_keys, spanned
from foldline.alignment.report.advice.ranges import NewRange, narrower_ranges, new_ranges
from foldline.alignment.report.advice.reach import Reach
from foldline.alignment.report.advice.response import Response
from foldline.alignment.report.advice.step import STEER, Step, flags, setting
from foldline.alignment.report.advice.topics import NO_REMEDY, steps_by_topic
from foldline.alignment.report.sections.success_filter import FilteredGap
from foldline.alignment.report.tables import columns_named, first_rows
from foldline.alignment.statistics.gaps import Gap
from foldline.alignment.statistics.pairing import Pair
from foldline.alignment.wording import capitalised, counted

_VARIED_ON_PURPOSE = ("appearance", "embeddings", "sensors")


_MOST_ROLLOUTS = 2000


def overspread(report: Findings, pair: Pair) -> set[str]:
    """Descriptors of families that differ, which surely spread over twice as far as the real ones do."""
    sizes = len(pair.synthetic.drawn) - 1, len(pair.real.drawn) - 1
    least = max(2, np.sqrt(variance_ratio.isf(report.settings.error_level / len(pair.columns), *sizes)))
    wider = sd_of_known(pair.synthetic.values) > least * sd_of_known(pair.real.values)
    return {
        column.name
        for column, wide in zip(pair.columns, wider & ~is_constant(pair.real.values), strict=True)
        if wide and report.families[column.family].differs and column.family not in _VARIED_ON_PURPOSE
    }


def widest(pair: Pair) -> set[str]:
    """The three descriptors that most outspread the real ones, if they do by half."""
    varies, ratios = pair.spread_ratios()
    return {pair.columns[varies[n]].name for n in np.argsort(-ratios)[:3] if ratios[n] > 1.5}


def is_diluted(report: Findings, gap: Gap) -> bool:
    """Whether the real values are all reached, and scarce only because the synthetic spread so far."""
    name = gap.descriptor.name
    wider = np.nanstd(report.synthetic.column(name)) > 2 * np.nanstd(report.real.column(name))
    return bool(wider) and gap.side in ("above", "below") and spanned(report, name)


def narrowing(
    reach: Reach,
    steps: Sequence[Step],
    gaps: Sequence[Gap],
    widened: set[str],
) -> Step:
    """The step for diluted `gaps`, or else for the `widened` descriptors. It spares keys that `steps` set."""
    report, pair, response = reach.report, reach.pair, reach.response
    spared = kept_keys(report) | {each.partition("=")[0] for step in steps for each in step.settings}
    fitting = report.evidence.fitting
    basis = columns_named(fitting, [column.name for column in pair.columns]) if fitting else pair.real.values
    named = {gap.descriptor.name for gap in gaps} or widened
    wide = [n for n, column in enumerate(pair.columns) if column.name in named]
    narrower = narrower_ranges(response, wide, basis, spared) if response else []
    settings = tuple(setting(*each) for each in narrower)
    if response and narrower:  # The finding is of a gap that these ranges bear on.
        moved = np.max(
            [response.shares(response.parameters.index(parameter)) for parameter, _ in narrower], axis=0
        )
        gaps = sorted(gaps, key=lambda gap: -moved[pair.columns.index(gap.descriptor)])
    steers = bool(wide) and all(reach.narrows(pair.columns[n]) for n in wide)
    return Step(
        kind="narrow",
        title="Too wide",
        finding=gaps[0].sentence
        if gaps
        else f"{report.precision:.0%} of synthetic episodes lie among real ones.",
        gaps=tuple(gap.descriptor.name for gap in gaps),
        advice="Unless the extra variation is meant, narrow what is generated.",
        settings=settings,
        command=flags(settings) or (STEER if steers else ""),
        from_scored=bool(settings) and not fitting,
    )


@dataclass(frozen=True, kw_only=True)
class Advice:
    """The steps, and what needs none."""

    steps: tuple[Step, ...]
    extrapolation: tuple[Extrapolation, ...]
    wide_on_purpose: bool
    """Whether the extrapolation accounts for the data's being wider than the reference."""


def advise(report: Findings, pair: Pair, filtered: Sequence[FilteredGap]) -> Advice:
    """A gap goes to the first that accounts for it: extrapolation, the filter, a range, width or topic."""
    response = response_of(report, pair)
    reach = Reach(report=report, pair=pair, response=response)
    kept = extrapolations(report, pair.columns, response)
    excused = {name for each in kept for name in each.gaps}
    gaps = {gap.descriptor.name: gap for gap in report.gaps if gap.descriptor.name not in excused}
    # Sensors' descriptors hardly vary, so a trifling difference in one is many standard deviations.
    sizes = {
        name: min(gap.size, 1 if gap.descriptor.family == "sensors" else 3) for name, gap in gaps.items()
    }

    steps = list(_filter_steps([each for each in filtered if each.descriptor in gaps], gaps))
    steps += _range_steps(report, pair, response, _left(gaps, steps)) if response else []
    meant = {name for each in kept for name in each.descriptors}
    on_purpose = bool(kept) and widest(pair) <= meant
    # A large reference shows width that costs no precision, and that is not worth a step.
    imprecise = report.precision < (report.real_precision or 0.9) - 0.1
    warned = imprecise and not on_purpose and any(warning.startswith(TOO_WIDE) for warning in report.warnings)
    wide = (overspread(report, pair) | (widest(pair) if warned else set())) - meant
    diluted = [gap for gap in _left(gaps, steps) if is_diluted(report, gap)]
    if diluted or wide or warned:
        steps.append(narrowing(reach, steps, diluted, wide))
    changed = [each for step in steps if step.kind == "set" for each in step.settings]
    moving = any(each.startswith(("scene.", "motion.")) for each in changed)
    steps += steps_by_topic(reach, _left(gaps, steps), motion_changes=moving)
    # A change that can be pasted is worth more than a topic with as many gaps.
    steps.sort(key=lambda step: -sum(sizes[name] for name in step.gaps) * (3 if step.settings else 1))
    steps.sort(key=lambda step: step.kind == "later")

    differs = report.differs or any(family.differs for family in report.families.values())
    if differs and not steps and not kept:
        steps.append(_diffuse(reach))
    steps = [*_steering_once(steps), *_more_data(report, pair)]
    return Advice(steps=tuple(steps), extrapolation=kept, wide_on_purpose=on_purpose)


def _steering_once(steps: Sequence[Step]) -> Iterator[Step]:
    """One `steer` moves all of its keys, so only the first step that wants it gives the command."""
    first = next((step for step in steps if step.command == STEER), None)
    for step in steps:
        if step.command == STEER and step is not first:
            step = step.model_copy(
                update={
                    "advice": "The same run of `foldline steer` moves the keys behind this too.",
                    "command": "",
                }
            )
        yield step


def _left(gaps: dict[str, Gap], steps: Sequence[Step]) -> list[Gap]:
    taken = {name for step in steps for name in step.gaps}
    return [gap for name, gap in gaps.items() if name not in taken]


def response_of(report: Findings, pair: Pair) -> Response | None:
    """None where there is no recipe, or no difference to explain."""
    generator, attempts = report.evidence.generator, report.evidence.attempts
    differs = report.differs or any(family.differs for family in report.families.values())
    if not generator or not generator.parameters or not (differs or report.gaps):
        return None
    rows, keys = (
        first_rows(report.synthetic)[:_MOST_ROLLOUTS],
        [parameter.key for parameter in generator.parameters],
    )
    drawn = np.full((len(rows), len(keys)), np.nan)
    if attempts:
        places = {group: n for n, group in enumerate(attempts.drawn.groups)}
        if traced := [row for row in rows if report.synthetic.groups[row] in places]:
            rows = np.array(traced)
            drawn = columns_named(attempts.drawn, keys)[[places[report.synthetic.groups[n]] for n in rows]]
    values = pair.synthetic.values[rows]
    # A descriptor that none of these rollouts has is given its usual value, which no parameter then moves.
    values = np.where(np.isnan(values).all(axis=0), np.nanmedian(pair.synthetic.values, axis=0), values)
    return Response.fit(generator, pair.columns, values, drawn)


def _filter_steps(filtered: Sequence[FilteredGap], gaps: dict[str, Gap]) -> Iterator[Step]:
    for reason in dict.fromkeys(each.reason for each in filtered):
        alike = [each for each in filtered if each.reason == reason]
        lead = gaps[alike[0].descriptor]
        yield Step(
            kind="filter",
            title=capitalised(lead.descriptor.label),
            finding=lead.sentence,
            advice=f"This is the success filter's doing. {alike[0].sentence} A wider range will not help: "
            "if real episodes succeed there, check the object's size and material.",
            gaps=tuple(each.descriptor for each in alike),
        )


def _range_steps(report: Findings, pair: Pair, response: Response, gaps: Sequence[Gap]) -> Iterator[Step]:
    names, fitting = [column.name for column in pair.columns], report.evidence.fitting
    by_column = {names.index(gap.descriptor.name): gap for gap in gaps}
    sides = {n: gap.side for n, gap in by_column.items()}
    basis = columns_named(fitting, names) if fitting else None
    for change in new_ranges(response, sides, pair.real.values, basis, kept_keys(report)):
        parameter, lead = change.parameter, by_column[change.closes[0]]
        settings = (setting(parameter, change.span),)
        old, new = (f"[{low:g}, {high:g}]" for low, high in (parameter.span, change.span))
        yield Step(
            kind="set",
            title=capitalised(lead.descriptor.label),
            finding=lead.sentence,
            advice=f"Move {parameter.key} from {old} to {new}.{_risk(report, change)}",
            gaps=tuple(names[n] for n in change.closes),
            settings=settings,
            command=flags(settings),
            from_scored=change.from_scored,
        )


def _risk(report: Findings, change: NewRange) -> str:
    sweep, (low, high) = report.evidence.stress, change.span
    for swept in sweep.parameters if sweep else ():
        for edge in swept.edges if swept.key == change.parameter.key else ():
            passed = high >= edge.last.value if edge.side == "above" else low <= edge.last.value
            if edge.ending == "collapse" and passed:
                return f" Expect rejections: in the stress sweep, success collapsed at {edge.last.value:g}."
    return ""


def _diffuse(reach: Reach) -> Step:
    made, real = reach.pair.synthetic.values, reach.pair.real.values
    apart = np.abs(mean_of_known(made) - mean_of_known(real)) / (
        sd_of_known(made) + sd_of_known(real) + 1e-12
    )
    furthest = [reach.pair.columns[n] for n in np.argsort(-np.nan_to_num(apart))[:5]]
    steer = 2 * sum(map(reach.closes, furthest)) > len(furthest)
    return Step(
        kind="steer" if steer else "mix",
        title="Many small differences",
        finding="The two sides can be told apart, but no single descriptor stands out.",
        advice="Let steering move the ranges together." if steer else NO_REMEDY,
        command=STEER if steer else "",
    )


def _more_data(report: Findings, pair: Pair) -> Iterator[Step]:
    rollouts, real = len(pair.synthetic.drawn), len(pair.real.drawn)
    if report.coverage is None:
        needed = rollouts_needed(report.settings.error_level)
        yield Step(
            kind="generate",
            title="Too few rollouts",
            finding=f"Coverage needs at least {needed} independent rollouts, and there are {rollouts}.",
            advice=f"Generate {2 * needed + 2} or more.",
            command=f"--episodes {2 * needed + 2}" if report.evidence.attempts else "",
        )
    if report.reference_simulated:
        yield Step(
            kind="record",
            title="No real data",
            finding="The reference is simulated, so nothing here says how close the data is to reality.",
            advice="Record 20 or more demonstrations, and name them in the recipe's reference.path.",
        )
    elif real < FEW_REAL:
        share = real / (real + len(report.evidence.fitting or ()))
        yield Step(
            kind="record",
            title="A small reference",
            finding=f"Only {counted(real, 'independent real episode')} score the data.",
            advice=f"Record about {round((2 * FEW_REAL - real) / share)} more, so that {2 * FEW_REAL} do.",
        )
