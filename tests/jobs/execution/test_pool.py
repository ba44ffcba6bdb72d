import os
from pathlib import Path

import pytest

from foldline.errors import BadInput
from foldline.jobs.execution import pool as pools
from foldline.jobs.execution.cluster import ray_session
from foldline.jobs.execution.pool import TRIES, Crash, Pool
from tests.commands import foldline

pytestmark = pytest.mark.xdist_group("ray")


def flaky_worker():
    class Flaky:  # Local, so that Ray sends the class itself.
        def work(self, tally, deaths):
            with Path(tally).open("a") as file:
                file.write("x")
            if Path(tally).stat().st_size <= deaths:
                os._exit(1)
            return {"done": b""}

        def fail(self, error):
            raise error

        def close(self):
            pass

    return Flaky


@pytest.fixture(scope="module")
def pool():
    with pytest.MonkeyPatch.context() as patch, Pool(2, None, flaky_worker()) as pool:
        patch.setattr(pools, "_BACK_OFF", 0.0)
        yield pool


def test_a_call_whose_worker_dies_is_run_again_and_others_are_not(pool, tmp_path):
    pool.submit(7, "work", tmp_path / "dies", TRIES - 1)
    pool.submit(8, "work", tmp_path / "lives", 0)
    assert pool.full

    assert dict([pool.take(), pool.take()]) == {7: {"done": b""}, 8: {"done": b""}}
    assert [len((tmp_path / name).read_text()) for name in ("dies", "lives")] == [TRIES, 1]


def test_a_call_that_always_fails_comes_back_as_a_crash_with_its_cause(pool):
    pool.submit(1, "fail", ZeroDivisionError("no\nluck"))
    assert pool.take() == (1, Crash(error="ZeroDivisionError: no luck"))


def test_bad_input_in_a_worker_is_raised_as_it_is(pool):
    pool.submit(1, "fail", BadInput("Mend it."))
    with pytest.raises(BadInput, match=r"^Mend it\.$"):
        pool.take()


def test_a_job_joins_a_running_cluster(pool, tmp_path):
    pool.submit(0, "work", tmp_path / "tally", 0)  # The pool's cluster is the one that is joined.
    pool.take()
    import ray

    for actor in pool._idle:
        ray.kill(actor.handle)
    pool._idle.clear()
    recipe = tmp_path / "recipe.toml"
    recipe.write_text(
        'task = "fold_towel"\nepisodes = 1\nfps = 10\ncameras = {}\ncloth.vertices = 13\n'
        'motion.duration = 4.5\ncraft.backend = "none"\nreference.stand_in.episodes = 0\n'
    )
    before = len(ray._private.state.actors())
    address = ray.get_runtime_context().gcs_address
    result = foldline("generate", recipe, "--out", tmp_path / "run", "--ray", address)

    assert result.returncode == 0, result.stderr
    assert (tmp_path / "run/dataset/meta/info.json").exists()
    assert len(ray._private.state.actors()) > before


def test_local_is_not_an_address():
    with pytest.raises(BadInput, match="Leave it out"), ray_session("local", 1):
        pass
