import numpy as np
import pytest

from foldline.sim1.motion.path import undershot
from foldline.sim1.motion.poses import GAP


def carrying():
    """Both hands start closed, and open. The left then carries 20 cm along x, between frames 10 and 29."""
    poses = np.zeros((40, 2, 7))
    poses[3:, :, GAP], poses[10:30, 0, GAP] = 0.04, 0
    poses[:, 0, 0] = np.interp(range(40), (10, 29), (0, 0.2))
    return poses


def test_a_hand_stops_short_and_creeps_to_the_same_release():
    poses = carrying()
    found = undershot(poses, [False, False], 0.03, 10)
    creep = found[29:48, 0]  # 3 cm take 1.73 s.
    assert np.array_equal(found[:11], poses[:11]) and np.array_equal(found[47:], poses[29:])
    assert creep[0, 0] == pytest.approx(0.17) and (np.diff(creep[:, 0]) > 0).all() and not creep[:, GAP].any()
    assert not found[:, 1, :GAP].any()


def test_it_falls_short_by_half_of_the_way_at_most():
    assert undershot(carrying(), [False, False], 0.5, 10)[29, 0, 0] == pytest.approx(0.1)


def test_with_nothing_to_make_up_there_is_no_pause():
    assert np.array_equal(undershot(carrying(), [False, False], 0, 10), carrying())


def test_only_a_hand_that_holds_something_releases():
    begun = carrying()[20:]
    assert np.array_equal(undershot(begun, [False, False], 0.03, 10), begun)
    assert len(undershot(begun, [True, False], 0.03, 10)) == len(begun) + 18
    assert len(undershot(carrying()[:25], [False, False], 0.03, 10)) == 25
