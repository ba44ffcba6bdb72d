import numpy as np
import pytest

from foldline.jobs.attempts.simulate import run_attempts
from foldline.jobs.recipes.reader import build_recipe
from foldline.jobs.resolve import resolve
from foldline.jobs.runs.attempt import load_attempt, load_rollout, save_attempt
from foldline.sim1.render import Camera, Label
from foldline.sim1.rigs import Rig
from foldline.sim1.simulator import Simulator
from foldline.sim1.tabletop import Tabletop
from foldline.sim1.tasks import load_task
from foldline.sim1.video import Shot, film

pytestmark = pytest.mark.usefixtures("solver")


def attempts(task, *changes, indices=(0,)):
    job, notes = resolve(
        build_recipe({"task": task}, ["fps=10", "cloth.vertices=15", *changes], "test"), None
    )
    return run_attempts(job, indices, worlds=2), notes


def test_attempts_that_run_together_come_out_as_they_do_alone():
    together, _ = attempts("fold_towel", indices=[0, 1])
    ((_, _, alone),), _ = attempts("fold_towel", indices=[1])

    assert len(together[0][2].state) != len(alone.state)
    np.testing.assert_array_equal(together[1][2].vertices, alone.vertices)


def test_the_mesh_solver_gives_the_same_verdict_and_nearly_the_same_fold():
    ((_, verdict, mpm),), _ = attempts("fold_towel")
    ((_, second, mesh),), _ = attempts("fold_towel", "solver=mesh")

    assert verdict is second is None
    assert 0.0005 < np.linalg.norm(mpm.settled - mesh.settled, axis=1).mean() < 0.015


def test_a_users_mesh_in_millimetres_is_folded_and_travels_with_the_plan(tmp_path):
    outline = [(20, 0), (280, 0), (300, 20), (300, 260), (280, 280), (20, 280), (0, 260), (0, 20)]
    (tmp_path / "napkin.obj").write_text(
        "".join(f"v {x} {y} 0\n" for x, y in outline) + "f 1 2 3 4 5 6 7 8\n"
    )
    ((plan, verdict, rollout),), notes = attempts("fold_towel", f"cloth.mesh={tmp_path / 'napkin.obj'}")
    save_attempt(tmp_path / "attempt", plan, verdict, rollout)

    assert verdict is None
    assert any("napkin.obj" in note and "units to be mm" in note for note in notes)
    assert load_attempt(tmp_path / "attempt").plan.tabletop.mesh.areas.sum() == pytest.approx(
        0.0832, rel=0.01
    )


@pytest.mark.parametrize("rig", ["aloha", "so101"])
def test_a_rope_is_straightened_and_drawn_beside_a_prop(rig):
    peg = "scene.props=[{shape = 'peg', x = 0, y = 0.15, width = 0.03}]"
    ((plan, verdict, rollout),), _ = attempts("straighten_rope", f"rig={rig}", peg)
    shots = {"top": Shot(mount="overhead", camera=Camera(height=240, width=320, fovy_deg=45))}
    mask = next(film(Rig(rig), plan.tabletop, plan.look, rollout, shots))["top"].mask

    assert verdict is None
    assert load_task("straighten_rope").judge_shape(plan.tabletop, rollout.vertices[0]) == "not_straight"
    assert (mask == Label.OBJECT).sum() > 100
    assert (mask == Label.PROP).sum() > 30


def test_a_cable_that_springs_straight_is_no_demonstration():
    ((_, verdict, _),), _ = attempts("straighten_rope", "rope.bending=1e-3", "rope.vertices=15")
    assert verdict == "already_done"


def test_an_arms_link_pushes_the_cloth_as_its_fingers_do(solver):
    rig = Rig("aloha")
    # The towel is dropped from a tall peg's height on to the left forearm, far from the hand.
    towel = Tabletop(width=0.2, length=0.2, x=-0.5, y=-0.02, vertices=13)
    simulator = Simulator(rig, solver)
    elbow = rig.pose(rig.start).link_in_world[rig.model.body("left_upper_forearm").id, :3, 3]
    object.__setattr__(
        towel, "positions", lambda: towel.mesh.laid_flat((elbow[0] + 0.1, elbow[1]), 0, elbow[2] + 0.12)
    )
    simulator.reset(towel, rig.start)

    assert simulator.vertices[:, 2].max() == pytest.approx(elbow[2], abs=0.06)


def test_a_world_that_stops_leaves_its_reason_and_a_dump(tmp_path):
    ((plan, verdict, rollout),), _ = attempts("fold_towel", "scene.y=0.6")
    save_attempt(tmp_path / "attempt", plan, verdict, rollout)

    assert load_attempt(tmp_path / "attempt").stopped == "fell"
    assert load_rollout(tmp_path / "attempt").dump["x"][:, 2].max() < -0.25
