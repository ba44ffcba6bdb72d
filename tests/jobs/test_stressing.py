import random
import re

import numpy as np
import pytest
from scipy.integrate import solve_bvp

from foldline.alignment.stress.record import Sweep
from foldline.alignment.stress.trials import Trial
from foldline.cluster.pool import Crash
from foldline.jobs.attempts.workers import simulate as simulate_on_a_worker
from foldline.jobs.runs.attempt import save_attempt
from foldline.jobs.runs.plan import plan_attempt
from foldline.jobs.runs.run import Run
from foldline.jobs.stressing import flow
from foldline.jobs.stressing.folder import SweepFolder
from foldline.jobs.stressing.lab_instructions import setup_instruction
from foldline.jobs.stressing.ladders import ladders_of
from foldline.jobs.stressing.trials import Runner, layout_fault
from foldline.reporter import Reporter
from foldline.sim1.objects.material import Fabric, RopeMaterial
from foldline.sim1.rigs import Rig
from foldline.sim1.rollout import Rollout
from foldline.sim1.tabletop import Tabletop
from foldline.storage.packing import pack

RECIPE = 'task = "fold_towel"\nfps = 10\ncloth.vertices = 13\nmotion.duration = 5\ncameras = {}\n'
ONLY = ("--only", "cloth.damping")


class InlinePool:
    """Ends its calls in a random order, in this process."""

    def __init__(self, simulate, workers=1):
        self.simulate, self.workers, self.running, self.calls = simulate, workers, [], 0
        self.random = random.Random(workers)

    busy = property(lambda self: len(self.running))
    full = property(lambda self: self.busy >= self.workers)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        pass

    def submit(self, key, method, *arguments):
        self.running.append((key, arguments))

    def take(self):
        key, arguments = self.running.pop(self.random.randrange(self.busy))
        self.calls += 1
        return key, self.simulate(*arguments)


@pytest.fixture
def recipe(tmp_path):
    (tmp_path / "fold.toml").write_text(RECIPE)
    return tmp_path / "fold.toml"


@pytest.fixture
def pool(monkeypatch, tmp_path):
    """In place of Ray and physics. Attempt i fails once the damping is over 10 + i."""

    def simulate(job, index):
        plan = plan_attempt(job, index)
        damping, still = plan.tabletop.material.damping, plan.tabletop.positions().astype(np.float32)
        if mishap := pool.mishap(damping):
            return mishap
        joints = np.zeros((1, 14), np.float32)
        rollout = Rollout(
            state=joints,
            action=joints,
            vertices=still[None],
            holding=np.ones((1, 2), bool),
            settled=still,
            still_holding=False,
            crossings=0,
            stopped="",
        )
        save_attempt(tmp_path / "made", plan, "not_folded" if damping > 10 + plan.index else None, rollout)
        return pack(tmp_path / "made")

    def start(workers, address, note=None):
        pool.workers, pool.running, pool.calls = workers or 1, [], 0
        return pool

    pool = InlinePool(simulate)
    pool.mishap = lambda damping: None
    monkeypatch.setattr(flow, "worker_pool", start)
    return pool


def test_an_interrupted_sweep_resumes_to_the_same_record_on_other_workers(command, recipe, pool, tmp_path):
    def interrupt(damping):
        if pool.calls > 20:
            raise KeyboardInterrupt

    whole = command("stress", recipe, "--out", tmp_path / "a", *ONLY)
    record, calls, pool.mishap = Sweep.load(tmp_path / "a"), pool.calls, interrupt
    assert command("stress", recipe, "--out", tmp_path / "b", *ONLY).status == 130
    pool.mishap = lambda damping: None
    (tmp_path / "b/trials/recipe/000000-mpm.npz").write_bytes(b"damaged")
    resumed = command("stress", recipe, "--out", tmp_path / "b", "--workers", 3, *ONLY, "--set", "episodes=3")

    assert (whole.status, resumed.status, pool.calls) == (0, 0, calls - 20 + 1)
    assert (tmp_path / "b/stress.json").read_bytes() == (tmp_path / "a/stress.json").read_bytes()
    (edge,) = record.parameters[0].edges
    assert 7 < edge.held.value <= 10 and 15 < edge.last.value < 19
    assert edge.sentence in whole.out and "rollouts, depending" in whole.err
    assert all((tmp_path / "a" / name).stat().st_size for name in ("stress.csv", "stress.png", "shapes.png"))

    other = command("stress", recipe, "--out", tmp_path / "a", *ONLY, "--set", "scene.x=0")
    assert other.status == 2 and "started with another scene.x" in other.err
    assert Sweep.load(tmp_path / "a") == record


def test_a_value_that_crashes_workers_is_an_edge_but_a_broken_machine_is_not(recipe, pool, command, tmp_path):
    pool.mishap = lambda damping: Crash(error="Killed")
    broken = command("stress", recipe, "--out", tmp_path / "out", *ONLY)
    pool.mishap = lambda damping: damping > 5 and Crash(error="Killed")
    mended = command("stress", recipe, "--out", tmp_path / "out", *ONLY)

    assert (broken.status, mended.status) == (1, 0)
    assert "own attempts crash" in broken.err
    assert "the solver gives up (6 crashed)" in mended.out


