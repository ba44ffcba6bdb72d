import sys

import numpy as np
import pytest

from foldline.errors import BadInput
from foldline.evaluation.comparing.starts import Starts
from foldline.evaluation.comparing.worker import job_for, stripped
from foldline.evaluation.comparing.world import filmed_target_of, hidden_ranges, target_of
from foldline.jobs.attempts.simulate import run_attempts
from foldline.jobs.job import Job
from foldline.jobs.recipes.reader import build_recipe
from foldline.jobs.runs.plan import plan_attempt
from foldline.sim1.rigs import Rig

LAYOUT = ("width", "length", "x", "y", "yaw_deg")


def generator(*changes):
    return job_for(stripped(build_recipe({"task": "fold_towel"}, changes, "test")))


def starts_of(job):
    target = target_of(job, 10)
    shown = [plan_attempt(target, index).tabletop for index in range(10)]
    return Starts.around(shown, target, job), shown


@pytest.mark.parametrize(("own", "other"), [("mpm", "mesh"), ("mesh", "mpm")])
def test_the_target_differs_in_solver_material_layout_and_sensors(own, other):
    job = generator(f"solver={own}", "sensors.command_delay=0.3")
    ours, theirs = job.recipe, target_of(job, 10).recipe
    assert theirs.solver == other and theirs.seed != ours.seed
    assert theirs.cloth.bending != ours.cloth.bending and np.ptp(theirs.scene.x) <= np.ptp(ours.scene.x) / 2
    assert ours.sensors.command_delay == (0, 0)
    assert (
        min(theirs.sensors.command_delay + theirs.sensors.keypoints.noise + theirs.sensors.keypoints.latency)
        > 0
    )


def test_the_seed_alone_draws_the_world():
    first, again, other = (hidden_ranges(generator(*each)) for each in ((), ["episodes=7"], ["seed=1"]))
    assert first == again and all(first[key] != other[key] for key in first)


def test_starts_lie_where_their_region_says():
    job = generator()
    starts, shown = starts_of(job)

    def layouts(tabletops):
        return np.array([[getattr(each, key) for key in LAYOUT] for each in tabletops])

    def beyond(region, low, high):
        found = layouts(plan_attempt(starts.jobs[region], n).tabletop for n in starts.draw(region, 0, 25))
        return np.maximum(low - found, found - high).max(axis=1) > 0

    demonstrated = layouts(shown).min(axis=0), layouts(shown).max(axis=0)
    assert not beyond("inside", *demonstrated).any() and beyond("outside", *demonstrated).all()
    low, high = np.array([getattr(job.recipe.scene, key) for key in LAYOUT]).T
    margins = low - 0.11 * (high - low), high + 0.11 * (high - low)
    assert not beyond("outside", *margins).any() and beyond("beyond", *margins).mean() > 0.5


def test_each_seed_has_starts_of_its_own_and_more_rollouts_add_to_them():
    starts, _ = starts_of(generator())
    assert starts.draw("inside", 0, 6)[:3] == starts.draw("inside", 0, 3)
    assert not set(starts.draw("outside", 0, 5)) & set(starts.draw("outside", 1, 5))


def test_a_recipe_with_one_layout_is_refused():
    with pytest.raises(BadInput, match="Every scene is alike"):
        starts_of(generator("scene={width = 0.3, length = 0.3, x = 0, y = 0, yaw_deg = 0}"))


def filmed(*changes):
    keys = {"task": "fold_towel", "cloth": {"vertices": 11}, "cameras": {"top": {"height": 48, "width": 64}}}
    return job_for(stripped(build_recipe(keys, changes, "test"), filmed=True))


def test_a_filmed_world_has_one_object_and_one_look_and_another_seed_has_others():
    job = filmed()
    plans = [plan_attempt(filmed_target_of(job, 10), index) for index in range(10)]
    other = plan_attempt(filmed_target_of(filmed("seed=1"), 10), 0)
    starts = Starts.around([plan.tabletop for plan in plans], filmed_target_of(job, 10), job)
    plans += [plan_attempt(starts.jobs["beyond"], index) for index in starts.draw("beyond", 0, 3)]

    def lab(plan):
        camera = plan.sensors.cameras["top"]
        return plan.tabletop.width, plan.look, plan.look.viewpoints, camera.exposure, camera.latency

    assert all(lab(plan) == lab(plans[0]) for plan in plans) and len({p.tabletop.x for p in plans}) == 13
    assert all(own != theirs for own, theirs in zip(lab(plans[0]), lab(other), strict=True))


@pytest.mark.xdist_group("solver")
def test_the_operator_does_the_task_from_the_same_start_by_another_way():
    target = filmed_target_of(filmed(), 10)
    scripted = Job(**{key: value for key, value in vars(target).items() if key != "habits"})
    (_, rejected, own), (_, _, plain) = (run_attempts(job, [0])[0] for job in (target, scripted))
    assert rejected is None and np.array_equal(own.vertices[0], plain.vertices[0])
    ways = [Rig("aloha").pinch_poses(one.state)[:, 0, :3, 3] for one in (own, plain)]
    assert np.linalg.norm(ways[0][:, None] - ways[1], axis=2).min(axis=1).max() > 0.02


def test_an_occluded_world_differs_only_in_its_losses_and_delays():
    usual, occluded = (hidden_ranges(generator(), each) for each in (False, True))
    other = {
        key.rpartition(".")[2]: occluded[key][0] > 2 * usual[key][0]
        for key in usual
        if usual[key] != occluded[key]
    }
    assert other == {"command_delay": True, "lost": True, "latency": True}


def test_no_start_has_the_task_done_already():
    job = job_for(stripped(build_recipe({"task": "straighten_rope"}, ["scene.waviness_deg=[0, 20]"], "test")))
    starts = starts_of(job)[0]
    ropes = [plan_attempt(starts.jobs["beyond"], n).tabletop for n in starts.draw("beyond", 0, 20)]
    assert all(job.task.judge_shape(rope, rope.positions()) for rope in ropes)


@pytest.mark.parametrize(
    ("more", "words"),
    [
        (("--only", "aligned"), "no_recovery"),
        (("--set", "cameras={}"), "needs cameras"),
        (("--occluded",), "does not read"),
        (("--act", "batch_size=4"), "for --policy act"),
        (("--policy", "act"), "needs --python"),
        (("--policy", "act", "--python", "absent/python"), "No such file"),
        (("--policy", "act", "--python", sys.executable), "No module named 'lerobot'"),
    ],
)
def test_what_cannot_be_compared_is_refused_at_once(command, tmp_path, more, words):
    result = command(
        "evaluate", "examples/evidence_towel.toml", "--policy", "pictures", "--out", tmp_path / "out", *more
    )
    assert result.status == 2 and words in result.err and not (tmp_path / "out").exists()


def test_pressing_does_not_drag_a_corner_away_in_a_world_whose_fingers_grip_better_than_its_table(solver):
    target = target_of(generator("seed=101", "cloth.vertices=13", "motion.press_depth=0.003"), 10)
    assert min(target.recipe.cloth.finger_friction) > 1.5 * max(target.recipe.cloth.table_friction)
    assert [reason for _, reason, _ in run_attempts(target, range(6))] == [None] * 6
