import shutil
from dataclasses import replace

import numpy as np
import pytest

from foldline.datasets import read_track, write_track
from foldline.jobs.recipes.reader import build_recipe
from foldline.jobs.resolve import resolve
from foldline.real2sim.materials.tracks import open_clips
from foldline.sim1.objects.material_file import open_material_file
from scripts.physics import recordings
from scripts.physics.bench import Bench
from tests.commands import foldline
from tests.factories import swing_arrays


@pytest.fixture
def clip(tmp_path):
    np.savez(tmp_path / "clip.npz", **swing_arrays())
    return tmp_path / "clip.npz"


@pytest.mark.xdist_group("solver")
def test_replay_fills_in_every_point_and_prints_the_error(command, clip, tmp_path):
    for _ in range(2):  # It may replace its own output.
        result = command("replay", clip, "--out", tmp_path / "out")
    recorded, replayed = read_track(clip), read_track(tmp_path / "out/clip.npz")

    assert result.status == 0
    assert np.isfinite(replayed.points).all()
    assert f"{1000 * np.abs(replayed.points - recorded.points).mean():.2f} mm" in result.out


def test_a_recording_or_another_file_is_never_replaced(command, clip, tmp_path):
    before, other = clip.read_bytes(), shutil.copytree(tmp_path, tmp_path / "other")
    (tmp_path / "recipe.toml").write_text("task = 'fold_towel'")
    for arguments in (
        ("replay", clip, "--out", tmp_path),
        ("replay", clip, "--out", other),
        ("replay", clip, other / "clip.npz", "--out", tmp_path / "out"),
        ("calibrate", other, "--out", tmp_path / "recipe.toml"),
    ):
        assert command(*arguments).status == 2
    assert clip.read_bytes() == (other / "clip.npz").read_bytes() == before
    assert (tmp_path / "recipe.toml").read_text() == "task = 'fold_towel'"


def test_clips_in_eval_only_score_and_otherwise_a_quarter_do(clip, tmp_path):
    track = read_track(clip)
    for number, name in enumerate([*(f"train/{n}.npz" for n in range(8)), "eval/a.npz", "train/._0.npz"]):
        write_track(tmp_path / "set" / name, replace(track, points=track.points + number * np.eye(3)[0]))
    shutil.copy(tmp_path / "set/eval/a.npz", tmp_path / "set/again.npz")
    given, drawn = open_clips(tmp_path / "set"), open_clips(tmp_path / "set/train")

    assert (len(given.fitting), [track.name[-10:] for track in given.scoring]) == (8, ["eval/a.npz"])
    assert (len(drawn.fitting), len(drawn.scoring)) == (6, 2)


@pytest.mark.slow
def test_calibrate_recovers_a_known_rope_and_a_recipe_takes_the_file(solver, tmp_path):
    for seed in range(4):
        write_track(
            tmp_path / f"tracks/{seed}.npz",
            recordings.simulated(Bench(solver), "rope", seed, seconds=2),
        )
    out, true = tmp_path / "cord.toml", recordings.KNOWN["rope"]
    result = foldline("calibrate", tmp_path / "tracks", "--out", out, "--workers", 1, "--effort", 0.75)
    assert result.returncode == 0, result.stderr
    material_file = open_material_file(out)

    assert material_file.material.bending == pytest.approx(true.bending, rel=0.15)
    assert material_file.material.table_friction == pytest.approx(true.table_friction, rel=0.15)
    assert (material_file.fit["fitting_clips"], material_file.fit["scoring_clips"]) == (3, 1)
    assert f"do not constrain: {material_file.fit['unconstrained'][0]}" in result.stdout
    assert not material_file.range.keys() & {
        *material_file.fit["unconstrained"],
        *material_file.fit["not_fitted"],
    }
    assert out.with_suffix(".png").read_bytes().startswith(b"\x89PNG")
    job, _ = resolve(build_recipe({"task": "straighten_rope"}, [f"rope.material={out}"], "test"), None)
    assert job.recipe.rope.bending == material_file.range["bending"]
