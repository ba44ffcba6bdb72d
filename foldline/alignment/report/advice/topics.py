"""Gaps that no range of the recipe closes, grouped by what would."""

from collections.abc import Iterator, Sequence

import numpy as np

from foldline.alignment.arrays import Floats, standardise
from foldline.alignment.findings import Findings
from foldline.alignment.report.advice.priority import priority
from foldline.alignment.report.advice.ranges import LEAST_RELIEF
from foldline.alignment.report.advice.search import distances
from foldline.alignment.report.advice.step import Kind, Step, flags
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
_RELATED = 0.5
"""The correlation at which two descriptors are taken to say one thing."""


def by_topic(gaps: Sequence[Gap]) -> dict[str, list[Gap]]:
    """A user's own descriptors have an empty one."""
    topics: dict[str, list[Gap]] = {}
    for gap in gaps:
        topics.setdefault(_TOPICS.get(gap.descriptor.family, ""), []).append(gap)
    return topics


def follows_from_motion(gap: Gap) -> bool:
    """Whether it is of the arms' motion, or of what that does to the object."""
    return _TOPICS.get(gap.descriptor.family) in _MOVING or gap.descriptor.name.startswith("object_final_")


def grasp_steps(report: Findings, gaps: Sequence[Gap]) -> Iterator[Step]:
    """The step for hands that take the object in the wrong place, if the twin's grasps are unused.

    It is given only if the episodes that would be followed lie nearer to the scoring ones.
    """
    generator, fitting = report.evidence.generator, report.evidence.fitting
    if not (generator and generator.twins_grasps and fitting):
        return
    reliefs = {}
    for gap in gaps:
        if gap.descriptor.family == "object" and "_grasp_" in (name := gap.descriptor.name):
            made, shown, real = (
                one.columns_named([name]) for one in (report.synthetic, fitting, report.real)
            )
            before, after = (distances(one, real, np.ones(1))[0] for one in (made, shown))
            if np.isfinite(shown).any() and after < (1 - LEAST_RELIEF) * before:
                reliefs[gap] = float(1 - after / before)
    if members := sorted(reliefs, key=lambda gap: -priority(report, gap)):
        yield Step(
            kind="set",
            title="Where the object is held",
            finding=members[0].sentence,
            advice="Take the grasps from the twin, which sees where yours are. If attempts are then "
            "rejected, `foldline replay` shows what the twin does not reproduce.",
            gaps=tuple(gap.descriptor.name for gap in members),
            settings=generator.twins_grasps,
            command=flags(generator.twins_grasps),
            relief=round(reliefs[members[0]], 2),
        )


def steps_by_topic(report: Findings, gaps: Sequence[Gap], *, motion_changes: bool) -> Iterator[Step]:
    """A step for each topic and remedy. A user's own descriptors have no topic, and go by their correlations.

    `motion_changes` says that other steps change the motion, whose effects the advice only partly foresees.
    """
    topics = dict[tuple[str, Kind], list[Gap]]()
    for gap in sorted(gaps, key=lambda gap: (gap.conditional, -priority(report, gap))):
        topic = _TOPICS.get(gap.descriptor.family, "")
        topics.setdefault((topic, _remedy(report, topic, gap)[0]), []).append(gap)
    for (topic, _), members in topics.items():
        related = _correlated(members, report)
        if motion_changes and all(map(follows_from_motion, members)):
            advice = "Make the other changes first, and see in the next report whether this remains."
            step = _step(report, topic, topic, members)
            yield step.model_copy(update={"kind": "later", "advice": advice, "settings": (), "command": ""})
        elif topic and (report.evidence.generator or len(related) > 2):
            yield _step(report, topic, topic, members)
        else:
            yield from (_step(report, topic, capitalised(each[0].descriptor.label), each) for each in related)


def _correlated(gaps: Sequence[Gap], report: Findings) -> list[list[Gap]]:
    z = np.nan_to_num(standardise(report.synthetic.columns_named([gap.descriptor.name for gap in gaps])))
    related, groups = np.abs(z.T @ z) / len(z) >= _RELATED, dict[int, list[Gap]]()
    for n, gap in enumerate(gaps):
        groups.setdefault(next((lead for lead in groups if related[lead, n]), n), []).append(gap)
    return list(groups.values())


def _step(report: Findings, topic: str, title: str, gaps: Sequence[Gap]) -> Step:
    kind, advice, settings = _remedy(report, topic, gaps[0])
    return Step(
        kind=kind,
        title=title,
        finding=gaps[0].sentence,
        advice=advice,
        gaps=tuple(gap.descriptor.name for gap in gaps),
        settings=settings,
        command=flags(settings),
    )


def _remedy(report: Findings, topic: str, gap: Gap) -> tuple[Kind, str, tuple[str, ...]]:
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
    shown = evidence.fitting.columns_named([name])[:, 0] if evidence.fitting else real
    is_shown = _beyond(gap, report.synthetic.column(name), shown).mean() >= missed.mean() / 3
    if followed and is_shown and generator.scripted and generator.follows and not report.reference_simulated:
        advice = "No range of the script reaches this. Take the motion from your demonstrations, which do."
        return "set", advice, ("motion.source=demos",)
    if followed and not is_shown and not generator.scripted:
        return "record", f"Few source demonstrations do this. Record more {like}.", ()
    return "mix", NO_REMEDY, ()


def _beyond(gap: Gap, synthetic: Floats, values: Floats) -> np.ndarray:
    """Whether each value lies past the middle 95% of the synthetic ones, on the gap's side."""
    low, high = np.nanquantile(synthetic, [0.025, 0.975])
    below, above = values < low, values > high
    return np.asarray({"above": above, "below": below, "both": below | above}.get(gap.side, below & above))
