"""Cutting, moves and offsets, on motion that is drawn and needs no physics."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldline.alignment.report.advice.laws import waiting_law
from foldline.datasets import Episode
from foldline.jobs.describing import describe_on_rig
from foldline.real2sim.joints.offsets import fit_offsets
from foldline.sim1.demos.library import Library
from foldline.sim1.demos.moves import train
from foldline.sim1.demos.segments import RATE, cut, resampled
from foldline.sim1.demos.source import Unusable, read_source
from foldline.sim1.demos.styles import restyled
from foldline.sim1.demos.warping import Anchor
from foldline.sim1.motion.ik import solve_joints
from foldline.sim1.motion.path import Path, bow
from foldline.sim1.motion.poses import GAP, HEIGHT, PITCH, ROLL, poses_of
from foldline.sim1.motion.settings import MotionSettings
from foldline.sim1.motion.situation import Situation
from foldline.sim1.objects.material import RopeMaterial
from foldline.sim1.rigs import Rig, Setup
from foldline.sim1.scene import SceneSettings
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
def test_holds_that_overlap_make_one_segment_and_parking_is_no_hold(shut):
    (segment,) = cut(fold(late=0.3, shut=shut))
    assert [hold.arm for hold in segment.holds] == [0, 1]
    times = np.array([(hold.grasp, hold.release) for hold in segment.holds]) / RATE
    assert times == pytest.approx(np.array([(2.35, 4.65), (2.65, 4.65)]), abs=0.06)
    assert 1.2 < segment.begin / RATE < 1.8 < 5 < segment.end / RATE < 6


def test_two_folds_make_two_segments():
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


def move(side):
    """It waits for half a second on the way."""
    path = Path(np.zeros(7)).move(0, 2, position=(0.3, 0, 0), detour=bow((0, side * 0.1, 0)))
    return np.stack([path.sample(np.interp(TIME[:76], (0, 0.8, 1.3, 2.5), (0, 0.8, 0.8, 2)))] * 2, axis=1)


def test_a_move_is_varied_towards_each_way_round_and_keeps_its_ends_and_its_pause():
    model, rng = train([move(-1), move(1)], seed=0), np.random.default_rng(0)
    moves = np.array([model.varied(move(1), rng) for _ in range(60)])
    middles = moves[:, np.abs(move(1)[:, 0, 0] - 0.15).argmin(), 0, 1]
    assert np.mean(np.minimum(np.abs(middles), np.abs(middles - 0.1)) < 0.02) > 0.85
    assert 0.25 < np.mean(middles > 0.05) < 0.75
    assert np.abs(moves[:, [0, -1]] - move(1)[[0, -1]]).max() < 1e-9
    assert np.abs(moves[:, 30] - moves[:, 33]).max() < 1e-4


def followed(source, tabletop, off=0.0, **demos):
    """[T, arms, 7 + 6] poses and postures."""
    library, home = Library(sources=(source,), model=train([], 0), own_rig=True), source.poses[0]
    now = Situation(
        tabletop=tabletop,
        motion=MotionSettings(demos={"slowness": 1} | demos),
        fps=RATE,
        rng=np.random.default_rng(0),
        hands=RIG.hands(RIG.start),
        home=home,
        duration=7,
        poses=home,
        vertices=tabletop.positions(),
        held=(),
    )
    flat = {"frame": 0, "vertices": source.tabletop.positions(), "inset": np.zeros(3), "off": off}
    anchors = [Anchor(hold=hold, place=source.places[hold.arm], **flat) for hold in source.holds]
    return np.concatenate(list(library.follow(source, anchors, now)))


@given(st.floats(0.16, 0.26), st.floats(-0.04, 0.04), st.floats(-20, 20))
@settings(max_examples=10, deadline=None)
def test_a_warp_takes_another_towel_by_its_corners_with_the_operators_pauses_and_gripper(side, x, yaw):
    source = read_source(recorded(fold(shut=0.008)), RIG, load_task("fold_towel"), TOWEL)
    towel = Tabletop(width=side, length=side, x=x, yaw_deg=yaw)
    path = followed(source, towel)
    delay = int(
        (path[:, 0, GAP] < 0.0085)[RATE:].argmax() - (source.poses[1:, 0, GAP] < 0.0085)[RATE:].argmax()
    )
    path = path[delay:]  # A longer way there takes longer.
    for row, end in ((round(2.6 * RATE), -1), (round(4.5 * RATE), 1)):
        corners = [towel.point(*(towel.size / 2 - INSET) * (hand, end), 0)[:2] for hand in (-1, 1)]
        assert path[row, :, :2] == pytest.approx(np.array(corners), abs=0.004)
    assert np.ptp(path[round(1.9 * RATE) : round(2.7 * RATE), :, :2], axis=0).max() < 5e-4
    assert path[3 * RATE : 4 * RATE, :, GAP] == pytest.approx(
        source.poses[3 * RATE : 4 * RATE, :, GAP], abs=1e-6
    )
    assert 0.008 < min(source.closed_gaps) <= max(source.closed_gaps) < 0.013


def test_an_arm_with_a_joint_to_spare_keeps_the_operators_elbow():
    rig = Rig("franka")
    swung = rig.start + np.outer(np.linspace(0, 1, 61), (0.6, 0, -0.6, 0, 0, 0, 0, 0))
    poses = poses_of(rig, swung[1:]) + 0.01 * np.linspace(0, 1, 60)[:, None, None] * np.eye(7)[0]
    kept, free = (solve_joints(rig, swung[0], poses, RATE, posture)[0] for posture in (swung, None))
    assert np.abs(kept - swung[1:]).max() < 0.08 < 0.3 < np.abs(free - swung[1:]).max()


def test_waiting_rests_the_hands_at_both_ends_and_takes_no_longer():
    source = read_source(recorded(fold()), RIG, load_task("fold_towel"), TOWEL)
    plain, patient = (followed(source, source.tabletop, waiting=share) for share in (0, 0.5))
    still = [(np.diff(each, axis=0) == 0).all(axis=(1, 2)) for each in (plain, patient)]
    assert len(plain) == len(patient) and not still[0][0]
    assert still[1].argmin() == pytest.approx(source.segments[0].begin / 2, abs=2) and still[1][-10:].all()


def test_a_hand_whose_fingers_gave_goes_as_low_again_and_its_fingertips_stay_on_the_table():
    sunk, rig = fold(), Rig("so101", Setup(finger_give=0.03))
    sunk[..., HEIGHT] -= 0.02
    sources = [read_source(recorded(sunk), each, load_task("fold_towel"), TOWEL) for each in (rig, RIG)]
    giving, stiff = (followed(one, one.tabletop)[round(2.6 * RATE), :, HEIGHT] for one in sources)
    assert giving == pytest.approx([-0.015] * 2, abs=1e-3) and (stiff > 0.003).all()

    joints = sources[0].joints[round(2.6 * RATE)]
    hand, rigid = (rig.hands(joints, rigid=each)[0] for each in (False, True))
    assert hand.fingers[:, 1, 2].min() - hand.radius == pytest.approx(0.001, abs=1e-3)
    finger = rig.model.geom("left_finger_a").id
    raised = rig.geom_poses(joints)[finger, 2, 3] - RIG.geom_poses(joints)[finger, 2, 3]
    assert raised == pytest.approx(hand.pinch_in_world[2, 3] - rigid.pinch_in_world[2, 3]) and raised > 0.015


def test_a_demonstration_is_varied_only_in_the_ways_that_the_operators_differ():
    shown = []
    for tilt, late in ((-0.15, 0.0), (0.0, 0.15), (0.15, 0.3)):
        poses = fold(late=late)
        poses[..., PITCH] += tilt * np.minimum(TIME, 1)[:, None]
        shown.append(read_source(recorded(poses), RIG, load_task("fold_towel"), TOWEL))
    source, rng, row = shown[1], np.random.default_rng(0), round(2.7 * RATE)
    others = [restyled(source, shown, 0.5, RIG, rng) for _ in range(40)]
    changes = np.array([other.poses[row] - source.poses[row] for other in others])

    assert changes[..., PITCH].std() == pytest.approx(0.5 * 0.15, rel=0.3)
    assert np.abs(changes[..., ROLL]).max() < 0.02 and np.abs(changes[..., :3]).max() < 0.003
    assert len({other.holds[1].grasp - other.holds[0].grasp for other in others}) > 3
    used = np.concatenate([one.joints for one in shown])[:, RIG.arm_joints]
    beyond = []
    for rig in (RIG, None):
        wild = [restyled(source, shown, 3, rig, rng).poses[[row]] for _ in range(20)]
        joints = np.vstack([solve_joints(RIG, source.joints[row], pose, RATE)[0] for pose in wild])
        beyond.append(
            np.abs(joints[:, RIG.arm_joints] - joints[:, RIG.arm_joints].clip(used.min(0), used.max(0))).max()
        )
    assert beyond[0] < beyond[1] / 2
    assert restyled(source, shown[1:2], 1, RIG, rng) is source


def test_layouts_around_a_demonstrations_never_leave_the_recipes_ranges():
    scene = SceneSettings(x=(-0.09, 0.05), y=0.03, yaw_deg=(-10, 0))
    near = scene.around(TOWEL, 0.5)
    assert (*near.x, *near.y, *near.yaw_deg) == pytest.approx((-0.04, 0.03, 0.03, 0.03, -5, 0))
    assert scene.around(TOWEL, 1) == scene


def test_the_reports_law_for_idle_time_gives_back_the_waiting_that_was_set():
    source, episodes = read_source(recorded(fold()), RIG, load_task("fold_towel"), TOWEL), []
    for share in (0, 0.4):
        joints = followed(source, source.tabletop, waiting=share)[..., GAP + 1 :].reshape(-1, len(RIG.joints))
        time = np.arange(len(joints)) / RATE
        episodes.append(Episode(name="0", task="", time=time, state=joints, action=joints))
    plain, patient = (describe_on_rig([episode], RIG) for episode in episodes)
    law = waiting_law(plain)
    assert law.of(patient) - law.of(plain) == pytest.approx(0.4, abs=0.12)


def test_a_hand_that_comes_down_beside_its_place_on_a_rope_still_takes_it_there():
    rope = Tabletop(shape="rope", material=RopeMaterial(), width=0.22, length=0.2, yaw_deg=20)
    source = read_source(recorded(fold()), RIG, load_task("straighten_rope"), rope)
    astray = (followed(source, rope, off=0.03) - followed(source, rope))[:, 0, :3]
    along = np.array([np.cos(np.radians(20)), np.sin(np.radians(20)), 0])

    assert astray[np.linalg.norm(astray, axis=1).argmax()] == pytest.approx(0.03 * along, abs=1e-3)
    assert astray[source.holds[0].grasp :] == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("bend", [-1, 1])
def test_fingers_turn_as_far_as_a_ropes_end_has_and_not_the_short_way_round(bend):
    def rope(wave):
        return Tabletop(shape="rope", material=RopeMaterial(), width=0.22, length=0.2, waves=(wave,))

    source = read_source(recorded(fold()), RIG, load_task("straighten_rope"), rope(0))
    grasp, release = source.holds[0].grasp, source.holds[0].release
    turns = [
        np.diff(followed(source, rope(bend * w))[[grasp, release], 0, ROLL])[0] for w in (0, 0.7, 1.4, 2.1)
    ]

    steps = np.abs(np.diff(turns))
    assert (np.sign(np.diff(turns)) == np.sign(turns[1] - turns[0])).all() and steps.max() < 1.2 < steps.sum()
