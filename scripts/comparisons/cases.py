"""Each case returns its figures, as shares averaged over its runs."""

import numpy as np
from scipy.spatial.distance import cdist, pdist

from foldline.alignment import AlignmentSettings, Descriptors, assess
from foldline.alignment.arrays import Floats
from foldline.alignment.envelope.coverage import precision
from foldline.alignment.envelope.region import Envelope
from foldline.alignment.statistics.difference import compare
from foldline.alignment.statistics.gaps import Gap, find_gaps
from foldline.alignment.statistics.pairing import pair_up
from foldline.alignment.statistics.permutations import Pool
from scripts.comparisons.worlds import Runs, Shape, awkward, table

SETTINGS = AlignmentSettings(permutations=499)
SIZES = (10, 20, 50)


def _tests(
    synthetic: Descriptors, real: Descriptors, rng: np.random.Generator, permutations: int = 499
) -> tuple[bool, tuple[Gap, ...]]:
    """`differs` and `gaps`, as `assess` finds them. Leaving out the rest is several times quicker."""
    pair, _ = pair_up(synthetic, real, rng)
    pool = Pool.of(pair, permutations, rng)
    gaps, largest = find_gaps(pair, pool, SETTINGS.error_level)
    return compare(pool, largest).p_value <= SETTINGS.error_level, gaps


def _flagged(synthetic: Descriptors, real: Floats) -> list[float]:
    """The share outside of 10, 20 and 50 of 80 episodes. Verdicts do not depend on each other."""
    outside = [not verdict.inside for verdict in Envelope.of(synthetic).check(table(real)).verdicts]
    return [float(part.mean()) for part in np.split(np.array(outside), np.cumsum(SIZES)[:-1])]


def false_alarms(runs: Runs, n_real: int, shape: Shape, rollouts: int = 100) -> Floats:
    """With no difference: how often `differs`, and how often a gap is named."""
    outcomes = (_tests(*tables, rng) for rng, tables in runs.alike(shape, rollouts, n_real))
    return np.mean([(differs, bool(gaps)) for differs, gaps in outcomes], axis=0)


def family_alarms(runs: Runs, n_real: int, rollouts: int = 100) -> Floats:
    """With no difference: how often any family or umbrella `differs`, and the mean share flagged in one."""
    outcomes = []
    for _, tables in runs.alike("mixed", rollouts, n_real):
        families = assess(*tables, SETTINGS).families.values()
        covered = [family.coverage.value for family in families if family.coverage]
        outcomes.append((any(family.differs for family in families), 1 - np.mean(covered)))
    return np.mean(outcomes, axis=0)


def gap_naming(runs: Runs, n_real: int, shifted: int) -> Floats:
    """With some real episodes 3 sd off in d0: how often it and its side are named, and how often another."""
    outcomes = []
    for world in runs.worlds():
        real, up = world.draw(n_real), world.rng.random() < 0.5
        real[:shifted, 0] += 3 if up else -3
        pair, _ = pair_up(table(world.draw(1000)), table(real), world.rng)
        usual = AlignmentSettings()
        gaps, _ = find_gaps(pair, Pool.of(pair, usual.permutations, world.rng), usual.error_level)
        named = {(gap.descriptor.name, gap.side) for gap in gaps}
        outcomes.append((("d0", "above" if up else "below") in named, any(name != "d0" for name, _ in named)))
    return np.mean(outcomes, axis=0)


def hole(runs: Runs, apart: float, rollouts: int = 1000, descriptors: int = 1) -> Floats:
    """The share flagged of episodes midway, give or take 0.3 sd, between modes that are `apart` sd apart.

    The modes differ by that much in each of the first `descriptors`.
    """
    flagged = []
    for world in runs.worlds():
        synthetic, real = world.draw(rollouts), world.draw(sum(SIZES))
        synthetic[:, :descriptors] += world.rng.choice([-apart / 2, apart / 2], (rollouts, 1))
        real[:, 0] *= 0.3
        flagged.append(_flagged(table(synthetic), real))
    return np.mean(flagged, axis=0)


