import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from tests.commands import foldline, traced
from tests.jobs.released import released  # noqa: F401
from tests.s3 import s3, s3_service  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _descriptor_cache(tmp_path_factory):
    """Keep the tests' descriptors out of the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FOLDLINE_DESCRIPTOR_CACHE", str(tmp_path_factory.mktemp("descriptors")))
        yield


@pytest.fixture(scope="session")
def shared():
    """Look up third-party recordings and robot models, which are not distributed with the project."""
    root = os.environ.get("FOLDLINE_TEST_DATA")
    if not root:
        pytest.skip("needs third-party data: set FOLDLINE_TEST_DATA (see docs/development.md)")

    def find(relative):
        path = Path(root, relative).resolve()
        assert path.exists(), f"FOLDLINE_TEST_DATA is set, but {path} is missing"
        return path

    return find


@pytest.fixture(scope="session")
def lerobot_python():
    """The interpreter of an environment that has LeRobot, whose pins conflict with ours."""
    python = os.environ.get("FOLDLINE_LEROBOT_PYTHON")
    if not python:
        pytest.skip("needs LeRobot: set FOLDLINE_LEROBOT_PYTHON (see docs/development.md)")
    return python


@pytest.fixture(scope="session")
def solver():
    """One for all the tests, because each solver compiles its own kernels. Most tests use only world 0."""
    from foldline.sim1.mpm.solver import shared_solver

    return shared_solver(1024, 2)


@pytest.fixture
def bench(solver):
    from scripts.physics.bench import Bench

    return Bench(solver)


@pytest.fixture
def no_camera_fitted(monkeypatch):
    """`init` at once finds no camera, and so guesses the set-up from the grasps."""
    from foldline.real2sim.twin.fit import SetupFit

    monkeypatch.setattr("foldline.jobs.twin_fit.fit_setup", lambda *_: SetupFit())


# This exports 400 frames. lerobot_accepts.py estimates colour statistics from 200 runs of frames, which it
# weighs alike, so the estimate is biased unless they are all of one length.
TINY_RECIPE = """
task = "fold_towel"
episodes = 7
fps = 10
reference.stand_in.episodes = 8
cameras.cam_high = { height = 48, width = 64 }
cloth.vertices = 13
motion.duration = 5
craft = { episodes = 1, train_steps = 4, resolution = 32 }
export = { depth = true, masks = true, vertices = true }
"""


@pytest.fixture(scope="session")
def finished_run(tmp_path_factory):
    """A tiny run through every stage. It is traced where that is possible. Copy it before changing it."""
    folder = tmp_path_factory.mktemp("finished")
    recipe, log = folder / "tiny.toml", folder / "network.log"
    recipe.write_text(TINY_RECIPE)
    result = foldline("generate", recipe, "--out", folder / "run", "--workers", 2, prefix=traced(log))
    assert result.returncode == 0, result.stderr
    return SimpleNamespace(folder=folder / "run", recipe=recipe, result=result, network_log=log)


@pytest.fixture
def command(capsys):
    """Run `foldline` in this process."""
    from foldline.cli import main

    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        return SimpleNamespace(status=ended.value.code, out=out, err=err)

    return run


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep tests that share slow work in one process, and begin with the longest groups.

    Each process compiles each size of solver for itself, so files that simulate mark themselves `solver`.
    A test that needs a whole run, a bucket or LeRobot is `slow`.
    """
    for item in items:
        if {"finished_run", "s3_service", "lerobot_python"} & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)
        if not item.get_closest_marker("xdist_group"):
            fixtures = {"solver", "finished_run", "s3_service"} & set(item.fixturenames)
            item.add_marker(pytest.mark.xdist_group(min(fixtures, default=item.nodeid.partition("::")[0])))
    groups = {item: item.get_closest_marker("xdist_group").args[0] for item in items}
    items.sort(key=lambda item: (groups[item] != "solver", groups[item].endswith(".py")))
