import json
import shutil

import pytest
import torch
from safetensors.torch import load, save

from foldline.craft import Restyler
from foldline.craft.learning.folder import write_model
from foldline.craft.small.checkpoint import load_model
from foldline.errors import BadInput
from tests.folders import flat_contents

FILES = "model.json", "weights.safetensors", ".foldline.sha256"
EXAMPLE = {"video": 0, "tone": [0.5, 0.5, 0.5, 0.2]}


@pytest.fixture
def folder(trained, tmp_path):
    return shutil.copytree(trained[0], tmp_path / "model")


def edited(**changes):
    return lambda text: json.dumps(json.loads(text) | changes).encode()


def test_a_loaded_model_saves_to_the_same_files(folder, tmp_path):
    write_model(tmp_path / "copy", **vars(load_model(folder)))
    copies = flat_contents(tmp_path / "copy")
    assert copies == {name: (folder / name).read_bytes() for name in FILES}


def test_a_model_saved_through_a_link_lands_where_the_link_points(folder, tmp_path):
    (tmp_path / "disk").mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "disk")
    write_model(tmp_path / "link", **vars(load_model(folder)))
    assert (tmp_path / "link").is_symlink()
    assert {path.name for path in (tmp_path / "disk").iterdir()} == set(FILES)


@pytest.mark.parametrize("version", [1, 99])
def test_another_format_version_is_named_even_if_its_keys_are_unknown(folder, version):
    (folder / "model.json").write_text(json.dumps({"format_version": version, "layers": 7}))
    with pytest.raises(BadInput, match=f"format_version {version}, and this release reads 2 to 4"):
        Restyler.load(folder)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("model.json", None),
        ("model.json", lambda text: text[:40]),
        ("model.json", lambda text: b"[]"),
        ("model.json", edited(cameras={"top": [], "dark": [], "unplugged": []})),
        (
            "model.json",
            edited(cameras={"top": [EXAMPLE | {"tone": [0.5, 0.5, 0.5, 0]}], "dark": [], "unplugged": []}),
        ),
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
