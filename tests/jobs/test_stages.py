import math
import random
from concurrent.futures import Future
from dataclasses import dataclass, field

import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from foldline.cluster.crashes import CRASHES, LATER_CRASHES
from foldline.cluster.pool import Crash, Pool, Refused
from foldline.errors import BadInput, FellShort
from foldline.jobs.flow import generate
from foldline.jobs.generation.production import PATIENCE
from foldline.jobs.generation.stages import Stages
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.resolve import resolve
from foldline.jobs.runs.attempt import Attempt, load_attempt
from foldline.jobs.runs.plan import plan_attempt
from foldline.jobs.runs.run import Run
from foldline.reporter import Reporter
from foldline.sim1.devices import Verdict

SOUND = Verdict(disagreement="", speed=40, draws_alike=True, drawing_speed=3, file="trial.json")


@dataclass(eq=False)
class Gpu:
    """Stands in for a GPU's actor, and notes what it is asked."""

    starts: bool = True
    room: int = 1000
    verdict: Verdict | Exception = field(default_factory=SOUND.model_copy)
    tried: bool = False
    lasts: float = math.inf
    """For so many calls of a worker."""
    hangs: bool = False
    """In a kernel, so that the pool kills every call that waits for it."""
    room_to_run: int = 1000
    asked: list = field(default_factory=list)

    def call(self, method, *arguments):
        self.asked.append(method)
        future, self.worlds = Future(), arguments[1] if method == "allocate" else getattr(self, "worlds", 0)
        if (method == "start" and not self.starts) or (method == "allocate" and arguments[1] > self.room):
            future.set_exception(RuntimeError("its worker died"))
        elif method == "exchange" and self.hangs:
            future.set_exception(TimeoutError())
        elif method == "judge" and self.worlds > self.room_to_run:
            future.set_exception(RuntimeError("CUDA_ERROR_OUT_OF_MEMORY"))
        elif method == "judge" and isinstance(self.verdict, Exception):
            future.set_exception(self.verdict)
        else:
            future.set_result(self.verdict if method == "judge" or self.tried else None)
        return future


class ShuffledPool:
    """Ends its calls in a random order, with the verdicts that it is told to give.

    The verdict `crashed` fails a whole batch, and `unfilmable` is accepted but fails to render.
    """

    def __init__(self, workers, verdict, gpus=()):
        self.size, self.verdict, self.running, self.submitted = workers, verdict, [], []
        self.random, self.device, self.drawn_on = random.Random(workers), "cpu", set()
        self.gpus, self.free, self.on_gpus = gpus, list(gpus), []

    busy = property(lambda self: len(self.running))
    full = property(lambda self: self.busy >= self.size)
    each = Pool.each

    def count(self, resource):
        return len(self.gpus)

    def use(self, device):
        assert not self.busy
        self.device = device

    def share(self, device, gpus, each):
        self.use(device)
        self.sharing = gpus, each

    def serve(self, kind, device):
        return self.free.pop(0) if self.gpus else Gpu()

    def dismiss(self, gpu):
        self.free.insert(0, gpu)

    def submit(self, key, function, *arguments):
        self.running.append((key, getattr(self, function.__name__)(*arguments)))

    def most_vertices(self, job):
        return 625

    def trial_fold(self, vertices):
        return "the fold"

    def simulate(self, job, index):
        self.submitted.append(index)
        if isinstance(verdict := self.verdict(index), Refused):
            return verdict
        if verdict == "crashed":
            return Crash(error="Killed")
        attempt = Attempt(
            plan=plan_attempt(job, index), rejected=None if verdict == "unfilmable" else verdict
        )
        return {"attempt.json": attempt.model_dump_json().encode()}

    def simulate_beside(self, job, indices, share):
        if share.actor.hangs:
            return Crash(error="it had not ended after 600 s")
        share.actor.lasts -= 1
        fault = "illegal address" if share.actor.lasts < 0 else ""
        results = {index: self.simulate(job, index) for index in indices[: 1 if fault else None]}
        self.on_gpus += results
        return next((one for one in results.values() if not isinstance(one, dict)), (results, fault))

    def render(self, job, attempt):
        self.drawn_on.add(self.device)
        index = Attempt.model_validate_json(attempt["attempt.json"]).plan.index
        return Crash(error="Blinded") if self.verdict(index) == "unfilmable" else {"episode.json": b"{}"}

    def take(self):
        key, result = self.running.pop(self.random.randrange(self.busy))
        if isinstance(result, Refused):
            result.key = key
            raise result
        return key, result


def stages(folder, episodes, pool, task="fold_towel"):
    job, _ = resolve(Recipe(task=task, episodes=episodes), None)
    return Stages(job, Run(folder), pool, Reporter())


