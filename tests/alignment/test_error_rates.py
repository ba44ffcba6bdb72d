"""Short runs of scripts/check_statistics.py. The bounds leave room for the sampling error of so few."""

import pytest

from scripts import check_statistics as cases


@pytest.mark.parametrize("messy", [False, True])
def test_with_no_difference_one_is_rarely_declared_or_a_gap_named(messy):
    differs, gap_named = cases.false_alarms(120, 10, messy=messy, rollouts=40)
    assert differs <= 0.1
    assert gap_named <= 0.11


def test_a_quarter_of_real_episodes_3_sd_off_is_named_with_its_side():
    named, another = cases.gap_naming(30, 20, 5)
    assert named >= 0.9
    assert another <= 0.2


def test_episodes_in_a_hole_between_two_modes_are_flagged():
    assert cases.hole(4, 10) >= 0.95


@pytest.mark.parametrize(("rollouts", "copies", "messy"), [(39, 1, True), (60, 5, False)])
def test_with_no_difference_about_5_in_100_episodes_are_flagged(rollouts, copies, messy):
    assert 0.015 <= cases.false_flags(40, rollouts, copies=copies, messy=messy) <= 0.08


@pytest.mark.parametrize(("rollouts", "restyled"), [(40, 8), (60, 60)])
@pytest.mark.parametrize("descriptors", [60, 100])
def test_a_6_sd_outlier_is_flagged_on_its_descriptor_in_a_small_run(rollouts, restyled, descriptors):
    found, others = cases.outlier(12, rollouts, restyled, descriptors, messy=True)
    assert found >= 0.9
    assert others <= 0.15


def test_data_twice_too_wide_has_low_precision_and_a_warning():
    right, wide, warned = cases.too_wide(5)
    assert right >= 0.7
    assert wide <= 0.15
    assert warned == 1


def test_weights_bring_the_data_closer_to_fresh_episodes_and_do_not_overstate_it():
    gain, reported, least_share = cases.weights(6, rollouts=200)
    assert gain >= 0.35
    assert reported <= gain + 0.25
    assert least_share >= 0.5


def test_with_no_difference_weights_stay_uniform():
    assert cases.uniform_weights(20) >= 0.9


def test_random_halves_of_real_recordings_rarely_differ(shared):
    assert cases.random_halves(100, shared("data/so101_cloth_fold")) <= 0.1
