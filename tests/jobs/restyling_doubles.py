"""A pool without Ray, and a back end whose faults a test chooses."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

from foldline.craft import backends
from foldline.craft.backend import Backend, Painting
from foldline.jobs.execution.pool import Pool
from foldline.jobs.execution.worker import Worker


class InlinePool(Pool):
    """One worker, in this process."""

    busy = property(lambda self: len(self.ended))
    full = property(lambda self: self.busy > 0)

    def __init__(self, workers=None, address=None, gpus=0, worker=Worker):
        super().__init__(workers, address)
        self.worker, self.ended, self.gpus, self.calls, self.using = worker(), [], gpus, [], ("cpu", None)

    def count(self, resource):
        return self.gpus if resource == "GPU" else 1

    def use(self, device, most=None):
        self.using = device, most

    def submit(self, key, method, *arguments):
        self.calls.append((method, *self.using))
        self.ended.append((key, getattr(self.worker, method)(*arguments)))

    def take(self):
        return self.ended.pop()


class Scripted(Backend):
    """Tints each clip by its seed. `script` says what else happens to each call in turn."""

    card = "scripted.txt"
    needs_video = False
    log = None

    def prepare(self, lesson, out, progress):
        out.mkdir(parents=True)
        (out / self.card).write_text(" ".join(episode.name for episode in lesson.episodes))
        return []

    def load(self, model):
        self.log.loads += 1
        return self.paint

    def paint(self, clips, brief):
        fault = self.log.script.pop(0) if self.log.script else None
        if fault == "interrupt":
            raise KeyboardInterrupt
        tint = np.random.default_rng(brief.seed).uniform(0.6, 0.9, 3)
        videos = {key: (clip.rgb * tint).astype(np.uint8) for key, clip in clips.items()}
        last = list(videos)[-1]
        if fault == "freeze":
            videos[last][:] = videos[last][0]
        if fault == "shorten":
            videos[last] = videos[last][:-1]
        self.log.calls.append(SimpleNamespace(clips=clips, brief=brief, videos=videos))
        return Painting(videos=videos, provenance={"prompt": "tinted"})


def work_inline(monkeypatch):
    """Give each job that would start Ray a worker of its own kind, in this process."""

    def new_pool(workers=None, address=None, worker=Worker, **_):
        return InlinePool(worker=worker)

    for module in ("flow", "materials.calibration", "steering.flow", "stressing.flow", "video.applying"):
        monkeypatch.setattr(f"foldline.jobs.{module}.Pool", new_pool)


@pytest.fixture
def inline(monkeypatch):
    """Run the commands' workers in this process. Gives the pool."""
    pool = InlinePool()
    for module in ("flow", "video.applying"):
        monkeypatch.setattr(f"foldline.jobs.{module}.Pool", lambda *_, **__: pool)
    return pool


@pytest.fixture
def scripted(inline, tmp_path_factory, monkeypatch):
    """Add the back end `scripted` as a user would, by one file. Gives its script, and what it was asked."""
    folder = tmp_path_factory.mktemp("backends")
    (folder / "scripted.py").write_text(f"from {__name__} import Scripted as BACKEND\n")
    monkeypatch.setattr(backends, "__path__", [*backends.__path__, str(folder)])
    monkeypatch.setattr(Scripted, "log", SimpleNamespace(script=[], calls=[], loads=0))
    yield Scripted.log
    sys.modules.pop(f"{backends.__name__}.scripted", None)
