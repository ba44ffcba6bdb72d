import numpy as np
import pytest
import torch
from safetensors.torch import save

from foldline.craft import CraftSettings, Restyler, train
from foldline.errors import BadInput
from foldline.storage.atomic import sweep
from tests.craft.scenes import DARK_REFERENCE, footage
from tests.devices import needs_cuda
from tests.folders import flat_contents

BRIEF = CraftSettings(train_steps=2, resolution=32)


def test_training_lowers_the_loss(trained):
    _, training = trained
    assert training.videos == 8
    assert np.mean(training.losses[-50:]) < 0.6 * np.mean(training.losses[:20])


def test_the_seed_alone_decides_the_weights(tmp_path):
    def weights(seed):
        torch.rand(1)
        train({"top": footage()}, BRIEF, tmp_path / "model", seed=seed, threads=1, device="cpu")
        return (tmp_path / "model/weights.safetensors").read_bytes()

    assert weights(0) == weights(0) != weights(1)


def test_training_reports_each_step_and_leaves_torch_as_it_was(tmp_path):
    state, threads, calls = torch.get_rng_state(), torch.get_num_threads(), []

    def progress(done, total):
        calls.append((done, total, torch.get_num_threads()))

    train({"top": footage()}, BRIEF, tmp_path / "model", seed=0, threads=threads + 1, progress=progress)
    assert calls == [(1, 2, threads + 1), (2, 2, threads + 1)]
    assert torch.equal(torch.get_rng_state(), state)
    assert torch.get_num_threads() == threads


def test_training_never_replaces_other_files(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(BadInput, match="something other than a restyling model"):
        train({"top": footage()}, BRIEF, tmp_path, seed=0, threads=1)
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_a_place_that_cannot_be_made_is_refused_before_training(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(BadInput, match="no writable folder"):
        train({}, BRIEF, tmp_path / "file/model", seed=0, threads=1)


def interrupt(out, monkeypatch, device="cpu"):
    """Stop after 3 of 5 steps, with a snapshot at the second. Returns the arguments, and the snapshot."""
    monkeypatch.setattr("foldline.craft.small.training.SNAPSHOT_STEPS", 2)
    settings = CraftSettings(train_steps=5, resolution=32)
    call = {
        "videos": {"top": footage(count=1)},
        "settings": settings,
        "seed": 0,
        "threads": 1,
        "device": device,
    }

    def stop(done, total):
        if done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(**call, out=out, progress=stop)
    sweep(out.parent)
    (snapshot,) = out.parent.iterdir()
    assert snapshot != out
    return call, snapshot


def test_resumed_training_equals_undisturbed_training(tmp_path, monkeypatch):
    call, snapshot = interrupt(tmp_path / "model", monkeypatch)
    steps = []
    resumed = train(**call, out=tmp_path / "model", progress=lambda done, total: steps.append(done))
    whole = train(**call, out=tmp_path / "whole")
    assert (steps, resumed.resumed_from, whole.resumed_from) == ([3, 4, 5], 2, 0)
    assert resumed.losses == whole.losses
    assert flat_contents(tmp_path / "model") == flat_contents(tmp_path / "whole")
    assert not snapshot.exists()


def test_other_training_and_damaged_snapshots_are_refused_and_left_alone(tmp_path, monkeypatch):
    call, snapshot = interrupt(tmp_path / "model", monkeypatch)
    kept = snapshot.read_bytes()
    for change, data, cause in [
        ({"seed": 1}, kept, "differs in its seed"),
        ({"settings": BRIEF}, kept, "differs in its train_steps"),
        ({"videos": {"top": footage(DARK_REFERENCE, 1)}}, kept, "differs in its videos"),
        ({}, kept[:-50], "damaged"),
        ({}, save({"other": torch.zeros(1)}), "damaged"),
        ({}, save({}, {"format_version": "9"}), "format_version 9"),
    ]:
        snapshot.write_bytes(data)
        with pytest.raises(BadInput, match=f"{snapshot.name}.*{cause}.*Delete"):
            train(**call | change, out=tmp_path / "model")
        assert flat_contents(tmp_path) == {snapshot.name: data}


@needs_cuda
def test_cuda_trains_resumes_and_restyles_as_the_cpu_does(trained, tmp_path, monkeypatch):
    call, _ = interrupt(tmp_path / "model", monkeypatch, "cuda")
    resumed = train(**call, out=tmp_path / "model")
    on_cpu = train(**call | {"device": "cpu"}, out=tmp_path / "cpu")
    assert resumed.resumed_from == 2
    assert resumed.losses == pytest.approx(on_cpu.losses, rel=0.02)
    frames = footage(count=1)[0].read()
    cpu, cuda = (Restyler.load(trained[0], on).restyle(frames, "top", seed=0) for on in ("cpu", "cuda"))
    assert np.abs(cpu.astype(int) - cuda).mean() < 1
