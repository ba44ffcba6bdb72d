"""The envelope's verdicts, and its trip through a folder."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

from foldline.alignment import AlignmentSettings, assess
from foldline.alignment.assessment import shared_p_values
from foldline.alignment.envelope.files import load_envelope, write_envelope
from foldline.alignment.envelope.outlier_scores import hole_depths
from foldline.alignment.envelope.region import Envelope
from foldline.errors import BadInput
from tests.factories import make_descriptors

HEADERS = ["paths:lift [m]", "joints:elbow [deg]", "timing:duration [s]", "appearance:light [%]"]
CENTRE, SPREAD = np.array([0.2, 40, 6, 50]), np.array([0.01, 2, 0.5, 3])


def episodes(z, **options):
    return make_descriptors(CENTRE + SPREAD * np.asarray(z, float), HEADERS, **options)


@pytest.fixture(scope="module")
def report():
    rng = np.random.default_rng(0)
    groups = np.repeat(range(59), 2)
    real = rng.normal(size=(16, 4)) * 1.6
    real[:, 2:][rng.random((16, 2)) < 0.3] = np.nan
    synthetic = episodes(rng.normal(size=(59, 4))[groups] + 0.1 * rng.normal(size=(118, 4)), groups=groups)
    return assess(synthetic, episodes(real), AlignmentSettings(permutations=199), seed=3)


def test_a_saved_envelope_agrees_with_its_report_as_a_whole_and_by_family(report, tmp_path):
    write_envelope(report.envelope, tmp_path)
    loaded = load_envelope(tmp_path)
    assert 2 <= len(report.coverage.uncovered) < 16
    assert (
        set(loaded.families) == set(report.families) == {"paths", "joints", "timing", "appearance", "motion"}
    )
    for envelope, figures in [(loaded, report), *((loaded.family(n), f) for n, f in report.families.items())]:
        found = [(verdict.episode, verdict.sentence) for verdict in envelope.check(report.real).outside]
        assert found == [(miss.episode, miss.sentence) for miss in figures.coverage.uncovered]


@settings(max_examples=15)
@given(st.sets(st.integers(0, 15).map(str), min_size=1, max_size=4))
def test_a_verdict_does_not_depend_on_the_other_episodes_checked(report, names):
    together = {verdict.episode: verdict for verdict in report.coverage.verdicts}
    for verdict in report.envelope.check(report.real.select(names)).verdicts:
        assert verdict.departures == together[verdict.episode].departures
        assert verdict.strangeness == pytest.approx(together[verdict.episode].strangeness)


def test_each_episode_is_inside_outside_on_named_descriptors_or_unchecked(report):
    check = report.envelope.check(episodes([[0, 0, 0, 0], [20, -9, 0, np.nan], [np.nan] * 4, [0, 0, 0, 9]]))
    assert [verdict.inside for verdict in check.verdicts] == [True, False, None, False]
    worst = check.outside[0]
    assert [(d.descriptor.name, d.side) for d in worst.departures] == [("lift", "above"), ("elbow", "below")]
    assert worst.sentence.startswith("Its lift is 0.400 m, above the synthetic 0.1")
    assert [descriptor.name for descriptor in worst.blank] == ["light"]
    assert check.expected_outside == pytest.approx(3 * 0.05)
    assert check.more_than_chance
    assert report.envelope.family("motion").check(episodes([[0, 0, 0, 9]])).verdicts[0].inside


def test_one_episode_outside_is_as_likely_as_the_error_level(report):
    assert report.envelope.check(episodes([[9, 0, 0, 0]])).p_value == pytest.approx(0.05)
    assert report.envelope.check(episodes([[9, 0, 0, 0]] * 5, groups="aaaaa")).p_value == pytest.approx(0.05)


def test_episodes_with_few_of_the_descriptors_are_flagged_as_often_as_whole_ones():
    rng = np.random.default_rng(1)
    envelope = Envelope.of(make_descriptors(rng.normal(size=(1000, 20))))
    check = envelope.check(make_descriptors(rng.normal(size=(1500, 2))))
    assert 0.03 <= 1 - check.share_inside <= 0.075
    assert len(check.unchecked[0].descriptors) == 18


def test_episodes_that_cannot_be_checked_are_refused_with_the_cause(report):
    values = report.real.values[:1]
    for table, cause in [
        (make_descriptors(values), "no shared descriptors"),
        (make_descriptors(values[:, :3], ["lift [mm]", "elbow [rad]", "duration"]), "synthetic m, real mm"),
        (make_descriptors([[200, 0.7, 6000]], ["lift", "elbow", "duration"]), "millimetres and metres"),
    ]:
        with pytest.raises(BadInput, match=cause):
            report.envelope.check(table)
    with pytest.raises(BadInput, match="at least 19 independent rollouts, and there are 18"):
        Envelope.of(report.synthetic.select(map(str, range(36)))).check(report.real)


def test_a_damaged_or_newer_envelope_is_refused(report, tmp_path):
    write_envelope(report.envelope, tmp_path)
    record = json.loads((tmp_path / "envelope.json").read_text())
    for change, cause in [
        ({"format_version": 2}, "has format 2"),
        ({"descriptors": record["descriptors"][1:]}, "not those of envelope.npz"),
        ({"error_level": "low"}, "error_level"),
        ({"arrays_sha256": "0"}, "from another report"),
    ]:
        (tmp_path / "envelope.json").write_text(json.dumps(record | change))
        with pytest.raises(BadInput, match=cause):
            load_envelope(tmp_path)


def test_a_holes_depth_is_the_peak_density_over_its_own_and_tails_and_grids_have_none():
    half = norm.ppf((np.arange(20_000) + 0.5) / 20_000)
    known = np.column_stack([np.concatenate([half - 2.5, half + 2.5]), np.round(np.tile(half, 2) * 2)])
    depths = hole_depths(known, np.array([[0, 0.5], [9, 99]]))
    assert depths[0, 0] == pytest.approx(norm.pdf(0) / (2 * norm.pdf(2.5)), rel=0.05)
    assert depths[0, 1] < 1.2
    assert not depths[1].any()


def test_families_share_one_error_level_and_none_differs_without_its_umbrella():
    members = {
        "timing": ("timing",),
        "joints": ("joints",),
        "paths": ("paths",),
        "motion": ("joints", "paths"),
    }
    own = {"timing": 0.01, "joints": 0.001, "paths": 0.5, "motion": 0.02}
    assert shared_p_values(own, members) == pytest.approx(
        {"timing": 0.03, "joints": 0.03, "paths": 1, "motion": 0.03}
    )


def test_an_umbrella_takes_its_families_together(report):
    motion = report.families["motion"]
    assert (motion.members, report.families["paths"].members) == (("joints", "paths"), ())
    assert [descriptor.name for descriptor in motion.descriptors] == ["lift", "elbow"]
    assert 0.7 <= motion.real_precision <= 1


def test_names_are_matched_whatever_their_letter_case(report):
    shouted = make_descriptors(report.real.values, ["LIFT [m]", "Elbow", "duration", "Light"])
    assert report.envelope.check(shouted).outside == report.envelope.check(report.real).outside
    again = assess(report.synthetic, shouted, report.settings, seed=3)
    assert (again.p_value, again.real.names) == (report.p_value, report.real.names)


def test_a_grasp_a_millimetre_beyond_very_even_synthetic_ones_is_inside_and_one_of_five_is_not():
    headers, rng = ["grasps:height [m]", "grasps:x [m]"], np.random.default_rng(0)
    envelope = Envelope.of(make_descriptors(rng.normal((0.016, 0), (0.0001, 0.03), (60, 2)), headers))
    verdicts = envelope.check(make_descriptors(np.array([[0.0145, 0], [0.011, 0]]), headers)).verdicts
    assert [verdict.inside for verdict in verdicts] == [True, False]
