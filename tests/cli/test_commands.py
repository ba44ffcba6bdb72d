import csv
import json
import re
import subprocess
import sys

import numpy as np
import pytest

from foldline.jobs.recipes.reader import read_recipe
from foldline.jobs.recipes.writer import recipe_text
from tests.factories import CAMERA, make_dataset


@pytest.fixture
def table(tmp_path):
    def write(name, rows, shift=0.0):
        values = np.random.default_rng(rows).normal([shift, 0], 1, (rows, 2))
        np.savetxt(tmp_path / name, values, delimiter=",", header="lift,speed", comments="")
        return tmp_path / name

    return write


def test_inspect_gives_the_contracts_keys(command, tmp_path):
    make_dataset(tmp_path / "data")
    facts = json.loads(command("inspect", tmp_path / "data", "--json").out)
    expected = {
        "version": "v3.0",
        "episodes": 3,
        "frames": 22,
        "fps": 10,
        "cameras": [CAMERA],
        "warnings": [],
    }

    assert {key: facts[key] for key in expected} == expected
    assert f"{CAMERA}  64x32" in command("inspect", tmp_path / "data").out


def test_coverage_names_a_gap_and_fails_its_gate(command, table, tmp_path):
    arguments = ["coverage", table("made.csv", 200), "--out", tmp_path / "out", "--fail-under", 0.7]
    assert command(*arguments, "--reference", table("alike.csv", 30)).status == 0

    result = command(*arguments, "--reference", table("higher.csv", 30, shift=5))
    report = json.loads((tmp_path / "out/report.json").read_text())
    assert result.status == 1
    assert "under the 70.0%" in result.err
    assert (report["n_real"], report["n_synthetic"], report["differs"]) == (30, 200, True)
    assert [gap["descriptor"] for gap in report["gaps"]] == ["lift"]


def test_align_weighs_up_the_episodes_that_are_like_the_real_ones(command, table, tmp_path):
    made = table("made.csv", 300)
    result = command("align", made, "--reference", table("real.csv", 60, 0.8), "--out", tmp_path / "out")
    with (tmp_path / "out/weights.csv").open(encoding="utf-8-sig") as file:
        weights = [float(row["weight"]) for row in csv.DictReader(file)]

    assert result.status == 0
    assert np.average(np.loadtxt(made, delimiter=",", skiprows=1)[:, 0], weights=weights) > 0.35


def test_descriptors_that_a_table_cannot_take_are_said_to_be_unused(command, table, tmp_path):
    sides = table("made.csv", 50), "--reference", table("real.csv", 30), "--out", tmp_path / "out"
    assert "--descriptors" not in command("coverage", *sides).out
    assert "--descriptors" in command("coverage", *sides, "--descriptors", "examples/my_descriptors.py").out


def test_a_report_never_overwrites_an_input(command, table, tmp_path):
    real = table("real.csv", 30)
    before = real.read_bytes()
    result = command("coverage", table("made.csv", 50), "--reference", real, "--out", tmp_path)

    assert result.status == 2
    assert real.read_bytes() == before


def test_init_writes_a_recipe_that_reads_back_and_never_overwrites(command, tmp_path):
    path = tmp_path / "mine.toml"
    assert command("init", path, "--task", "fold_towel", "--rig", "so101").status == 0
    assert command("init", path, "--task", "fold_towel").status == 2
    assert read_recipe(path).rig == "so101"


@pytest.mark.usefixtures("no_camera_fitted")
def test_init_takes_the_rig_and_cameras_from_real_data_and_lists_its_guesses(command, shared, tmp_path):
    path = tmp_path / "mine.toml"
    result = command("init", path, "--task", "fold_towel", "--reference", shared("data/so101_cloth_fold"))
    recipe = read_recipe(path)

    assert (recipe.rig, recipe.fps, list(recipe.cameras)) == ("so101", 20, ["cam0", "cam1"])
    assert len(recipe.reference.joints) == 12
    # Its fingers open and close with the second arm, which is taken as the right one.
    assert [camera.mount for camera in recipe.cameras.values()] == ["right_wrist", "left_wrist"]
    assert command("init", tmp_path / "same.toml", "--from", path).status == 0
    assert read_recipe(tmp_path / "same.toml", [f"reference.twin={recipe.reference.twin}"]) == recipe
    roll = next(entry for entry in recipe.reference.joints if entry.column == "arm1_j5")
    # The first guess, 2048, is about half a turn out. examples/real_fold.toml has the level one.
    assert roll.offset == pytest.approx(4286, abs=100)
    assert "wrist_roll starts" not in result.err
    assert re.search(r"Check: The episodes were recorded at 18\.\d fps", result.err)
    assert "Note: observation.images.cam0 is exported as h264" in result.err

    # The arms are the other way round. The fits must follow the correction.
    other = {"left": "right", "right": "left"}
    text = re.sub(r'((?:joint|mount) = ")(left|right)', lambda m: m[1] + other[m[2]], path.read_text())
    path.write_text(text)
    own = read_recipe(path, ["cloth.vertices=19", "sensors.camera.occlusion=0.1"])
    path.write_text(recipe_text(own))
    assert command("init", tmp_path / "again.toml", "--from", path).status == 0
    again = read_recipe(tmp_path / "again.toml")
    assert np.mean(recipe.scene.yaw_deg) < -4 and np.mean(again.scene.yaw_deg) > 4
    assert again.sensors.cameras["cam1"].latency[1] > 0.02
    assert again.cameras["cam1"].fovy_deg is None
    assert (again.cloth, again.sensors.camera) == (own.cloth, own.sensors.camera)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["inspect", "./absent"], "absent"),
        (["generate", "absent.toml", "--out", "run"], "absent.toml"),
        (["init", "new.toml", "--task", "fold_towl"], "Did you mean 'fold_towel'"),
        (["coverage", "a.csv", "--reference", "b.csv", "--out", "out"], "b.csv"),
        (["coverage", "a.csv", "--reference", "b.csv", "--out", "out", "--fail-under", "80"], "0 to 1"),
    ],
)
def test_bad_input_gets_one_line_and_status_2_and_leaves_nothing(
    command, tmp_path, monkeypatch, arguments, named
):
    monkeypatch.chdir(tmp_path)
    result = command(*arguments)

    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert named in result.err
    assert not list(tmp_path.iterdir())


def test_reading_and_scoring_load_no_simulator_cluster_or_network(finished_run, tmp_path):
    run, reference = str(finished_run.folder), str(finished_run.folder / "stand_in")
    scoring = [run, "--reference", reference, "--out", str(tmp_path)]
    program = f"""
import sys
from foldline.cli import main
for arguments in {[["--help"], ["inspect", run], ["coverage", *scoring], ["align", *scoring]]!r}:
    try:
        main(arguments)
    except SystemExit as end:
        assert end.code == 0, arguments
print(sorted({{"taichi", "ray", "torch", "mujoco"}} & set(sys.modules)))
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert result.stdout.splitlines()[-1] == "['mujoco']"


def test_the_help_sets_the_main_path_apart(command):
    main, others = command("--help").out.split("to a dataset:")[1].split("Other commands:")
    assert re.findall(r"^  (\w+)", main, re.MULTILINE) == ["init", "replay", "generate", "export", "view"]
    assert {"teleop", "policy"} <= set(re.findall(r"^  (\w+)", others, re.MULTILINE))
