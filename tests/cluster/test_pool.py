"""The pool on a real cluster: a head with no CPUs, and nodes on loopback."""

import os
import shutil
import signal
import sys
import time
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest

from foldline.cluster import actors
from foldline.cluster import pool as pools
from foldline.cluster.actors import Hooks
from foldline.cluster.pool import TRIES, Crash, Pool
from foldline.cluster.session import ray_session
from foldline.errors import BadInput, FellShort
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.resolve import resolve
from foldline.jobs.runs.run import Run
from scripts.clusters.jobs import TINY, digests, finish, finished, start, until
from scripts.clusters.nodes import Node, can_mount

pytestmark = [pytest.mark.xdist_group("ray"), pytest.mark.slow]


def work(tally, *fates):
    """Each try meets the next fate, and the one after the last ends well."""
    import ray

    with Path(tally).open("a") as file:
        file.write("x")
    fate = dict(enumerate(fates, 1)).get(Path(tally).stat().st_size)
    if isinstance(fate, Exception):
        raise fate
    if fate == "node dies":
        os.kill(os.getppid(), signal.SIGKILL)
    if fate == "hangs":
        time.sleep(3600)
    if fate:
        os._exit(1)
    return ray.get_runtime_context().get_node_id(), ray.get_gpu_ids()


def sees(path):
    return path.exists()


