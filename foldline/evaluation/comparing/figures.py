"""From rollouts' verdicts to an evaluation's figures."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from foldline.alignment import Descriptors
from foldline.alignment.descriptors.object_state import object_state
from foldline.alignment.envelope.region import Envelope
from foldline.datasets import Episode
from foldline.evaluation.comparing.conditions import (
    ALIGNED,
    CONDITIONS,
    DEMONSTRATIONS,
    GAINS,
    OPERATOR,
    smaller,
)
from foldline.evaluation.comparing.folder import Trial
from foldline.evaluation.comparing.intervals import difference, rate, worth
from foldline.evaluation.comparing.record import EnvelopeTest, Evaluation, Gain, Protocol, Size
from foldline.evaluation.comparing.starts import REGIONS, Region
from foldline.evaluation.comparing.world import hidden_ranges
from foldline.evaluation.learning.experience import Experience
from foldline.jobs.job import Job
from foldline.jobs.runs.run import Run
from foldline.jobs.runs.summary import SummaryWriter
from foldline.sim1.sensors.keypoints import POINTS

Results = Mapping[str, Mapping[Region, Sequence[Sequence[Trial]]]]
"""By condition and region, each seed's trials."""


def figures(
    job: Job, protocol: Protocol, results: Results, aligned: Sequence[Experience], runs: Mapping[str, Run]
) -> Evaluation:
    """`aligned` is that condition's data, and `runs` made each dataset."""
    rates = {
        name: {region: rate([[t.reason for t in each] for each in seeds]) for region, seeds in found.items()}
        for name, found in results.items()
    }
    episodes, both = job.recipe.episodes, REGIONS[:2]
    counts = {name: each.episodes or episodes for name, each in smaller(episodes).items()} | {
        ALIGNED: episodes
    }
    summaries = {name: SummaryWriter(run.summary_file).summary for name, run in runs.items()}
    return Evaluation(
        task=job.recipe.task,
        seed=job.recipe.seed,
        episodes=episodes,
        protocol=protocol,
        success={name: {region: rates[name][region].value for region in both} for name in CONDITIONS},
        rates={name: rates[name] for name in (*CONDITIONS, OPERATOR)},
        gains={
            name: Gain(of=of, over=over, **{r: difference(rates[of][r], rates[over][r]) for r in both})
            for name, (of, over) in GAINS.items()
        },
        sizes=tuple(Size(episodes=n, **{r: rates[name][r] for r in both}) for name, n in counts.items()),
        worth={
            r: worth(
                list(counts.values()),
                [rates[n][r] for n in counts],
                rates[DEMONSTRATIONS][r],
                protocol.demonstrations,
            )
            for r in both
        },
        envelope=envelope_test(
            [each.points[0] for each in aligned], results[ALIGNED], job.recipe.alignment.error_level
        ),
        world=hidden_ranges(job),
        solvers={"generator": job.recipe.solver, "target": runs[DEMONSTRATIONS].recipe().solver},
        yields={name: summary.accepted / summary.attempted for name, summary in summaries.items()},
    )


def envelope_test(
    trained_on: Sequence[ArrayLike], trials: Mapping[Region, Sequence[Sequence[Trial]]], level: float
) -> EnvelopeTest | None:
    """It uses only what is known before a rollout. A failed one would lie outside because it failed."""
    envelope = Envelope.of(_described(trained_on), level)
    if not envelope.usable:
        return None
    sides: dict[bool, list[list[str | None]]] = {True: [], False: []}
    for regions in zip(*trials.values(), strict=True):
        tried = [trial for region in regions for trial in region]
        verdicts = envelope.check(_described([trial.start for trial in tried])).verdicts
        for side, reasons in sides.items():
            reasons.append([t.reason for t, v in zip(tried, verdicts, strict=True) if v.inside == side])
    inside, outside = (rate(reasons) if any(reasons) else None for reasons in sides.values())
    return EnvelopeTest(
        descriptors=tuple(column.name for column in envelope.columns),
        inside=inside,
        outside=outside,
        difference=difference(inside, outside) if inside and outside else None,
    )


def _described(starts: Sequence[ArrayLike]) -> Descriptors:
    """The report's descriptors of the object's outline. Its height would only tell the solvers apart."""
    none = np.zeros((1, 0), np.float32)
    rows = [
        object_state(
            Episode(
                name="", task="", time=np.zeros(1), state=none, action=none, side={POINTS: np.array([start])}
            )
        )
        for start in starts
    ]
    columns = tuple(c for c in rows[0] if c.name.startswith("object_start") and not c.name.endswith("height"))
    names, values = tuple(map(str, range(len(rows)))), [[row[column] for column in columns] for row in rows]
    return Descriptors(episodes=names, groups=names, columns=columns, values=np.array(values))
