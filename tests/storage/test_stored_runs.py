"""Runs on S3, and on a filesystem whose writes are not whole. Each `machine()` has an empty disk."""

import itertools
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
from pyarrow import fs

from foldline.errors import BadInput, FellShort
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.runs.access import open_run, run_at
from foldline.jobs.runs.run import Run
from foldline.storage import atomic, lease, manifest, transfer
from foldline.storage.bucket import Bucket
from foldline.storage.mirror import Mirror
from foldline.storage.packing import unpack
from foldline.storage.publish import publishing
from tests.folders import contents
from tests.s3 import SECRET

RECIPE = Recipe(task="fold_towel")
ATTEMPT = {"attempt.json": b"{}", "states.npz": b"states"}
EPISODE = {"camera-0.mp4": b"video", "episode.json": b"{}", "gate.json": b"{}", "motion.npz": b"motion"}


@pytest.fixture(params=["s3", "files"])
def place(request, tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "LIFETIME", 4.0)
    filesystem, root, machines = fs.LocalFileSystem(), str(tmp_path / "store"), itertools.count()
    if request.param == "s3":
        s3 = request.getfixturevalue("s3")
        filesystem, root = s3.filesystem, s3.path

    def machine(kind=Bucket):
        folder = tmp_path / f"machine-{next(machines)}" / "copy"
        return Run(folder, Mirror(kind(filesystem, root, "the://run"), folder))

    def stored():
        entries = filesystem.get_file_info(fs.FileSelector(root, recursive=True, allow_not_found=True))
        paths = [entry.path for entry in entries if entry.is_file]
        return {path.removeprefix(f"{root}/"): filesystem.open_input_stream(path).read() for path in paths}

    return SimpleNamespace(machine=machine, stored=stored, bucket=Bucket(filesystem, root, "the://run"))


def export(run, text, videos):
    atomic.remove(run.dataset)
    unpack({f"{number}.mp4": text for number in range(videos)}, run.dataset / "videos")
    unpack({"info.json": text}, run.dataset / "meta")
    run.store.sync()


def work(run):
    with run.held_for(RECIPE):
        run.store.keep(unpack(ATTEMPT, run.attempt(0)))
        run.store.keep(unpack(EPISODE, run.episode(0, "restyled")), after=run.attempt(0))
        export(run, b"first", 2)
        export(run, b"second", 1)
        run.finish()


def refused(run, message, recipe=RECIPE):
    with pytest.raises(BadInput, match=f"^the://run: .*{message}"), run.held_for(recipe):
        pytest.fail("it was claimed")


def test_the_store_holds_the_run_folder_and_another_machine_gets_it_back(place):
    work(first := place.machine())
    made = {name: data for name, data in contents(first.folder).items() if name != ".lock"}
    (second := place.machine()).store.fetch()

    assert place.stored() == made == contents(second.folder)
    assert contents(second.dataset) == {"videos/0.mp4": b"second", "meta/info.json": b"second"}


def test_a_job_cut_off_after_any_write_leaves_nothing_half_written_that_counts(place):
    datasets = [
        {},
        *(
            {"meta/info.json": t} | {f"videos/{n}.mp4": t for n in range(c)}
            for t, c in ((b"first", 2), (b"second", 1))
        ),
    ]
    seen, one_at_a_time = set(), threading.Lock()

    class Watched(Bucket):
        """After each write, another machine looks at what a kill would have left."""

        def put(self, name, source):
            self.look(super().put, name, source)

        def delete(self, name):
            self.look(super().delete, name)

        def look(self, write, *arguments):
            with one_at_a_time:
                write(*arguments)
                (run := place.machine()).store.fetch()
            found = [contents(one) for one in (run.attempt(0), run.episode(0, "restyled"), run.dataset)]
            assert found[:2] in ([{}, {}], [ATTEMPT, {}], [ATTEMPT, EPISODE])
            seen.add((bool(found[0]), bool(found[1]), datasets.index(found[2])))

    work(place.machine(Watched))
    assert seen == {(0, 0, 0), (1, 0, 0), (1, 1, 0), (1, 1, 1), (1, 1, 2)}


