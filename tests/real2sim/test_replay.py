from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldline.datasets import Track, read_track
from foldline.real2sim.materials import track_drive
from foldline.real2sim.materials.drive import without_physics
from foldline.real2sim.materials.set_bends import STATIONS, misfit
from foldline.real2sim.materials.simulation import replay
from foldline.real2sim.materials.track_drive import make_drive
from foldline.sim1.objects.material import Fabric, RopeMaterial
from foldline.sim1.objects.material_file import Marking, MaterialFile
from scripts.physics import recordings
from tests.factories import swing_arrays

pytestmark = pytest.mark.xdist_group("solver")

ROPE = MaterialFile(material=RopeMaterial())


def run(track, material_file=ROPE):
    return replay(make_drive(track), [material_file])[0]


def test_nothing_is_read_but_the_first_two_frames_and_the_held_points():
    track = Track(name="swing", **swing_arrays())
    spoiled = track.points.copy()
    spoiled[2:, 1:] += np.random.default_rng(0).normal(size=spoiled[2:, 1:].shape)
    points = run(track).points

    np.testing.assert_array_equal(run(replace(track, points=spoiled)).points, points)
    np.testing.assert_allclose(points[:, 0], track.points[:, 0], atol=1e-6)
    assert points[-1, -1, 0] < 0.6 * points[-1, 0, 0], "its free end trails behind"


def test_the_order_of_markers_and_the_origins_of_time_and_space_do_not_matter():
    track, order = Track(name="swing", **swing_arrays()), np.random.default_rng(0).permutation(9)
    other = Track(
        name="other",
        time=track.time + 1.7e9,
        points=track.points[:, order] + 40,
        held=track.held[:, order],
        rest=track.rest[order] + 3,
    )
    np.testing.assert_allclose(run(other).points - 40, run(track).points[:, order], atol=2e-4)


def test_a_rope_that_is_let_go_falls_freely_on_to_the_table():
    arrays = swing_arrays(frames=60)
    arrays["points"][..., 0] = 0
    arrays["held"][11:], arrays["points"][11:] = False, np.nan
    points = run(
        Track(name="drop", **arrays, table_height=0.2), MaterialFile(material=RopeMaterial(damping=0))
    ).points

    assert points[20, :, 2].mean() == pytest.approx(0.8 - 9.81 * 0.2**2 / 2, abs=0.005)
    assert 0.2 < points[..., 2].min() < 0.21


def test_a_rope_that_nothing_holds_at_first_is_drawn_to_a_late_grasp():
    arrays = swing_arrays(frames=40)
    arrays["points"] = arrays["points"][..., [2, 1, 0]] * (1, 1, 0) + np.array([0, 0, 0.004])
    arrays["held"][:10] = False
    arrays["points"][10:, 0] += (0, 0.1, 0.1)
    result = run(Track(name="late", **arrays, table_height=0.0))
    untouched = run(Track(name="still", **arrays | {"held": arrays["held"] & False}, table_height=0.0))

    assert not result.stopped
    assert result.points[-1, 1, 2] > 0.04
    assert np.ptp(untouched.points, axis=0).max() < 1e-3


def test_a_replay_that_blows_up_says_so_and_is_still_filled_in():
    arrays = swing_arrays()
    arrays["points"][15:, 0, 0] += 8
    result = run(Track(name="jump", **arrays))

    assert result.stopped == result.dump["status"] == "unstable"
    assert np.isfinite(result.points).all()


@pytest.mark.parametrize("kind", ["rope", "cloth"])
def test_the_true_material_replays_a_noisy_track_with_gaps_and_glitches_best(bench, kind):
    track, true = recordings.simulated(bench, kind, seed=0, seconds=1.5), recordings.KNOWN[kind]
    points = track.points.copy()
    points[20, 0] += 0.3
    points[40:43, 0] = points[0, 7] = np.nan
    points[0, 10] += 0.4
    drive = make_drive(replace(track, points=points))
    materials = [true, true.model_copy(update={"bending": true.bending / 10, "table_friction": 1.5})]
    right, wrong = (
        track.error(one.points) for one in replay(drive, [MaterialFile(material=m) for m in materials])
    )

    assert right < 0.006
    assert 1.5 * right < min(wrong, track.error(without_physics(drive)))


