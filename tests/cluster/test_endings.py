"""Jobs that are ended from outside, or by their disk."""

import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from pyarrow import fs

from foldline.datasets import open_dataset
from foldline.jobs.runs.access import open_run
from foldline.jobs.runs.run import Run
from scripts.clusters.jobs import digests, finish, start, survivors, until
from scripts.clusters.nodes import can_mount, with_own_disks
from tests.jobs.restyling_doubles import inline  # noqa: F401
from tests.s3 import SECRET

STORED = Path(__file__).parents[1] / "jobs/format_1_run.tar.xz"
BUSY_JOB = """
import os, pathlib, sys, tempfile
from foldline.cli.terminal import interruptible
from foldline.cluster.session import ray_session

def spin(flag):
    pathlib.Path(flag + ".new").write_text(tempfile.mkdtemp())
    os.rename(flag + ".new", flag)
    sum(range(10**15))  # It never lets go of the interpreter, as a stuck kernel would not.

try:
    with interruptible(""), ray_session(None, 1) as ray:
        ray.get(ray.remote(spin).remote(sys.argv[1]))
except Exception as ended:
    sys.exit(ended.exit_code)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="processes are found through /proc")
@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_a_driver_that_is_ended_leaves_no_process_and_no_scratch(tmp_path, number, status):
    flag, command = tmp_path / "flag", [sys.executable, "-c", BUSY_JOB, str(tmp_path / "flag")]
    job = psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    until(flag.exists, job)
    family = job.children(recursive=True)
    job.send_signal(number)
    finish(job, status)

    assert len(family) >= 3 and not survivors(family, 30)
    assert not Path(flag.read_text()).exists()


def test_a_disk_that_fills_in_the_export_gets_one_message_and_loses_nothing(tmp_path, command):
    if not can_mount():
        pytest.skip("needs unshare, to mount a small disk")
    shutil.unpack_archive(STORED, (run := Run(tmp_path / "run")).folder, filter="data")
    before, recipe, small = digests(run), shutil.copy(run.recipe_file, tmp_path), tmp_path / "small"
    small.mkdir()
    pages = sum(-(-path.stat().st_size // 4096) for path in run.folder.rglob("*") if path.is_file())
    there, back = shlex.quote(str(small)), shlex.quote(str(run.folder))
    moving = f'cp -a {back}/. {there}; "$@"; status=$?; rm -r {back}; cp -a {there} {back}; exit $status'
    prefix = [*with_own_disks({small: f"{4 * (pages + 8)}k"}), "sh", "-c", moving, "sh"]

    assert "No space left on device" in finish(start(recipe, small, prefix=prefix), 1)
    assert digests(run) == before
    assert not list(run.folder.rglob(".partial-*"))
    assert command("generate", recipe, "--out", run.folder).status == 0
    assert digests(run) == before


def test_a_run_on_s3_is_extended_from_an_empty_disk_and_refuses_another_recipe(
    tmp_path,
    s3,
    command,
    inline,  # noqa: F811
    monkeypatch,
):
    shutil.unpack_archive(STORED, (stored := Run(tmp_path / "run")).folder, filter="data")
    fs.copy_files(str(stored.folder), s3.path, destination_filesystem=s3.filesystem)
    arguments = "generate", stored.recipe_file, "--out", s3.uri
    refused = command(*arguments, "--seed", 1)
    assert (refused.status, f"{s3.uri}: this run was started with another recipe" in refused.err) == (2, True)

    result = command(*arguments, "--episodes", 3)
    assert (result.status, f"Dataset  {s3.uri}/dataset" in result.out) == (0, True), result.err
    assert [call[0] for call in inline.calls] == ["simulate", "render"]
    monkeypatch.setenv("FOLDLINE_CACHE", str(tmp_path / "another machine"))
    before, after = digests(stored), digests(run := open_run(s3.uri))
    assert dict(before.items() - after.items()).keys() == {"dataset"}
    assert len(open_dataset(run.dataset).episodes) == 3
    assert not any(SECRET.encode() in path.read_bytes() for path in run.folder.rglob("*") if path.is_file())
