import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldline.sim1.motion.poses import GAP
from foldline.sim1.motion.retiming import retimed


def pick_and_carry():
    """Down 10 cm, close, and 40 cm along. The other hand is idle."""
    poses = np.zeros((61, 2, 7))
    for column, rows, values in ((2, (0, 20), (0.1, 0)), (GAP, (20, 30), (0.04, 0)), (0, (30, 60), (0, 0.4))):
        poses[:, 0, column] = np.interp(range(61), rows, values)
    return poses


@settings(deadline=None, derandomize=True, max_examples=25)
@given(st.lists(st.integers(1, 200), min_size=61, max_size=61))
def test_pauses_of_any_length_change_nothing(repeats):
    assert np.array_equal(
        retimed(pick_and_carry().repeat(repeats, axis=0), 0.25, 30), retimed(pick_and_carry(), 0.25, 30)
    )


@pytest.mark.parametrize("fps", [10, 50])
def test_the_path_is_kept_at_the_speed_asked_for_and_the_fingers_close_at_rest(fps):
    poses = retimed(pick_and_carry(), 0.2, fps)
    speeds = np.linalg.norm(np.diff(poses[:, 0, :3], axis=0), axis=1) * fps
    closing = (poses[1:, 0, GAP] > 0.001) & (poses[1:, 0, GAP] < 0.039)
    assert len(poses) / fps == pytest.approx(0.5 / 0.2 + 0.04 / 0.1 + 4 * 0.4, abs=1.01 / fps)
    assert speeds.max() == pytest.approx(0.2, rel=0.01) and np.abs(poses[1:][closing, 0, :3]).max() < 1e-4
    assert poses[-1] == pytest.approx(pick_and_carry()[-1], abs=1e-4)


def test_hands_that_never_move_stay_where_they_are():
    assert np.ptp(retimed(np.ones((5, 1, 7)), 0.25, 10)) < 1e-12
