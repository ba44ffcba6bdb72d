"""Each file here is a few kilobytes that ask for gigabytes, and is refused before they are spent."""

import io
import json
import struct
import tracemalloc
import zipfile
import zlib
from contextlib import contextmanager
from pathlib import Path

import av
import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from foldline import limits
from foldline.datasets import VideoFile, open_dataset, read_table, read_track
from foldline.datasets.arrays import ArrayFile
from foldline.errors import BadInput
from foldline.jobs.recipes.reader import read_recipe
from foldline.sim1.objects.mesh_files import read_cloth
from foldline.sim1.render.photos import read_photo
from tests.aloha_files import write_recording
from tests.datasets.edits import DATA, VIDEO, edit_info, edit_table, make_image_dataset
from tests.factories import CAMERA, make_dataset


@contextmanager
def refused(name, limit):
    """The block must name the file and the limit, having allocated under 64 MB in Python, NumPy and Arrow."""
    usual = pa.default_memory_pool()
    pa.set_memory_pool(pool := pa.proxy_memory_pool(usual))
    _POOLS.append(pool)
    tracemalloc.start()
    try:
        with pytest.raises(limits.TooLarge) as error:
            yield
        peak = tracemalloc.get_traced_memory()[1] + pool.max_memory()
    finally:
        tracemalloc.stop()
        pa.set_memory_pool(usual)
    assert name in str(error.value) and limit.spelled(limit.most) in str(error.value)
    assert peak < 64e6


_POOLS = []  # Arrow crashes if a pool goes before its buffers.


def sparse(path, size):
    with path.open("ab") as file:
        file.truncate(size)
    return path


def png_header(side):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    size = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(size) + chunk(b"IDAT" + zlib.compress(bytes(99))) + chunk(b"IEND")


@pytest.mark.parametrize(
    ("name", "limit"),
    [("info.json", limits.SETTINGS), ("episodes.jsonl", limits.TEXT), ("tasks.jsonl", limits.TEXT)],
)
def test_metadata_files(root, name, limit):
    sparse(root / "meta" / name, limit.most + 1)
    with refused(name, limit):
        open_dataset(root)


@pytest.mark.parametrize(
    ("name", "read", "limit"),
    [
        ("recipe.toml", read_recipe, limits.TOML),
        ("table.csv", read_table, limits.TEXT),
        ("photo.png", read_photo, limits.IMAGE_FILE),
        ("cloth.obj", lambda path: read_cloth(path, 0.01), limits.MESH_FILE),
    ],
)
def test_other_files(tmp_path, name, read, limit):
    with refused(name, limit):
        read(sparse(tmp_path / name, limit.most + 1))


@pytest.mark.parametrize(
    ("change", "limit"),
    [
        (lambda info: info["features"][CAMERA].update(shape=[60000, 60000, 3]), limits.FRAME_SIDE),
        (lambda info: info["features"]["action"].update(shape=[10**400]), limits.JOINTS),
        (
            lambda info: info["features"].update({f"c{n}": info["features"][CAMERA] for n in range(99)}),
            limits.CAMERAS,
        ),
        (lambda info: info.update(total_episodes=10**9), limits.EPISODES),
    ],
)
def test_what_the_metadata_declares(root, change, limit):
    edit_info(root, change)
    with refused("info.json", limit):
        open_dataset(root)


def test_deeply_nested_metadata_is_no_crash(root):
    (root / "meta/info.json").write_text('{"features": ' + "[" * 200_000)
    with pytest.raises(BadInput, match=r"info\.json.*nested too deeply"):
        open_dataset(root)


def test_an_episode_of_too_many_rows(root):
    zeros = pa.array(np.zeros(limits.FRAMES.most + 1, np.int8))
    pq.write_table(pa.table({"observation.state": zeros, "action": zeros}), root / DATA)
    with refused("episode_000001.parquet", limits.FRAMES):
        open_dataset(root)


def test_null_rows_that_would_unpack_to_gigabytes(root):
    offsets = pa.array(np.minimum(np.arange(200_001), 1) * 4000, pa.int32())
    wide = pa.ListArray.from_arrays(offsets, np.zeros(4000), mask=pa.array(np.arange(200_000) > 0))
    pq.write_table(pa.table({"observation.state": wide, "action": wide}), root / DATA)
    with refused("episode_000001.parquet", limits.BLOCK):
        open_dataset(root)


def test_a_table_of_runs_of_one_number(tmp_path):
    column = pa.array(np.zeros(10**6, np.int8))
    pq.write_table(pa.table({f"c{n}": column for n in range(40)}), tmp_path / "t.parquet")
    with refused("t.parquet", limits.TEXT):
        read_table(tmp_path / "t.parquet")


