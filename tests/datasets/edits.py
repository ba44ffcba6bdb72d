"""Spoiling a dataset's files, and reading the barcodes in its frames."""

import json
import shutil

import cv2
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
