"""What `assess` says about tables whose truth is known."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from foldline.alignment import AlignmentSettings, assess
from foldline.alignment.report.record import as_json
from foldline.alignment.statistics.weights import minimise
from foldline.errors import BadInput
from tests.factories import make_descriptors

QUICK = AlignmentSettings(permutations=199)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def compare(synthetic, real, headers=None, groups=None):
    return assess(make_descriptors(synthetic, headers, groups=groups), make_descriptors(real, headers), QUICK)


def gaps(report):
    return [(gap.descriptor.name, gap.side) for gap in report.gaps]


def uncovered(report):
    return [(miss.episode, miss.descriptor.name) for miss in report.coverage.uncovered]


def test_a_gap_is_a_sentence_in_physical_units():
    report = compare(np.linspace(0.1, 0.14, 41)[:, None], np.linspace(0.25, 0.29, 9)[:, None], ["lift_z [m]"])
    assert report.differs
    assert report.p_value == 1 / 200
    assert report.coverage.value == report.precision == 0
    assert [gap.sentence for gap in report.gaps] == [
        "Real lift z is typically 0.15 m higher: real 0.250 to 0.290 m, synthetic 0.101 to 0.139 m."
    ]
    assert "Episode 8: Its lift z is 0.290 m, above the synthetic 0.100 to 0.140 m." in report.summary()


@pytest.mark.parametrize(
    ("side", "offsets"), [("above", [9]), ("below", [-3]), ("both", [-9, 9]), ("between", [3])]
)
def test_a_gap_says_on_which_side_the_real_episodes_lie(rng, side, offsets):
    synthetic, real = rng.normal(size=(300, 4)), rng.normal(size=(12, 4))
    synthetic[:, 2] = 0.3 * synthetic[:, 2] + rng.choice([0, 6], 300)
    real[:, 2] = 0.3 * real[:, 2] + np.resize(offsets, 12)
    assert gaps(compare(synthetic, real)) == [("d2", side)]


def test_a_broken_correlation_is_found_though_each_value_is_usual(rng):
    synthetic, real = rng.normal(size=(300, 3)), rng.normal(size=(12, 3))
    synthetic[:, 1] = synthetic[:, 0] + 0.1 * synthetic[:, 1]
    real[:, 0] = rng.uniform(0.7, 1.2, 12) * np.resize([1, -1], 12)
    real[:, 1] = -real[:, 0]
    report = compare(synthetic, real)
    assert report.coverage.value == 0
    assert [(gap.descriptor.name, gap.conditional) for gap in report.gaps] in ([("d0", True)], [("d1", True)])


def test_a_value_that_simulation_never_varies_covers_only_itself(rng):
    synthetic, real = rng.normal(size=(40, 2)), 0.5 * rng.normal(size=(10, 2))
    synthetic[:, 1] = real[:, 1] = 2
    real[3, 1] = 2.1
    assert uncovered(compare(synthetic, real)) == [("3", "d1")]


def test_tight_clusters_in_other_descriptors_do_not_hide_an_outlier(rng):
    synthetic, real = rng.normal(size=(60, 8)), rng.normal(size=(9, 8))
    for side in (synthetic, real):
        side[:, 1:] = 3 + 0.01 * side[:, 1:]
    for column in range(1, 8):
        synthetic[rng.permutation(60)[:6], column] -= 1
    real[4, 0] = 6
    assert uncovered(compare(synthetic, real))[0] == ("4", "d0")


def test_copies_of_a_rollout_are_not_evidence(rng):
    synthetic, real = np.repeat(rng.normal(size=(18, 5)), 20, axis=0), rng.normal(size=(10, 5))
    report = compare(synthetic, real, groups=np.repeat(range(18), 20))
    assert report.coverage is None
    assert any("at least 19 independent rollouts, and there are 18" in text for text in report.warnings)
    assert report.p_value > 0.05


def test_families_are_judged_apart(rng):
    synthetic, real = rng.normal(size=(60, 4)), rng.normal(size=(10, 4)) + np.array([0, 0, 8, 8])
    report = compare(synthetic, real, ["motion:a", "motion:b", "appearance:c", "appearance:d"])
    motion, appearance = report.families["motion"], report.families["appearance"]
    assert (motion.differs, appearance.differs) == (False, True)
    assert motion.coverage.value >= 0.8
    assert appearance.coverage.value == 0


def test_episodes_without_pictures_do_not_make_appearance_differ(rng):
    p_values = []
    for _ in range(7):
        synthetic, real = rng.normal(size=(200, 4)), rng.normal(size=(15, 4))
        synthetic[40:, 1:] = np.nan
        report = compare(synthetic, real, ["motion:a", "appearance:b", "appearance:c", "appearance:d"])
        assert report.families["appearance"].n_synthetic == 40
        p_values.append(report.families["appearance"].p_value)
    assert np.median(p_values) > 0.1


@settings(max_examples=10)
@given(st.floats(0.01, 100), st.floats(-50, 50), st.permutations(range(4)))
def test_the_verdict_does_not_depend_on_units_or_the_order_of_columns(scale, offset, order):
    rng = np.random.default_rng(1)
    sides = rng.normal(size=(30, 4)), rng.normal(size=(8, 4)) + 0.3
    plain = compare(*sides)
    converted = compare(*((side * [scale, 1, 1, -1] + offset)[:, order] for side in sides))
    assert converted.p_value == plain.p_value
    assert converted.precision == plain.precision
    assert converted.difference.energy == pytest.approx(plain.difference.energy, abs=1e-6)


@settings(max_examples=40)
@given(st.data(), st.integers(3, 25), st.integers(3, 6), st.integers(1, 3))
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_any_table_gives_sound_figures_unless_it_is_too_sparse_or_in_other_units(data, n, m, width):
    cells = st.sampled_from([np.nan, 0, 1, 1e-9, 1e9]) | st.integers(-999, 999).map(lambda k: k / 7)
    synthetic, real = (data.draw(arrays(float, (count, width), elements=cells)) for count in (n, m))
    known = np.minimum(np.isfinite(synthetic).sum(axis=0), np.isfinite(real).sum(axis=0))
    if known.max() < 3:
        with pytest.raises(BadInput, match="no shared descriptors"):
            compare(synthetic, real)
        return
    try:
        report = compare(synthetic, real)
    except BadInput as error:
        shared = known >= 3
        squares = np.sort([np.nanmean(side[:, shared] ** 2, axis=0) for side in (synthetic, real)], axis=0)
        assert "units seem to differ" in str(error)
        assert ((squares[0] > 0) & (squares[1] > 29**2 * squares[0])).any()
        return
    as_json(report)  # Refuses NaN and infinity.
    assert 0 < report.p_value <= 1
    assert 0 <= report.precision <= 1
    assert not report.coverage or 0 <= report.coverage.low <= report.coverage.value <= report.coverage.high
    assert np.mean(report.weighting.values) == pytest.approx(1)
    assert report.weighting.effective_size >= n / 2


def test_the_weights_are_the_optimum_that_a_constrained_solver_finds(rng):
    points, real = rng.normal(size=(12, 2)), rng.normal(1, 1, (5, 2))
    apart, pull = cdist(points, points), cdist(points, real).mean(axis=1)
    expected = minimize(
        lambda w: 2 * w @ pull - w @ apart @ w + 0.1 * 12 * w @ w,
        np.full(12, 1 / 12),
        method="SLSQP",
        bounds=[(0.01 / 12, 1)] * 12,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
        tol=1e-12,
    )
    np.testing.assert_allclose(minimise(apart, pull, 0.1), expected.x, atol=1e-4)


def test_weights_favour_episodes_near_the_real_ones_beyond_those_they_are_solved_on(rng):
    synthetic = rng.normal(size=(1100, 1))
    weights = compare(synthetic, rng.normal(1, 0.7, (20, 1))).weighting.values
    assert np.average(synthetic[:, 0], weights=weights) > 0.5


def test_drift_in_recording_order_is_a_warning(rng):
    synthetic, real = rng.normal(size=(40, 3)), rng.normal(size=(20, 3))
    assert not any("drift" in text for text in compare(synthetic, real).warnings)
    real[:, 1] = np.sort(real[:, 1])
    assert any("drift in recording order (most in d1)" in text for text in compare(synthetic, real).warnings)


def test_descriptors_of_one_side_or_in_other_units_are_listed_as_unchecked(rng):
    synthetic = make_descriptors(rng.normal(size=(20, 3)), ["a", "b [m]", "object:c"])
    report = assess(synthetic, make_descriptors(rng.normal(size=(9, 2)), ["a", "b [mm]"]), QUICK)
    assert {group.descriptors[0].name: group.reason for group in report.unchecked} == {
        "b": "their units differ (synthetic m, real mm)",
        "c": "too few real episodes have them",
    }
    assert "object" in report.unchecked_families
    assert any(text.startswith("Only 9 independent") for text in report.warnings)


def test_input_that_cannot_be_compared_is_refused_with_its_cause(rng):
    values = rng.normal(1, 0.1, (20, 2))
    table = make_descriptors(values)
    for real, cause in [
        (make_descriptors(values[:2]), "too few real episodes: 2"),
        (replace(table, groups=("monday",) * 20), "20 in 1 group"),
        (make_descriptors(values, ["x", "y"]), "no shared descriptors"),
        (make_descriptors(np.degrees(values)), "degrees and radians"),
    ]:
        with pytest.raises(BadInput, match=cause):
            assess(table, real, QUICK)


def test_one_column_in_millimetres_is_named_and_left_out_of_the_figures():
    rng = np.random.default_rng(0)
    synthetic, real = rng.normal(0.2, 0.01, (100, 4)), rng.normal(0.2, 0.01, (20, 4)) * (1000, 1, 1, 1)
    report = assess(make_descriptors(synthetic), make_descriptors(real))
    assert "as between millimetres and metres" in report.warnings[0] and "left out" in report.warnings[0]
    assert [group.reason for group in report.unchecked] == ["their units seem to differ"]
    assert len(report.descriptors) == 3 and report.coverage.value > 0.8 and not report.gaps