def test_a_resumed_job_goes_by_the_store_and_not_by_its_own_disk(place):
    work(run := place.machine())
    unpack(ATTEMPT, run.attempt(1))
    place.bucket.put("attempts/000000/states.npz", b"made again elsewhere")
    place.bucket.put("attempts/000002/states.npz", b"half of an attempt")

    with run.held_for(RECIPE):
        assert contents(run.attempts) == {
            "000000/attempt.json": b"{}",
            "000000/states.npz": b"made again elsewhere",
        }
    assert "attempts/000002/states.npz" not in place.stored()
    assert "dataset/meta/info.json" in place.stored()


def test_what_this_machine_sent_is_not_fetched_again(place):
    fetched = []

    class Counting(Bucket):
        def get(self, name, target):
            fetched.append(name)
            super().get(name, target)

    work(run := place.machine(Counting))
    run.store.fetch()
    assert set(fetched) == {"run.json", "recipe.toml", manifest.FILE}


def test_a_second_job_a_changed_recipe_and_other_contents_are_refused_with_nothing_overwritten(place):
    place.bucket.put("thesis/chapter.tex", b"years of work")
    refused(place.machine(), "something other than a run")
    assert place.stored() == {"thesis/chapter.tex": b"years of work"}

    place.bucket.delete("thesis/chapter.tex")
    with suppress(OSError):
        place.bucket._filesystem.delete_dir(f"{place.bucket._root}/thesis")
    work(first := place.machine())
    before = place.stored()
    refused(place.machine(), "seed was 0", Recipe(task="fold_towel", seed=1))
    assert place.stored() == before
    with first.held_for(RECIPE):
        before = place.stored()
        refused(place.machine(), "another job", Recipe(task="fold_towel", episodes=7))
        refused(Run(first.folder, Mirror(place.bucket, first.folder)), "another job")
        assert place.stored() == before


def test_of_jobs_that_start_together_exactly_one_wins(place):
    start, ended = threading.Barrier(4), threading.Barrier(4)

    def race(run):
        start.wait()
        try:
            with run.held_for(RECIPE):
                ended.wait(60)
                return "won"
        except BadInput as error:
            ended.wait(60)
            return str(error).split(": ")[1][:11]

    with ThreadPoolExecutor(4) as threads:
        results = sorted(threads.map(race, [place.machine() for _ in range(4)]))
    assert results == ["another job"] * 3 + ["won"]


def test_a_silent_jobs_claim_lapses_and_that_job_then_writes_nothing(place, monkeypatch):
    sleeper, successor = place.machine(), place.machine()
    with monkeypatch.context() as patch, pytest.raises(FellShort, match="another took the run over"):
        patch.setattr(lease.Lease, "_keep_alive", lambda self, ended: None)
        with sleeper.held_for(RECIPE):
            with successor.held_for(RECIPE.model_copy(update={"episodes": 7})):
                pass
            sleeper.store.keep(unpack(ATTEMPT, sleeper.attempt(0)))

    assert sorted(place.stored()) == [manifest.FILE, "recipe.toml", "run.json"]
    assert json.loads(place.stored()["run.json"])["recipe"]["episodes"] == 7


def test_a_store_that_fails_for_a_moment_is_outlasted_and_one_that_stays_down_stops_the_job(
    place, monkeypatch
):
    monkeypatch.setattr(transfer, "PAUSES", (0, 0))
    failures = [2]

    class Failing(Bucket):
        def put(self, name, source):
            if name.endswith("states.npz") and failures[0]:
                failures[0] -= 1
                raise BadInput("Slow down.")
            super().put(name, source)

    work(run := place.machine(Failing))
    failures[0] = 3
    with pytest.raises(FellShort, match="run the same command"), run.held_for(RECIPE):
        run.store.keep(unpack(ATTEMPT, run.attempt(1)))
    assert [name for name in place.stored() if name.endswith("attempt.json")] == [
        "attempts/000000/attempt.json"
    ]


