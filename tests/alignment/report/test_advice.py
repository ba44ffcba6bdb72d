"""What the report says to do, and whether doing it works."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import wasserstein_distance

from foldline.alignment import assess
from foldline.alignment.evidence import ACCEPTED, Attempts, Effect, Evidence, Generator
from foldline.alignment.report.advice.extrapolation import Extrapolation
from foldline.alignment.report.advice.plan import Advice, widest
from foldline.alignment.report.record import as_json
from foldline.alignment.report.sections.success_filter import filtering
from foldline.alignment.statistics.pairing import pair_up
from foldline.alignment.steering_record import Move, SteeringRecord
from foldline.parameters import Parameter
from tests.alignment.report.world import QUICK, USUAL, advised, recordings, report_on_run
from tests.factories import make_descriptors

HIDDEN = {"scene.x": (0.04, 0.08), "motion.lift": (0.55, 0.7), "motion.duration": (3.5, 5.5)}


def steps_with_gaps(report):
    return [step for step in report.explanation.advice.steps if step.gaps]


def test_the_advice_finds_the_hidden_ranges_and_following_it_closes_the_gaps():
    before = report_on_run(recordings(1, HIDDEN), fitting=recordings(2, HIDDEN))
    ranges, steps = advised(before), steps_with_gaps(before)

    assert ranges.keys() == HIDDEN.keys()
    for key, span in HIDDEN.items():
        assert ranges[key] == pytest.approx(span, abs=0.25 * np.ptp(span))
    assert {step.settings[0].split("=")[0]: set(step.gaps) for step in steps} == {
        "scene.x": {"left_grasp_x", "right_grasp_x", "waist_mean"},
        "motion.lift": {"left_lift_height", "left_path_length"},
        "motion.duration": {"duration", "peak_tip_speed"},
    }
    assert not any(step.from_scored for step in steps)
    after = report_on_run(recordings(3, HIDDEN), ranges, seed=4)
    assert (before.coverage.value, after.gaps) == (0, ())
    assert after.coverage.value >= 0.8


def test_a_wider_towel_is_not_taken_for_a_moved_one():
    ranges = advised(report_on_run(recordings(1, {"scene.width": (0.35, 0.39)})))
    assert ranges == {"scene.width": pytest.approx((0.35, 0.39), abs=0.011)}


def test_a_fixed_key_gets_a_range_within_its_limits_and_scored_episodes_are_owned_up_to():
    report = report_on_run(recordings(1, {"motion.duration": (10, 12.6)}), {"motion.duration": (6, 6)})
    assert advised(report) == {"motion.duration": (pytest.approx(10, abs=0.4), 12)}
    assert steps_with_gaps(report)[0].from_scored


def with_generator(report, **changes):
    return replace(
        report, evidence=replace(report.evidence, generator=replace(report.evidence.generator, **changes))
    )


WAITING = {
    "scripted": False,
    "parameters": (Parameter(key="motion.demos.waiting", span=(0, 0), limits=(0, 0.7)),),
    "effects": (Effect(),),
}


@pytest.mark.parametrize(
    ("generator", "idle", "fitting_idle", "kind", "command"),
    [
        ({}, 40, 40, "set", "--set motion.source=demos"),
        ({"follows": False}, 40, 40, "mix", ""),
        ({}, 40, 20, "mix", ""),
        ({"scripted": False}, 40, 40, "mix", ""),
        (WAITING, 40, 40, "set", "--set 'motion.demos.waiting=["),
        (WAITING, 2, 2, "mix", ""),  # Waiting only adds to it.
        (WAITING, 40, 20, "record", ""),
    ],
)
def test_a_gap_that_no_range_moves_gets_only_advice_that_applies(
    generator, idle, fitting_idle, kind, command
):
    report = report_on_run(recordings(1, idle=idle), fitting=recordings(2, idle=fitting_idle))
    (step,) = steps_with_gaps(with_generator(report, **generator))
    assert (step.gaps, step.kind, step.command[: len(command) or None]) == (("idle_share",), kind, command)


def test_a_range_that_no_descriptor_reads_back_is_still_given_a_value_that_narrows_its_gaps():
    """Noise hides over half of what each attempt drew."""
    rng = np.random.default_rng(0)

    def table(lift):
        return make_descriptors((lift + rng.normal(0, 0.05, len(lift)))[:, None], ["paths:arc [m]"])

    drawn, real, fitting = rng.uniform(0.3, 0.45, 200), *(table(rng.uniform(0.5, 0.65, 20)) for _ in range(2))
    made, key = table(drawn), Parameter(key="motion.lift", span=(0.3, 0.45), limits=(0, 2))
    attempts = Attempts(
        counts={ACCEPTED: 200},
        meanings={},
        verdicts=(ACCEPTED,) * 200,
        descriptors=made,
        drawn=make_descriptors(drawn[:, None], [key.key]),
    )
    generator = Generator(parameters=(key,), effects=(Effect(),), scripted=False, follows=False)
    evidence = Evidence(generator=generator, attempts=attempts, fitting=fitting)
    report = replace(assess(made, real, QUICK), evidence=evidence)

    span = advised(report)["motion.lift"]
    assert np.mean(span) == pytest.approx(0.575, abs=0.04) and steps_with_gaps(report)[0].relief > 0.7
    after = table(rng.uniform(*span, 200))
    apart = [wasserstein_distance(side.column("arc"), real.column("arc")) for side in (made, after)]
    assert apart[1] < 0.3 * apart[0]


@pytest.mark.parametrize("twin", [("motion.demos.grasps=twin",), ()])
def test_a_grasp_in_the_wrong_place_comes_first_and_is_not_mended_by_moving_the_object(twin):
    slow = {"motion.duration": (9, 11)}
    real, fitting = (recordings(seed, slow, inset=0.06) for seed in (1, 2))
    report = with_generator(report_on_run(real, inset=0, fitting=fitting), twins_grasps=twin, scripted=False)
    first = steps_with_gaps(report)[0]

    assert (first.gaps, first.settings) == (("object_left_grasp_across",), twin)
    assert "take hold of the object somewhere else" in report.summary()
    assert not any(key.startswith("scene.") for key in advised(report))
    # Blind to the object, the report takes the same hands for a towel that lies further right.
    blind = report_on_run(recordings(1, {"scene.x": (0.04, 0.08)}))
    assert "scene.x" in advised(blind)


@pytest.mark.parametrize("inset", [0, None])
@pytest.mark.parametrize(("x", "meant"), [((-0.024, 0.095), True), ((0.0, 0.07), False)])
def test_a_wider_layout_is_intended_only_if_it_contains_the_real_ones(x, meant, inset):
    report = report_on_run(recordings(2, count=30, inset=inset), {"scene.x": x}, inset=inset)
    record = json.loads(as_json(report))

    assert record["gaps"] and all(gap["intended"] == meant for gap in record["gaps"])
    assert (record["steps"] == []) == ("on purpose" in record["verdict"]) == meant
    assert record["families"]["grasps"]["on_purpose"] == meant
    fitted = [each["fitted"] for each in record["extrapolation"]]
    assert fitted == [pytest.approx(USUAL["scene.x"], abs=0.006)] * meant


def test_no_range_is_read_from_the_scoring_episodes_of_a_run_that_has_fitting_ones():
    assert advised(report_on_run(recordings(1, HIDDEN), fitting=recordings(2))) == {}


def test_with_only_tables_thirty_gaps_with_three_causes_are_three_steps():
    rng = np.random.default_rng(0)

    def table(rows, shift):
        return make_descriptors(
            rng.normal(shift, 1, (rows, 3)).repeat(10, 1) + rng.normal(0, 0.3, (rows, 30))
        )

    steps = steps_with_gaps(assess(table(100, 0), table(20, 4), QUICK))
    assert {frozenset(step.gaps) for step in steps} == {
        frozenset(f"d{n}" for n in range(start, start + 10)) for start in (0, 10, 20)
    }
    assert not any(step.command for step in steps)


def test_a_gap_is_the_filters_doing_only_where_attempts_reached_it():
    real, wide = (
        recordings(1, {"motion.lift": (0.55, 0.7), "scene.x": (0.04, 0.08)}),
        {"motion.lift": (0.3, 0.7)},
    )
    report = report_on_run(real, wide, count=200, fails=lambda table: table.column("left_lift_height") > 0.15)
    removed, kinds = report.explanation.filtering, {s.kind: set(s.gaps) for s in steps_with_gaps(report)}

    assert kinds["filter"] == {"left_lift_height", "left_path_length"}
    assert advised(report).keys() == {"scene.x"}
    assert removed.reasons[0].count == 200 - report.n_synthetic
    (place,) = removed.places
    assert (place.side, place.rejected_elsewhere < 0.1, place.rejected_there > 0.9) == ("above", True, True)


def test_rejections_at_random_are_seldom_placed_and_blamed_for_nothing():
    report, rng = report_on_run(recordings(1, HIDDEN)), np.random.default_rng(0)
    verdicts = rng.choice([ACCEPTED, "crumpled"], (20, report.n_synthetic)).tolist()
    runs = (replace(report.evidence.attempts, verdicts=tuple(each)) for each in verdicts)
    found = [filtering(attempts, report.gaps, report.real, 0.05) for attempts in runs]
    assert sum(bool(each.places) for each in found) <= 3
    assert not any(each.gaps for each in found)


def test_too_wide_a_range_is_narrowed_unless_steering_was_told_to_keep_it():
    real, wide = recordings(2, count=30), {"scene.x": (-0.03, 0.15)}
    fault = report_on_run(real, wide)
    assert advised(fault) == {"scene.x": pytest.approx(USUAL["scene.x"], abs=0.012)}
    assert [step.kind for step in fault.explanation.advice.steps] == ["narrow"]

    move = Move(key="scene.x", before=wide["scene.x"], after=wide["scene.x"], fitted=(-0.02, 0.02), kept=True)
    record = SteeringRecord(
        reference="", fitting=(), scoring=(), moves=(move,), rounds=(), chosen=0, scores={}
    )
    meant = report_on_run(real, wide, settings=QUICK.model_copy(update={"keep": ("scene",)}), steering=record)
    assert meant.explanation.advice.steps == ()
    assert "on purpose" in meant.explanation.verdict
    assert "as extrapolation: scene.x" in meant.summary()


def test_data_like_the_reference_gets_no_advice():
    assert report_on_run(recordings(1)).explanation.advice.steps == ()


def test_motion_that_strays_too_far_is_told_to_use_the_half_of_its_variety_that_did_not():
    rng = np.random.default_rng(0)

    def table(variety):
        spread = 0.01 + 0.1 * variety**2
        return make_descriptors(rng.normal(0.3, spread)[:, None], ["paths:arc [m]"])

    drawn, real, fitting = rng.uniform(0, 1, 200), table(np.zeros(20)), table(np.zeros(20))
    made, key = table(drawn), Parameter(key="motion.demos.variety", span=(0, 1), limits=(0, 2))
    attempts = Attempts(
        counts={ACCEPTED: 200},
        meanings={},
        verdicts=(ACCEPTED,) * 200,
        descriptors=made,
        drawn=make_descriptors(drawn[:, None], [key.key]),
    )
    generator = Generator(parameters=(key,), effects=(Effect(scatters=True),), scripted=False, follows=False)
    evidence = Evidence(generator=generator, attempts=attempts, fitting=fitting)
    assert list(advised(replace(assess(made, real, QUICK), evidence=evidence))[key.key]) == [0, 0.5]


def test_a_look_that_is_varied_on_purpose_is_not_what_makes_the_data_too_wide():
    headers, rng = ["appearance:light [%]", "paths:lift [m]"], np.random.default_rng(0)
    made, real = (make_descriptors(rng.normal(0, spread, (30, 2)), headers) for spread in ((20, 3), (1, 1)))
    assert widest(pair_up(made, real, rng)[0]) == {"lift"}


@pytest.mark.parametrize(("covered", "explained"), [(1.0, True), (0.44, False)])
def test_width_does_not_explain_a_family_that_leaves_real_episodes_out(covered, explained):
    wider = Extrapolation(key="scene.x", kept=(0, 2), fitted=(0, 1), descriptors=("x",), gaps=())
    family = SimpleNamespace(
        stands_apart=True,
        coverage=SimpleNamespace(high=covered),
        descriptors=[SimpleNamespace(name="x")],
        gaps=(),
    )
    assert Advice(steps=(), extrapolation=(wider,), wide_on_purpose=True).explains(family) == explained
