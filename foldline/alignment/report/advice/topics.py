"""Gaps that no range of the recipe closes, grouped by what would."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from foldline.alignment.arrays import Floats, standardise
from foldline.alignment.findings import Findings
from foldline.alignment.report.advice.reach import Reach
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
NO_REMEDY = (
    "No setting is known to close this. Train on your real episodes too, with `foldline export --real-share`."
)
_NOT_FOLLOWED = "_grasp_height"
"""Warping a demonstration sets the height at which the fingers close, whatever the recording's is."""
_HARD_TO_PICTURE = ("joints", "smoothness", "embeddings")
_RELATED = 0.5
"""The correlation at which two descriptors are taken to say one thing."""


def steps_by_topic(reach: Reach, gaps: Sequence[Gap], *, motion_changes: bool) -> Iterator[Step]:
    """A step for each topic and remedy. A user's own descriptors have no topic, and go by their correlations.

    `motion_changes` says that other steps change the motion, whose effects the advice only partly foresees.
    """
    report, topics = reach.report, dict[tuple[str, Kind], list[Gap]]()
    # A topic leads with what is easy to picture, and then with what leaves most episodes uncovered.
    blamed = Counter(miss.descriptor for miss in (report.coverage.uncovered if report.coverage else ()))
    for gap in sorted(
        gaps,
        key=lambda gap: (gap.conditional, gap.descriptor.family in _HARD_TO_PICTURE, -blamed[gap.descriptor]),
    ):
        topic = _TOPICS.get(gap.descriptor.family, "")
        topics.setdefault((topic, _remedy(reach, topic, gap)[0]), []).append(gap)
    for (topic, _), members in topics.items():
        related = _correlated(members, report)
        if topic in _MOVING and motion_changes:
            advice = "Change the ranges first, and see in the next report whether this remains."
            step = _step(reach, topic, topic, members)
            yield step.model_copy(update={"kind": "later", "advice": advice, "settings": (), "command": ""})
        elif topic and (report.evidence.generator or len(related) > 2):
            yield _step(reach, topic, topic, members)
        else:
            yield from (_step(reach, topic, capitalised(each[0].descriptor.label), each) for each in related)


def _correlated(gaps: Sequence[Gap], report: Findings) -> list[list[Gap]]:
    z = np.nan_to_num(standardise(columns_named(report.synthetic, [gap.descriptor.name for gap in gaps])))
    related, groups = np.abs(z.T @ z) / len(z) >= _RELATED, dict[int, list[Gap]]()
    for n, gap in enumerate(gaps):
        groups.setdefault(next((lead for lead in groups if related[lead, n]), n), []).append(gap)
    return list(groups.values())


def _step(reach: Reach, topic: str, title: str, gaps: Sequence[Gap]) -> Step:
    kind, advice, settings = _remedy(reach, topic, gaps[0])
    return Step(
        kind=kind,
        title=title,
        finding=gaps[0].sentence,
        advice=advice,
        gaps=tuple(gap.descriptor.name for gap in gaps),
        settings=settings,
        command=flags(settings) or (STEER if kind == "steer" else ""),
    )


def _remedy(reach: Reach, topic: str, gap: Gap) -> tuple[Kind, str, tuple[str, ...]]:
    report = reach.report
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
    followed = topic in _MOVING and not name.endswith(_NOT_FOLLOWED) and bool(names)
    shown = columns_named(evidence.fitting, [name])[:, 0] if evidence.fitting else real
    is_shown = _beyond(gap, report.synthetic.column(name), shown).mean() >= missed.mean() / 3
    if followed and is_shown and generator.scripted and generator.follows and not report.reference_simulated:
        advice = "No range of the script reaches this. Take the motion from your demonstrations, which do."
        return "set", advice, ("motion.source=demos",)
    if followed and not is_shown and not generator.scripted:
        return "record", f"Few source demonstrations do this. Record more {like}.", ()
    # Steering sees only the fitting episodes, and moves a range whole.
    if is_shown and not gap.conditional and gap.side in ("above", "below") and reach.closes(gap.descriptor):
        return "steer", "No single range closes this. Steering moves several that bear on it.", ()
    return "mix", NO_REMEDY, ()


def _beyond(gap: Gap, synthetic: Floats, values: Floats) -> np.ndarray:
    """Whether each value lies past the middle 95% of the synthetic ones, on the gap's side."""
    low, high = np.nanquantile(synthetic, [0.025, 0.975])
    below, above = values < low, values > high
    return np.asarray({"above": above, "below": below, "both": below | above}.get(gap.side, below & above))
