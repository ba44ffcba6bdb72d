import random

import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from foldline.errors import BadInput, FellShort
from foldline.jobs.attempt import Attempt, load_attempt
from foldline.jobs.execution.placement import place
from foldline.jobs.execution.pool import Crash
from foldline.jobs.job import resolve
from foldline.jobs.plan import plan_attempt
from foldline.jobs.recipe import Recipe
from foldline.jobs.reporter import Reporter
from foldline.jobs.run import Run
from foldline.jobs.stages import CRASHES, PATIENCE, Stages


class ShuffledPool:
    """Ends its calls in a random order, with the verdicts that it is told to give."""

    def __init__(self, workers, verdict):
        self.workers, self.verdict, self.running, self.submitted = workers, verdict, [], []
        self.random = random.Random(workers)

    busy = property(lambda self: len(self.running))
    full = property(lambda self: self.busy >= self.workers)

    def count(self, resource):
        return 0

    def use(self, device):
        self.device = device

    def submit(self, key, method, job, indices, device, worlds):
        assert (device, len(indices) <= worlds) == (self.device, True)
        self.running.append([plan_attempt(job, index) for index in indices])
        self.submitted += indices

    def take(self):
        plans = self.running.pop(self.random.randrange(self.busy))
        if self.verdict(plans[0].index) == "crashed":
            return plans[0].index, Crash(error="Killed")
        attempts = [Attempt(plan=plan, rejected=self.verdict(plan.index)) for plan in plans]
        return plans[0].index, [{"attempt.json": attempt.model_dump_json().encode()} for attempt in attempts]


def stages(folder, episodes, pool):
    job, _ = resolve(Recipe(task="fold_towel", episodes=episodes), None)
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


def test_a_hopeless_job_stops_and_gives_the_reasons(tmp_path):
    with pytest.raises(FellShort, match=f"only 0 of {PATIENCE} attempts succeeded: {PATIENCE} missed_grasp"):
        stages(tmp_path, 5, ShuffledPool(1, lambda index: "missed_grasp")).simulate()


def test_one_attempt_that_always_crashes_is_set_aside(tmp_path):
    job = stages(tmp_path, 2, ShuffledPool(1, lambda index: "crashed" if index == 1 else None))

    assert job.simulate() == [0, 2]
    assert job.ledger.summary.rejected == {"crashed": 1}
    assert load_attempt(job.run.attempt(1)).error == "Killed"


def test_crashes_in_a_row_stop_the_job_and_are_tried_again_on_resuming(tmp_path):
    with pytest.raises(FellShort, match=f"{CRASHES} attempts in a row crashed"):
        stages(tmp_path, 4, ShuffledPool(1, lambda index: "crashed" if index else None)).simulate()

    assert stages(tmp_path, 4, ShuffledPool(1, lambda index: None)).simulate() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("choice", "attempts", "gpus", "said"),
    [
        ("auto", 1000, 0, "the CPU, because there is no CUDA device"),
        ("auto", 10, 1, "the CPU, because 10 attempts are too few"),
        ("auto", 1000, 2, "cuda, 128 worlds a launch"),
        ("vulkan", 10, 0, "vulkan, 10 worlds a launch"),
    ],
)
def test_the_device_is_picked_and_named(choice, attempts, gpus, said):
    assert said in str(place(choice, None, attempts, gpus))


def test_a_missing_device_is_an_error_and_not_a_fallback():
    with pytest.raises(BadInput, match="--device cuda"):
        place("cuda", None, 1000, 0)
