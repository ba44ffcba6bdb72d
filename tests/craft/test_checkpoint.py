import json
import shutil

import pytest
import torch
from safetensors.torch import load, save

from foldline.craft import Restyler
from foldline.craft.checkpoint import FORMAT_VERSION, load_model, save_model
from foldline.errors import BadInput


@pytest.fixture
def folder(trained, tmp_path):
    return shutil.copytree(trained[0], tmp_path / "model")


def edited(**changes):
    return lambda text: json.dumps(json.loads(text) | changes).encode()


def test_a_loaded_model_saves_to_the_same_two_files(folder, tmp_path):
    save_model(tmp_path / "copy", *load_model(folder))
    copies = {path.name: path.read_bytes() for path in (tmp_path / "copy").iterdir()}
    assert copies == {name: (folder / name).read_bytes() for name in ("model.json", "weights.safetensors")}


def test_another_format_version_is_named_even_if_its_keys_are_unknown(folder):
    (folder / "model.json").write_text(json.dumps({"format_version": 99, "layers": 7}))
    with pytest.raises(BadInput, match=f"format_version 99, and this release reads {FORMAT_VERSION}"):
        Restyler.load(folder)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("model.json", None),
        ("model.json", lambda text: text[:40]),
        ("model.json", lambda text: b"[]"),
        ("model.json", edited(tones={"top": [], "dark": [], "unplugged": []})),
        ("model.json", edited(tones={"top": [[0.5, 0.5, 0.5, 0]], "dark": [], "unplugged": []})),
        ("weights.safetensors", None),
        ("weights.safetensors", lambda data: data[:-100]),
        ("weights.safetensors", lambda data: save({"other": torch.zeros(1)})),
        ("weights.safetensors", lambda data: save({k: v * torch.nan for k, v in load(data).items()})),
    ],
)
def test_a_missing_or_damaged_file_is_named(folder, name, damage):
    path = folder / name
    if damage:
        path.write_bytes(damage(path.read_bytes()))
    else:
        path.unlink()
    with pytest.raises(BadInput, match=f"{name} is .*damaged.*Train the model again"):
        Restyler.load(folder)