@hypothesis_settings(max_examples=30)
@given(
    failing=st.sets(st.integers(0, 15)),
    workers=st.integers(1, 6),
    wanted=st.integers(1, 8),
    how=st.sampled_from([(), ("vulkan", 3)]),
)
def test_the_first_accepted_attempts_are_kept_on_any_number_of_workers(
    tmp_path_factory, failing, workers, wanted, how
):
    pool = ShuffledPool(workers, lambda index: "crumpled" if index in failing else None)
    expected = [index for index in range(30) if index not in failing][:wanted]

    assert stages(tmp_path_factory.mktemp("run"), wanted, pool).simulate(*how) == expected
    assert pool.submitted == list(range(expected[-1] + 1))


def test_extending_runs_only_the_new_attempts(tmp_path):
    stages(tmp_path, 3, ShuffledPool(2, lambda index: None)).simulate()
    pool = ShuffledPool(2, lambda index: None)

    assert stages(tmp_path, 5, pool).simulate() == [0, 1, 2, 3, 4]
    assert pool.submitted == [3, 4]


def test_a_hopeless_job_stops_and_gives_the_reasons(tmp_path, monkeypatch):
    listed = []  # These attempts have no states to describe.
    monkeypatch.setattr(
        "foldline.jobs.generation.stages.list_attempts", lambda *given: listed.append(given[2])
    )
    with pytest.raises(FellShort, match=f"only 0 of {PATIENCE} attempts succeeded: {PATIENCE} missed_grasp"):
        stages(tmp_path, 5, ShuffledPool(1, lambda index: "missed_grasp")).simulate()
    assert listed == [PATIENCE]


@hypothesis_settings(max_examples=25)
@given(
    faults=st.dictionaries(
        st.integers(2, 12), st.sampled_from(["crashed", "unfilmable", "crumpled"]), max_size=6
    ),
    workers=st.integers(1, 2),
    how=st.sampled_from([(), ("vulkan", 4)]),
)
def test_what_always_crashes_is_set_aside_and_others_take_its_place(tmp_path_factory, faults, workers, how):
    job = stages(tmp_path_factory.mktemp("run"), 6, ShuffledPool(workers, faults.get))
    expected = [index for index in range(20) if index not in faults][:6]
    causes = {"crashed": "Simulating it failed: Killed", "unfilmable": "Rendering it failed: Blinded"}
    aside = {
        index: causes[fault] for index, fault in faults.items() if index < expected[-1] and fault in causes
    }

    assert job.produce(*how) == expected
    assert sorted(job.run.episodes.iterdir()) == [job.run.episode(index, "plain") for index in expected]
    assert job.summary_writer.summary.set_aside == aside
    assert job.summary_writer.summary.rejected.get("crashed", 0) == len(aside)
    assert {index: load_attempt(job.run.attempt(index)).error for index in aside} == aside


@pytest.mark.parametrize(("fault", "what"), [("crashed", "attempts"), ("unfilmable", "renders")])
@pytest.mark.parametrize(("sound", "streak"), [(0, CRASHES), (1, LATER_CRASHES)])
def test_crashes_in_a_row_stop_the_job_and_cost_no_attempt(tmp_path, fault, what, sound, streak):
    with pytest.raises(FellShort, match=f"^({streak}|{streak + 1}) {what} in a row crashed"):
        stages(tmp_path, 2, ShuffledPool(1, lambda index: fault if index >= sound else None)).produce()

    assert stages(tmp_path, 4, ShuffledPool(1, lambda index: None)).produce() == [0, 1, 2, 3]


def test_a_crash_is_tried_again_on_resuming_until_a_dataset_has_left_it_out(tmp_path):
    def produce(crashing):
        job = stages(tmp_path, 14, ShuffledPool(1, lambda index: "crashed" if index in crashing else None))
        return job.produce(), job.summary_writer

    odd = set(range(1, 26, 2))  # More than would stop a job, if they came one after another
    assert produce(odd)[0] == produce(odd)[0] == list(range(0, 28, 2))
    accepted, summary_writer = produce({1})
    assert accepted == [0, *range(2, 15)]
    summary_writer.update(exported_attempts=15)
    assert produce(())[0] == accepted


def test_a_users_task_that_fails_on_one_layout_loses_that_one_and_on_all_is_bad_input(tmp_path):
    task = tmp_path / "task.py"
    task.write_text("from foldline.sim1.tasks.fold_towel import TASK")
    error = Refused(f"{task}, line 1: KeyError. Correct it.")
    with pytest.raises(BadInput, match="line 1"):
        stages(tmp_path / "run", 2, ShuffledPool(1, lambda index: error), str(task)).produce()
    assert not (tmp_path / "run/attempts").exists(), "it would tie the run to the uncorrected file"

    assert stages(tmp_path / "run", 2, ShuffledPool(1, {0: error}.get), str(task)).produce() == [1, 2]


class Notes(Reporter):
    def __init__(self):
        self.said = []

    def note(self, text):
        self.said.append(text)


