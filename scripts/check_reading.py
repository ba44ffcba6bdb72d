"""The CPU time and memory of opening a dataset and reading every episode, at two sizes.

Run: python -m scripts.check_reading [--episodes 500 5000]
"""

import argparse
import json
import multiprocessing
import os
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from foldline.datasets import open_dataset, write_video

FRAMES, JOINTS, CAMERA = 400, 14, "observation.images.top"
IN_A_FILE = 2000  # Episodes: about LeRobot's 100 MB


def rows(episode: int) -> pa.Table:
    values = np.random.default_rng(episode).normal(size=FRAMES * JOINTS).astype(np.float32)
    vector, frames = pa.FixedSizeListArray.from_arrays(values, JOINTS), np.arange(FRAMES)
    columns = {"observation.state": vector, "action": vector, "timestamp": frames / 50}
    return pa.table(columns | {"frame_index": frames, "episode_index": np.full(FRAMES, episode)})


def write(root: Path, episodes: int) -> None:
    """LeRobot v3.0 with a row group and a video file for each episode. The videos are links to one."""
    video = write_video(root / "one.mp4", np.zeros((FRAMES, 16, 16, 3), np.uint8), 50).path
    for folder in ("data/chunk-000", "meta/episodes/chunk-000", f"videos/{CAMERA}/chunk-000"):
        (root / folder).mkdir(parents=True)
    for first in range(0, episodes, IN_A_FILE):
        path = root / f"data/chunk-000/file-{first // IN_A_FILE:03d}.parquet"
        with pq.ParquetWriter(path, rows(0).schema, use_dictionary=False) as writer:
            for episode in range(first, min(first + IN_A_FILE, episodes)):
                writer.write_table(rows(episode))
                os.link(video, root / f"videos/{CAMERA}/chunk-000/file-{episode:03d}.mp4")
    numbers = np.arange(episodes)
    listed = {"episode_index": numbers, "data/file_index": numbers // IN_A_FILE}
    listed[f"videos/{CAMERA}/file_index"] = numbers
    pq.write_table(pa.table(listed), root / "meta/episodes/chunk-000/file-000.parquet")
    features = {key: {"dtype": "float32", "shape": [JOINTS]} for key in ("observation.state", "action")}
    features[CAMERA] = {"dtype": "video", "shape": [16, 16, 3]}
    info = {"codebase_version": "v3.0", "fps": 50, "features": features}
    (root / "meta/info.json").write_text(json.dumps(info))


def measure(root: Path) -> str:
    start = time.process_time()
    dataset = open_dataset(root)
    opened = time.process_time()
    frames = sum(len(episode.state) for episode in dataset.episodes if episode.videos)
    read, peak = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return (
        f"| {len(dataset.lengths):,} | {frames:,} | {opened - start:.1f} | {read - opened:.1f} | {peak:.0f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, nargs="+", default=[500, 5000])
    sizes = parser.parse_args().episodes
    print("| Episodes | Frames | Open, CPU s | Read all, CPU s | Peak MiB |\n|---|---|---|---|---|")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as fresh:
        for episodes in sizes:
            with tempfile.TemporaryDirectory() as folder:
                fresh.apply(write, (Path(folder), episodes))
                print(fresh.apply(measure, (Path(folder),)), flush=True)


if __name__ == "__main__":
    main()