@pytest.mark.parametrize("nested", [False, True])
def test_one_long_text_repeated_by_a_dictionary(tmp_path, nested):
    make_dataset(tmp_path / "v3")
    text = pa.DictionaryArray.from_arrays(np.zeros(9000, np.int32), ["x" * 500_000])
    name = "meta/episodes/chunk-000/file-000.parquet" if nested else "meta/tasks.parquet"
    columns = {"tasks": pa.ListArray.from_arrays([0, 9000], text)} if nested else {"task": text}
    pq.write_table(pa.table(columns), tmp_path / "v3" / name, store_schema=False, write_statistics=False)
    with refused(name, limits.TEXT):
        open_dataset(tmp_path / "v3")


@pytest.mark.parametrize("side", [9000, 60000])
def test_an_embedded_image(tmp_path, side):
    make_image_dataset(tmp_path / "d")
    edit_table(tmp_path / "d" / DATA, **{CAMERA: [png_header(side)] * 6})
    with refused("episode_000001.parquet", limits.FRAME_SIDE):
        open_dataset(tmp_path / "d").episodes[1].videos[CAMERA].read([0])


@pytest.mark.parametrize("side", [13000, 60000])
def test_a_photo(tmp_path, side):
    (tmp_path / "p.png").write_bytes(png_header(side))
    with refused("p.png", limits.PHOTO):
        read_photo(tmp_path / "p.png")


def test_a_video_of_frames_that_are_too_wide(root):
    with av.open(str(root / VIDEO), "w") as container:
        stream = container.add_stream("libx264", rate=10, width=8200, height=16)
        container.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((16, 8200, 3), np.uint8))))
        container.mux(stream.encode(None))
    with refused("episode_000001.mp4", limits.FRAME_SIDE):
        open_dataset(root)


def test_more_frames_at_once_than_fit(root):
    with refused("episode_000001.mp4", limits.ARRAY):
        VideoFile(root / VIDEO, 6).read(np.zeros(1_500_000, int))


def test_arrays_are_judged_by_their_headers(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "a.npz", "w") as archive:
        for name, count in {"depth": 10**12, "time": 10**9, "points": 9, "held": 9, "rest": 10**8}.items():
            header = io.BytesIO()
            np.lib.format.write_array_header_1_0(
                header, {"descr": "<f4", "fortran_order": False, "shape": (count,)}
            )
            archive.writestr(f"{name}.npy", header.getvalue())
    with refused("a.npz", limits.ARRAY):
        ArrayFile(path)["depth"]
    with refused("a.npz", limits.BLOCK):
        read_track(path)
    with pytest.raises(BadInput, match="'rest' is cut short"):
        ArrayFile(path)["rest"]


@pytest.mark.parametrize(
    ("path", "options", "limit"),
    [
        ("action", {"shape": (10**10, 14)}, limits.FRAMES),
        ("action", {"shape": (9, 10**9)}, limits.JOINTS),
        ("action", {"shape": (10**6, 4000)}, limits.BLOCK),
        ("action", {"shape": (9, 14), "maxshape": (None, 14), "chunks": (2 * 10**8, 14)}, limits.BLOCK),
        ("observations/images/cam_high", {"shape": (9, 60000, 60000, 3)}, limits.FRAME_SIDE),
        ("observations/images/cam_high", {"shape": (9, 10**10)}, limits.IMAGE_FILE),
    ],
)
def test_hdf5_arrays_that_are_declared_and_not_stored(tmp_path, path, options, limit):
    write_recording(tmp_path / "episode_0.hdf5")
    with h5py.File(tmp_path / "episode_0.hdf5", "a") as file:
        del file[path]
        file.create_dataset(path, dtype="u1", compression="gzip", **options)
    with refused("episode_0.hdf5", limit):
        open_dataset(tmp_path)


def gltf(count, nodes):
    mesh = {"primitives": [{"attributes": {"POSITION": 0}}]}
    zeros = {"componentType": 5126, "type": "VEC3", "count": count}
    return json.dumps({"accessors": [zeros], "meshes": [mesh], "nodes": [{"mesh": 0}] * nodes})


@pytest.mark.parametrize(
    ("name", "text", "limit"),
    [
        (
            "m.ply",
            lambda: "ply\nformat ascii 1.0\nelement vertex 9000000000\nend_header\n",
            limits.MESH_FACES,
        ),
        ("m.obj", lambda: "v 0 0 0\n" + "f 1 1 1\n" * 2_000_001, limits.MESH_FACES),
        ("m.obj", lambda: "v 0 0 0\nf" + " 1" * 6000 + "\n", limits.POLYGON),
        ("m.gltf", lambda: gltf(10**10, 1), limits.MESH_FACES),
        ("m.gltf", lambda: gltf(90_000, 1000), limits.MESH_FACES),
    ],
)
def test_meshes(tmp_path, name, text, limit):
    (tmp_path / name).write_text(text())
    with refused(name, limit):
        read_cloth(tmp_path / name, 0.01)


def test_the_manual_states_every_limit():
    manual = (Path(__file__).parents[2] / "docs/datasets.md").read_text().lower()
    for limit in vars(limits).values():
        if isinstance(limit, limits.Limit):
            assert f"| {limit.subject} | {limit.spelled(limit.most)} |".lower() in manual
