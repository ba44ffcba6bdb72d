"""The map, the nearest episodes, near-duplicates and the limits, on data where the answer was planted."""

import json
from dataclasses import replace

import numpy as np
import pytest

from foldline.alignment import assess
from foldline.alignment.evidence import Evidence
from foldline.alignment.report.record import as_json
from foldline.alignment.report.sections.limits import detectable_shift
from foldline.alignment.report.sections.workspace import survey
from tests.alignment.report.world import QUICK, recordings
from tests.factories import make_descriptors


def test_a_higher_arc_is_uncovered_while_carrying_and_in_no_other_phase():
    found = survey(recordings(0, count=100), recordings(1, {"motion.lift": (0.8, 0.9)})).workspace
    shares = {each.phase: each.uncovered for each in found.phases}
    assert shares.pop("carry") > 0.6
    assert set(shares.values()) == {0}
    for line in found.timelines:
        missed = [stretch for stretch in line.arms[0] if not stretch.covered]
        assert 16 / 48 < missed[0].start / line.duration < missed[-1].end / line.duration < 32 / 48


def test_motion_like_the_synthetic_is_covered_but_not_in_the_wrong_phase():
    made, real = recordings(0, count=100), recordings(1)
    assert survey(made, real).workspace.uncovered < 0.02
    backwards = {name: replace(path, phases=path.phases[::-1]) for name, path in real.paths.items()}
    assert survey(made, replace(real, paths=backwards)).workspace.uncovered > 0.5


def test_the_least_covered_episode_stands_beside_the_one_that_it_was_made_from():
    rng = np.random.default_rng(0)
    made, real = rng.normal(size=(60, 12)), rng.normal(size=(10, 12))
    real[7] = made[31] + 7 * np.eye(12)[4]
    first = assess(make_descriptors(made), make_descriptors(real), QUICK).explanation.neighbours[0]
    (contrast,) = first.differences
    assert (first.real, first.synthetic, first.covered, contrast.descriptor) == ("7", "31", False, "d4")
    assert contrast.real - contrast.synthetic == pytest.approx(7)


def test_repeats_and_copies_of_demonstrations_are_found_but_restyled_copies_are_not():
    rng = np.random.default_rng(0)
    made, real, fitting = rng.normal(size=(50, 12)), rng.normal(size=(10, 12)), rng.normal(size=(10, 12))
    made[[8, 9]], made[20], made[21] = (
        made[3] + rng.normal(0, 0.02, (2, 12)),
        real[5] + 0.01,
        fitting[2] + 0.02,
    )
    restyled = make_descriptors(made.repeat(3, axis=0), groups=np.arange(150) // 3)
    report = assess(restyled, make_descriptors(real), QUICK)
    told = replace(report, evidence=Evidence(fitting=make_descriptors(fitting))).explanation

    assert (told.duplicates.examined, told.duplicates.redundant) == (50, 2)
    assert {name for each in told.duplicates.pairs for name in (each.episode, each.other)} == {
        "9",
        "24",
        "27",
    }
    assert [(each.episode, each.role, each.other) for each in told.duplicates.copies] == [
        ("60", "scored", "5"),
        ("63", "fitting", "2"),
    ]
    assert any("less varied" in warning for warning in told.warnings)


def test_paths_are_compared_in_metres_and_few_descriptors_not_at_all():
    made, real = recordings(0, {"scene.x": (0.1, 0.5)}, count=20), recordings(1)
    near = replace(real.paths["4"], tips=real.paths["4"].tips + np.float32([0, 0, 0.0005]))
    found = assess(replace(made, paths={**made.paths, "6": near}), real, QUICK).explanation.duplicates
    (copy,) = found.copies
    assert (copy.episode, copy.other, copy.distance) == ("6", "4", pytest.approx(0.0005, rel=0.01))

    sides = (make_descriptors(side.values[:, :3]) for side in (made, real))
    assert assess(*sides, QUICK).explanation.duplicates is None


def test_a_shift_of_the_stated_size_is_usually_named_and_half_of_it_usually_not():
    rng, shift = np.random.default_rng(0), detectable_shift(12, 60, 6, 0.05)

    def named(size):
        real = rng.normal(size=(12, 6)) + size * np.eye(6)[0]
        report = assess(make_descriptors(rng.normal(size=(60, 6))), make_descriptors(real), QUICK)
        return any(gap.descriptor.name == "d0" for gap in report.gaps)

    assert sum(named(shift) for _ in range(20)) >= 13
    assert sum(named(shift / 2) for _ in range(20)) <= 9


def test_histograms_show_the_data_before_steering_after_it_and_after_weights():
    rng = np.random.default_rng(0)
    first, made, real = (
        make_descriptors(rng.normal(m, 1, (n, 1))) for m, n in ((-3, 300), (0, 300), (1, 40))
    )
    report = replace(assess(made, real, QUICK), evidence=Evidence(unsteered=first))
    (plot,) = json.loads(as_json(report))["distributions"]
    edges = np.linspace(plot["bins"]["low"], plot["bins"]["high"], plot["bins"]["number"] + 1)
    means = [plot[layer] @ (edges[1:] + edges[:-1]) / 2 for layer in ("unsteered", "synthetic", "weighted")]

    weighted = np.average(made.values[:, 0], weights=report.weighting.values)
    assert means == pytest.approx([first.values.mean(), made.values.mean(), weighted], abs=0.05)
    assert weighted > 0.4
    assert plot["real"] == sorted(real.values[:, 0])
