"""What to do next: every gap in one step, and the steps in order of what they would mean to a policy."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import f as variance_ratio

from foldline.alignment.arrays import Floats, is_constant, mean_of_known, sd_of_known
from foldline.alignment.cautions import FEW_REAL, TOO_WIDE
from foldline.alignment.envelope.region import rollouts_needed
from foldline.alignment.findings import Figures, Findings
from foldline.alignment.report.advice.extrapolation import Extrapolation, extrapolations, kept_keys, spanned
from foldline.alignment.report.advice.laws import law_steps
from foldline.alignment.report.advice.priority import joint_priority, priority, stakes
from foldline.alignment.report.advice.ranges import NewRange, narrower_ranges, new_ranges
from foldline.alignment.report.advice.response import Response
from foldline.alignment.report.advice.search import Trial, less_scatter, search_ranges
from foldline.alignment.report.advice.step import Step, flags, setting
from foldline.alignment.report.advice.topics import (
    NO_REMEDY,
    by_topic,
    follows_from_motion,
    grasp_steps,
    steps_by_topic,
)
from foldline.alignment.report.sections.success_filter import FilteredGap
from foldline.alignment.report.tables import first_rows
from foldline.alignment.statistics.gaps import Gap
from foldline.alignment.statistics.pairing import Pair
from foldline.alignment.wording import capitalised, counted, joined
from foldline.parameters import Parameter, Span

_VARIED_ON_PURPOSE = ("appearance", "embeddings", "sensors")
_MOST_ROLLOUTS = 2000
_COVERED = 0.8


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
    """The three descriptors that most outspread the real ones, if they do by half and are not meant to."""
    varies, ratios = pair.spread_ratios()
    ratios = ratios * [pair.columns[n].family not in _VARIED_ON_PURPOSE for n in varies]
    return {pair.columns[varies[n]].name for n in np.argsort(-ratios)[:3] if ratios[n] > 1.5}


def is_diluted(report: Findings, gap: Gap) -> bool:
    """Whether the real values are all reached, and scarce only because the synthetic spread so far."""
    name = gap.descriptor.name
    wider = np.nanstd(report.synthetic.column(name)) > 2 * np.nanstd(report.real.column(name))
    return bool(wider) and gap.side in ("above", "below") and spanned(report, name)


@dataclass(frozen=True, kw_only=True)
class Advice:
    """The steps, and what needs none."""

    steps: tuple[Step, ...]
    extrapolation: tuple[Extrapolation, ...]
    wide_on_purpose: bool
    """Whether the extrapolation accounts for the data's being wider than the reference."""

    @property
    def intended(self) -> set[str]:
        """The descriptors whose gaps come from variation that is meant."""
        return {name for each in self.extrapolation for name in each.gaps}

    def explains(self, family: Figures) -> bool:
        """Whether a family stands apart with no gap but intended ones, and is widened on purpose.

        Width leaves no real episode out, so it does not explain a low coverage.
        """
        widened = {name for each in self.extrapolation for name in each.descriptors}
        return (
            family.stands_apart
            and not (family.coverage and family.coverage.high < _COVERED)
            and any(descriptor.name in widened for descriptor in family.descriptors)
            and all(gap.descriptor.name in self.intended for gap in family.gaps)
        )


def advise(report: Findings, pair: Pair, filtered: Sequence[FilteredGap]) -> Advice:
    """A gap goes to the first that accounts for it.

    Those are intended spread, the filter, the place of a grasp, a range, a law, width, and then its topic.
    """
    response = response_of(report, pair)
    kept = extrapolations(report, pair.columns, response)
    excused = {name for each in kept for name in each.gaps}
    gaps = {gap.descriptor.name: gap for gap in report.gaps if gap.descriptor.name not in excused}
    plan = _Plan(report, pair, response, gaps, kept_keys(report) | {each.key for each in kept})

    plan.add(_filter_steps([each for each in filtered if each.descriptor in gaps], gaps))
    plan.add(grasp_steps(report, plan.left))
    plan.add(plan.single_ranges())
    relit = any(key.startswith(("look.", "sensors.camera.")) for key in plan.changed)
    plan.add(
        law_steps(
            report,
            plan.unexplained(
                [gap for gap in plan.left if gap.descriptor.family != "appearance" or not relit]
            ),
        )
    )
    meant = {name for each in kept for name in each.descriptors}
    on_purpose = bool(kept) and widest(pair) <= meant
    # A large reference shows width that costs no precision, and that is not worth a step.
    imprecise = report.precision < (report.real_precision or 0.9) - 0.1
    warned = imprecise and not on_purpose and any(warning.startswith(TOO_WIDE) for warning in report.warnings)
    wide = (overspread(report, pair) | (widest(pair) if warned else set())) - meant
    diluted = [gap for gap in plan.left if is_diluted(report, gap)]
    if (diluted or wide or warned) and not plan.regrasps:
        plan.add([plan.narrowing(diluted, wide)])
    for topic, members in by_topic(plan.left).items():
        plan.add(plan.several_ranges(topic, members))
    moving = any(
        each.startswith(("scene.", "motion."))
        for step in plan.steps
        if step.kind == "set"
        for each in step.settings
    )
    plan.add(steps_by_topic(report, plan.left, motion_changes=moving))

    if report.differs_anywhere and not plan.steps and not kept:
        plan.add([plan.diffuse()])
    steps = [*plan.ranked(), *_more_data(report, pair)]
    return Advice(steps=tuple(steps), extrapolation=kept, wide_on_purpose=on_purpose)


