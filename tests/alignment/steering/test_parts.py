import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.optimize import approx_fprime

from foldline.alignment.descriptors.table import Descriptor
from foldline.alignment.steering.proposal import Critics, _alone
from foldline.alignment.steering.space import table_of
from foldline.alignment.steering.surrogate import Abstention, Polynomials, Surrogate
from tests.alignment.steering.toy_world import SPACE, ToyWorld, setting

ENDS = st.tuples(st.floats(-5, 5), st.floats(-5, 5)).map(sorted)


@given(st.integers(0, 1000))
def test_the_critic_of_one_descriptor_is_scipys_energy_distance(seed):
    rng = np.random.default_rng(seed)
    rows, real, weights = rng.normal(size=(9, 1)), rng.normal(1, 2, (5, 1)), rng.dirichlet(np.ones(9))
    expected = stats.energy_distance(rows[:, 0], real[:, 0], weights) ** 2 + np.abs(real - real.T).mean()
    assert _alone(rows, real, weights)[0][0] == pytest.approx(expected)


def test_the_critics_gradient_agrees_with_finite_differences():
    rng = np.random.default_rng(0)
    columns = tuple(Descriptor(name=name, family=family) for name, family in ("ap", "bp", "cq"))
    rows, real, weights = rng.normal(size=(12, 3)), rng.normal(0.5, 3, (6, 3)), rng.dirichlet(np.ones(12))
    critics = Critics(columns, real, rows)
    numeric = approx_fprime(rows.ravel(), lambda flat: critics(flat.reshape(12, 3), weights)[0], 1e-6)
    assert critics(rows, weights)[1].ravel() == pytest.approx(numeric, abs=1e-4)


def test_regression_finds_the_few_terms_that_matter_among_more_inputs_than_rows():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 80))

    def truth(x):
        return np.column_stack([1 + 2 * x[:, 3] - x[:, 7] + 0.5 * x[:, 3] * x[:, 7], np.full(len(x), 4.0)])

    y = truth(x) + rng.normal(0, 0.05, (60, 2))
    y[:5, 0] = np.nan
    fit, fresh = Polynomials.fit(x, y, np.ones(60), np.ones((2, 80), bool)), rng.normal(size=(20, 80))
    assert fit.inputs.tolist() == [3, 7]
    assert fit(fresh) == pytest.approx(truth(fresh), abs=0.1)
    slopes = fit.pull_back(fresh, np.tile([1.0, 0], (20, 1)))
    assert slopes[:, 3] == pytest.approx(2 + 0.5 * fresh[:, 7], abs=0.05)


def test_an_input_that_cannot_show_in_a_descriptor_is_never_used_for_it():
    x = np.random.default_rng(0).normal(size=(40, 2))
    fit = Polynomials.fit(x, x[:, :1], np.ones(40), np.array([[False, True]]))
    assert fit.inputs.tolist() == []


@given(ENDS, ENDS)
def test_the_divergence_is_zero_only_at_the_recipe(x, pace):
    divergence = SPACE.divergence(setting(x=x, pace=pace))
    assert divergence >= 0 == SPACE.divergence(SPACE.start)
    assert divergence > 1e-5 or np.allclose([x, pace], (0, 1), atol=0.05)


def test_keeping_one_of_three_options_diverges_by_log_three():
    assert SPACE.divergence(setting(pattern=("dots",))) == pytest.approx(np.log(3))


def test_the_surrogate_predicts_success_and_abstains_beyond_what_it_has_seen():
    trials = ToyWorld(0, fails=lambda draws: draws["y"] > 0.5)("", [SPACE.start] * 200)
    surrogate = Surrogate.fit(SPACE, [trials], trials, table_of(trials).columns)
    shares = surrogate.inputs.shares(64, np.random.default_rng(0))
    low, high = (surrogate.success(surrogate.draw(setting(y=y), shares)) for y in ((0, 0.1), (0.9, 1)))
    assert high.mean() < 0.3 < 0.7 < low.mean()
    with pytest.raises(Abstention, match="size"):
        surrogate.draw(setting(size=(0.5, 1.1)), shares)
