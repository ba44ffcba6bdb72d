"""Demonstrations of every kind of contact, followed on another object. What each one took is given."""

from dataclasses import replace

import numpy as np
import pytest

from foldline.jobs.attempts.simulate import run_attempts
from foldline.jobs.runs.attempt import motion_episode
from foldline.sim1.demos.library import Library
from foldline.sim1.demos.moves import train
from foldline.sim1.demos.source import Seen, SeenContact, read_source
from foldline.sim1.demos.warping import nearest_point
from foldline.sim1.motion.poses import HEIGHT, POSITION, poses_of
from foldline.sim1.rigs import Rig
from scripts.check_tasks import job_for
from scripts.demonstrated.check import played, task_file

pytestmark = pytest.mark.usefixtures("solver")
QUICK, RIG = ("fps=15", "cloth.vertices=15"), Rig("aloha")
IN_TURN = """
from foldline.sim1.tasks import Bout, Task

def script(now):
    for arm, across in ((0, 0.02), (1, now.tabletop.width - 0.02)):
        corner = now.at(across, 0.02)
        drawn = corner + (0, -0.07, 0.01)
        ends = [[at if arm == hand else None for hand in (0, 1)] for at in (corner, drawn)]
        yield Bout(now).pinch(ends[0]).carry(ends[1], share=0.5).let_go().poses()

def judge_shape(towel, vertices):
    return None if towel.local(vertices)[:, 1].mean() < -0.03 else "not_drawn"

TASK = Task(shape="towel", instructions=("Draw it in.",), script=script, judge_shape=judge_shape)
"""


def shown(job, heaped=False, rig=RIG):
    """The first success of its script, as a source for a `rig` that may stand elsewhere."""
    plan, _, rollout = next(r for n in range(4) if not (r := run_attempts(job, [n])[0])[1])
    tabletop, contacts = plan.tabletop.model_copy(update={"crumple": None}), []
    for arm, holding in enumerate(rollout.holding.T):
        for first, end in np.flatnonzero(np.diff(holding, prepend=False)).reshape(-1, 2)[
            -1 if heaped else 0 :
        ]:
            tip = RIG.hands(rollout.state[first])[arm].pinch_in_world[:3, 3]
            place = np.append(nearest_point(tabletop, rollout.vertices[first], tip)[0], 0)[:2]
            contacts.append(SeenContact(arm=arm, first=first - 1, last=end - 1, place=tuple(place)))
    seen = Seen(tabletop=tabletop, contacts=contacts, heaped=heaped)
    return read_source(motion_episode(plan, rollout, job.schema.fps), rig, job.task, tabletop, seen)


def following(job, source):
    return replace(job, library=Library(sources=(source,), model=train([], 0), own_rig=True))


def test_hands_in_turn_each_aim_at_where_the_other_has_left_the_cloth(tmp_path):
    (task := tmp_path / "draw.py").write_text(IN_TURN)
    source = shown(job_for(str(task), *QUICK))
    assert [hold.arm for hold in source.holds] == [0, 1] and source.first_holds == source.holds[:1]
    other = job_for(str(task), *QUICK, "seed=5", "cloth.table_friction=0.9", "scene.length=0.2")
    assert run_attempts(following(other, source), [0])[0][1] is None


def test_a_hand_that_holds_stays_while_the_other_pulls_a_rope_of_another_length_taut():
    source = shown(job_for(task_file("hold_and_pull"), "fps=15", "scene.width=0.42"))
    assert [source.stays(hold) for hold in source.holds] == [True, False]
    job = following(job_for(task_file("hold_and_pull"), "fps=15", "seed=2", "scene.width=0.35"), source)
    assert [run_attempts(job, [n])[0][1] for n in range(2)] == [None, None]


def test_a_heap_is_spread_as_the_last_try_of_a_demonstration_did():
    job = job_for("flatten_towel", *QUICK)
    job = following(job_for("flatten_towel", *QUICK, "seed=1"), shown(job, heaped=True))
    assert any(run_attempts(job, [n])[0][1] is None for n in range(3))


@pytest.mark.parametrize(("higher", "kept"), [(0, 0), (0.007, 0.007), (0.03, 0.01)])
def test_hands_take_a_cloth_from_as_high_as_the_recorded_ones_did_up_to_a_limit(higher, kept):
    bases = {arm: base.model_copy(update={"z": base.z + higher}) for arm, base in RIG.bases.items()}
    job = job_for("fold_towel", *QUICK, "motion.recovery.share=0")
    job = following(job, shown(job, rig=Rig("aloha", RIG.setup.with_bases(bases))))
    rollout = run_attempts(job, [0])[0][2]
    assert rollout.holding.any(axis=0).all()
    heights = poses_of(RIG, rollout.action)[rollout.holding.argmax(axis=0), [0, 1], HEIGHT]
    assert heights == pytest.approx([RIG.hands(RIG.start)[0].radius + 0.001 + kept] * 2, abs=0.0015)


@pytest.fixture(scope="module")
def fold():
    return shown(job_for("fold_towel", *QUICK))


@pytest.mark.parametrize("kind", ["missed_grasp", "slip", "nudged_hand", "nudged_object"])
@pytest.mark.parametrize("scripted", [False, True])
def test_a_disturbance_is_recovered_from_and_replays_with_the_plan(fold, kind, scripted):
    job = job_for("fold_towel", *QUICK, "motion.recovery.share=1", f"motion.recovery.kinds=['{kind}']")
    job = job if scripted else following(job, fold)
    plan, rejected, rollout = result = run_attempts(job, [1])[0]
    fault = plan.tabletop.disturbance
    assert (fault.kind, rejected) == (kind, None)
    assert motion_episode(plan, rollout, 15).provenance["disturbance"] == kind

    gripper, row = rollout.action[:, RIG.grippers[fault.arm]], round(15 * fault.time)
    closings = (np.diff((gripper[row - 1 :] < 0.05).astype(int)) > 0).sum()
    holds = (np.diff(rollout.holding[:, fault.arm].astype(int)) > 0).sum()
    assert (closings, holds) == {"missed_grasp": (2, 1), "slip": (1, 2)}.get(kind, (1, 1))
    moved = np.linalg.norm((rollout.vertices[row + 8] - rollout.vertices[row]).mean(axis=0))
    assert kind != "nudged_object" or moved == pytest.approx(np.linalg.norm(fault.shift), abs=0.004)
    if not scripted:
        assert played(job, result) is None


def test_a_nudge_moves_the_hand_and_leaves_the_actions_as_they_were():
    calm, nudged = (
        run_attempts(job_for("fold_towel", *QUICK, *more), [1])[0]
        for more in ((), ("motion.recovery.share=1", "motion.recovery.kinds=['nudged_hand']"))
    )
    fault = nudged[0].tabletop.disturbance
    sent, reached = (
        np.linalg.norm(
            np.subtract(*(poses_of(RIG, getattr(r[2], key)[:40]) for r in (calm, nudged)))[..., POSITION],
            axis=2,
        )
        for key in ("action", "state")
    )
    assert sent.max() < 0.002
    assert reached[:, fault.arm].max() == pytest.approx(np.linalg.norm(fault.shift), rel=0.3)


def test_hand_guided_arms_are_where_they_were_last_sent(fold):
    job = following(job_for("fold_towel", *QUICK, "sensors.hand_guided=true"), fold)
    _, rejected, rollout = run_attempts(job, [0])[0]
    assert rejected is None
    np.testing.assert_allclose(rollout.state[1:], rollout.action[:-1], atol=1e-5)
