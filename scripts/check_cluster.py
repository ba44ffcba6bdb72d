"""A cluster's bad day: jobs are harmed in turn, run again, and compared with one that was left alone.

python -m scripts.check_cluster [PART]... [--seed S] [--calm RUN]

There are three Ray nodes on loopback, each in a mount namespace that hides the recipe, the rig and the run.
It needs Linux and `unshare`. The part `s3` needs SeaweedFS, as the tests do.
"""

import argparse
import json
import os
import random
import shlex
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import psutil

from foldline.cluster.session import ray_session
from foldline.datasets import open_dataset
from foldline.jobs.runs.access import open_run
from foldline.jobs.runs.run import Run
from scripts.clusters.faulty import FAULTS
from scripts.clusters.jobs import TINY, digests, finish, finished, start, survivors, until
from scripts.clusters.nodes import Node, with_own_disks
from tests.s3 import SECRET, s3_server

EPISODES = 20
RIGS = Path(__file__).parents[1] / "examples/rigs"


class Day:
    def __init__(self, folder: Path, address: str, seed: int, calm: Path | None) -> None:
        self.folder, self.address, self.random = folder, address, random.Random(seed)
        self.recipe = shutil.copytree(RIGS, folder / "rigs") / "recipe.toml"
        self.recipe.write_text(f'rig = "stick.toml"\nepisodes = {EPISODES}\n{TINY.read_text()}')
        self.nodes = [Node(hidden=[folder]) for _ in range(3)]
        self.calm = Run(calm or folder / "calm")
        if not self.calm.attempts_table.exists():
            finish(self.start(self.calm))
        self.expected = digests(self.calm)
        self.attempts = len(finished(self.calm.attempts))
        print(
            f"Undisturbed: {EPISODES} episodes of {self.attempts} attempts, on nodes without the rig's files"
        )

    def start(self, run: Run | str, *flags: object, **how: Any) -> psutil.Popen:
        return start(self.recipe, getattr(run, "folder", run), "--ray", self.address, *flags, **how)

    def check_part(self, run: Run, times: dict[Path, int]) -> None:
        """All that counts is as in the undisturbed run, and nothing that counted was lost or made again."""
        assert digests(run).items() <= self.expected.items()
        for folder in (*finished(run.attempts), *finished(run.episodes)):
            times.setdefault(folder, folder.stat().st_mtime_ns)
        assert all(folder.stat().st_mtime_ns == at for folder, at in times.items())

    def check_whole(self, run: Run) -> None:
        assert digests(run) == self.expected
        assert not list(run.folder.rglob(".partial-*"))
        assert json.loads(run.summary_file.read_text())["set_aside"] == {}

    def workers(self) -> str:
        for count in (1, 2):
            finish(start(self.recipe, (run := Run(self.folder / f"on-{count}")).folder, "--workers", count))
            self.check_whole(run)
        return "one local worker, two, and three nodes give the same episodes"

    def worker(self) -> str:
        job = self.start(run := Run(self.folder / "worker"))
        for made in (run.attempts, run.episodes):
            until(lambda made=made: len(finished(made)) > 3, job)
            self.random.choice([one for node in self.nodes for one in node.workers()]).kill()
        finish(job)
        self.check_whole(run)
        return "killed while simulating and while rendering; the job went on"

    def node(self) -> str:
        job = self.start(run := Run(self.folder / "node"))
        for made in (run.attempts, run.episodes):
            until(lambda made=made: len(finished(made)) > 3, job)
            self.nodes.remove(victim := self.random.choice([node for node in self.nodes if node.workers()]))
            victim.kill()
            self.nodes.append(Node(hidden=[self.folder]))
        said = finish(job)
        self.check_whole(run)
        gone, joined = said.count("is gone"), said.count("has joined")
        return f"two killed and replaced; the job went on, and noted {gone} gone and {joined} joined"

    def driver(self) -> str:
        run, times, caught = Run(self.folder / "driver"), {}, Counter()

        def exporting() -> set[Path]:
            return set(run.folder.glob(".partial-*dataset"))

        def kill(ready: Callable[[], object], longest_delay: float) -> None:
            job = self.start(run, "--workers", self.random.choice([1, 1, 2, 3]))
            until(ready, job)
            time.sleep(self.random.uniform(0, longest_delay))
            job.kill()
            job.communicate()
            self.check_part(run, times)
            stages = {
                "starting": not finished(run.attempts),
                "simulating": len(finished(run.attempts)) < self.attempts,
                "rendering": len(finished(run.episodes)) < EPISODES,
                "exporting": exporting(),
                "after the export" if job.returncode else "too late": True,
            }
            caught[next(stage for stage, is_so in stages.items() if is_so)] += 1

        kill(lambda: True, 3)
        for _ in range(2):
            kill(run.folder.exists, 3)
        for made, total in ((run.attempts, self.attempts), (run.episodes, EPISODES)):
            for count in sorted(self.random.sample(range(1, total - 3), 5)):
                count = min(max(count, len(finished(made)) + 1), total)
                kill(lambda made=made, count=count: len(finished(made)) >= count, 0.1)
        for number in range(7):
            before = exporting()
            if number < 4:
                kill(lambda before=before: exporting() - before, 0.3)
            else:
                was = run.dataset.exists() and run.dataset.stat().st_ctime_ns
                kill(lambda was=was: run.dataset.exists() and run.dataset.stat().st_ctime_ns != was, 0.2)
        finish(self.start(run))
        self.check_part(run, times)
        self.check_whole(run)
        return f"SIGKILL {caught.total()} times: {dict(caught)}"

    def disk(self) -> str:
        """The run is copied to a small disk that only the driver sees, and back when the driver has ended."""
        run, small, calm, stops = (
            Run(self.folder / "disk"),
            self.folder / "small",
            self.calm,
            [],
        )
        small.mkdir()
        run.folder.mkdir()
        there, back = (shlex.quote(str(path)) for path in (small, run.folder))
        moving = f'cp -a {back}/. {there}; "$@"; status=$?; rm -r {back}; cp -a {there} {back}; exit $status'
        attempts, episodes, dataset = (_pages(one) for one in (calm.attempts, calm.episodes, calm.dataset))
        for pages in (attempts // 2, attempts + episodes // 2, attempts + episodes + dataset // 2):
            prefix = [*with_own_disks({small: f"{4 * (pages + 10)}k"}), "sh", "-c", moving, "sh"]
            said = finish(self.start(Run(small), prefix=prefix), 1)
            assert "No space left on device" in said, said
            self.check_part(run, {})
            stops.append((len(finished(run.attempts)), len(finished(run.episodes))))
        finish(self.start(run))
        self.check_whole(run)
        return f"full at {stops} (attempts, episodes); exit 1 with one message each time"

    def node_disk(self) -> str:
        self.nodes.append(Node(hidden=[self.folder], disk="64k"))
        job = self.start(run := Run(self.folder / "node_disk"))
        said = job.communicate()[0]
        assert job.returncode == 0 or "has no space left" in said, said
        self.nodes.pop().kill()
        finish(self.start(run))
        self.check_whole(run)
        return f"a fourth node has a full disk; exit {job.returncode}, and nothing was set aside"

    def s3(self) -> str:
        (self.folder / "server").mkdir()
        uri, counts = "s3://bucket/run", []
        with s3_server(self.folder / "server") as server, mock.patch.dict(os.environ, server.environment):

            def new_machine() -> Path:
                os.environ["FOLDLINE_CACHE"] = tempfile.mkdtemp(dir=self.folder)
                return Path(os.environ["FOLDLINE_CACHE"])

            for pattern, count in (("attempts/[0-9]*", 10), ("episodes/[0-9]*", 10), ("attempts.csv*", 1)):
                disk, job = new_machine(), self.start(uri)
                until(lambda: len(list(disk.glob(f"runs/*/{pattern}"))) >= count, job)  # noqa: B023
                job.kill()
                job.communicate()
                new_machine()
                self.check_part(run := open_run(uri), {})
                counts.append(
                    (len(finished(run.attempts)), len(finished(run.episodes)), run.dataset.exists())
                )
            new_machine()
            assert SECRET not in finish(self.start(uri))
            new_machine()
            self.check_whole(run := open_run(uri))
            assert not any(SECRET.encode() in p.read_bytes() for p in run.folder.rglob("*") if p.is_file())
        return f"SIGKILL at {counts} (attempts, episodes, dataset), each rerun on an empty disk"

    def crashes(self) -> str:
        flags = [
            "reference.stand_in.episodes=2",
            "craft={backend='small',episodes=3,train_steps=4,resolution=32}",
        ]
        run = Run(self.folder / "crashes")
        job = self.start(
            run, "--episodes=6", *(f"--set={flag}" for flag in flags), module="scripts.clusters.faulty"
        )
        said, summary = finish(job), json.loads(run.summary_file.read_text())
        aside = sorted(index for stage, index in FAULTS if stage != "restyle")
        assert list(map(int, summary["set_aside"])) == aside, summary
        assert all(f"Attempt {index} is set aside" in said for index in aside)
        assert summary["restyled"]["dropped"]["crashed"] == 2, summary
        assert sum(e.provenance["style"] == "plain" for e in open_dataset(run.dataset).episodes) == 6
        assert all(self.expected[name] == made for name, made in digests(run).items() if "-plain" in name)
        return (
            f"6 of 6 delivered; set aside: {summary['set_aside']}; copies: {summary['restyled']['dropped']}"
        )

    def signals(self) -> str:
        run, counts = Run(self.folder / "signals"), []
        heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A shell's background jobs ignore it.
        for number, status in ((signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)):
            made = len(finished(run.attempts))
            job = start(self.recipe, run.folder, "--workers=1", preexec_fn=heed, start_new_session=True)
            until(lambda made=made: len(finished(run.attempts)) > made, job)
            family = job.children(recursive=True)
            (os.killpg if number == signal.SIGINT else os.kill)(
                job.pid, number
            )  # A terminal signals the group.
            finish(job, status)
            assert not survivors(family, 10 if number == signal.SIGKILL else 0)
            self.check_part(run, {})
            counts.append(len(family))
        return f"Ctrl-C, SIGTERM and SIGKILL left none of a local Ray's {counts} processes"


def _pages(folder: Path) -> int:
    return sum(-(-path.stat().st_size // 4096) for path in folder.rglob("*") if path.is_file())


PARTS = ("workers", "worker", "node", "driver", "disk", "node_disk", "s3", "crashes", "signals")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--calm", type=Path, help="keep the undisturbed run here, and use it if it is there")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    failed = []
    with tempfile.TemporaryDirectory() as folder, ray_session(None, 0) as ray:
        day = Day(Path(folder), ray.get_runtime_context().gcs_address, options.seed, options.calm)
        for part in options.parts or PARTS:
            try:
                print(f"{part}: {getattr(day, part)()}", flush=True)
            except AssertionError:
                failed.append(part)
                print(f"{part}: FAILED\n{traceback.format_exc()}", flush=True)
        for node in day.nodes:
            node.kill()
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
