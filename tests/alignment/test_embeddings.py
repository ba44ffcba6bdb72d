import sys

import numpy as np
import pytest

from foldline.alignment.descriptors.embeddings import Embedder, kernel_distance
from foldline.errors import BadInput


def test_the_kernel_distance_has_its_analytic_mean_even_for_small_samples():
    # With x ~ N(0, 1) and y ~ N(1, 1), it is 3 (Ey - Ex)² + 3 (Ey² - Ex²)² + (Ey³ - Ex³)² = 3 + 3 + 16.
    draws = np.random.default_rng(0).normal(size=(4000, 2, 6, 1))
    for shift, expected in ((0, 0), (1, 22)):
        values = [kernel_distance(first, second + shift) for first, second in draws]
        assert np.mean(values) == pytest.approx(expected, abs=3 * np.std(values) / np.sqrt(len(values)))


def test_one_row_is_too_few():
    with pytest.raises(ValueError, match="two rows"):
        kernel_distance(np.ones((1, 3)), np.ones((5, 3)))


def tiny_dinov2(folder, seed=0):
    import torch

    transformers = pytest.importorskip("transformers")
    config = transformers.Dinov2Config(
        hidden_size=8, num_hidden_layers=1, num_attention_heads=1, patch_size=56, initializer_range=0.2
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        model = transformers.Dinov2Model(config).eval()
    model.save_pretrained(folder)
    return model


def test_frames_of_any_size_are_embedded_in_order_as_the_model_does_it(tmp_path):
    import torch

    transformers, model = pytest.importorskip("transformers"), tiny_dinov2(tmp_path)
    colours = np.random.default_rng(0).integers(0, 256, (11, 3), np.uint8)
    frames = (np.full((30 + 40 * n, 300, 3), colour) for n, colour in enumerate(colours))
    pixels = (
        colours / 255 - transformers.image_utils.IMAGENET_DEFAULT_MEAN
    ) / transformers.image_utils.IMAGENET_DEFAULT_STD
    expected = model(torch.tensor(pixels).float()[..., None, None].expand(-1, -1, 224, 224)).pooler_output
    embedder = Embedder(tmp_path)
    assert embedder.embed(frames) == pytest.approx(expected.detach().numpy(), abs=1e-3)
    assert embedder.embed([]).shape == (0, 8)
    (tmp_path / "model.safetensors").unlink()
    with pytest.raises(BadInput, match="DINOv2 cannot be loaded"):
        Embedder(tmp_path)


def test_without_the_extra_the_error_gives_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(BadInput, match=r'pip install "foldline\[pretrained\]"'):
        Embedder()


def test_a_mistyped_folder_a_cut_file_and_other_weights_are_refused(tmp_path):
    with pytest.raises(BadInput, match="no such folder"):
        Embedder(tmp_path / "dinov2")
    tiny_dinov2(tmp_path)
    from safetensors.numpy import save_file

    weights = tmp_path / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:500])
    with pytest.raises(BadInput, match="DINOv2 cannot be loaded"):
        Embedder(tmp_path)
    save_file({"other": np.zeros(3, np.float32)}, weights, {"format": "pt"})
    with pytest.raises(BadInput, match="not the weights of a DINOv2"):
        Embedder(tmp_path)
