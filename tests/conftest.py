import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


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


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep tests that share a slow fixture in one process."""
    for item in items:
        if shared_fixtures := {"solver", "finished_run"} & set(item.fixturenames):
            item.add_marker(pytest.mark.xdist_group(min(shared_fixtures)))
