import csv
import json
import re

import numpy as np
import pytest

from foldline.alignment.stress.figure import draw_sweep
from foldline.alignment.stress.files import write_sweep
from foldline.alignment.stress.ladder import ladders
from foldline.alignment.stress.record import Sweep
from foldline.alignment.stress.sentences import summary
from foldline.alignment.stress.sweep import Subject, expected_rollouts, find_baseline, sweep
from foldline.alignment.stress.trials import Result, TrialRunner
from foldline.errors import BadInput, FellShort
from foldline.parameters import Parameter


def world(trial):
    """Each key goes wrong in its own way above 10. Attempt 1 always fails. The solvers lie 2 mm apart."""
    beyond, reason, cause, apart, height = trial.value > 10, None, "task", 0.002, 0.02 + 0.001 * trial.index
    if trial.index == 1:
        reason = "misaligned"
    elif beyond and (trial.key == "stiff" or (trial.key == "slick" and not trial.second)):
        reason = "not_folded"
    elif beyond and trial.key == "far":
        reason, cause = "out_of_reach", "arms"
    elif beyond and trial.key == "light":
        return Result(reason="unstable", cause="solver")
    elif beyond and trial.key == "frail" and trial.index % 2:
        reason = "overstretched"
    elif beyond and trial.key == "loose":
        apart = 0.03
    elif beyond and trial.key == "thick":
        height += 0.04 + 0.002 * trial.second + 0.001 * (trial.index % 2)
    settled = np.full((4, 3), (apart * trial.second, 0, 0))
    return Result(reason=reason, cause=cause, settled=settled, lengths={"height": height})


def swept(*keys, simulate=world, gauge=lambda value: f"Use {value:g}"):
    runner = TrialRunner(lambda trials: [simulate(trial) for trial in trials])
    parameters = [Parameter(key=key, span=(1, 2), limits=(1, 100), unit="m", scaling=True) for key in keys]
    climbs = [ladder for parameter in parameters for ladder in ladders(parameter, gauge=gauge)]
    subject = Subject(task="made up", meanings={"not_folded": "it springs open"})
    return sweep(runner, find_baseline(runner, 6), climbs, subject), runner


@pytest.fixture(scope="module")
def found():
    return swept("stiff", "slick", "far", "light", "frail", "loose", "thick", "idle")[0]


def edge(found, key):
    return next(parameter.edges[0] for parameter in found.parameters if parameter.key == key)


def test_every_level_repeats_the_first_attempts_that_succeed():
    found, runner = swept("stiff")

    assert (found.attempts, str(found.baseline)) == ((0, 2, 3, 4, 5, 6), "6 of 7")
    assert {trial.index for trial in runner.results if trial.key} == set(found.attempts)


@pytest.mark.parametrize(("key", "cause"), [("stiff", "task"), ("far", "arms"), ("light", "solver")])
def test_a_collapse_is_bracketed_and_blamed(found, key, cause):
    one = edge(found, key)

    assert (one.ending, one.cause) == ("collapse", cause)
    assert 8 < one.held.value <= 10 < one.last.value < 12.5
    assert (one.last.tally.succeeded, one.last.tally.high) == (0, pytest.approx(1 - 0.025 ** (1 / 6)))


def test_losing_some_attempts_is_not_called_a_collapse(found):
    one = edge(found, "frail")

    assert (one.ending, one.last.value, one.last.tally.reasons) == ("limit", 100, {"overstretched": 2})
    assert "Weakens to 4 of 6 at 100 m, its limit" in one.sentence


def test_solvers_are_marked_only_where_they_differ_more_than_inside_the_recipe(found):
    marks = {p.key: level.second.disagrees for p in found.parameters for level in p.edges[0].disputed}

    assert marks == {"slick": ("verdicts",), "loose": ("shapes",)}
    assert (found.baseline_second.apart_mm, edge(found, "loose").last.second.apart_mm) == pytest.approx(
        (2, 30)
    )
    assert edge(found, "far").last.second is None


def test_a_disagreement_that_the_recipe_already_has_is_not_marked():
    def always_apart(trial):
        return Result(
            reason="crumpled" if trial.second else None, settled=np.full((4, 3), 0.05 * trial.second)
        )

    found, _ = swept("idle", simulate=always_apart)

    assert not edge(found, "idle").disputed
    assert "already give 6 of 6" in found.warnings[0]


def test_observations_are_few_varied_and_computed(found):
    collapse, dispute, shape, *rest = found.observations

    assert [(one.kind, one.key) for one in (collapse, dispute, shape)] == [
        ("collapse", "stiff"),
        ("dispute", "slick"),
        ("shape", "thick"),
    ]
    assert len(rest) == 2
    assert collapse.sentence.startswith(f"Use {edge(found, 'stiff').last.value:g} (stiff =")
    # At 46%, the top of the interval of 0 in 6, 8 or more of 10 has a chance of 3%, and 7 or more of 11%.
    assert re.search(r"it springs open.*8 or more successes in 10", collapse.sentence)
    assert re.search(r"successes.*refute mpm.*failures.*refute mesh", dispute.sentence)
    assert re.search(r"height should be 40 mm more.*42 mm by the other.*outside 39 to 44 mm", shape.sentence)


def test_no_prediction_rests_on_the_arms_or_the_solver_or_on_what_a_lab_cannot_set_up():
    assert all(one.value <= 10 for one in swept("far", "light")[0].observations)
    assert "no prediction" in summary(swept("stiff", gauge=lambda value: "")[0])


def test_a_collapse_inside_the_recipes_range_is_warned_of():
    found, _ = swept("stiff", simulate=lambda trial: Result(reason="crumpled" if trial.value >= 2 else None))

    assert (edge(found, "stiff").held, edge(found, "stiff").last.value) == (None, 2)
    assert "own range of stiff" in found.warnings[0]


def test_a_recipe_that_hardly_succeeds_has_nothing_to_lose():
    with pytest.raises(FellShort, match=r"Only 1 of 3\d attempts .* missed_grasp"):
        swept("idle", simulate=lambda trial: Result(reason="missed_grasp" if trial.index else None))


def test_the_rollouts_are_within_what_was_announced(found):
    fewest, most = map(sum, expected_rollouts(8, 6))

    assert fewest <= found.rollouts <= most


def test_the_files_hold_the_sweep_and_a_newer_format_is_refused(found, tmp_path):
    write_sweep(found, tmp_path)
    rows = csv.DictReader((tmp_path / "stress.csv").read_text().splitlines())
    (row,) = (row for row in rows if (row["key"], row["level"]) == ("slick", "collapsed"))

    assert Sweep.load(tmp_path) == found
    assert (row["succeeded"], row["other_succeeded"], row["disagrees"]) == ("0", "6", "verdicts")
    (tmp_path / "stress.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(BadInput, match="format 2"):
        Sweep.load(tmp_path)


def test_the_plot_marks_a_dispute_at_its_value(found):
    rows = {
        axes.get_ylabel(): [line.get_xdata()[0] for line in axes.lines] for axes in draw_sweep(found).axes
    }

    assert (rows["slick (m)"], rows["stiff (m)"]) == ([edge(found, "slick").last.value], [])
