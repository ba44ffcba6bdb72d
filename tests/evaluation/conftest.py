from types import SimpleNamespace

import pytest

from foldline.jobs.attempts import workers
from tests.commands import foldline
from tests.jobs.restyling_doubles import InlinePool

QUICK = ("examples/evidence_rope.toml", "--quick", "--rollouts", 1, "--steps", 60, "--seed", 3)


@pytest.fixture(scope="session")
def evaluated(tmp_path_factory):
    """A quick evaluation, through the real command and its workers. Copy it before changing it."""
    folder = tmp_path_factory.mktemp("evaluated") / "out"
    result = foldline("evaluate", *QUICK, "--out", folder, "--workers", 1)
    assert result.returncode == 0, result.stderr
    return SimpleNamespace(folder=folder, result=result, arguments=QUICK)


@pytest.fixture
def pool(monkeypatch):
    """Do an evaluation's calls in this process, and keep a list of them."""
    made = InlinePool()
    monkeypatch.setattr(workers, "Pool", lambda *arguments, **options: made)
    return made
