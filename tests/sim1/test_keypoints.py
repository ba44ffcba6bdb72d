from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from foldline.jobs.attempts.simulate import run_attempts
from foldline.jobs.runs.attempt import motion_episode, tracked
from foldline.real2sim.sensors.findings import tracker_findings
from foldline.real2sim.sensors.fit import settings_from
from foldline.sim1.objects.material import RopeMaterial
from foldline.sim1.rigs import Rig
from foldline.sim1.sensors.faults import TrackerFaults
from foldline.sim1.sensors.keypoints import Tracker, keypoint_weights, last_seen, tracker_eye
from foldline.sim1.tabletop import Tabletop
from scripts.check_tasks import job_for

TOWEL = Tabletop(width=0.2, length=0.1, x=0.01, vertices=12)


def test_a_towels_points_are_a_grid_and_a_ropes_are_evenly_spaced():
    grid = [(x + 0.01, y) for y in (-0.05, 0, 0.05) for x in (-0.1, 0, 0.1)]
    assert (keypoint_weights(TOWEL) @ TOWEL.positions())[:, :2] == pytest.approx(np.array(grid), abs=1e-5)
    rope = Tabletop(shape="rope", width=0.4, material=RopeMaterial(), vertices=20)
    assert (keypoint_weights(rope) @ rope.positions())[:, 0] == pytest.approx(
        np.linspace(-0.2, 0.2, 9), abs=1e-5
    )


def test_a_garments_points_lie_on_it():
    shirt = Tabletop(shape="t_shirt", width=0.4, length=0.3, vertices=20)
    points = keypoint_weights(shirt) @ shirt.positions()
    assert np.linalg.norm(shirt.positions() - points[:, None], axis=2).min(axis=1).max() <= shirt.body.spacing


def test_an_arm_hides_what_is_behind_it_and_not_what_is_before_it():
    rig = Rig("aloha")
    eye, knuckle = tracker_eye(rig), rig.hands(rig.start)[0].fingers[0, 0]
    points = np.array([eye + 1.3 * (knuckle - eye), eye + 0.5 * (knuckle - eye), (0, 0, 0.001)])
    assert rig.hides(rig.start, eye, points).tolist() == [True, False, False]


def test_readings_are_late_noisy_and_lost_in_spells():
    rig, rows = Rig("aloha"), 3000
    vertices = TOWEL.positions() + np.outer(np.arange(rows) % 2, (0, 0, 0.05))[:, None]
    faults = TrackerFaults(noise=0.002, lost=0.2, latency=0.3, seed=1)
    read = Tracker(rig, TOWEL, faults, 10).follow(np.tile(rig.start, (rows, 1)), vertices)
    errors, lost = read[3:] - keypoint_weights(TOWEL) @ vertices[:-3], np.isnan(read[..., 0])
    assert np.nanstd(errors) == pytest.approx(0.002, rel=0.03) and not lost[:4].any()
    assert lost.mean() == pytest.approx(0.2, abs=0.02)
    assert lost[1:][lost[:-1]].mean() == pytest.approx(1 - 1 / 4, abs=0.03)


@given(arrays(bool, st.tuples(st.integers(1, 12), st.just(3))))
def test_a_gap_takes_the_reading_before_it(hidden):
    rows = np.arange(len(hidden), dtype=float)[:, None, None] + np.zeros((3, 3))
    held = last_seen(np.where(hidden[..., None], np.nan, rows))[..., 0]
    for point, gaps in enumerate(hidden.T):
        seen = np.flatnonzero(~gaps).tolist()
        expected = [
            max((n for n in seen if n <= row), default=min(seen, default=np.nan)) for row in range(len(gaps))
        ]
        assert np.array_equal(held[:, point], expected, equal_nan=True)


@pytest.mark.parametrize("task", ["fold_towel", "straighten_rope"])
def test_planted_faults_are_found(task, solver):
    faults = "sensors.keypoints={noise = 0.003, lost = 0.15, latency = 0.2}"
    job, rig = job_for(task, "fps=10", "cloth.vertices=13", faults), Rig("aloha")
    episodes = [
        replace(motion_episode(plan, rollout, 10), side=tracked(plan, rollout, rig, 10))
        for plan, _, rollout in run_attempts(job, range(4), worlds=2)
    ]
    found = settings_from(tracker_findings(rig, episodes)).keypoints
    assert np.mean(found.noise) == pytest.approx(0.003, rel=0.25)
    assert np.mean(found.lost) == pytest.approx(0.15, abs=0.07)
    assert found.latency == (0.2, 0.2)
    assert tracker_findings(rig, [replace(episodes[0], side={})]) == []
