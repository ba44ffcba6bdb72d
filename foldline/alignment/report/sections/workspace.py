"""Where and when the real tips go that no synthetic tip does, in the same phase of the task."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from foldline.alignment.arrays import Floats, Ints, Mask
from foldline.alignment.descriptors.table import Descriptors
from foldline.alignment.descriptors.tip_paths import PHASES
from foldline.alignment.report.tables import names_with_paths
from foldline.settings import Settings

_MOST_ROLLOUTS, _MOST_REAL, _LISTED, _FOLDS = 1000, 300, 12, 5
_BY_CHANCE = 0.02
"""The share of held-out synthetic motion that the reach is set to leave out."""
_LEAST_REACH = 0.01
"""m. A joint map is seldom better than this."""
_FINER = 3
"""Synthetic points for each stored one, so that a fast move leaves no holes between them."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Tracks:
    """One side's tip paths, one episode to a group."""

    names: tuple[str, ...]
    time: Floats
    """[episodes, samples] s."""
    tips: Floats
    """[episodes, samples, arms, 3] m."""
    phases: Ints
    """[episodes, samples, arms]."""

    @classmethod
    def of(cls, table: Descriptors, most: int) -> Self | None:
        """None with under three paths."""
        names = names_with_paths(table)[:most]
        paths = [table.paths[name] for name in names]
        if len(paths) < 3:
            return None
        return cls(
            names=tuple(names),
            time=np.array([path.time for path in paths], dtype=float),
            tips=np.array([path.tips for path in paths], dtype=float),
            phases=np.array([path.phases for path in paths], dtype=np.intp),
        )


class Stretch(Settings):
    """Part of one arm's episode, in s."""

    start: float
    end: float
    phase: str
    covered: bool


class Timeline(Settings):
    """One real episode."""

    episode: str
    duration: float
    uncovered: float
    arms: tuple[tuple[Stretch, ...], ...]
    """Left first."""


class PhaseShare(Settings):
    """One phase, over all real episodes and both arms."""

    phase: str
    uncovered: float
    """The share of its time."""


class Workspace(Settings):
    """Real motion that lies further than `reach` from all synthetic motion in its phase."""

    reach: float
    """m."""
    uncovered: float
    by_chance: float
    """The same share of synthetic motion, each rollout held out."""
    phases: tuple[PhaseShare, ...]
    timelines: tuple[Timeline, ...]
    """The least covered episodes."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Survey:
    """The figures, and what the map is drawn from."""

    workspace: Workspace
    synthetic: Tracks
    real: Tracks
    outside: Mask
    """[real episodes, samples, arms]."""


def survey(synthetic: Descriptors, reference: Descriptors) -> Survey | None:
    """None unless both sides have tip paths."""
    made, real = Tracks.of(synthetic, _MOST_ROLLOUTS), Tracks.of(reference, _MOST_REAL)
    if made is None or real is None:
        return None
    folds = np.arange(len(made.names)) % _FOLDS
    strays = [
        _apart(made, folds != fold, made.tips[folds == fold], made.phases[folds == fold])
        for fold in np.unique(folds)
    ]
    reach = max(float(np.quantile(np.concatenate(strays), 1 - _BY_CHANCE)), _LEAST_REACH)
    outside = _apart(made, folds >= 0, real.tips, real.phases) > reach
    shares = outside.mean(axis=(1, 2))
    workspace = Workspace(
        reach=reach,
        uncovered=outside.mean(),
        by_chance=np.mean(np.concatenate(strays) > reach),
        phases=tuple(
            PhaseShare(phase=PHASES[phase], uncovered=outside[real.phases == phase].mean())
            for phase in np.unique(real.phases)
        ),
        timelines=tuple(
            Timeline(
                episode=real.names[n],
                duration=round(real.time[n, -1], 2),
                uncovered=shares[n],
                arms=tuple(
                    tuple(_stretches(real.time[n], phases, out))
                    for phases, out in zip(real.phases[n].T, outside[n].T, strict=True)
                ),
            )
            for n in np.argsort(-shares, kind="stable")[:_LISTED]
        ),
    )
    return Survey(workspace=workspace, synthetic=made, real=real, outside=outside)


def _apart(made: Tracks, rows: Mask, tips: Floats, phases: Ints) -> Floats:
    """[episodes, samples, arms] m to the nearest path among `rows`, of the same arm and phase."""
    apart, between = np.zeros(phases.shape), np.linspace(0, 1, _FINER + 1)[:, None]
    for arm in range(tips.shape[2]):
        path, doing = made.tips[rows, :, arm], made.phases[rows, :, arm]
        steps = path[:, :-1, None] + between * np.diff(path, axis=1)[:, :, None]
        for phase in np.unique(phases[..., arm]):
            # A step belongs to the phases at both its ends, and to any too short to have been sampled.
            during = (np.minimum(doing[:, :-1], doing[:, 1:]) <= phase) & (
                phase <= np.maximum(doing[:, :-1], doing[:, 1:])
            )
            points = (steps[during] if during.any() else steps).reshape(-1, 3)
            asked = phases[..., arm] == phase
            tree = KDTree(points, balanced_tree=False, compact_nodes=False)
            apart[..., arm][asked] = tree.query(tips[:, :, arm][asked])[0]
    return apart


def _stretches(time: Floats, phases: Ints, outside: Mask) -> Iterator[Stretch]:
    edges = np.concatenate([time[:1], (time[:-1] + time[1:]) / 2, time[-1:]]).round(2)
    for (phase, out), run in groupby(range(len(time)), key=lambda n: (phases[n], bool(outside[n]))):
        samples = list(run)
        yield Stretch(
            start=edges[samples[0]], end=edges[samples[-1] + 1], phase=PHASES[phase], covered=not out
        )
