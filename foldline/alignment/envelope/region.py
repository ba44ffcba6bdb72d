"""The validity envelope: the region where an episode is no stranger than synthetic ones are to each other."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy

from foldline.alignment.arrays import Floats, Ints, Mask
from foldline.alignment.descriptors.table import UMBRELLAS, Descriptor, Descriptors
from foldline.alignment.envelope.outlier_scores import (
    ALONE,
    BETWEEN_CLUSTERS,
    IN_HOLE,
    JOINTLY,
    OutlierScorer,
)
from foldline.alignment.envelope.verdicts import Check, Departure, Verdict, Where
from foldline.alignment.statistics.pairing import FEWEST, Sample, line_up
from foldline.alignment.statistics.units import foreign_units
from foldline.errors import BadInput, unknown_name

FOLDS = 10
_ROUNDING = 1e-3
"""The least threshold. Where every descriptor is discrete, it would otherwise be 0."""
_SAME_PLACE = 0.002
"""m. No arm's joints place its fingertips more closely, however little simulated ones vary."""
_WITHIN: dict[int, Where] = {
    ALONE: "between",
    IN_HOLE: "between",
    BETWEEN_CLUSTERS: "between_clusters",
    JOINTLY: "at_odds",
}


def rollouts_needed(level: float) -> int:
    """The fewest synthetic groups among which a rank can reach the error level, and one for each fold."""
    return max(math.ceil(1 / level - 1e-9) - 1, FOLDS)