def copies(runs: Runs, rollouts: int = 100) -> Floats:
    """With no difference: the share flagged. Each rollout has five copies, alike in 15 of 20 descriptors."""
    flagged = []
    for world in runs.worlds():
        groups = np.repeat(np.arange(rollouts), 5)
        synthetic, real = world.draw(rollouts)[groups], world.draw(sum(SIZES))
        for side in (synthetic, real):
            side[:, 15:] = world.rng.normal(size=(len(side), 5))
        flagged.append(_flagged(table(synthetic, groups), real))
    return np.mean(flagged, axis=0)


def false_flags(runs: Runs, rollouts: int, shape: Shape) -> float:
    """With no difference: the share of episodes outside the envelope."""
    sides = (tables for _, tables in runs.alike(shape, rollouts, 50))
    return float(np.mean([1 - Envelope.of(synthetic).check(real).share_inside for synthetic, real in sides]))


def outlier(runs: Runs, rollouts: int, restyled: int, descriptors: int) -> Floats:
    """One of 9 real episodes lies 6 sd from the mean of d0, among awkward descriptors.

    How often it is reported as outside on d0, and the share of the other 8 that are flagged.
    A restyled copy is 4 sd off in the last 5 descriptors.
    """
    outcomes = []
    for world in runs.worlds(descriptors):
        groups = np.concatenate([np.arange(rollouts), np.arange(restyled)])
        synthetic, real = world.draw(rollouts), world.draw(9)
        synthetic, real = awkward(synthetic, world.rng)[groups], awkward(real, world.rng)
        synthetic[rollouts:, -5:] += 4
        real[0, 0] = world.rng.choice([-6, 6])
        outside = Envelope.of(table(synthetic, groups)).check(table(real)).outside
        named = {verdict.episode: verdict.departures[0].descriptor.name for verdict in outside}
        outcomes.append((named.pop("0", None) == "d0", len(named) / 8))
    return np.mean(outcomes, axis=0)


def too_wide(runs: Runs) -> Floats:
    """With 20 real: precision at twice the width, how often that is warned of, and at the right width."""
    outcomes = []
    for world in runs.worlds():
        synthetic, real = world.draw(200), table(world.draw(20))
        right = precision(pair_up(table(synthetic), real, world.rng)[0], world.rng)
        wide = assess(table(2 * synthetic), real, SETTINGS)
        outcomes.append((wide.precision, any("too wide" in warning for warning in wide.warnings), right))
    return np.mean(outcomes, axis=0)


def weights(runs: Runs, n_real: int = 20, rollouts: int = 500) -> Floats:
    """Synthetic data 0.5 sd off in every descriptor, and 1.3 times too wide.

    The mean gain on 500 fresh episodes, the least effective share, and the mean gain reported.
    """
    outcomes = []
    for world in runs.worlds():
        synthetic, fresh = 1.3 * world.draw(rollouts) + 0.5, world.draw(500)
        weighting = assess(table(synthetic), table(world.draw(n_real)), SETTINGS).weighting
        w = np.array([np.ones(rollouts), weighting.values]) / rollouts
        within = np.sum(w @ cdist(synthetic, synthetic) * w, axis=1) / (1 - np.sum(w**2, axis=1))
        before, after = 2 * w @ cdist(synthetic, fresh).mean(axis=1) - within - pdist(fresh).mean()
        outcomes.append((1 - after / before, weighting.effective_size / rollouts, weighting.gain or 0))
    gain, share, reported = np.transpose(outcomes)
    return np.array([gain.mean(), share.min(), reported.mean()])


def uniform_weights(runs: Runs, n_real: int = 20) -> float:
    """With no difference: how often the weights are all 1."""
    reports = (assess(*tables, SETTINGS) for _, tables in runs.alike("Gaussian", 100, n_real))
    return float(np.mean([set(report.weights.values()) == {1.0} for report in reports]))


def random_splits(runs: Runs, episodes: Descriptors, n_real: int) -> Floats:
    """`n_real` of one set's episodes against the rest: how often `differs`, and how often a gap is named."""
    rng, outcomes = np.random.default_rng(runs.seed), []
    for _ in range(runs.count):
        real, rest = np.split(rng.permutation(episodes.episodes), [n_real])
        differs, gaps = _tests(episodes.select(rest), episodes.select(real), rng)
        outcomes.append((differs, bool(gaps)))
    return np.mean(outcomes, axis=0)
