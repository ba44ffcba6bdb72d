"""Each task's script in physics, and its judge on shapes that are drawn."""

from pathlib import Path

import numpy as np
import pytest

from foldline.errors import BadInput
from foldline.jobs.attempts.simulate import run_attempts
from foldline.jobs.runs.plan import plan_attempt
from foldline.sim1.demonstrator import demonstrating
from foldline.sim1.motion.poses import poses_of
from foldline.sim1.motion.settings import MotionSettings
from foldline.sim1.motion.situation import Situation
from foldline.sim1.objects.measures import top_view
from foldline.sim1.rigs import Rig
from foldline.sim1.simulator import Simulator, run_together
from foldline.sim1.tabletop import Tabletop
from foldline.sim1.tasks import load_task, task_names
from scripts.check_tasks import job_for

pytestmark = pytest.mark.usefixtures("solver")
EXAMPLE = Path(__file__).parents[3] / "examples" / "pull_towel.py"
ADULT = str(EXAMPLE.with_name("fold_adult_shirt.toml"))


def drawn(task):
    job = job_for(task)
    tabletop = plan_attempt(job, 0).tabletop
    return tabletop, lambda local: job.task.judge_shape(
        tabletop, np.array([tabletop.point(*at) for at in local])
    )


def folded(points, axis, at, side, height):
    """What lies on one side of a line, turned over on to the other."""
    over, points = side * (points[:, axis] - at) > 0, points.copy()
    points[over, axis], points[over, 2] = 2 * at - points[over, axis], height - points[over, 2]
    return points


@pytest.mark.parametrize(
    "task", ["route_rope", "fold_towel_twice", pytest.param(ADULT, marks=pytest.mark.slow, id="adult_shirt")]
)
def test_the_script_succeeds(task):
    job = job_for(task, "fps=10")
    assert any(run_attempts(job, [index], worlds=2)[0][1] is None for index in range(2))


def test_a_crumpled_towel_starts_in_a_heap_and_only_a_flat_one_passes(solver):
    job = job_for("flatten_towel", "cloth.vertices=15")
    towel, simulator = plan_attempt(job, 0).tabletop, Simulator(Rig("aloha"), solver)
    simulator.reset(towel, simulator.rig.start)
    assert top_view(towel.mesh, simulator.vertices).footprint < 0.6
    assert job.task.judge_shape(towel, simulator.vertices) == "not_flat"
    assert job.task.judge_shape(towel, towel.positions()) is None