@dataclass(frozen=True, kw_only=True, eq=False)
class Envelope:
    """Synthetic episodes, and the error level at which new ones are ranked among them."""

    columns: tuple[Descriptor, ...]
    sample: Sample
    folds: Ints
    """[groups] the fold in which each is held out."""
    level: float
    """The share of episodes like the synthetic ones that fall outside by chance."""
    measuring: Mapping[str, Any] | None = None
    """How its episodes were described, as JSON. It is only carried here, for `jobs.reporting.checking`."""
    whole: "Envelope | None" = None
    """The envelope that this is a part of, whose work it reuses."""

    @classmethod
    def of(cls, synthetic: Descriptors, level: float = 0.05, seed: int = 0) -> Self:
        """The envelope on every descriptor that enough of the episodes have."""
        rng = np.random.default_rng(seed)
        sample = Sample.of("synthetic", synthetic, rng)
        kept = np.flatnonzero(np.isfinite(sample.independent).sum(axis=0) >= FEWEST)
        columns = tuple(synthetic.columns[n] for n in kept)
        return cls.around(replace(sample, values=sample.values[:, kept]), columns, level, rng)

    @classmethod
    def around(
        cls, sample: Sample, columns: tuple[Descriptor, ...], level: float, rng: np.random.Generator
    ) -> Self:
        """The envelope of one side of a comparison."""
        return cls(
            columns=columns, sample=sample, folds=rng.permutation(len(sample.drawn)) % FOLDS, level=level
        )

    @property
    def rollouts(self) -> int:
        """Independent synthetic episodes with any value."""
        return len(self.sample.measured)

    @property
    def usable(self) -> bool:
        """Whether there are enough rollouts to reach the error level."""
        return self.rollouts >= rollouts_needed(self.level)

    @property
    def families(self) -> tuple[str, ...]:
        """The families of its descriptors, then the umbrellas over any of them."""
        own = [column.family for column in self.columns]
        return tuple(
            dict.fromkeys(own + [name for name, members in UMBRELLAS.items() if set(members) & set(own)])
        )

    @cached_property
    def extent(self) -> Floats:
        """[2, descriptors] the least and greatest synthetic values."""
        return np.array([np.fmin.reduce(self.sample.values), np.fmax.reduce(self.sample.values)])

    def family(self, name: str) -> Self:
        """The envelope on one family or umbrella, at the same error level."""
        if name not in self.families:
            raise BadInput(unknown_name("family", name, self.families))
        return self.only(c.name for c in self.columns if c.family in UMBRELLAS.get(name, (name,)))

    def only(self, names: Iterable[str]) -> Self:
        """The envelope on the named descriptors, at the same error level."""
        wanted, own = set(names), [column.name for column in self.columns]
        if unknown := sorted(wanted.difference(own)):
            raise BadInput(unknown_name("descriptor", unknown[0], own))
        kept = [n for n, name in enumerate(own) if name in wanted]
        sample = replace(self.sample, values=self.sample.values[:, kept])
        return replace(
            self, columns=tuple(self.columns[n] for n in kept), sample=sample, whole=self.whole or self
        )

    def require_enough(self) -> None:
        """Refuse if there are too few rollouts."""
        if not self.usable:
            raise BadInput(
                f"there is no envelope: at an error level of {self.level:g} it needs at least "
                f"{rollouts_needed(self.level)} independent rollouts, and there are {self.rollouts}. "
                "Generate more, and write the report again."
            )

    def check(self, episodes: Descriptors) -> Check:
        """Say which episodes lie outside. Descriptors are matched by name, and one episode is enough."""
        self.require_enough()
        values, unchecked = line_up(self.columns, episodes, self.whole.columns if self.whole else ())
        known = np.asarray(np.isfinite(values).any(axis=0))
        suspicions = foreign_units(self.columns, self.sample.values, values)
        verdicts = self.judge(episodes.episodes, values)
        # Related episodes stand or fall together, so each group counts once towards the p-value.
        groups: dict[str, list[bool]] = {}
        for group, verdict in zip(episodes.groups, verdicts, strict=True):
            if verdict.inside is not None:
                groups.setdefault(group, []).append(not verdict.inside)
        outside = round(sum(sum(members) / len(members) for members in groups.values()))
        rank, places = self._rank(self.rollouts), self.rollouts + 1
        return Check(
            verdicts=verdicts,
            descriptors=tuple(column for column, has in zip(self.columns, known, strict=True) if has),
            unchecked=unchecked,
            level=self.level,
            expected_outside=sum(map(len, groups.values())) * (1 - rank / places),
            # They share one threshold, which is itself a draw: hence a beta-binomial.
            p_value=float(scipy.stats.betabinom.sf(outside - 1, len(groups), places - rank, rank)),
            warnings=(*suspicions, *episodes.warnings),
        )

    def judge(self, episodes: tuple[str, ...], values: Floats) -> tuple[Verdict, ...]:
        """The verdicts on [episodes, columns] values that are already lined up."""
        self.require_enough()
        slack = [_SAME_PLACE * (c.family == "grasps" and c.unit == "m") for c in self.columns]
        nearest = values.clip(*self.extent)
        scores = self._outlier_scorer.of(np.where(np.abs(values - nearest) <= slack, nearest, values))
        patterns, which = np.unique(np.isfinite(values), axis=0, return_inverse=True)
        edges = [self._edge(known) for known in patterns]
        return tuple(
            self._verdict(name, values[row], scores[:, row] / edges[pattern])
            for row, (name, pattern) in enumerate(zip(episodes, which.ravel(), strict=True))
        )

    @cached_property
    def _outlier_scorer(self) -> OutlierScorer:
        if self.whole:
            return self.whole._outlier_scorer.only(
                np.array([self.whole.columns.index(c) for c in self.columns])
            )
        sample = self.sample
        return OutlierScorer.fit(sample.values, self.folds[sample.groups], sample.drawn, self.level)

    def _rank(self, count: int) -> int:
        return math.ceil((1 - self.level) * (count + 1) - 1e-9)

    def _edge(self, known: Mask) -> float:
        """The threshold for an episode that has these descriptors: fewer give fewer ways to be odd."""
        scores, needed = self._outlier_scorer.calibration[:, known], rollouts_needed(self.level)
        counts = np.isfinite(scores).sum(axis=1)
        # For the same reason, rollouts that lack many of them set the threshold only if there are no others.
        for least in (0.8 * known.sum(), 0):
            if (counts > least).sum() >= needed:
                largest = np.sort(np.nanmax(scores[counts > least], axis=1))
                return max(float(largest[self._rank(len(largest)) - 1]) + 1e-9, _ROUNDING)
        return self._edge(np.ones_like(known))

    def _verdict(self, episode: str, values: Floats, scores: Floats) -> Verdict:
        """`scores` are [kinds, descriptors], and 1 at the edge."""
        departures: dict[int, Departure] = {}
        for kind, found in enumerate(scores):
            # One wild value drags the residuals of its correlates with it, so they only speak last and once.
            if kind > IN_HOLE and departures:
                break
            for n in np.argsort(-found, kind="stable")[: None if kind <= IN_HOLE else 1].tolist():
                if found[n] <= 1:
                    break
                value, (low, high) = float(values[n]), self.extent[:, n].tolist()
                side: Where = "above" if value > high else "below" if value < low else _WITHIN[kind]
                departures.setdefault(
                    n, Departure(descriptor=self.columns[n], value=value, side=side, low=low, high=high)
                )
        blank = tuple(self.columns[n] for n in np.flatnonzero(np.isnan(values)))
        checked = len(blank) < len(values)
        return Verdict(
            episode=episode,
            inside=not departures if checked else None,
            strangeness=float(scores.max()) if checked else math.nan,
            departures=tuple(departures.values()),
            blank=blank,
        )
