"""Nothing in a dataset reaches a file outside its folder."""

import shutil

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from foldline.datasets import open_dataset
from foldline.errors import BadInput
from foldline.storage.folder import LocalFolder
from tests.datasets.edits import DATA, VIDEO, codes, edit_info, edit_table, make_image_dataset, png
from tests.factories import CAMERA, barcode


def link(path, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    path.rename(target)
    path.symlink_to(target)


@pytest.mark.parametrize("name", ["meta/info.json", "meta/tasks.jsonl", DATA, VIDEO, "videos", "meta"])
def test_the_usual_files_and_folders_may_be_links_to_another_disk(root, name):
    link(root / name, root.with_name("disk") / "moved")
    dataset = open_dataset(root)
    assert dataset.warnings == () and len(dataset.episodes[1].videos[CAMERA].read([0])) == 1


def test_metadata_cannot_aim_a_path_through_a_link(root):
    shutil.copytree(root / "data", root.with_name("v2-beside"))  # Its path starts as the folder's does.
    (root / "out").symlink_to(root.with_name("v2-beside"))
    edit_info(root, lambda info: info.update(data_path=info["data_path"].replace("data/", "out/")))
    with pytest.raises(BadInput, match=r"symbolic link.*outside the dataset's folder"):
        open_dataset(root)


def test_a_link_in_a_usual_place_leads_only_to_files_that_are_named_as_episodes_are(root):
    link(root / "videos", disk := root.with_name("disk"))
    shutil.copyfile(root / VIDEO, disk / "holiday.mp4")
    edit_info(root, lambda info: info.update(video_path="videos/chunk-{chunk_index:03d}/{video_key}/x.mp4"))
    assert CAMERA in open_dataset(root).episodes[1].videos
    edit_info(root, lambda info: info.update(video_path="videos/holiday.mp4"))
    with pytest.raises(BadInput, match="outside"):
        open_dataset(root)


def test_the_folder_itself_may_be_a_link(root, tmp_path):
    (tmp_path / "alias").symlink_to(root)
    assert open_dataset(tmp_path / "alias").lengths == (9, 6, 7)


def test_the_hubs_cache_may_link_any_file_to_its_blobs(pristine, tmp_path):
    cached = tmp_path / "hub/datasets--ann--towels"
    root = shutil.copytree(pristine, cached / "snapshots/abc")
    link(root / DATA, cached / "blobs/1")
    link(cached / "blobs/1", tmp_path / "hub/blobs/aa/aa1")  # Shared between datasets
    assert open_dataset(root).lengths == (9, 6, 7)
    (root / "notes").write_text("")
    link(root / "notes", cached / "blobs/2")
    assert LocalFolder(root).find("notes")
    link(cached / "blobs/2", tmp_path / "hub/token")
    with pytest.raises(BadInput, match="outside"):
        LocalFolder(root).find("notes")


@pytest.mark.parametrize("key", ["../up", "/etc", "a\\..\\..\\b"])
@pytest.mark.parametrize("dtype", ["video", "image"])
def test_a_camera_key_is_refused_even_if_no_video_is_read(root, key, dtype):
    edit_info(root, lambda info: info["features"].update({key: info["features"][CAMERA] | {"dtype": dtype}}))
    with pytest.raises(BadInput, match=r"info\.json.*outside"):
        open_dataset(root, videos=False)


@pytest.mark.parametrize(
    "field",
    ["{episode_index.__class__}", "{episode_index:999999999999d}", "{video_key:.<2}", "{0!r}", "x" * 9000],
    ids=lambda field: field[:30],
)
def test_a_template_is_not_a_format_string(root, field):
    edit_info(root, lambda info: info.update(data_path=f"{field}/x.parquet"))
    dataset = open_dataset(root)
    assert dataset.lengths == (9, 6, 7) and "data_path" in dataset.warnings[0]


def test_an_images_path_is_followed_inside_the_folder_only(tmp_path):
    make_image_dataset(root := tmp_path / "d")
    for folder in (root, tmp_path):
        (folder / "f.png").write_bytes(png(barcode(77)))
    (root / "link.png").symlink_to(tmp_path / "f.png")
    paths = ["f.png", "../f.png", str(tmp_path / "f.png"), "link.png", "none.png", "f.png"]
    edit_table(root / DATA, **{CAMERA: [{"bytes": None, "path": path} for path in paths]})
    video = open_dataset(root).episodes[1].videos[CAMERA]
    assert codes(video.read([0])) == [77]
    for row, cause in enumerate(["outside", "outside", "outside", "missing"], start=1):
        with pytest.raises(BadInput, match=f"{cause}.*episode 1"):
            video.read([row])


PARTS = [
    "..",
    ".",
    "",
    "meta",
    "META",
    "info.json",
    "out",
    "secret",
    "v2",
    "C:",
    "\0",
    ".. ",
    "%2e%2e",
    "\udc80",
    "\ud800",
]


@given(parts=st.lists(st.sampled_from(PARTS), max_size=5), slash=st.sampled_from("/\\"))
@example(parts=["meta", "info.json"], slash="/")
def test_no_path_at_all_finds_a_file_outside(pristine, parts, slash):
    if not (secret := pristine.with_name("secret")).exists():
        secret.touch()
        (pristine / "out").symlink_to(pristine.parent)
    try:
        found = LocalFolder(pristine).find(slash.join(parts))
    except BadInput as error:
        assert "outside" in str(error)
        found = None
    if parts == ["meta", "info.json"] and slash == "/":
        assert found.fetch().samefile(pristine / "meta/info.json")
    assert found is None or found.fetch().resolve().is_relative_to(pristine.resolve())