class _Plan:
    """The steps so far. No two change one key, and each is tried on top of the ranges before it."""

    def __init__(
        self, report: Findings, pair: Pair, response: Response | None, gaps: dict[str, Gap], kept: set[str]
    ) -> None:
        self.steps: list[Step] = []
        self._report, self._pair, self._response, self._gaps, self._kept = report, pair, response, gaps, kept
        self._names, fitting = [column.name for column in pair.columns], report.evidence.fitting
        self._fitting: Floats | None = fitting.columns_named(self._names) if fitting else None
        self._basis = pair.real.values if self._fitting is None else self._fitting
        # Moving the object would bring the hands to the real places, and leave them wrong on the object.
        self._layout = [n for n, name in enumerate(self._names) if name.startswith("object_start_")]

    @property
    def left(self) -> list[Gap]:
        """The gaps that are in no step."""
        taken = {name for step in self.steps for name in step.gaps}
        return [gap for name, gap in self._gaps.items() if name not in taken]

    @property
    def changed(self) -> set[str]:
        """The keys that the steps set."""
        return {each.partition("=")[0] for step in self.steps for each in step.settings}

    @property
    def regrasps(self) -> bool:
        """Whether a step has the hands take the object elsewhere, which changes all of their motion."""
        generator = self._report.evidence.generator
        return any(
            step.settings and generator and step.settings == generator.twins_grasps for step in self.steps
        )

    def add(self, steps: Iterable[Step]) -> None:
        self.steps += list(steps)

    def ranked(self) -> list[Step]:
        """With their priorities, the highest first. Steps that wait for others come last."""
        found = []
        for step in self.steps:
            gaps = [self._gaps[name] for name in step.gaps]
            lead = max(gaps, key=lambda gap: priority(self._report, gap), default=None)
            rank = {
                "priority": round(joint_priority(self._report, gaps), 3),
                "stakes": stakes(lead)[1] if lead else "",
            }
            found.append(step.model_copy(update=rank))
        return sorted(found, key=lambda step: (step.kind == "later", -step.priority))

    def single_ranges(self) -> Iterator[Step]:
        """A step for each range that closes gaps by itself."""
        if not self._response:
            return
        by_column = {self._names.index(gap.descriptor.name): gap for gap in self.unexplained(self.left)}
        sides = {n: gap.side for n, gap in by_column.items()}
        real = self._pair.real.values
        for change in new_ranges(self._response, sides, real, self._fitting, self._kept, self._layout):
            parameter, lead = change.parameter, by_column[change.closes[0]]
            self._response = self._response.moved(self._response.parameters.index(parameter), change.span)
            settings = (setting(parameter, change.span),)
            yield Step(
                kind="set",
                title=capitalised(lead.descriptor.label),
                finding=lead.sentence,
                advice=f"Move {_from_to(parameter, change.span)}.{_risk(self._report, change)}",
                gaps=tuple(self._names[n] for n in change.closes),
                settings=settings,
                command=flags(settings),
                from_scored=change.from_scored,
                relief=round(change.relief, 2),
            )

    def several_ranges(self, title: str, gaps: Sequence[Gap]) -> Iterator[Step]:
        """A step for those of `gaps` that some ranges narrow, if there are any."""
        if trial := self._search([gap.descriptor.name for gap in self.unexplained(gaps)]):
            eased = [gap for gap in gaps if self._names.index(gap.descriptor.name) in trial.reliefs]
            lead = max(eased, key=lambda gap: priority(self._report, gap))
            names = dict.fromkeys(gap.descriptor.name for gap in (lead, *eased))
            step = Step(
                kind="set",
                title=title or capitalised(lead.descriptor.label),
                finding=lead.sentence,
                advice="",
                gaps=tuple(names),
            )
            yield self._with(step, trial)

    def narrowing(self, gaps: Sequence[Gap], widened: set[str]) -> Step:
        """The step for diluted `gaps`, or else for the `widened` descriptors."""
        report, response = self._report, self._response
        named = {gap.descriptor.name for gap in gaps} or widened
        wide = [n for n, name in enumerate(self._names) if name in named]
        narrower = narrower_ranges(response, wide, self._basis, self._kept | self.changed) if response else []
        settings = tuple(setting(*each) for each in narrower)
        if response and narrower:  # The finding is of a gap that these ranges bear on.
            moved = np.max([response.shares(response.parameters.index(each)) for each, _ in narrower], axis=0)
            gaps = sorted(gaps, key=lambda gap: -moved[self._names.index(gap.descriptor.name)])
        step = Step(
            kind="narrow",
            title="Too wide",
            finding=gaps[0].sentence
            if gaps
            else f"{report.precision:.0%} of synthetic episodes lie among real ones.",
            gaps=tuple(gap.descriptor.name for gap in gaps),
            advice="Unless the extra variation is meant, narrow what is generated.",
            settings=settings,
            command=flags(settings),
            from_scored=bool(settings) and self._fitting is None,
        )
        return self._with(step, trial) if not settings and (trial := self._search(named)) else step

    def diffuse(self) -> Step:
        """The step for sides that differ with no gap."""
        made, real = self._pair.synthetic.values, self._pair.real.values
        apart = np.abs(mean_of_known(made) - mean_of_known(real)) / (
            sd_of_known(made) + sd_of_known(real) + 1e-12
        )
        finding = "The two sides can be told apart, but no single descriptor stands out."
        step = Step(kind="mix", title="Many small differences", finding=finding, advice=NO_REMEDY)
        if trial := self._search([self._names[n] for n in np.argsort(-np.nan_to_num(apart))[:5]]):
            return self._with(step.model_copy(update={"kind": "set", "advice": ""}), trial)
        return step

    def unexplained(self, gaps: Sequence[Gap]) -> list[Gap]:
        """Hands that take the object elsewhere also go elsewhere, and no range should make up for that."""
        return [gap for gap in gaps if not (self.regrasps and follows_from_motion(gap))]

    def _search(self, names: Collection[str]) -> Trial | None:
        if not self._response or not names:
            return None
        aimed, real = [n for n, name in enumerate(self._names) if name in names], self._pair.real.values
        spared = self._kept | self.changed
        trial = search_ranges(
            self._response, aimed, real, self._basis, spared=spared, guarded=self._layout
        ) or less_scatter(self._response, aimed, real, self._basis, spared=spared)
        self._response = trial.response if trial else self._response
        return trial

    def _with(self, step: Step, trial: Trial) -> Step:
        settings = tuple(setting(*each) for each in trial.ranges)
        lead = trial.reliefs.get(self._names.index(step.gaps[0])) if step.gaps else None
        return step.model_copy(
            update={
                "advice": f"{step.advice} Move {joined([_from_to(*each) for each in trial.ranges])}.".strip(),
                "settings": settings,
                "command": flags(settings),
                "from_scored": self._fitting is None,
                "relief": lead and round(lead, 2),
            }
        )


