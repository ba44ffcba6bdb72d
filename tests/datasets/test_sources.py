import shutil
import subprocess
import sys
from pathlib import Path

import huggingface_hub
import pytest
from huggingface_hub.utils import filter_repo_objects

from foldline.datasets import open_dataset
from foldline.errors import BadInput
from tests.factories import CAMERA, make_dataset


@pytest.fixture(autouse=True)
def downloads(tmp_path, monkeypatch):
    """A mock Hub with one dataset, `ann/towels`. Like the real cache, a download is made of links."""
    asked = []

    def snapshot_download(repo_id, *, repo_type, allow_patterns):
        asked.append(repo_id)
        if (repo_id, repo_type) != ("ann/towels", "dataset"):
            raise OSError("404 Repository Not Found")
        blobs, snapshot = tmp_path / "blobs", tmp_path / f"snapshot-{len(asked)}"
        make_dataset(blobs)
        names = [path.relative_to(blobs).as_posix() for path in blobs.rglob("*") if path.is_file()]
        for name in filter_repo_objects(names, allow_patterns=allow_patterns):
            (snapshot / name).parent.mkdir(parents=True, exist_ok=True)
            (snapshot / name).symlink_to(blobs / name)
        return str(snapshot)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", snapshot_download)
    monkeypatch.chdir(tmp_path)
    return asked


def test_a_hub_dataset_brings_its_videos_only_if_they_are_wanted(tmp_path):
    assert open_dataset("ann/towels", videos=False).lengths == (9, 6, 7)
    assert not (tmp_path / "snapshot-1/videos").exists()
    assert len(open_dataset("ann/towels").episodes[0].videos[CAMERA].read()) == 9


def test_a_failed_download_gives_the_cause():
    with pytest.raises(BadInput, match=r"ann/shirts.*Hub.*404"):
        open_dataset("ann/shirts")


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
    heavy = {"taichi", "ray", "torch", "pandas", "cv2", "huggingface_hub"}
    code = f"import sys, foldline.datasets; print(*set(sys.modules) & {heavy})"
    root = Path(__file__).parents[2]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=root, text=True).split() == []
