"""Spoiling a dataset's files, and reading the barcodes in its frames."""

import json
import shutil

import cv2
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tests.factories import CAMERA, barcodes, make_v2_dataset, read_barcode

DATA = "data/chunk-000/episode_000001.parquet"
VIDEO = f"videos/chunk-000/{CAMERA}/episode_000001.mp4"


def edit_info(root, change):
    info = json.loads((root / "meta/info.json").read_text())
    change(info)
    (root / "meta/info.json").write_text(json.dumps(info))


def edit_table(path, row_group_size=None, **columns):
    table = pq.read_table(path).to_pydict() | columns
    kept = {name: values for name, values in table.items() if values is not None}
    pq.write_table(pa.table(kept), path, row_group_size=row_group_size)


def codes(frames):
    return [read_barcode(frame) for frame in frames]


def png(picture):
    return cv2.imencode(".png", picture[..., ::-1])[1].tobytes()


def make_image_dataset(root):
    """v2.1 with embedded images: three episodes of 9, 6 and 7 frames, which show `1000 * episode + row`."""
    make_v2_dataset(root)
    shutil.rmtree(root / "videos")
    edit_info(root, lambda info: info["features"][CAMERA].update(dtype="image"))
    for number, length in enumerate((9, 6, 7)):
        pictures = barcodes(range(1000 * number, 1000 * number + length))
        cells = [{"bytes": png(picture), "path": "frame.png"} for picture in pictures]
        edit_table(root / f"data/chunk-000/episode_{number:06d}.parquet", **{CAMERA: cells})


def make_v3_rows(root, lengths, row_group_size, shuffler=None):
    """v3.0 with no cameras and one data file, without Foldline's exporter. A state is [episode, frame]."""
    rows = np.array([(number, frame) for number, length in enumerate(lengths) for frame in range(length)])
    rows = shuffler.permutation(rows) if shuffler else rows
    columns = dict.fromkeys(("observation.state", "action"), rows.astype(np.float32).tolist())
    columns |= {"episode_index": rows[:, 0], "frame_index": rows[:, 1], "next.reward": rows[:, 1]}
    listed = {"episode_index": range(len(lengths)), "length": lengths}
    for name, table, size in (("data", columns, row_group_size), ("meta/episodes", listed, None)):
        (root / name / "chunk-000").mkdir(parents=True)
        pq.write_table(pa.table(table), root / name / "chunk-000/file-000.parquet", row_group_size=size)
    vector = {"dtype": "float32", "shape": [2], "names": ["episode", "frame"]}
    features = {
        "observation.state": vector,
        "action": vector,
        "next.reward": {"dtype": "int64", "shape": [1]},
    }
    (root / "meta/info.json").write_text(
        json.dumps({"codebase_version": "v3.0", "fps": 10, "features": features})
    )
