"""Short runs of scripts/check_statistics.py. The bounds leave room for the sampling error of so few."""

import pytest

from foldline.jobs.describing import describe_source
from scripts.comparisons import cases
from scripts.comparisons.worlds import Runs


@pytest.mark.parametrize(("shape", "runs"), [("Gaussian", 100), ("awkward", 100), ("mixed", 50)])
def test_with_no_difference_one_is_rarely_declared_or_a_gap_named(shape, runs):
    differs, gap_named = cases.false_alarms(Runs(count=runs), 10, shape, rollouts=40)
    assert differs <= 0.1
    assert gap_named <= 0.11


@pytest.mark.parametrize(("n_real", "shifted", "runs", "least"), [(10, 2, 30, 0.85), (20, 5, 10, 0.9)])
def test_a_quarter_of_real_episodes_3_sd_off_is_named_with_its_side(n_real, shifted, runs, least):
    named, another = cases.gap_naming(Runs(count=runs), n_real, shifted)
    assert named >= least
    assert another <= 0.2


@pytest.mark.parametrize(("apart", "descriptors"), [(6, 1), (4, 20)])
def test_episodes_in_a_hole_between_two_modes_are_flagged(apart, descriptors):
    assert cases.hole(Runs(count=4), apart, descriptors=descriptors).mean() >= 0.95


def test_with_no_difference_about_5_in_100_episodes_are_flagged():
    assert 0.015 <= cases.false_flags(Runs(count=20), 39, "awkward") <= 0.08
    assert 0.015 <= cases.copies(Runs(count=12), 60).mean() <= 0.08


@pytest.mark.parametrize(("rollouts", "restyled", "descriptors"), [(40, 8, 100), (60, 60, 60)])
def test_a_6_sd_outlier_is_flagged_on_its_descriptor_in_a_small_run(rollouts, restyled, descriptors):
    found, others = cases.outlier(Runs(count=10), rollouts, restyled, descriptors)
    assert found >= 0.9
    assert others <= 0.15


def test_data_twice_too_wide_has_low_precision_and_a_warning():
    wide, warned, right = cases.too_wide(Runs(count=5))
    assert right >= 0.7
    assert wide <= 0.15
    assert warned == 1


def test_weights_bring_the_data_closer_to_fresh_episodes_and_do_not_overstate_it():
    gain, least_share, reported = cases.weights(Runs(count=6), rollouts=300)
    assert gain >= 0.45
    assert reported <= gain + 0.25
    assert least_share >= 0.5


def test_with_no_difference_weights_stay_uniform():
    assert cases.uniform_weights(Runs(count=20)) >= 0.9


def test_random_halves_of_real_recordings_rarely_differ(shared):
    real = describe_source(str(shared("data/so101_cloth_fold"))).descriptors
    assert cases.random_splits(Runs(count=100), real, 8)[0] <= 0.1
