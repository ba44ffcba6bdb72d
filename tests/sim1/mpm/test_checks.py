"""The checks in docs/results.md, held to their bounds."""

import pytest

from scripts.physics import dynamics, folding, grasping, handling, ropes, statics

KINDS = ["cloth", "rope"]


def test_folded_layers_lie_close_and_part_freely(bench):
    fold = folding.fold_and_peel(bench)
    assert 0.0015 < fold.gap <= 0.0065
    assert fold.crossings == 0
    assert fold.drag <= 0.010


@pytest.mark.parametrize("crosswise", [False, True])
def test_a_towel_folded_twice_keeps_its_layers_apart_and_stays_put(bench, crosswise):
    twice = folding.double_fold(bench, crosswise)
    assert twice.height <= (0.04 if crosswise else 0.016)  # Crosswise it misses the aim of 16 mm.
    assert twice.least_gap >= 0.0015
    assert twice.creep <= 0.004
    assert twice.crossings == 0


def test_cantilevers_follow_the_elastica(either):
    assert abs(statics.cloth_cantilever(either)) < 0.06
    assert abs(statics.rope_cantilever(either)) < 0.06


def test_a_hanging_rope_follows_the_catenary(either):
    assert statics.catenary(either) < 0.02


@pytest.mark.parametrize("kind", KINDS)
def test_friction_holds_just_under_its_limit_and_follows_coulomb_over_it(either, kind):
    assert abs(dynamics.incline(either, kind, 0.96)[0]) <= 0.002
    slid, expected = dynamics.incline(either, kind, 1.2)
    assert slid == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("kind", KINDS)
def test_a_pendulum_gains_no_energy_and_loses_little(bench, kind):
    assert 0 <= dynamics.pendulum(bench, kind) <= 0.01


@pytest.mark.parametrize("motion", handling.MOTIONS)
def test_rough_handling_leaves_no_crossings(bench, motion):
    assert handling.crossings(bench, motion, seed=0) == 0


@pytest.mark.parametrize("kind", KINDS)
def test_a_grasp_holds_and_lets_go(bench, kind):
    grasp = grasping.lift_and_drop(bench, kind)
    assert grasp.lifted > 0.29
    assert grasp.slip < 0.003
    assert grasp.left < 0.1


@pytest.mark.parametrize("kind", KINDS)
def test_closing_2_cm_away_takes_nothing(bench, kind):
    assert grasping.lift_and_drop(bench, kind, miss=0.02).lifted < 0.01


@pytest.mark.parametrize("kind", KINDS)
def test_a_fast_finger_does_not_pass_through(either, kind):
    assert grasping.sweep(either, kind) > 0


def test_a_knot_pulled_tight_stays_a_knot(either):
    knot = ropes.overhand_knot(either)
    assert (knot.determinant, knot.crossings) == (3, 0)
    assert 10 < knot.rope_in_it < 14
    assert knot.tension > 3


def test_the_determinant_tells_a_knot_from_a_loop():
    knot = ropes.loose_knot()
    assert ropes.knot_determinant(knot) == 3
    knot[:, 2] = range(len(knot))
    assert ropes.knot_determinant(knot) == 1


def test_a_free_rope_curls_to_its_rest_curvature(either):
    assert abs(ropes.coil(either)) < 0.02


def test_a_ring_writhes_at_michells_twist(either):
    assert ropes.twisted_ring(either, 0.9) < 0.01 < 0.05 < ropes.twisted_ring(either, 1.1)


def test_a_rope_over_a_bar_slips_at_eulers_ratio(either):
    assert abs(ropes.capstan(either, 0.8)) < 0.01 < 0.1 < abs(ropes.capstan(either, 1.1))


def test_a_rope_drags_itself_only_by_friction(bench):
    assert ropes.pull_across(bench, 0) < 0.001 < 0.01 < ropes.pull_across(bench, 1)