def test_a_towel_with_its_corners_clear_is_held_up_and_laid_flat(solver):
    task, rig, motion = load_task("flatten_towel"), Rig("aloha"), MotionSettings()
    towel = Tabletop(width=0.3, length=0.3, vertices=15)
    pleated = towel.positions() * (1, 0.6, 1)
    pleated[:, 2] += 0.017 * (np.arange(towel.body.vertices) // 15 % 2)
    object.__setattr__(towel, "positions", lambda: pleated)
    course = demonstrating(
        task.script, Simulator(rig, solver), towel, rig.start, motion, 15, np.random.default_rng(0)
    )
    rollout, _ = run_together(solver, {0: course})[0]
    assert rollout.vertices[..., 2].max() > 0.25
    assert task.judge_shape(towel, rollout.settled) is None


def test_flattening_leaves_buried_corners_alone():
    towel, rig = Tabletop(width=0.3, length=0.3, vertices=21), Rig("aloha")
    tucked = folded(towel.mesh.laid_flat((0, 0), 0, 0.02), 1, -0.06, -1, 0.022)
    home = poses_of(rig, [rig.start])[0]
    now = Situation(
        tabletop=towel,
        motion=MotionSettings(),
        fps=10,
        rng=np.random.default_rng(0),
        hands=rig.hands(rig.start),
        home=home,
        duration=6,
        poses=home,
        vertices=tucked,
        held=(),
    )
    corners = np.array([now.at(0.01, 0.01), now.at(0.01, 0.29)])
    assert now.buried(corners, now.hands[0]) == pytest.approx([0.018, 0], abs=0.002)
    pinch = next(load_task("flatten_towel").script(now))[-1]
    np.testing.assert_allclose(pinch[:, :2], [(-0.14, 0.14), (0.14, 0.14)], atol=0.01)


def test_only_two_folds_pass_as_two():
    towel, judge = drawn("fold_towel_twice")
    once = folded(towel.local(towel.positions()), 1, 0, -1, 0.006)
    assert judge(once) == "not_folded"
    assert judge(folded(once, 1, towel.length / 4, -1, 0.014)) is None
    assert judge(folded(once, 0, 0, -1, 0.014)) is None


@pytest.mark.parametrize("task", ["fold_shirt", ADULT], ids=["child", "adult"])
def test_a_shirt_needs_both_sleeves_in_and_its_hem_up(task):
    shirt, judge = drawn(task)
    side = shirt.mesh.landmarks["armpit_right"][0] - 0.495 * shirt.width
    one = folded(shirt.local(shirt.positions()), 0, side, 1, 0.016)
    both = folded(one, 0, -side, -1, 0.016)
    assert judge(both) == "not_folded"
    assert judge(folded(one, 1, -0.02 * shirt.length, -1, 0.034)) == "sleeves_out"
    assert judge(folded(both, 1, -0.02 * shirt.length, -1, 0.034)) is None


@pytest.mark.parametrize(
    ("sides", "verdict"), [((1, -1, 1), None), ((1, 1, 1), "wrong_side"), ((-1, 1, -1), "wrong_side")]
)
def test_a_rope_must_pass_each_peg_on_its_own_side(sides, verdict):
    rope, judge = drawn("route_rope")
    pegs = rope.local(np.array([(peg.x, peg.y, 0) for peg in rope.props]))
    x = np.linspace(pegs[0, 0] - 0.05, pegs[-1, 0] + 0.05, 41)
    y = np.interp(x, pegs[:, 0], pegs[:, 1] + 0.02 * np.array(sides))
    assert judge(np.column_stack([x, y, 0 * x + 0.004])) == verdict


def test_every_task_has_an_example_recipe_and_several_instructions():
    for task in task_names():
        assert f'task = "{task}"' in EXAMPLE.with_name(f"{task}.toml").read_text()
        assert len(job_for(task).recipe.instructions) >= 3


def test_a_users_task_runs_from_the_text_that_the_job_carries(tmp_path):
    (path := tmp_path / "pull.py").write_text(EXAMPLE.read_text())
    job = job_for(str(path), "fps=10", "cloth.vertices=13")
    path.unlink()
    assert run_attempts(job, [0], worlds=2)[0][1] is None


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("PULL = 0.08", "PULL = = 0.08", r"line \d+: SyntaxError"),
        ("TASK =", "task =", "must set TASK"),
        ("pinch(corners)", "pinch(corners[:1])", r"line \d+: ValueError: give a place or None"),
        (".go_home().poses()", ".go_home()", "must yield"),
        ("judge_shape=judge_shape", "judge_shape=lambda *_: True", "None for a success"),
    ],
)
def test_a_mistake_in_a_task_file_gets_one_message(tmp_path, old, new, said):
    (path := tmp_path / "pull.py").write_text(EXAMPLE.read_text().replace(old, new))
    with pytest.raises(BadInput, match=said):
        run_attempts(job_for(str(path), "cloth.vertices=9"), [0], worlds=2)


def test_a_hand_that_moves_only_by_rounding_has_not_missed_a_grasp(tmp_path):
    diagonal = (EXAMPLE.parents[1] / "scripts/demonstrated/diagonal.py").read_text()
    trembling = diagonal.replace("yield fold_over(", "poses = fold_over(").replace(
        ".go_home().poses()", ".go_home().poses()\n    poses[::2, 1, -1] += 1e-12\n    yield poses"
    )
    (path := tmp_path / "task.py").write_text(trembling)
    _, rejected, rollout = run_attempts(job_for(str(path), "cloth.vertices=15", "fps=10"), [0])[0]
    assert rollout.holding.any(axis=0).tolist() == [True, False] and rejected != "missed_grasp"
