"""The energy distance of two tables, against SciPy and against fresh draws."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist

from foldline.alignment.statistics.energy import Scale, energy_distance, real_against_real
from foldline.errors import BadInput
from tests.factories import make_descriptors


@settings(max_examples=20)
@given(st.integers(0, 999), st.integers(2, 9), st.integers(2, 9), st.integers(1, 4))
def test_the_distance_is_the_unbiased_statistic_whatever_the_copies_and_column_order(seed, m, n, copies):
    rng = np.random.default_rng(seed)
    x, y, earlier = (rng.normal(size=(count, 3)) * [1, 10, 100] for count in (m, n, 30))
    groups = np.concatenate([np.arange(m), np.zeros(copies - 1, int)])
    a, b = make_descriptors(x[groups], groups=groups), make_descriptors(y[:, ::-1], ["d2", "d1", "d0"])
    x, y = x / earlier.std(axis=0), y / earlier.std(axis=0)
    expected = 2 * cdist(x, y).mean() - pdist(x).mean() - pdist(y).mean()
    assert energy_distance(a, b, Scale.of(make_descriptors(earlier))) == pytest.approx(expected, abs=1e-6)


def test_a_scale_keeps_the_descriptors_that_every_table_has_and_that_vary():
    a = make_descriptors([[0, 1, 5, np.nan], [2, 1, 5, np.nan]], ["x", "held", "same", "blank"])
    b = make_descriptors([[0, 3, 5, 1, 1], [2, 3, 5, 2, 2]], ["x", "held", "same", "blank", "extra"])
    scale = Scale.of(a, b)
    assert (scale.names, scale.spread.tolist()) == (("x", "held"), [1, 1])
    with pytest.raises(BadInput, match="no descriptor both varies"):
        Scale.of(a, make_descriptors([[1], [2]], ["y"]))
    with pytest.raises(BadInput, match="at least 2 independent"):
        energy_distance(a, b.select(["0"]), scale)


def test_real_against_real_holds_what_a_perfect_generator_scores():
    rng, inside = np.random.default_rng(0), []
    scale = Scale.of(make_descriptors(rng.normal(size=(99, 8))))
    for _ in range(150):
        real, perfect = (make_descriptors(rng.normal(size=(count, 8))) for count in (12, 80))
        low, high = real_against_real(real, scale, 80)
        inside.append(low <= energy_distance(perfect, real, scale) <= high)
    assert 0.88 <= np.mean(inside) <= 0.99
    assert real_against_real(real.select("01234"), scale, 80) is None
