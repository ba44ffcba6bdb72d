import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest

from foldline.alignment.stress.ladder import ladders
from foldline.alignment.stress.rates import exact_interval, exceptions_allowed, main_cause, too_many
from foldline.alignment.stress.search import LevelSearch
from foldline.alignment.stress.trials import Result, TrialRunner
from foldline.parameters import Parameter
from scripts.check_stress import PARAMETER, measure

(LADDER,) = ladders(PARAMETER)


def climb(succeeds, trials):
    def simulate(asked):
        return [
            Result(reason=None if succeeds(t.index, LADDER.values.index(t.value)) else "no") for t in asked
        ]

    runner = TrialRunner(simulate)
    return runner.finish([LevelSearch(LADDER, range(trials), runner.results).bracket()])[0], len(
        runner.results
    )


@settings(max_examples=40)
@given(st.lists(st.integers(0, len(LADDER.values)), min_size=6, max_size=14))
def test_the_bracket_is_the_one_that_running_every_attempt_at_every_rung_gives(first_failures):
    count = len(first_failures)
    tests = [
        binomtest(sum(rung < own for own in first_failures), count) for rung in range(len(LADDER.values))
    ]
    sure = [(rung, test.statistic > 0.5) for rung, test in enumerate(tests) if test.pvalue <= 0.05]
    held = max((rung for rung, holds in sure if holds), default=None)
    fallen = min((rung for rung, holds in sure if not holds), default=None)

    assert climb(lambda index, rung: rung < first_failures[index], count)[0] == (held, fallen)


def test_a_parameter_that_changes_nothing_costs_one_level_and_a_scout():
    assert climb(lambda index, rung: True, 6) == ((20, None), 6 + 4)


def test_a_collapse_is_found_even_if_success_returns_beyond_it():
    assert climb(lambda index, rung: not 6 <= rung <= 10, 6)[0] == (5, 6)


def test_one_unlucky_failure_of_the_scout_is_no_collapse():
    assert climb(lambda index, rung: (index, rung) != (0, 4), 6)[0] == (20, None)


@pytest.mark.parametrize("chaotic", [False, True])
def test_the_interval_holds_the_true_edge_at_a_third_of_a_grids_cost(chaotic):
    found = measure(100, 6, chaotic=chaotic)

    assert found["covered"] >= 0.95
    assert found["factor"] < 5
    assert found["rollouts"] < found["grid"] / 3


@pytest.mark.parametrize(("succeeded", "tried"), [(0, 6), (6, 6), (2, 12), (19, 30)])
def test_intervals_are_exact(succeeded, tried):
    assert exact_interval(succeeded, tried) == pytest.approx(binomtest(succeeded, tried).proportion_ci())


def test_the_exceptions_are_the_sign_tests_critical_values():
    assert [exceptions_allowed(n) for n in (5, 6, 9, 12, 20, 30)] == [-1, 0, 1, 2, 5, 9]


def test_a_refutation_is_the_least_count_that_is_rare():
    # Of 1,024 ways to toss 10 coins, 56 give 8 heads or more, and 11 give 9 or more.
    assert (too_many(0.5, 10), too_many(0.9, 10)) == (9, 11)


def test_the_task_is_blamed_only_for_most_failures():
    task, arms = Result(reason="crumpled"), Result(reason="out_of_reach", cause="arms")

    assert [main_cause(each) for each in ([task, arms], [task, task, arms], [])] == ["arms", "task", None]


@given(st.floats(1e-3, 10), st.floats(1, 3), st.floats(0, 1), st.floats(1, 1e4), st.booleans())
def test_ladders_run_outwards_from_the_recipes_ends_to_the_limits(low, wide, under, over, scaling):
    span = low, low * wide
    limits = round(under, 3) * low, span[1] * over
    found = ladders(Parameter(key="k", span=span, limits=limits, scaling=scaling))

    assert [(one.values[0], one.values[-1]) for one in found] == [
        ends for ends in zip(span, limits, strict=True) if ends[0] != ends[1]
    ]
    assert all(list(one.values) == sorted(set(one.values), reverse=one.side == "below") for one in found)


def test_cost_ends_a_ladder_without_thinning_it():
    parameter = Parameter(key="k", span=(1, 1), limits=(1, 1e6), scaling=True)
    (ladder,) = ladders(parameter, affordable=lambda k: math.sqrt(k) <= 4)

    assert ladder.cut_short
    assert 15 < ladder.values[-1] <= 16
    assert len(ladder.values) == len(LADDER.values)
