"""What leaves a learnt policy room for error."""

import numpy as np
import pytest

from foldline.sim1.demos.warping import with_margins
from foldline.sim1.motion.path import pressed
from foldline.sim1.motion.poses import HEIGHT

RADIUS = 0.005


def test_only_fingers_at_the_table_are_sent_lower_and_the_path_stays_smooth():
    poses = np.tile(np.random.default_rng(0).uniform(size=(2, 7)), (400, 1, 1))
    poses[..., HEIGHT] = RADIUS + np.linspace(-0.006, 0.034, 400)[:, None]
    found = pressed(poses, 0.003, RADIUS, 30)
    room, lowered = poses[:, 0, HEIGHT] - RADIUS, (poses - found)[:, 0, HEIGHT]
    assert lowered[(room >= 0) & (room <= 0.004)] == pytest.approx(0.003)
    assert lowered[(room > 0.011) | (room < -0.003)] == pytest.approx(0)
    assert 0 <= np.diff(found[:, 0, HEIGHT]).min() <= np.diff(found[:, 0, HEIGHT]).max() < 2.5e-4
    assert np.array_equal(np.delete(found, HEIGHT, axis=2), np.delete(poses, HEIGHT, axis=2))
    assert pressed(poses, 0, RADIUS, 30) == pytest.approx(poses)


@pytest.mark.parametrize("held", [1, 10, 60])
def test_a_rope_is_pulled_past_taut_and_let_go_slack_however_soon_the_hands_open(held):
    apart = np.concatenate([0.35 - 0.05 * np.cos(np.linspace(0, np.pi, 120)), np.full(held, 0.4)])
    found = with_margins(apart)
    assert found[0] == apart[0] and found.max() > 0.402 and found[-1] == pytest.approx(0.3968)
    assert np.abs(np.diff(found)).max() < 0.002