def test_a_runs_sweep_goes_in_the_run_and_is_of_its_own_recipe(recipe, pool, command, tmp_path, monkeypatch):
    run, refreshed = Run(tmp_path / "run"), []
    with run.held_for(flow.plan_sweep(recipe, only=ONLY[1:]).job.recipe):
        recipe.unlink()
    monkeypatch.setattr(
        flow, "refresh_report", lambda run, _: refreshed.append(Sweep.load(run.folder / "stress"))
    )

    assert "no longer this run's" in command("stress", run.folder, "--set", "seed=1").err
    assert command("stress", run.folder, *ONLY).status == 0
    assert [found.task for found in refreshed] == ["fold_towel"]
    denim = flow.plan_sweep(run.folder, tmp_path / "denim", changes=["cloth.material=denim"], only=ONLY[1:])
    assert (denim.run, denim.job.recipe.cloth.density) == (None, (0.324, 0.324))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--out", "."], "something other than a stress sweep"),
        (["--out", "fold.toml"], "something other than a stress sweep"),
        (["--only", "cloth.bendng"], "Did you mean 'cloth.bending'"),
        (["--only", "rope"], "unknown parameter 'rope'"),
        (["--slowest", "nan"], "a factor of 1 or more"),
        (["--set", "cloth.damping=[0,50]"], "already reach their limits"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(recipe, pool, command, monkeypatch, arguments, message):
    monkeypatch.chdir(recipe.parent)
    result = command("stress", recipe, *ONLY, *arguments)

    assert (result.status, message in result.err) == (2, True), result.err
    assert (list(recipe.parent.iterdir()), recipe.read_text()) == ([recipe], RECIPE)


def test_the_bound_on_cost_follows_the_speed_of_a_ropes_waves(recipe):
    recipe.write_text('task = "straighten_rope"\ncameras = {}\n')
    job = flow.plan_sweep(recipe, only=["rope.stretch"]).job
    found = ladders_of(job, ["rope.stretch", "rope.density"], 3)
    ends = {(one.parameter.key, one.side): one.values[-1] for one in found if one.cut_short}

    # Substeps grow as sqrt(stretch / density), from 70 N and 0.035 kg/m.
    assert 8.6 < ends["rope.stretch", "above"] / 70 < 9.1
    assert 8.6 < 0.035 / ends["rope.density", "below"] < 9.1


@pytest.mark.parametrize(
    ("key", "value", "usual", "words"),
    [
        ("cloth.density", 0.5, Fabric(), "10 cm square weighs 5 g"),
        ("cloth.weft", 98.1, Fabric(), "grows by 2 cm under 50 g"),
        ("cloth.table_friction", 0.75, Fabric(), "raised 30 cm"),  # A triangle of 3, 4 and 5
        ("rope.stretch", 196.2, RopeMaterial(), "50 cm grows by 2.5 cm under 1 kg"),
        ("rope.rest_curvature", 10, RopeMaterial(), "coil 20 cm across"),
        ("scene.x", -0.25, RopeMaterial(), "rope's middle 25 cm to the robot's left"),
    ],
)
def test_gauges_are_in_a_labs_terms(key, value, usual, words):
    assert words in setup_instruction(key, value, usual)


def test_the_bending_gauge_is_what_the_elastica_does():
    said = setup_instruction("rope.bending", 0.002, RopeMaterial(density=0.05))
    sinks, length = (float(cm) / 100 for cm in re.findall(r"([\d.]+) cm", said))

    def slopes(s, y):  # Of the angle below level, its rate, and the depth
        return [y[1], -0.05 * 9.81 * (length - s) * np.cos(y[0]) / 0.002, np.sin(y[0])]

    rod = solve_bvp(slopes, lambda a, b: [a[0], b[1], a[2]], np.linspace(0, length, 30), np.zeros((3, 30)))
    assert sinks == pytest.approx(rod.y[2, -1], abs=0.0015)


def test_a_whole_number_names_the_same_trial_as_its_float(tmp_path):
    whole, real = (SweepFolder(tmp_path).trial(Trial(index=0, key="k", value=v), "mpm") for v in (5, 5.0))

    assert whole == real


def test_no_lab_is_asked_for_what_does_not_exist():
    assert not any(
        setup_instruction(f"cloth.{name}", 0, Fabric()) for name in ("table_friction", "bending", "air_drag")
    )


def test_a_towel_under_an_arms_base_or_off_the_table_is_an_unfair_layout():
    # ALOHA's bases stand at x = ±0.469 m, and its table ends at y = ±0.37 m.
    rig, places = Rig("aloha"), [(0.1, 0.2), (0.3, 0), (-0.3, 0), (0, 0.23)]
    towels = [Tabletop(width=0.3, length=0.3, x=x, y=y) for x, y in places]

    assert [layout_fault(rig, towel) for towel in towels] == [None, "under_arm", "under_arm", "over_edge"]


def test_a_layout_that_the_recipe_already_has_is_not_blamed(recipe, pool, tmp_path):
    def cause(x, trial):
        job = flow.plan_sweep(recipe, changes=[f"scene.x={x}", "cloth.damping=40"], only=ONLY[1:]).job
        return Runner(job, SweepFolder(tmp_path / str(x)), pool, Reporter())([trial])[0].cause

    moved = Trial(index=0, key="scene.x", value=0.35)

    assert (cause(0, moved), cause(0.34, moved)) == ("layout", "task")


def test_trials_reach_the_real_solvers(solver, recipe, tmp_path):
    job = flow.plan_sweep(recipe, only=ONLY[1:]).job
    pool = InlinePool(simulate_on_a_worker)
    runner = Runner(job, SweepFolder(tmp_path), pool, Reporter())
    own, other, far = runner(
        [Trial(index=0), Trial(index=0, second=True), Trial(index=0, key="scene.y", value=0.9)]
    )
    length = plan_attempt(job, 0).tabletop.length

    assert own.succeeded and (far.reason, far.cause) == ("over_edge", "layout")
    assert own.lengths["extent from near to far"] == pytest.approx(length / 2, rel=0.15)
    assert 1e-4 < np.linalg.norm(own.settled - other.settled, axis=1).mean() < 0.03
