"""A pool without Ray, and a back end whose faults a test chooses."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

from foldline.cluster.pool import Pool
from foldline.craft import backends
from foldline.craft.backend import Backend, Painting
from foldline.jobs.attempts import workers as worker


class InlinePool(Pool):
    """One worker, in this process."""

    busy = property(lambda self: len(self.ended))
    full = property(lambda self: self.busy > 0)

    def __init__(self, workers=None, address=None, gpus=0):
        super().__init__(workers, address)
        self.ended, self.gpus, self.calls, self.using = [], gpus, [], ("cpu", None)
        worker._LOADED.clear()

    def count(self, resource):
        return self.gpus if resource == "GPU" else 1

    def use(self, device, most=None):
        self.using = device, most

    def submit(self, key, function, *arguments):
        self.calls.append((function.__name__, *self.using))
        self.ended.append((key, function(*arguments)))

    def take(self):
        return self.ended.pop()


class Scripted(Backend):
    """Tints each clip by its seed. `script` says what else happens to each call in turn."""

    card = "scripted.txt"
    needs_video = False
    log = None

    def prepare(self, training_set, out, progress):
        out.mkdir(parents=True)
        (out / self.card).write_text(" ".join(episode.name for episode in training_set.episodes))
        return []

    def load(self, model):
        self.log.loads += 1
        return self.paint

    def paint(self, clips, request):
        fault = self.log.script.pop(0) if self.log.script else None
        if fault == "interrupt":
            raise KeyboardInterrupt
        tint = np.random.default_rng(request.seed).uniform(0.6, 0.9, 3)
        videos = {key: (clip.rgb * tint).astype(np.uint8) for key, clip in clips.items()}
        last = list(videos)[-1]
        if fault == "freeze":
            videos[last][:] = videos[last][0]
        if fault == "shorten":
            videos[last] = videos[last][:-1]
        self.log.calls.append(SimpleNamespace(clips=clips, request=request, videos=videos))
        return Painting(videos=videos, provenance={"prompt": "tinted"})


def work_inline(monkeypatch):
    """Give each job that would start Ray a worker in this process."""
    monkeypatch.setattr(worker, "Pool", lambda *_, **__: InlinePool())


@pytest.fixture
def inline(monkeypatch):
    """Run the commands' workers in this process. Gives the pool."""
    pool = InlinePool()
    monkeypatch.setattr(worker, "Pool", lambda *_, **__: pool)
    return pool


@pytest.fixture
def scripted(inline, tmp_path_factory, monkeypatch):
    """Add the back end `scripted` as a user would, by one file. Gives its script, and what it was asked."""
    folder = tmp_path_factory.mktemp("backends")
    (folder / "scripted.py").write_text(f"from {__name__} import Scripted as BACKEND\n")
    paths = [*backends.__path__, str(folder)]
    monkeypatch.setattr(backends, "__path__", paths)
    monkeypatch.setattr(backends.__spec__, "submodule_search_locations", paths)
    monkeypatch.setattr(Scripted, "log", SimpleNamespace(script=[], calls=[], loads=0))
    yield Scripted.log
    sys.modules.pop(f"{backends.__name__}.scripted", None)
