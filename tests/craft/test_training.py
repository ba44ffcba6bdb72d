import numpy as np
import pytest
import torch

from foldline.craft import CraftSettings, train
from foldline.errors import BadInput
from tests.craft.scenes import footage

BRIEF = CraftSettings(train_steps=2, resolution=32)


def test_training_lowers_the_loss(trained):
    _, training = trained
    assert training.videos == 8
    assert np.mean(training.losses[-50:]) < 0.6 * np.mean(training.losses[:20])


def test_the_seed_alone_decides_the_weights(tmp_path):
    def weights(seed):
        torch.rand(1)
        train({"top": footage()}, BRIEF, tmp_path / "model", seed=seed, threads=1)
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
