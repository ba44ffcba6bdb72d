"""Gaps that no range of the recipe closes, grouped by what would."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from foldline.alignment.arrays import Floats, standardise
from foldline.alignment.findings import Report
from foldline.alignment.report.advice.step import STEER, Kind, Step, flags
from foldline.alignment.report.tables import columns_named
from foldline.alignment.statistics.gaps import Gap
from foldline.alignment.wording import capitalised, counted, span

_MOVING = _ROUTE, _PACE, _TOGETHER = "Where the arms go", "Pace and rhythm", "How the arms work together"
_PICTURES, _SENSORS, _OBJECT = "How the pictures look", "Sensor behaviour", "The object"
_TOPICS = {
    **dict.fromkeys(("joints", "paths", "grasps", "motion"), _ROUTE),
    **dict.fromkeys(("timing", "smoothness"), _PACE),
    "coordination": _TOGETHER,
    **dict.fromkeys(("appearance", "embeddings"), _PICTURES),
    "sensors": _SENSORS,
    "object": _OBJECT,
}
_HARD_TO_PICTURE = ("joints", "smoothness", "embeddings")
_RELATED = 0.5
"""The correlation at which two descriptors are taken to say one thing."""


def steps_by_topic(report: Report, gaps: Sequence[Gap], *, motion_changes: bool) -> Iterator[Step]:
    """A step for each topic. A user's own descriptors have none, and are grouped by their correlations.

    `motion_changes` says that other steps change the motion, whose effects the advice only partly foresees.
    """
    topics: dict[str, list[Gap]] = {}
    # A topic leads with what is easy to picture, and then with what leaves most episodes uncovered.
    blamed = Counter(miss.descriptor for miss in (report.coverage.uncovered if report.coverage else ()))
    for gap in sorted(
        gaps,
        key=lambda gap: (gap.conditional, gap.descriptor.family in _HARD_TO_PICTURE, -blamed[gap.descriptor]),
    ):
        topics.setdefault(_TOPICS.get(gap.descriptor.family, ""), []).append(gap)
    for topic, members in topics.items():
        related = _correlated(members, report)
        if topic in _MOVING and motion_changes:
            advice = "Change the ranges first, which may close this too. Steer if it remains."
            step = _step(report, topic, topic, members)
            yield step.model_copy(update={"kind": "later", "advice": advice, "settings": (), "command": ""})
        elif topic and (report.evidence.generator or len(related) > 2):
            yield _step(report, topic, topic, members)
        else:
            yield from (_step(report, topic, capitalised(each[0].descriptor.label), each) for each in related)


def _correlated(gaps: Sequence[Gap], report: Report) -> list[list[Gap]]:
    z = np.nan_to_num(standardise(columns_named(report.synthetic, [gap.descriptor.name for gap in gaps])))
    related, groups = np.abs(z.T @ z) / len(z) >= _RELATED, dict[int, list[Gap]]()
    for n, gap in enumerate(gaps):
        groups.setdefault(next((lead for lead in groups if related[lead, n]), n), []).append(gap)
    return list(groups.values())


def _step(report: Report, topic: str, title: str, gaps: Sequence[Gap]) -> Step:
    kind, advice, settings = _remedy(report, topic, gaps[0])
    return Step(
        kind=kind,
        title=title,
        finding=gaps[0].sentence,
        advice=advice,
        gaps=tuple(gap.descriptor.name for gap in gaps),
        settings=settings,
        command=flags(settings) or (STEER if kind == "steer" else ""),
    )


def _remedy(report: Report, topic: str, gap: Gap) -> tuple[Kind, str, tuple[str, ...]]:
    evidence, name = report.evidence, gap.descriptor.name
    generator, real = evidence.generator, report.real.column(name)
    missed = _beyond(gap, report.synthetic.column(name), real)
    names = [report.real.episodes[row] for row in np.flatnonzero(missed)]
    others = f" and {counted(len(names) - 3, 'other')}" if names[3:] else ""
    shown_names = f"episode{'s' * (len(names) > 1)} {', '.join(names[:3])}{others}"
    like = f"like {shown_names}" if names else "like the real ones"
    if generator is None:
        wanted = f"Add episodes {like}, by generating or recording them"
        if names and gap.side != "both":
            values = span(real[missed].min(), real[missed].max(), gap.descriptor.unit)
            wanted += f", with {gap.descriptor.label} of {values}"
        return "generate", f"{wanted}.", ()
    if topic == _PICTURES and not generator.restyled:
        if not evidence.steering:
            advice = "Steer the colours and the light, and set craft.backend=small for the textures."
            return "steer", advice, ()
        return "set", "Steering left this. Restyle the renders after the reference.", ("craft.backend=small",)
    if topic == _PICTURES and generator.plain and evidence.steering:
        return "set", "Leave out the plain render of each restyled rollout.", ("craft.keep_plain=false",)
    if topic in _MOVING and generator.scripted and not report.reference_simulated:
        advice = "No range of the script reaches this. Take the motion from your demonstrations."
        return "set", advice, ("motion.source=demos",)
    if topic in _MOVING and not generator.scripted and names and evidence.fitting:
        shown = columns_named(evidence.fitting, [name])[:, 0]
        if _beyond(gap, report.synthetic.column(name), shown).mean() < missed.mean() / 3:
            return "record", f"Few source demonstrations do this. Record more {like}.", ()
    if topic == _SENSORS and not evidence.steering:
        return "steer", "Fit the simulated sensors' faults to the real ones.", ()
    if topic == _SENSORS:
        return (
            "set",
            "Steering did not close this, and recording will not. Try its key in [sensors] by hand.",
            (),
        )
    if not evidence.steering:
        return (
            "steer",
            "No single range closes this. Steering moves several together.",
            (),
        )
    return "record", f"Steering did not close this. Record more {like}, and train on them too.", ()


def _beyond(gap: Gap, synthetic: Floats, values: Floats) -> np.ndarray:
    """Whether each value lies past the middle 95% of the synthetic ones, on the gap's side."""
    low, high = np.nanquantile(synthetic, [0.025, 0.975])
    below, above = values < low, values > high
    return np.asarray({"above": above, "below": below, "both": below | above}.get(gap.side, below & above))
