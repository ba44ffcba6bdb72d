import random

import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from foldline.cluster.crashes import CRASHES, LATER_CRASHES
from foldline.cluster.pool import Crash, Pool, Refused
from foldline.errors import BadInput, FellShort
from foldline.jobs.generation.production import PATIENCE
from foldline.jobs.generation.stages import Stages
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.resolve import resolve
from foldline.jobs.runs.attempt import Attempt, load_attempt
from foldline.jobs.runs.plan import plan_attempt
from foldline.jobs.runs.run import Run
from foldline.reporter import Reporter
from foldline.sim1.devices import place


class ShuffledPool:
    """Ends its calls in a random order, with the verdicts that it is told to give.

    The verdict `crashed` fails a whole batch, and `unfilmable` is accepted but fails to render.
    """

    def __init__(self, workers, verdict):
        self.workers, self.verdict, self.running, self.submitted = workers, verdict, [], []
        self.random, self.spare, self.device = random.Random(workers), [], "cpu"

    busy = property(lambda self: len(self.running))
    full = property(lambda self: sum(key >= 0 for key, _ in self.running) >= self.workers)
    has_spare = property(lambda self: self.device != "cpu" and all(key >= 0 for key, _ in self.running))
    each = Pool.each

    def count(self, resource):
        return 0

    def use(self, device):
        assert not self.busy
        self.device = device

    def submit(self, key, function, *arguments):
        self.running.append((key, getattr(self, function.__name__)(*arguments)))

    def submit_spare(self, key, function, *arguments):
        self.spare.append(~key)
        self.submit(key, function, *arguments)

    def simulate(self, job, indices, device, worlds):
        assert (device, len(indices) <= worlds) == (self.device, True)
        self.submitted += indices
        verdicts = {index: self.verdict(index) for index in indices}
        if refusals := [verdict for verdict in verdicts.values() if isinstance(verdict, Refused)]:
            return refusals[0]
        if "crashed" in verdicts.values():
            return Crash(error="Killed")
        attempts = [
            Attempt(plan=plan_attempt(job, index), rejected=None if verdict == "unfilmable" else verdict)
            for index, verdict in verdicts.items()
        ]
        return [{"attempt.json": attempt.model_dump_json().encode()} for attempt in attempts]

    def render(self, job, attempt):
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


def test_cores_render_while_a_gpu_simulates(tmp_path):
    pool = ShuffledPool(1, lambda index: None)
    stages(tmp_path, 12, pool).simulate("vulkan", 2)

    assert pool.spare
    assert sorted(path.name for path in Run(tmp_path).episodes.iterdir()) == [
        f"{index:06d}-plain" for index in sorted(pool.spare)
    ]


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


@pytest.mark.parametrize(
    ("choice", "attempts", "gpus", "said"),
    [
        ("auto", 1000, 0, "the CPU"),
        ("auto", 1000, 2, "the CPU"),
        ("cuda", 1000, 2, "cuda, 128 worlds a launch"),
        ("vulkan", 10, 0, "vulkan, 10 worlds a launch"),
    ],
)
def test_the_device_is_picked_and_named(choice, attempts, gpus, said):
    assert said in str(place(choice, None, attempts, gpus))


def test_a_missing_device_is_an_error_and_not_a_fallback():
    with pytest.raises(BadInput, match="--device cuda"):
        place("cuda", None, 1000, 0)