def produced(folder, gpus, choice="auto", episodes=60):
    pool, notes = ShuffledPool(1, lambda index: None, gpus), Notes()
    job, _ = resolve(Recipe(task="fold_towel", episodes=episodes), None)
    assert Stages(job, Run(folder), pool, notes).produce(choice) == list(range(episodes))
    assert len(pool.free) == len(gpus), "every GPU is given back"
    return pool, " ".join(notes.said)


def unsound(**changes):
    return Gpu(verdict=SOUND.model_copy(update=changes))


@pytest.mark.parametrize(
    ("gpus", "why"),
    [
        ([], "no GPU was found"),
        ([Gpu(starts=False)], "cuda did not start"),
        ([Gpu(room=0)], "failed even with one world"),
        ([Gpu(verdict=RuntimeError("illegal address"))], "failed in its trial (illegal address)"),
        ([unsound(disagreement="its cloth was 9 mm off")], "9 mm off. Delete trial.json"),
        ([unsound(speed=0.8)], "0.8 times as fast as a core"),
    ],
)
def test_auto_stays_on_the_cpu_and_says_why_unless_a_gpu_starts_agrees_and_is_faster(tmp_path, gpus, why):
    pool, said = produced(tmp_path, gpus)
    assert "Simulating on the CPU, because" in said and why in said
    assert not pool.on_gpus and pool.drawn_on == {"cpu"}


def test_auto_starts_no_gpu_for_a_small_job(tmp_path):
    _, said = produced(tmp_path, [gpu := Gpu()], episodes=10)
    assert "too few" in said and not gpu.asked


@pytest.mark.parametrize(
    ("gpu", "drawn_on"),
    [(Gpu(), "cuda"), (unsound(draws_alike=False), "cpu"), (unsound(drawing_speed=0.5), "cpu")],
)
def test_a_gpu_that_passes_simulates_and_draws_if_that_passed_too(tmp_path, gpu, drawn_on):
    pool, said = produced(tmp_path, [gpu])
    assert "128 worlds on cuda" in said
    assert (len(pool.on_gpus), pool.drawn_on, pool.device) == (60, {drawn_on}, "cpu")


def test_a_gpu_is_tried_only_once(tmp_path):
    produced(tmp_path, [gpu := Gpu(tried=True)])
    assert gpu.asked == ["start", "allocate"]


def test_a_gpu_with_too_little_memory_gets_fewer_worlds_and_a_bad_one_among_several_is_left_out(tmp_path):
    gpus = [Gpu(room=40), unsound(disagreement="it was off"), Gpu(room_to_run=100)]
    pool, said = produced(tmp_path, gpus)
    assert "96 worlds on cuda" in said and "One GPU is left out" in said
    assert pool.drawn_on == {"cpu"}, "a worker could be given the bad one"


def test_auto_leaves_a_gpu_to_only_as_many_cores_as_it_draws_as_fast_as(tmp_path):
    assert produced(tmp_path, [unsound(drawing_speed=5.5), unsound(drawing_speed=2.9)])[0].sharing == (2, 2)


def test_a_job_that_resumes_with_only_its_rendering_left_still_draws_on_the_gpu(tmp_path):
    stages(tmp_path, 60, ShuffledPool(1, lambda index: None)).simulate()
    pool, said = produced(tmp_path, [Gpu()])
    assert (pool.submitted, pool.drawn_on) == ([], {"cuda"}) and "Drawing on cuda" in said


def test_a_gpu_that_hangs_is_dropped_after_one_call(tmp_path):
    pool, said = produced(tmp_path, [gpu := Gpu(hangs=True)], episodes=120)
    assert "A GPU has failed (it hung)" in said and gpu.asked.count("exchange") == 1
    assert (sorted(pool.submitted), pool.drawn_on) == (list(range(120)), {"cpu"})


def test_a_batch_of_no_worlds_is_refused(tmp_path):
    with pytest.raises(BadInput, match="worlds is -1"):
        generate(Recipe(task="fold_towel"), tmp_path / "run", device="vulkan", worlds=-1)


def test_after_a_fault_the_job_ends_on_the_cpu_with_every_attempt_run(tmp_path):
    pool, said = produced(tmp_path, [Gpu(lasts=1)], episodes=120)
    assert "A GPU has failed (illegal address)" in said
    assert (len(pool.on_gpus), sorted(pool.submitted), pool.drawn_on) == (49, list(range(120)), {"cpu"})


@pytest.mark.parametrize(
    ("gpus", "error", "said"),
    [
        ([], BadInput, "--device cuda: there is no such device"),
        ([Gpu(starts=False)], BadInput, "--device cuda: there is no such device"),
        (
            [unsound(disagreement="it was off")],
            FellShort,
            "--device cuda cannot be used, because .* it was off",
        ),
    ],
)
def test_a_device_that_is_asked_for_is_never_replaced_at_the_start(tmp_path, gpus, error, said):
    with pytest.raises(error, match=said):
        produced(tmp_path, gpus, "cuda")