def test_a_slow_store_holds_the_job_back():
    go, added = threading.Event(), []

    def add_many():
        with transfer.Transfers() as queue:
            for key in range(3 * transfer.MOST_WAITING):
                queue.add(key, go.wait)
                added.append(key)

    (job := threading.Thread(target=add_many)).start()
    while len(added) < transfer.MOST_WAITING:
        time.sleep(0.01)
    job.join(0.3)
    held_at = len(added)
    go.set()
    job.join()
    assert (held_at, len(added)) == (transfer.MOST_WAITING, 3 * transfer.MOST_WAITING)


def test_a_run_opens_by_its_path_its_uri_or_its_datasets(s3, tmp_path, monkeypatch):
    work(run_at(s3.uri))
    work(run_at(tmp_path / "a run"))
    monkeypatch.setenv("FOLDLINE_CACHE", str(tmp_path / "empty"))

    partly = open_run(f"{s3.uri}/dataset/", ["dataset"])
    assert (partly.name, partly.dataset.exists(), partly.attempts.exists()) == (s3.uri, True, False)
    for source in (s3.uri, tmp_path / "a run", tmp_path / "a run/dataset", (tmp_path / "a run").as_uri()):
        assert contents(open_run(source).attempt(0)) == ATTEMPT
    assert run_at(Path(s3.uri)).name == s3.uri
    assert [open_run(source) for source in (f"{s3.uri}/attempts", tmp_path, "", "owner/name")] == [None] * 4


def test_wrong_credentials_get_one_message_without_the_secret(s3, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET + "!")
    with pytest.raises(BadInput, match=f"^{s3.uri}: .*Check the credentials") as denied:
        work(run_at(s3.uri))
    assert SECRET not in str(denied.value)


def test_a_published_folder_replaces_only_its_own_untouched_files(s3):
    bucket = Bucket(s3.filesystem, s3.path, "")

    def publish(own, **files):
        with publishing(s3.uri, own) as out:
            unpack(files, out / "meta")
            manifest.record(out)
        return sorted(set(bucket.files("")) - {manifest.FILE})

    assert publish("meta/a", a=b"1", b=b"2") == ["meta/a", "meta/b"]
    assert publish("meta/a", a=b"3") == ["meta/a"]
    with pytest.raises(BadInput, match="holds something else"):
        publish("meta/b", b=b"4")
    for name in ("LICENSE", "meta/a"):
        bucket.put(name, b"4")
        with pytest.raises(BadInput, match=f"would lose.*: {name}\\."):
            publish("meta/a", a=b"5")
        assert bucket.read(name) == b"4"
        bucket.delete(name)


def test_what_a_user_stores_in_a_run_outlasts_a_job_and_one_that_is_cut_off(place):
    class CutOff(Bucket):
        def put(self, name, source):
            if name == "report/index.html":
                raise KeyboardInterrupt
            super().put(name, source)

    def report(run, text):
        with run.held_for(RECIPE):
            place.bucket.put(f"report/during {text}.txt", b"mine")
            manifest.write_text(run.report / "index.html", text)

    work(place.machine())
    mine = ["report/notes.txt", "report/.git/HEAD", "dataset/.gitattributes", "episodes/best/list.txt"]
    report(place.machine(), "first")
    for name in mine:
        place.bucket.put(name, b"mine")
    with pytest.raises(KeyboardInterrupt):
        report(place.machine(CutOff), "second")
    report(run := place.machine(), "third")
    with run.held_for(RECIPE):
        export(run, b"third", 1)

    mine += [f"report/during {text}.txt" for text in ("first", "second", "third")]
    assert {name for name, data in place.stored().items() if data == b"mine"} == set(mine)
    assert place.stored()["report/index.html"] == b"third"
    place.bucket.put("report/index.html", b"THIRD and edited")
    with pytest.raises(BadInput, match=r"the://run/report: .*would lose.*index\.html"):
        report(place.machine(), "fourth")
