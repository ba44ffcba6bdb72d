"""Small episodes and datasets for tests. Every picture shows its own episode and row as a barcode."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from foldline.alignment import Descriptor, Descriptors
from foldline.datasets import CameraFormat, Episode, Schema, VideoArray, write_lerobot, write_video

CAMERA = "observation.images.top"
_BITS = 16


def barcode(number, height=32, width=64):
    """Black and white bars for `number` above a red band, which shows if the channels are swapped."""
    bits = (number >> (np.arange(width) * _BITS // width)) & 1
    picture = np.empty((height, width, 3), np.uint8)
    picture[:] = 255 * bits[:, None]
    picture[3 * height // 4 :] = (200, 60, 20)
    return picture


def read_barcode(picture):
    height, width = picture.shape[:2]
    centres = (2 * np.arange(_BITS) + 1) * width // (2 * _BITS)
    bars = picture[: height // 2, centres].mean(axis=(0, 2)) > 127
    return int(bars @ (1 << np.arange(_BITS)))


def barcodes(numbers, height=32, width=64):
    return np.stack([barcode(number, height, width) for number in numbers])


def make_schema(*, fps=10, joints=("shoulder", "elbow", "gripper"), cameras=None):
    if cameras is None:
        cameras = {CAMERA: CameraFormat(height=32, width=64)}
    names = tuple(joints)
    return Schema(fps=fps, robot_type="test_arm", state_names=names, action_names=names, cameras=cameras)


def make_episode(number=0, *, length=9, schema=None, **fields):
    """A seeded random walk. The picture on row r shows `1000 * (number % 64) + r`."""
    schema = schema or make_schema()
    width = max(len(schema.state_names), len(schema.action_names))
    walk = np.random.default_rng(number).normal(0, 0.05, (length + 1, width)).cumsum(axis=0)
    codes = 1000 * (number % 64) + np.arange(length)
    defaults = {
        "name": str(number),
        "task": "fold the towel",
        "time": np.arange(length) / schema.fps,
        "state": walk[:-1, : len(schema.state_names)].astype(np.float32),
        "action": walk[1:, : len(schema.action_names)].astype(np.float32),
        "videos": {key: VideoArray(barcodes(codes, c.height, c.width)) for key, c in schema.cameras.items()},
    }
    return Episode(**defaults | fields)


def make_dataset(folder, *, lengths=(9, 6, 7), schema=None):
    """Export episodes of these lengths to `folder` as LeRobot v3.0, and return them."""
    schema = schema or make_schema()
    episodes = [make_episode(number, length=length, schema=schema) for number, length in enumerate(lengths)]
    write_lerobot(folder, schema, episodes)
    return episodes


def make_v2_dataset(folder, *, lengths=(9, 6, 7), schema=None):
    """Lay out a LeRobot v2.1 dataset without Foldline's exporter, and return its episodes."""
    schema = schema or make_schema()
    episodes = [make_episode(number, length=length, schema=schema) for number, length in enumerate(lengths)]
    for name in ("meta", "data/chunk-000"):
        (folder / name).mkdir(parents=True)
    for number, episode in enumerate(episodes):
        columns = {
            "observation.state": episode.state.tolist(),
            "action": episode.action.tolist(),
            "timestamp": episode.time,
            "frame_index": range(len(episode)),
            "episode_index": [number] * len(episode),
            "task_index": [0] * len(episode),
        }
        pq.write_table(pa.table(columns), folder / f"data/chunk-000/episode_{number:06d}.parquet")
        for key, video in episode.videos.items():
            write_video(
                folder / f"videos/chunk-000/{key}/episode_{number:06d}.mp4", video.frames(), schema.fps
            )
    vectors = {"observation.state": schema.state_names, "action": schema.action_names}
    features = {key: {"dtype": "float32", "shape": [len(n)], "names": n} for key, n in vectors.items()}
    for key, camera in schema.cameras.items():
        shape = [camera.height, camera.width, 3]
        features[key] = {"dtype": "video", "shape": shape, "info": {"video.codec": "h264"}}
    info = {
        "codebase_version": "v2.1",
        "robot_type": schema.robot_type,
        "fps": schema.fps,
        "total_episodes": len(lengths),
        "total_frames": sum(lengths),
        "data_path": "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet",
        "video_path": "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4",
        "features": features,
    }
    rows = [{"episode_index": n, "tasks": [e.task], "length": len(e)} for n, e in enumerate(episodes)]
    (folder / "meta/info.json").write_text(json.dumps(info, indent=2))
    (folder / "meta/episodes.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (folder / "meta/tasks.jsonl").write_text(json.dumps({"task_index": 0, "task": episodes[0].task}) + "\n")
    return episodes


def make_descriptors(values, headers=None, *, episodes=None, groups=None):
    """A table with rows named from 0 and columns named d0, d1 and so on, unless given."""
    episodes = tuple(map(str, range(len(values)) if episodes is None else episodes))
    return Descriptors(
        episodes=episodes,
        groups=episodes if groups is None else tuple(map(str, groups)),
        columns=tuple(map(Descriptor.from_header, headers or [f"d{n}" for n in range(values.shape[1])])),
        values=values,
    )


def swing_arrays(frames=30, markers=9, **changes):
    """A track's arrays: a 0.4 m rope hangs straight down from its first marker, which moves along x."""
    time, rest = np.arange(frames) / 50, np.linspace(0, 0.4, markers)
    points = np.zeros((frames, markers, 3))
    points[..., 0], points[..., 2] = 0.3 * time[:, None] ** 3, 1 - rest
    held = np.tile(rest == 0, (frames, 1))
    return {"time": time, "points": points, "held": held, "rest": rest[:, None]} | changes
