"""The checks in docs/results.md, held to their bounds."""

import numpy as np
import pytest

from foldline.sim1.grasp import SQUEEZED
from foldline.sim1.objects.material import Fabric
from foldline.sim1.tabletop import Tabletop
from scripts.physics import drape, dynamics, folding, grasping, handling, ropes, statics
from scripts.physics.bench import square

KINDS = ["cloth", "rope"]


@pytest.mark.parametrize(("vertices", "widest"), [(25, 0.0025), (17, 0.004)])
def test_folded_layers_lie_close_and_part_freely(bench, vertices, widest):
    fold = folding.fold_and_peel(bench, vertices)
    assert Fabric().thickness <= fold.gap <= widest
    assert fold.crossings == 0
    assert fold.drag <= 0.010


@pytest.mark.parametrize("crosswise", [False, True])
def test_a_towel_folded_twice_keeps_its_layers_apart_and_stays_put(bench, crosswise):
    twice = folding.double_fold(bench, crosswise)
    assert twice.height <= 0.016
    assert twice.least_gap >= 0.6 * Fabric().thickness
    assert twice.creep <= 0.004
    assert twice.crossings == 0


def test_a_stiff_towels_fold_stops_ringing_within_a_second(bench):
    folding.fold(bench, square(0.3, 25, Fabric(density=0.2, bending=3.5e-5, bending_ratio=2)))
    assert np.ptp([bench.let_go(0.03) for _ in range(8)], axis=0).max() < 3e-4


def test_cantilevers_follow_the_elastica(either):
    assert abs(statics.cloth_cantilever(either)) < 0.06
    assert abs(statics.rope_cantilever(either)) < 0.06


@pytest.mark.parametrize("ratio", [0.25, 4])
def test_the_warp_bends_with_its_own_rigidity(bench, ratio):
    assert abs(statics.cloth_cantilever(bench, ratio=ratio)) < 0.06


def test_cloth_stretches_linearly_at_first_and_then_stiffens(bench):
    assert statics.strain_under(bench, 0.01) == pytest.approx(0.01, rel=0.02)
    # Past 2%, the tension over the stiffness is the strain plus the excess squared over 1%.
    assert statics.strain_under(bench, 0.1) == pytest.approx(0.02 + (33**0.5 - 1) / 200, rel=0.02)


def test_a_flat_fold_leaves_a_crease_and_a_loose_one_leaves_none(bench):
    assert folding.crease(bench, 30, 0.002) == pytest.approx(30, abs=5)
    assert folding.crease(bench, 30, 0.05) < 1 and folding.crease(bench, 0, 0.002) < 1


def test_a_folded_sleeve_stays_where_an_elastic_one_springs_back(bench):
    assert folding.sleeve_return(bench, Fabric(bending=1.4e-5)) < 0.02
    assert folding.sleeve_return(bench, Fabric(bending=5e-5, hysteresis=0, crease_deg=0)) > 0.1


def test_a_resting_heap_is_hardly_stretched(bench):
    assert handling.heap_stretch(bench, seed=0) <= 0.05


def test_the_drape_of_a_drawn_star_is_measured():
    y, x = (np.mgrid[:512, :512] - 255.5) / 256 * drape.CAMERA_HEIGHT * np.tan(drape.FIELD_OF_VIEW / 2)
    star = drape.Drape.of(np.hypot(x, y) < 0.12 + 0.01 * np.cos(7 * np.arctan2(y, x)))
    assert star.folds == 7
    assert star.coefficient == pytest.approx(
        (0.12**2 + 0.01**2 / 2 - 0.09**2) / (0.15**2 - 0.09**2), abs=0.005
    )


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


def test_a_grasp_does_not_creep_under_its_limit_and_slips_out_over_it(bench):
    assert grasping.creep(bench, 0.5) < 1e-4 and grasping.creep(bench, 0.8) < 1e-4
    assert grasping.creep(bench, 1.2) == np.inf


def test_a_towel_that_is_tugged_slips_out_and_is_not_overstretched(bench):
    strain, kept = grasping.tug(bench, 5)
    assert strain < 0.2 and not kept


def test_a_held_cloth_turns_with_the_wrist(bench):
    assert grasping.turn_with_the_hand(bench) > 0.8


def test_the_state_shows_how_much_is_between_the_fingers(bench):
    towel, shirt = Tabletop(width=0.3, length=0.3), Tabletop(shape="t_shirt", width=0.5, length=0.4)
    tuck = 2 * SQUEEZED * Fabric().thickness
    gaps = [grasping.gap_on(bench, *case) for case in ((towel, -0.2), (towel, -0.1), (shirt, -0.1))]
    assert gaps == pytest.approx([0, tuck, 2 * tuck], abs=1e-4)


def test_an_open_hand_slides_a_towel_only_if_it_presses_and_is_rougher_than_the_table(bench):
    assert grasping.press_and_slide(bench, -0.003) > 0.045
    assert abs(grasping.press_and_slide(bench, 0.005)) < 0.001
    assert abs(grasping.press_and_slide(bench, -0.003, friction=0.2)) < 0.001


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
