"""Only colour cameras are read as cameras."""

import io
import shutil

import av
import h5py
import numpy as np
import pytest
from PIL import Image

from foldline.datasets import open_dataset, write_video
from foldline.datasets.cameras import named_kind
from tests.aloha_files import write_recording
from tests.datasets.edits import edit_info, edit_table, make_image_dataset
from tests.factories import CAMERA, barcode

GREY = np.full((32, 64, 3), 90, np.uint8)
OTHER = "observation.images.second"


def add_stream(root, key, **details):
    edit_info(root, lambda info: info["features"].update({key: info["features"][CAMERA] | {"info": details}}))
    return shutil.copytree(root / "videos/chunk-000" / CAMERA, root / "videos/chunk-000" / key)


def assert_left_out(root, key):
    dataset = open_dataset(root)
    assert list(dataset.schema.cameras) == [CAMERA]
    assert all(list(episode.videos) == [CAMERA] for episode in dataset.episodes)
    assert [key in warning for warning in dataset.warnings if "left out" in warning] == [True]


def sixteen_bit_png():
    Image.fromarray(np.full((32, 64), 900, np.uint16)).save(stored := io.BytesIO(), "PNG")
    return stored.getvalue()


@pytest.mark.parametrize(
    "name",
    [
        "top_depth",
        "depth.top",
        "topDepth",
        "depthmap",
        "depth0",
        "aligned_depth_to_color",
        "depth_camera_depth",
        "depth_cam_high",
        "cam_high_depth_rgb",
        "rgb_depth",
        "top_mask",
        "seg_top",
        "top_ir",
        "infra1",
        "wrist_disparity",
    ],
)
def test_these_names_are_not_colour_even_if_the_picture_is(name):
    keys = ["observation.images.cam_high", key := f"observation.images.{name}"]
    assert named_kind(key, keys, lambda: barcode(1))


@pytest.mark.parametrize(
    "name", ["depth_camera_rgb", "DepthCam.color", "rgbd", "third", "chair", "cam_normal"]
)
def test_these_names_are_colour_even_if_the_picture_is_grey(name):
    assert named_kind(f"observation.images.{name}", [], lambda: GREY) is None


def test_the_picture_decides_for_a_stream_that_is_named_after_a_depth_camera(root):
    folder = add_stream(root, key := "observation.images.depth_camera")
    assert list(open_dataset(root).episodes[0].videos) == [CAMERA, key]
    write_video(folder / "episode_000000.mp4", [GREY] * 9, 10)
    assert_left_out(root, key)


@pytest.mark.parametrize(
    ("key", "details"),
    [
        (f"{CAMERA}_depth", {"video.is_depth_map": False}),
        (OTHER, {"video.is_depth_map": True}),
        (OTHER, {"video.pix_fmt": "gray12le"}),
        (OTHER, {"video.channels": 1}),
    ],
)
def test_depth_video_is_left_out_by_its_name_or_declaration(root, key, details):
    add_stream(root, key, **details)
    assert_left_out(root, key)


def test_depth_video_is_left_out_by_its_pixel_format(root):
    with av.open(str(add_stream(root, OTHER) / "episode_000000.mp4"), "w") as file:
        stream = file.add_stream("png", 10, width=64, height=32, pix_fmt="gray16be")
        for _ in range(9):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(GREY)))
        file.mux(stream.encode())
    assert_left_out(root, OTHER)


def test_embedded_depth_images_are_left_out(tmp_path):
    make_image_dataset(root := tmp_path / "d")
    edit_info(root, lambda info: info["features"].update({OTHER: info["features"][CAMERA]}))
    edit_table(root / "data/chunk-000/episode_000000.parquet", **{OTHER: [sixteen_bit_png()] * 9})
    assert_left_out(root, OTHER)


def test_hdf5_keeps_its_colour_cameras_only(tmp_path):
    write_recording(tmp_path / "episode_0.hdf5", cameras=("depth_camera_rgb", "top_depth", "top_mask"))
    with h5py.File(tmp_path / "episode_0.hdf5", "a") as file:
        file["observations/images/second"] = np.array([sixteen_bit_png()] * 9)
    dataset = open_dataset(tmp_path)
    assert (
        [*dataset.schema.cameras] == [*dataset.episodes[0].videos] == ["observation.images.depth_camera_rgb"]
    )
    assert sum("not a colour camera" in warning for warning in dataset.warnings) == 3
