"""The judge, on rollouts that the arms really perform and on shapes that are drawn."""

from dataclasses import replace

import numpy as np
import pytest

from foldline.sim1.demonstrator import demonstrating, draw_start
from foldline.sim1.motion.path import Path
from foldline.sim1.motion.settings import MotionSettings
from foldline.sim1.objects.settings import ClothSettings
from foldline.sim1.rigs import Rig, Setup
from foldline.sim1.scene import SceneSettings, draw_tabletop
from foldline.sim1.simulator import Simulator, run_together
from foldline.sim1.tabletop import Tabletop
from foldline.sim1.tasks import load_task

TASK, FPS = load_task("fold_towel"), 10
TOWEL = Tabletop(width=0.3, length=0.3, vertices=15)
MOTION = MotionSettings(duration=6)


def perform(solver, task=TASK, towel=TOWEL, edit=None, rig="aloha", seed=0, motion=MOTION):
    rig, rng = Rig(rig), np.random.default_rng(seed)
    simulator, start = Simulator(rig, solver), draw_start(rig, rig.start, motion, rng)
    course = demonstrating(task.script, simulator, towel, start, motion, FPS, rng)
    rollout, _ = run_together(solver, {0: course})[0]
    return simulator.play(towel, start, edit(rollout.action.copy()), FPS) if edit else rollout


def carrying_to(*stops, height=0.005, sideways=0.0):
    """A task that pinches the near corners, takes the right one through `stops`, mirrored, and lets go."""

    def script(now):
        towel, duration, paths = now.tabletop, now.duration, []
        for side, pose in zip((-1, 1), now.poses, strict=True):
            grasp = towel.point(side * (towel.width / 2 + sideways - 0.012), 0.012 - towel.length / 2, height)
            path = Path(pose)
            path.move(0, 1, position=grasp + np.array([0, 0, 0.05]), pitch=1.1, gap=0.04)
            path.move(1, 1.5, position=grasp).move(1.9, 2.2, gap=0.0)
            times = np.linspace(2.4, duration - 0.8, len(stops) + 1)
            for (x, y, z), begin, end in zip(stops, times, times[1:], strict=False):
                path.move(begin, end, position=(side * x, y, z))
            paths.append(path.move(duration - 0.7, duration - 0.4, gap=0.04))
        yield np.stack([path.sample(np.arange(1, duration * FPS + 1) / FPS) for path in paths], axis=1)

    return replace(TASK, script=script)


@pytest.mark.parametrize("rig", ["aloha", "so101"])
def test_the_script_folds_varied_towels(solver, rig):
    scene, verdicts = SceneSettings().filled(Rig(rig).description.workspace, TASK.size), []
    for seed in range(5):
        towel = draw_tabletop("towel", scene, ClothSettings(vertices=15), np.random.default_rng(seed))
        rollout = perform(solver, towel=towel, rig=rig, seed=seed, motion=MotionSettings())
        verdicts.append(TASK.judge(towel, rollout))
    assert verdicts.count(None) >= 4, verdicts  # scripts/check_tasks.py measures the rate.


def test_states_trail_actions_and_the_same_actions_give_the_same_rollout(solver):
    first, again = perform(solver), perform(solver)
    assert np.array_equal(first.settled, again.settled)
    late, prompt = (
        np.abs(first.state[3:] - first.action[3 - lag : len(first.state) - lag]).mean() for lag in (2, 0)
    )
    assert 0 < late < prompt / 2


def test_doing_nothing_fails(solver):
    assert (
        TASK.judge(TOWEL, perform(solver, edit=lambda actions: actions[:1].repeat(20, axis=0))) == "untouched"
    )


def test_missing_with_one_arm_fails(solver):
    def turn_the_right_arm_aside(actions):
        actions[:, 7] += 0.2
        return actions

    rollout = perform(solver, edit=turn_the_right_arm_aside)
    assert rollout.holding.any(axis=0).tolist() == [True, False]
    assert TASK.judge(TOWEL, rollout) == "missed_grasp"


def test_a_grip_that_is_too_weak_for_the_towel_is_blamed(solver):
    rig, rng = Rig("aloha", Setup(grip_force=0.02)), np.random.default_rng(0)
    course = demonstrating(TASK.script, Simulator(rig, solver), TOWEL, rig.start, MOTION, FPS, rng)
    assert TASK.judge(TOWEL, run_together(solver, {0: course})[0][0]) == "slipped"


def test_crumpling_fails(solver):
    heap = carrying_to((0.05, 0, 0.33), (0.04, 0.03, 0.22), (0.04, -0.03, 0.13), (0.04, 0.02, 0.05))
    assert TASK.judge(TOWEL, perform(solver, heap)) == "crumpled"


def test_dropping_it_off_the_table_fails(solver):
    assert (
        TASK.judge(TOWEL, perform(solver, carrying_to((0.138, -0.25, 0.4), (0.138, -0.46, 0.4))))
        == "off_table"
    )


def test_still_holding_fails(solver):
    def never_let_go(actions):
        closed = np.flatnonzero(actions[:, [6, 13]].max(axis=1) < 0.001)
        return actions[: closed[-1]]

    rollout = perform(solver, edit=never_let_go)
    assert TASK.judge_shape(TOWEL, rollout.settled) is None
    assert TASK.judge(TOWEL, rollout) == "still_held"


def test_dragging_it_flat_fails(solver):
    assert TASK.judge(TOWEL, perform(solver, carrying_to((0.138, -0.2, 0.012)))) == "not_folded"


@pytest.mark.parametrize("miss", [{"height": 0.025}, {"sideways": 0.035}])
def test_fingers_that_close_beside_or_above_the_cloth_take_nothing(solver, miss):
    assert TASK.judge(TOWEL, perform(solver, carrying_to((0.138, -0.138, 0.2), **miss))) == "untouched"


def test_fingers_that_arrive_closed_take_nothing(solver):
    def keep_closed(actions):
        actions[:, [6, 13]] = 0
        return actions

    assert not perform(solver, edit=keep_closed).holding.any()


def reflected(normal, offset):
    flat = TOWEL.positions()
    over = np.maximum(flat[:, :2] @ normal - offset, 0)
    return flat + np.column_stack([-2 * np.outer(over, normal), 0.005 * (over > 0)])


@pytest.mark.parametrize(
    ("normal", "offset", "verdict"),
    [
        ((0, 1), 0, None),
        ((-1, 0), 0, None),
        ((0, 1), 0.043, "not_folded"),
        ((0.5**0.5, 0.5**0.5), 0, "misaligned"),
    ],
)
def test_only_a_fold_in_half_from_edge_to_edge_passes(normal, offset, verdict):
    assert TASK.judge_shape(TOWEL, reflected(np.array(normal), offset)) == verdict
