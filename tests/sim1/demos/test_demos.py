"""Cutting, moves and offsets, on motion that is drawn and needs no physics."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldline.datasets import Episode
from foldline.real2sim.joints.offsets import fit_offsets
from foldline.sim1.demos.library import Library
from foldline.sim1.demos.moves import INNER, Ends, bends_of, ends_of, train
from foldline.sim1.demos.segments import RATE, cut, resampled
from foldline.sim1.demos.source import Unusable, read_source
from foldline.sim1.motion.ik import solve_joints
from foldline.sim1.motion.path import Path, bow
from foldline.sim1.motion.poses import HEIGHT, POSITION, poses_of
from foldline.sim1.motion.settings import MotionSettings
from foldline.sim1.motion.situation import Situation
from foldline.sim1.rigs import Rig
from foldline.sim1.tabletop import INSET, Tabletop
from foldline.sim1.tasks import load_task

RIG, TIME = Rig("so101"), np.arange(0, 7, 1 / RATE)
TOWEL = Tabletop(width=0.2, length=0.18, x=0.01, y=-0.02, yaw_deg=8)


def fold(towel=TOWEL, late=0.0, shut=0.0):
    """Both hands are shut from 2.4 s to 4.6 s, and start and end parked shut."""
    paths = []
    for side, pose, wait in zip((-1, 1), poses_of(RIG, [RIG.start])[0], (0, late), strict=True):
        near, far = (towel.point(*(towel.size / 2 - INSET) * (side, end), 0.005) for end in (-1, 1))
        path = Path(pose).move(0, 1.2, position=near + np.array([0, 0, 0.06]), pitch=1.1, gap=0.04)
        path.move(1.2, 1.8, position=near).move(2 + wait, 2.4 + wait, gap=shut)
        path.move(2.8, 4.4, position=far, detour=bow((0, 0, 0.07))).move(4.6, 5, gap=0.04)
        paths.append(path.move(5, 6, position=far + np.array([0, 0, 0.08])).move(6, 6.5, gap=0).sample(TIME))
    return np.stack(paths, axis=1)


def recorded(poses):
    joints = solve_joints(RIG, RIG.start, poses, RATE)[0].astype(np.float32)
    return Episode(name="0", task="", time=TIME, state=joints, action=joints)


@pytest.mark.parametrize("shut", [0, 0.008])
def test_holds_that_overlap_make_one_piece_and_parking_is_no_hold(shut):
    (piece,) = cut(fold(late=0.3, shut=shut))
    assert [hold.arm for hold in piece.holds] == [0, 1]
    times = np.array([(hold.grasp, hold.release) for hold in piece.holds]) / RATE
    assert times == pytest.approx(np.array([(2.35, 4.65), (2.65, 4.65)]), abs=0.06)
    assert 1.2 < piece.begin / RATE < 1.8 < 5 < piece.end / RATE < 6


def test_two_folds_make_two_pieces():
    first, second = cut(np.concatenate([fold()[: 6 * RATE], fold()[RATE:]]))
    assert first.end < second.begin


def test_resampling_goes_by_the_timestamps_and_skips_bad_rows():
    time = np.cumsum(np.random.default_rng(0).uniform(0.03, 0.08, 60))
    values = 2 * time[:, None]
    values[10], time[20] = np.nan, 0
    assert np.diff(resampled(time, values)[10:-10, 0]) == pytest.approx(2 / RATE)


def test_a_towels_place_and_size_are_read_from_the_hands():
    found = read_source(
        recorded(fold()), RIG, load_task("fold_towel"), Tabletop(width=0.3, length=0.3)
    ).tabletop
    assert (found.width, found.length, found.x, found.y) == pytest.approx((0.2, 0.18, 0.01, -0.02), abs=0.002)
    assert found.yaw_deg == pytest.approx(8, abs=0.5)


def test_a_demonstration_with_no_grasp_or_one_in_the_air_is_refused_with_the_reason():
    for poses, reason in (
        (fold()[[0] * len(TIME)], "no gripper"),
        (fold() + 0.1 * np.eye(7)[HEIGHT], "above"),
    ):
        with pytest.raises(Unusable, match=reason):
            read_source(recorded(poses), RIG, load_task("fold_towel"), TOWEL)


def test_planted_offsets_are_taken_out_of_the_grasps_heights_and_true_joints_are_left_alone():
    towels = [TOWEL.model_copy(update={"y": y}) for y in (-0.04, 0, 0.03)]
    true = [recorded(fold(towel)).state.astype(float) for towel in towels]
    planted = np.radians([0, -6, -5, -8, 170, 0, 0, 2, 0, 0, 0, 0])
    found = fit_offsets(RIG, [joints + planted for joints in true], rope=False)

    assert not fit_offsets(RIG, true, rope=False).joints.any()
    assert found.before > 0.02 > 0.003 > found.after
    assert np.abs(found.joints + planted).max() < np.radians(6)


@given(st.integers(0, 10_000))
def test_a_move_meets_its_ends_at_their_velocities_whatever_its_bends(seed):
    rng = np.random.default_rng(seed)
    ends = Ends(poses=rng.normal(size=(2, 2, 7)), velocities=rng.normal(size=(2, 2, 7)), duration=2.0)
    bends = rng.normal(size=(INNER, 2, 7))
    move = np.concatenate([ends.poses[:1], ends.sample(bends, 20_000)])
    assert move[-1] == pytest.approx(ends.poses[1])
    assert ends_of(move, 10_000).velocities == pytest.approx(ends.velocities, abs=0.03)
    assert bends_of(move, 10_000) == pytest.approx(bends, abs=0.02)


def test_the_model_draws_both_ways_round_and_not_their_mean():
    def move(side):
        path = Path(np.zeros(7)).move(0, 2, position=(0.3, 0, 0), detour=bow((0, side * 0.1, 0)))
        return np.stack([path.sample(TIME[: 2 * RATE + 1])] * 2, axis=1)

    model, ends, rng = train([move(-1), move(1)], seed=0), ends_of(move(1), RATE), np.random.default_rng(0)
    middles = np.array([ends.sample(model.draw(ends, rng), 2)[0, 0, POSITION] for _ in range(100)])
    assert np.mean(np.abs(np.abs(middles[:, 1]) - 0.1) < 0.03) > 0.85
    assert 0.3 < np.mean(middles[:, 1] > 0) < 0.7


def test_waiting_rests_the_hands_at_both_ends_and_takes_no_longer():
    source = read_source(recorded(fold()), RIG, load_task("fold_towel"), TOWEL)
    library, home = Library(sources=(source,), model=train([], 0), own_rig=True), source.poses[0]

    def followed(waiting):
        now = Situation(
            tabletop=source.tabletop,
            motion=MotionSettings(demos={"slowness": 1, "waiting": waiting}),
            fps=RATE,
            rng=np.random.default_rng(0),
            hands=RIG.hands(RIG.start),
            home=home,
            duration=7,
            poses=home,
            vertices=source.tabletop.positions(),
            held=(),
        )
        parts = []
        for part in library.follow(source, [None], now):
            parts.append(part)
            now.poses = part[-1]
        return np.concatenate(parts)

    plain, patient = followed(0), followed(0.5)
    still = [(np.diff(each, axis=0) == 0).all(axis=(1, 2)) for each in (plain, patient)]
    assert len(plain) == len(patient) and not still[0][[0, -1]].any()
    assert still[1].argmin() == pytest.approx(source.pieces[0].begin / 2, abs=1.5) and still[1][-10:].all()
