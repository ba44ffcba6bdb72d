import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from foldline.datasets import open_dataset
from foldline.errors import BadInput
from tests.factories import make_dataset
from tests.mock_hub import mock_hub


@pytest.fixture(autouse=True)
def downloads(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with mock_hub(monkeypatch, tmp_path / "cache") as hub:
        yield hub.requests


@pytest.mark.parametrize(
    "source",
    [
        "towels",
        "./a/b",
        "../a/b",
        "a/b/c",
        "a/b/",
        "a/b.csv",
        "data/towels",
        "recordings/x",
        Path("ann/towels"),
    ],
)
def test_what_may_be_a_path_is_never_sent_to_the_hub(tmp_path, downloads, source):
    (tmp_path / "recordings").mkdir()
    with pytest.raises(BadInput, match="no such folder"):
        open_dataset(source)
    assert not downloads


@pytest.mark.parametrize(
    "source", ["recordngs/towels", "recordings/Towel", "recordings", "recordings/towels/meta"]
)
def test_a_near_miss_points_to_the_dataset(tmp_path, downloads, source):
    make_dataset(tmp_path / "recordings/towels")
    with pytest.raises(BadInput, match=r"Did you mean .*recordings/towels\?"):
        open_dataset(source)
    assert not downloads


def test_a_run_means_its_dataset_once_it_has_one(tmp_path):
    make_dataset(tmp_path / "job/dataset")
    (tmp_path / "job/run.json").write_text("{}")
    assert open_dataset("job").lengths == (9, 6, 7)
    shutil.rmtree(tmp_path / "job/dataset")
    with pytest.raises(BadInput, match=r"unfinished.*foldline generate"):
        open_dataset("job")


def test_importing_the_package_is_light():
    heavy = {"taichi", "ray", "torch", "pandas", "cv2", "huggingface_hub", "h5py"}
    code = f"import sys, foldline.datasets; print(*set(sys.modules) & {heavy})"
    root = Path(__file__).parents[2]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=root, text=True).split() == []