def identify(job):
    return id(job), job.recipe.seed


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A head with no CPUs, and a `node` that cannot see the folder `private` where that can be arranged."""
    private = tmp_path_factory.mktemp("private")

    def new_node():
        return Node(cpus=2, gpus=1, hidden=[private] if can_mount() else [])

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_health_check_period_ms", "500")
        patch.setenv("RAY_health_check_initial_delay_ms", "500")
        with ray_session(None, 0) as ray:
            ray.cloudpickle.register_pickle_by_value(
                sys.modules[__name__]
            )  # Workers cannot import the tests.
            patch.setattr(pools, "ray_session", lambda *_: nullcontext(ray))
            address = ray.get_runtime_context().gcs_address
            cluster = SimpleNamespace(address=address, private=private, new_node=new_node, node=new_node())
            yield cluster
            cluster.node.kill()


@pytest.fixture
def notes():
    return []


@pytest.fixture
def pool(cluster, notes):
    with Pool(None, None, note=notes.append) as pool:
        yield pool


def tries(tally):
    return len(tally.read_text())


def test_a_call_whose_worker_dies_is_run_again_and_others_are_not(pool, cluster, tmp_path):
    pool.submit(7, work, tmp_path / "dies", "dies")
    pool.submit(8, work, tmp_path / "lives")
    assert pool.full

    assert dict([pool.take(), pool.take()]) == dict.fromkeys((7, 8), (cluster.node.id, []))
    assert [tries(tmp_path / name) for name in ("dies", "lives")] == [2, 1]


def test_a_call_that_fails_dies_and_hangs_comes_back_as_a_crash_with_its_last_cause(cluster, tmp_path):
    with Pool(None, None, timeout=4) as pool:
        pool.submit(1, work, tmp_path / "tally", "hangs", "dies", ZeroDivisionError("no\nluck"))
        assert pool.take() == (1, Crash(error="ZeroDivisionError: no luck"))
    assert tries(tmp_path / "tally") == TRIES


def test_bad_input_is_raised_as_it_is_and_a_full_disk_is_never_the_calls_fault(pool, tmp_path):
    pool.submit(1, work, tmp_path / "bad", BadInput("Mend it."))
    with pytest.raises(BadInput, match=r"^Mend it\.$"):
        pool.take()
    pool.submit(2, work, tmp_path / "full", *[OSError(28, "No space left on device")] * TRIES)
    with pytest.raises(FellShort, match="has no space left"):
        pool.take()


def test_workers_share_a_gpu_and_a_call_that_fails_there_goes_to_the_cpu(pool, notes, tmp_path):
    pool.share("cuda", pool.count("GPU"), 2)
    shared = dict(pool.each(work, [(key, (tmp_path / str(key),)) for key in range(2)]))
    failed = [list(pool.each(work, [(0, (tmp_path / f"failing {k}", "dies"))])) for k in range(2)]
    ((_, after),) = pool.each(work, [(0, (tmp_path / "after",))])

    assert [len(gpus) for _, gpus in shared.values()] == [1, 1]
    assert [gpus for ((_, (_, gpus)),) in failed] == [[], []] and after[1] == []
    assert sum("failed on cuda" in note for note in notes) == 1


@pytest.mark.parametrize(("untried", "each", "sharing"), [(0, 1, 1), (1, 2, 0)])
def test_only_so_many_workers_share_a_gpu_and_none_while_one_is_untried(
    pool, tmp_path, untried, each, sharing
):
    pool.share("cuda", pool.count("GPU") - untried, each)
    ended = dict(pool.each(work, [(key, (tmp_path / str(key),)) for key in range(2)]))
    assert sum(len(gpus) for _, gpus in ended.values()) == sharing


class Tally:
    count = 0

    def add(self, count):
        import ray

        if count < 0:
            raise ValueError("too few")
        self.count += count
        return self.count, len(ray.get_gpu_ids())

    def close(self):
        return {"solver": self.count}


def add_to(service, count):
    try:
        return service.call("add", count).result(60)
    except RuntimeError as error:
        return str(error)


def test_a_service_has_a_gpu_and_a_core_and_workers_hear_why_it_fails(pool):
    service = pool.serve(Tally, "cuda")
    assert pool.size == 1
    said = dict(pool.each(add_to, [(key, (service, count)) for key, count in enumerate([2, -1, 3])]))
    pool.dismiss(service)

    assert said == {0: (2, 1), 1: "too few", 2: (5, 1)}
    assert (pool.size, pool.cpu_seconds["solver"]) == (2, 5)
    assert "its worker died" in next(pool.each(add_to, [(0, (service, 1))]))[1]


def test_work_is_drawn_only_as_it_is_needed_and_a_job_is_sent_once(pool):
    first, second = (resolve(Recipe(task="fold_towel", seed=seed), None)[0] for seed in (1, 2))
    drawn, results = [], []

    def calls():
        for key, job in enumerate([first] * 4 + [second]):
            drawn.append(key)
            yield key, (job,)

    pool.use("cpu", most=1)
    for key, result in pool.each(identify, calls()):
        assert len(drawn) <= key + 2
        results.append(result)
    assert [seed for _, seed in results] == [1, 1, 1, 1, 2]
    assert len(set(results[:4])) == 1


def test_workers_that_cannot_start_stop_the_job_with_the_cause(cluster, monkeypatch):
    def broken():
        raise ImportError("no such library")

    monkeypatch.setattr(actors, "_STARTS", 1)
    with (
        Pool(None, None, Hooks(start=broken)) as pool,
        pytest.raises(FellShort, match=r"No worker .*no such library"),
    ):
        list(pool.each(work, [(0, ())]))


def test_a_node_that_dies_costs_a_call_none_of_its_tries_and_one_that_joins_is_used(
    pool, cluster, notes, tmp_path
):
    pool.use("cuda")
    # Had the node's death counted, the two errors after it would have been the call's last tries.
    pool.submit(0, work, tmp_path / "tally", "node dies", *[RuntimeError()] * (TRIES - 1))
    dying = cluster.node

    def replace_it(text):
        notes.append(text)
        if "is gone" in text:
            dying.kill()
            cluster.node = cluster.new_node()

    pool._nodes._note = replace_it
    assert pool.take()[1][0] == cluster.node.id != dying.id
    assert pool.count("CPU") == 2
    assert [note.partition(") ")[2] for note in notes if "node" in note] == [
        "is gone. The cluster has 0 CPUs.",
        "has joined. The cluster has 2 CPUs.",
    ]


def test_a_job_with_its_own_rig_needs_no_shared_disk_and_outlives_its_worker_and_its_driver(pool, cluster):
    if not can_mount():
        pytest.skip("needs unshare, to hide the driver's files from a node")
    recipe = (
        shutil.copytree(Path(__file__).parents[2] / "examples/rigs", cluster.private / "rigs") / "job.toml"
    )
    recipe.write_text(f'rig = "stick.toml"\nepisodes = 4\n{TINY.read_text()}')
    assert dict(pool.each(sees, [(0, (recipe,))])) == {0: False}
    pool.retire()
    calm, harmed = Run(cluster.private / "calm"), Run(cluster.private / "harmed")
    flags = "--ray", cluster.address, "--workers", 1
    finish(start(recipe, calm.folder, *flags))
    expected = digests(calm)

    job = start(recipe, harmed.folder, *flags)
    until(lambda: finished(harmed.attempts), job)
    for worker in cluster.node.workers():
        worker.kill()
    until(lambda: finished(harmed.episodes), job)
    job.kill()
    job.communicate()
    assert digests(harmed).items() < expected.items()
    made = harmed.episode(0, "plain").stat().st_mtime_ns

    finish(start(recipe, harmed.folder, *flags))
    assert digests(harmed) == expected
    assert harmed.episode(0, "plain").stat().st_mtime_ns == made


def test_local_is_not_an_address():
    with pytest.raises(BadInput, match="Leave it out"), ray_session("local", 1):
        pass
