"""From rollouts' verdicts to an evaluation's figures."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from foldline.alignment import Descriptors
from foldline.alignment.descriptors.object_state import object_state
from foldline.alignment.envelope.region import Envelope
from foldline.datasets import Episode, open_dataset
from foldline.evaluation.comparing.conditions import (
    ALIGNED,
    COMPARISONS,
    DEMONSTRATIONS,
    OPERATOR,
    smaller,
)
from foldline.evaluation.comparing.folder import Trial
from foldline.evaluation.comparing.intervals import difference, rate, worth
from foldline.evaluation.comparing.record import EnvelopeTest, Evaluation, Gain, Interval, Protocol, Size
from foldline.evaluation.comparing.starts import REGIONS, Region
from foldline.evaluation.comparing.world import Span
from foldline.jobs.job import Job
from foldline.jobs.runs.attempt import load_attempt, load_rollout
from foldline.jobs.runs.run import Run
from foldline.jobs.runs.summary import SummaryWriter
from foldline.sim1.sensors.keypoints import POINTS, keypoint_weights

Results = Mapping[str, Mapping[Region, Sequence[Sequence[Trial]]]]
"""By condition and region, each seed's trials."""


def figures(
    job: Job, protocol: Protocol, results: Results, runs: Mapping[str, Run], world: Mapping[str, Span]
) -> Evaluation:
    """`runs` made each dataset, and `world` has the target's hidden ranges."""
    rates = {
        name: {region: rate([[t.reason for t in each] for each in seeds]) for region, seeds in found.items()}
        for name, found in results.items()
    }
    episodes, both, comparison = job.recipe.episodes, REGIONS[:2], COMPARISONS[protocol.policy]
    names, main = [name for name in comparison.titles if name in rates], comparison.main
    counts = {name: each.episodes or episodes for name, each in smaller(episodes).items()}
    counts = counts | {ALIGNED: episodes} if rates.keys() >= {DEMONSTRATIONS, ALIGNED, *counts} else {}
    summaries = {name: SummaryWriter(run.summary_file).summary for name, run in runs.items()}
    level = job.recipe.alignment.error_level
    return Evaluation(
        task=job.recipe.task,
        seed=job.recipe.seed,
        episodes=episodes,
        protocol=protocol,
        success={name: {region: rates[name][region].value for region in both} for name in names},
        rates={name: rates[name] for name in (*names, OPERATOR)},
        gains={
            name: Gain(of=of, over=over, **{r: difference(rates[of][r], rates[over][r]) for r in both})
            for name, (of, over) in comparison.gains.items()
            if of in rates and over in rates
        },
        sizes=tuple(Size(episodes=n, **{r: rates[name][r] for r in both}) for name, n in counts.items()),
        worth={
            r: worth(
                list(counts.values()),
                [rates[n][r] for n in counts],
                rates[DEMONSTRATIONS][r],
                protocol.demonstrations,
            )
            for r in (both if counts else ())
        },
        envelope=envelope_test(_starts_in(runs[main]), results[main], level) if main in results else None,
        world=dict(world),
        solvers={"generator": job.recipe.solver, "target": runs[DEMONSTRATIONS].recipe().solver},
        yields={name: summary.accepted / summary.attempted for name, summary in summaries.items()},
    )


def _starts_in(run: Run) -> list[ArrayLike]:
    """The object's keypoints as each exported rollout began."""
    episodes = open_dataset(run.dataset, videos=False).episodes
    folders = map(run.attempt, sorted({int(episode.provenance["attempt"]) for episode in episodes}))
    return [keypoint_weights(load_attempt(f).plan.tabletop) @ load_rollout(f).vertices[0] for f in folders]


def envelope_test(
    trained_on: Sequence[ArrayLike], trials: Mapping[Region, Sequence[Sequence[Trial]]], level: float
) -> EnvelopeTest | None:
    """It uses only what is known before a rollout. A failed one would lie outside because it failed."""
    from foldline.craft.discriminator.roc import auc  # Its package loads torch.

    envelope = Envelope.of(_described(trained_on), level)
    if not envelope.usable:
        return None
    sides: dict[bool, list[list[str | None]]] = {True: [], False: []}
    scores: dict[bool, list[float]] = {True: [], False: []}
    for regions in zip(*trials.values(), strict=True):
        tried = [trial for region in regions for trial in region]
        verdicts = envelope.check(_described([trial.start for trial in tried])).verdicts
        for side, reasons in sides.items():
            reasons.append([t.reason for t, v in zip(tried, verdicts, strict=True) if v.inside == side])
        for trial, verdict in zip(tried, verdicts, strict=True):
            scores[bool(trial.reason)].append(verdict.strangeness)
    area = auc(scores[True], scores[False]) if all(scores.values()) else None
    inside, outside = (rate(reasons) if any(reasons) else None for reasons in sides.values())
    return EnvelopeTest(
        descriptors=tuple(column.name for column in envelope.columns),
        inside=inside,
        outside=outside,
        difference=difference(inside, outside) if inside and outside else None,
        auroc=area and Interval(value=area.value, low=area.low, high=area.high),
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