def test_a_real_cable_is_followed_far_better_than_without_physics(shared):
    cable = RopeMaterial(
        bending=2e-3, twist=3e-3, stuck_bending=3e-3, slip_curvature=1.4, creep_rate=20, air_drag=2
    )
    tracks = [read_track(path) for path in sorted(shared("data/ropes/DLO2/train").iterdir())[:6]]
    material_file = MaterialFile(material=cable, marking=Marking(kinks=0.6, clamp=0.8))
    assert np.mean([track.error(run(track, material_file).points) for track in tracks]) < 0.011


def test_bends_that_are_set_in_a_rope_show_as_a_misfit_where_they_are(shared):
    cable = RopeMaterial(bending=2e-3, twist=2e-3, damping=2)
    planted = np.outer(np.exp(-(((STATIONS - 0.4) / 0.08) ** 2)), (0, 4))
    bent = MaterialFile(material=cable, marking=Marking(set_bends=planted.tolist()))
    tracks = [read_track(path) for path in sorted(shared("data/ropes/DLO1/train").iterdir())[30:33]]
    kinked = [replace(track, points=run(track, bent).points) for track in tracks]
    found = misfit(kinked, [run(track, MaterialFile(material=cable)).points for track in tracks])
    assert np.corrcoef(found.ravel(), planted.ravel())[0, 1] > 0.6


@given(seed=st.integers(0, 1000), noise=st.sampled_from([0.0005, 0.002]))
def test_cleaning_a_path_finds_its_noise_and_takes_out_most_of_it_and_a_glitch(seed, noise):
    rng, time = np.random.default_rng(seed), np.arange(300) / 100
    true = 0.2 * np.sin(np.outer(time, rng.uniform(1, 5, 3)))
    seen = true + rng.normal(0, noise, true.shape)
    seen[rng.integers(10, 290)] += 0.1
    path, found = track_drive.cleaned_path(time, seen, time)

    assert found == pytest.approx(noise, rel=0.25)
    assert np.std(path - true) < 0.75 * noise
    assert np.abs(path - true).max() < 5 * noise


def test_one_bad_frame_is_dropped_even_at_10_hz():
    time = np.arange(30) / 10
    true = 0.2 * np.sin(np.outer(time, (1, 2, 3)))
    path, _ = track_drive.cleaned_path(time, true + 0.5 * (np.arange(30) == 12)[:, None], time)
    assert np.abs(path - true).max() < 0.002


def test_a_cloth_that_starts_folded_stays_folded():
    rest = np.stack(np.meshgrid(*[np.linspace(0, 0.3, 7)] * 2), axis=-1).reshape(-1, 2)
    over = rest[:, 1] - 0.15
    points = np.tile(
        np.column_stack([rest[:, 0], np.abs(over), 0.004 + 0.003 * np.sign(over.round(6))]), (20, 1, 1)
    )
    track = Track(
        name="folded",
        time=np.arange(20) / 30,
        points=points,
        held=np.zeros((20, 49), bool),
        rest=rest,
        table_height=0.0,
    )
    result = run(track, MaterialFile(material=Fabric()))

    assert not result.stopped
    assert track.error(result.points) < 0.01


@given(seed=st.integers(0, 1000), count=st.integers(4, 40))
def test_markers_are_read_off_a_mesh_where_they_are(seed, count):
    markers = np.random.default_rng(seed).uniform(0, 0.3, (count, 2))
    mesh = track_drive.cloth_mesh(markers, 11)
    corners, weights = track_drive.on_cloth(mesh, markers)
    np.testing.assert_allclose((weights[..., None] * mesh.rest[corners]).sum(axis=1), markers, atol=1e-9)

    arc = track_drive.rope_arc(markers[:, 0], markers[:2, 0], 20)
    corners, weights = track_drive.on_rope(arc, markers[:, 0])
    np.testing.assert_allclose((weights * arc[corners]).sum(axis=1), markers[:, 0], atol=1e-9)
    assert np.diff(arc).min() > 0.55 * np.ptp(arc) / 19
