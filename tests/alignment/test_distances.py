"""The building blocks of the statistics, against SciPy and plain loops."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist
from scipy.stats import permutation_test

from foldline.alignment.arrays import distances
from foldline.alignment.envelope.coverage import jeffreys_interval
from foldline.alignment.statistics.difference import energies
from foldline.alignment.statistics.permutations import Pool, combined_p_value, p_values
from foldline.alignment.statistics.scores import neighbour_distances, residuals

generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)
some = settings(max_examples=25)


@some
@given(generators, st.integers(1, 9), st.floats(0, 0.5))
def test_rows_are_compared_on_the_columns_that_both_have(rng, width, blank):
    a, b = rng.normal(size=(4, width)), rng.normal(size=(5, width))
    a[:, 1:][rng.random((4, width - 1)) < blank] = np.nan
    b[:, 1:][rng.random((5, width - 1)) < blank] = np.nan
    expected = [[np.sqrt(width * np.nanmean((x - y) ** 2)) for y in b] for x in a]
    np.testing.assert_allclose(distances(a, b), expected, atol=1e-6)


@some
@given(generators, st.integers(2, 8), st.integers(2, 12))
def test_the_energy_of_every_labelling_is_the_unbiased_statistic(rng, m, n):
    values = rng.normal(size=(m + n, 3))
    labellings = np.array([rng.permutation(m + n)[:m] for _ in range(4)])
    for rows, energy in zip(labellings, energies(Pool(values=values, labellings=labellings)), strict=True):
        x, y = values[rows], np.delete(values, rows, axis=0)
        assert energy == pytest.approx(2 * cdist(x, y).mean() - pdist(x).mean() - pdist(y).mean(), abs=1e-6)


@some
@given(st.lists(st.integers(0, 4), min_size=8, max_size=8))
def test_p_values_with_ties_equal_scipys_exact_test(numbers):
    values = np.array(numbers) / 10
    pool = Pool(values=values[:, None], labellings=np.array(list(itertools.combinations(range(8), 3))))
    exact = permutation_test((numbers[:3], numbers[3:]), lambda x, _: np.sum(x), alternative="greater")
    assert p_values(pool.real_sums(values))[0] == pytest.approx(exact.pvalue)


@some
@given(generators, st.floats(0.01, 0.5))
def test_combined_tests_reject_no_more_labellings_than_the_level(rng, level):
    p = [p_values(rng.integers(0, 30, 60).astype(float)) for _ in range(3)]
    combined = np.array([combined_p_value(*(np.roll(one, -k) for one in p)) for k in range(60)])
    assert np.mean(combined <= level) <= level
    assert (combined <= 3 * np.min(p, axis=0) + 1e-12).all()  # No worse than Bonferroni.


@some
@given(generators, st.integers(1, 20))
def test_neighbour_distances_equal_a_full_search(rng, count):
    known, rows = rng.normal(size=(count, 2)).round(1), 2 * rng.normal(size=(6, 2))
    expected = np.sort(np.abs(rows[:, None] - known), axis=1)[:, :5].mean(axis=1)
    np.testing.assert_allclose(neighbour_distances(known, rows), expected)


@some
@given(generators, st.sets(st.integers(1, 3)))
def test_a_residual_is_the_gaussian_conditional_on_the_values_that_are_known(rng, missing):
    known = rng.normal(size=(200, 4)) @ rng.normal(size=(4, 4)) + 5
    row = 5 + rng.normal(size=4)
    row[list(missing)] = np.nan
    rest = [n for n in (1, 2, 3) if n not in missing]
    z, covariance = (
        (row - known.mean(axis=0)) / known.std(axis=0),
        0.9 * np.corrcoef(known.T) + np.eye(4) / 10,
    )
    slopes = np.linalg.solve(covariance[np.ix_(rest, rest)], covariance[rest, 0])
    expected = (z[0] - slopes @ z[rest]) / np.sqrt(1 - slopes @ covariance[rest, 0])
    assert residuals(known, row[None])[0, 0] == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("count", [10, 20, 50])
def test_the_interval_holds_the_true_share_about_95_times_in_100(count):
    rng = np.random.default_rng(count)
    intervals = np.array([jeffreys_interval(k / count, count) for k in range(count + 1)])
    truths = rng.uniform(0.02, 0.98, 20_000)
    low, high = intervals[rng.binomial(count, truths)].T
    assert np.mean((low <= truths) & (truths <= high)) == pytest.approx(0.95, abs=0.015)
