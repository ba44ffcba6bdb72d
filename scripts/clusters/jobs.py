"""Starting `foldline generate` as a user does, and telling what it has left in a run."""

import hashlib
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import psutil

from foldline.datasets import Episode, load_episode, open_dataset
from foldline.jobs.runs.attempt import load_attempt, load_rollout
from foldline.jobs.runs.run import Run

TINY = Path(__file__).with_name("tiny.toml")


def start(
    recipe: Path,
    out: Path | str,
    *flags: object,
    prefix: Sequence[str] = (),
    module: str = "foldline",
    **how: Any,
) -> psutil.Popen:
    """What it says on stdout and stderr is read with `communicate`."""
    command = [*prefix, sys.executable, "-m", module, "generate", recipe, "--out", out, *flags]
    return psutil.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **how
    )


def finish(job: psutil.Popen, status: int = 0) -> str:
    """Wait for it to end so, with no traceback, and give what it said."""
    said = job.communicate(timeout=1800)[0]
    assert job.returncode == status and "Traceback" not in said, f"exit {job.returncode}: {said}"
    return said


def until(condition: Callable[[], object], job: psutil.Popen) -> None:
    """Wait for something that the job should bring about."""
    while not condition():
        assert job.poll() is None or condition(), f"it ended first: {job.communicate()[0]}"
        time.sleep(0.005)


def survivors(processes: Sequence[psutil.Process], seconds: float) -> list[psutil.Process]:
    """Those that are still running after so long."""

    def runs(process: psutil.Process) -> bool:
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + seconds
    while (left := list(filter(runs, processes))) and time.monotonic() < deadline:
        time.sleep(0.05)
    return left


def finished(folder: Path) -> list[Path]:
    """The attempts or episodes in it that have their proper names."""
    return sorted(folder.glob("[0-9]*"))


def digests(run: Run) -> dict[str, str]:
    """A hash of all that counts in a run, from its numbers and decoded pictures. Damage raises an error."""
    found = {}
    for folder in finished(run.attempts):
        attempt = load_attempt(folder)
        rollout = None if attempt.error else load_rollout(folder)
        arrays = (rollout.state, rollout.action, rollout.vertices) if rollout else ()
        found[f"attempts/{folder.name}"] = _hash(attempt.model_dump_json(), *arrays)
    for folder in finished(run.episodes):
        if "dropped" not in folder.name:
            found[f"episodes/{folder.name}"] = _episode_hash(load_episode(folder))
    if run.dataset.exists():
        found["dataset"] = _hash(*map(_episode_hash, open_dataset(run.dataset).episodes))
    return found


def _episode_hash(episode: Episode) -> str:
    pictures = (video.read() for video in episode.videos.values())
    return _hash(episode.task, episode.group, episode.state, episode.action, *pictures)


def _hash(*parts: object) -> str:
    data = (part.tobytes() if hasattr(part, "tobytes") else str(part).encode() for part in parts)
    return hashlib.sha256(b"".join(data)).hexdigest()