def _from_to(parameter: Parameter, span: Span) -> str:
    return "{} from [{:g}, {:g}] to [{:g}, {:g}]".format(parameter.key, *parameter.span, *span)


def response_of(report: Findings, pair: Pair) -> Response | None:
    """None where there is no recipe, or no difference to explain."""
    generator, attempts = report.evidence.generator, report.evidence.attempts
    if not generator or not generator.parameters or not (report.differs_anywhere or report.gaps):
        return None
    rows = first_rows(report.synthetic)[:_MOST_ROLLOUTS]
    keys = [parameter.key for parameter in generator.parameters]
    drawn = np.full((len(rows), len(keys)), np.nan)
    if attempts:
        places = {group: n for n, group in enumerate(attempts.drawn.groups)}
        if traced := [row for row in rows if report.synthetic.groups[row] in places]:
            rows = np.array(traced)
            drawn = attempts.drawn.columns_named(keys)[[places[report.synthetic.groups[n]] for n in rows]]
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


def _risk(report: Findings, change: NewRange) -> str:
    sweep, (low, high) = report.evidence.stress, change.span
    for swept in sweep.parameters if sweep else ():
        for edge in swept.edges if swept.key == change.parameter.key else ():
            passed = high >= edge.last.value if edge.side == "above" else low <= edge.last.value
            if edge.ending == "collapse" and passed:
                return f" Expect rejections: in the stress sweep, success collapsed at {edge.last.value:g}."
    return ""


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
