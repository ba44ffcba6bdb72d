"""The built package, away from the checkout. `scripts/check_install.py` installs it and runs the main job."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

from tests.commands import foldline

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"])
    zipfile.ZipFile(wheel).extractall(folder / "site")
    return folder / "site"


def _files(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path.relative_to(folder) for path in found}


def test_it_holds_one_package_with_the_examples_and_the_licence(unpacked):
    examples = {"examples" / path for path in _files(ROOT / "examples")}
    assert _files(unpacked / "foldline") == _files(ROOT / "foldline") | examples
    [record] = set(unpacked.iterdir()) - {unpacked / "foldline"}
    assert "Apache License" in (record / "licenses/LICENSE").read_text()


def test_its_examples_are_copied_from_inside_it(unpacked, tmp_path):
    away = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(unpacked)}}
    code = "from foldline.jobs.examples import examples_folder; print(examples_folder())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True, **away).startswith(str(unpacked))
    assert foldline("examples", **away).returncode == 0
    assert _files(tmp_path / "examples") == _files(ROOT / "examples")


def test_copying_the_examples_again_keeps_an_edit_and_restores_what_is_missing(command, tmp_path):
    command("examples", "--out", tmp_path)
    (tmp_path / "demo.toml").write_text("mine")
    (tmp_path / "varied.toml").unlink()
    result = command("examples", "--out", tmp_path)

    assert (result.status, result.err.count("Kept"), (tmp_path / "demo.toml").read_text()) == (0, 1, "mine")
    assert (tmp_path / "varied.toml").read_bytes() == (ROOT / "examples/varied.toml").read_bytes()
    assert command("examples", "--out", tmp_path / "demo.toml").status == 2
