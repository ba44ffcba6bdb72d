"""Run by LeRobot's own interpreter, which has no Foldline. Answers one JSON request a line."""

import json
import os
import runpy
import sys
import traceback
from pathlib import Path
from typing import Any

import barcodes
import numpy as np
import torch
from lerobot.datasets.lerobot_dataset import LeRobotDataset


def load(root: str, **more: Any) -> LeRobotDataset:
    return LeRobotDataset("local/check", root=root, video_backend="pyav", **more)


def record(root: str, fps: int, lengths: list[int], features: dict, codec: str | None = None) -> None:
    """As `lerobot-record` does, in the default codec unless one is named. Numbers are their row's code."""
    features = {key: feature | {"shape": tuple(feature["shape"])} for key, feature in features.items()}
    more = {}
    if codec:
        from lerobot.configs import RGBEncoderConfig

        more["rgb_encoder"] = RGBEncoderConfig(vcodec=codec)
    dataset = LeRobotDataset.create("local/real", fps, features, root=root, robot_type="test_arms", **more)
    codes = iter(range(barcodes.REAL, 2**16))
    for length in lengths:
        for code in (next(codes) for _ in range(length)):
            dataset.add_frame({key: _value(f, code) for key, f in features.items()} | {"task": "plié real"})
        dataset.save_episode()
    dataset.finalize()


def _value(feature: dict, code: int) -> Any:
    if feature["dtype"] in ("video", "image"):
        return barcodes.draw(code, *feature["shape"][:2])
    return (
        "text" if feature["dtype"] == "string" else np.full(feature["shape"], code).astype(feature["dtype"])
    )


def merge(roots: list[str], out: str) -> None:
    from lerobot.datasets.dataset_tools import merge_datasets

    merge_datasets([load(root) for root in roots], "local/merged", out)


def read(root: str, ends_only: bool = False, first_episode: int = 0) -> dict[str, Any]:
    """Each row's code, and the rows whose picture shows another. `ends_only` reads 2 rows an episode."""
    dataset, rows, span = load(root), [], range(0)
    for index in range(dataset.meta.total_episodes):
        span = range(span.stop, span.stop + dataset.meta.episodes[index]["length"])
        if index >= first_episode:
            rows += sorted({span[0], span[-1]}) if ends_only else span
    seen: dict[str, Any] = {"codes": [], "episodes": [], "tasks": [], "wrong": [], "pictures": 0}
    for row in rows:
        item = dataset[row]
        code = int(item["observation.state"][0])
        shown = [barcodes.read(255 * item[key].permute(1, 2, 0).numpy()) for key in dataset.meta.camera_keys]
        if set(shown) != {code} or int(item["action"][0]) != code or int(item["index"]) != row:
            seen["wrong"].append(row)
        seen["pictures"] += len(shown)
        for name, value in (
            ("codes", code),
            ("episodes", int(item["episode_index"])),
            ("tasks", item["task"]),
        ):
            seen[name].append(value)
    shapes = {key: list(np.shape(value)) for key, value in item.items()}
    return seen | {"shapes": shapes, "action_mean": float(dataset.meta.stats["action"]["mean"][0])}


def sample(root: str, episodes: list[int] | None = None, **options: Any) -> list[int]:
    """The codes in the pictures of one epoch, through the dataset's own sampler and a DataLoader."""
    dataset = load(root, episodes=episodes)
    sampler = runpy.run_path(str(Path(root, "sampler.py")))["MixSampler"](root, episodes=episodes, **options)
    loader = torch.utils.data.DataLoader(dataset, batch_size=16, sampler=sampler, num_workers=1)
    key = dataset.meta.camera_keys[0]
    return [
        barcodes.read(255 * picture.permute(1, 2, 0).numpy()) for batch in loader for picture in batch[key]
    ]


if __name__ == "__main__":
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # LeRobot and its encoders print.
    for request in map(json.loads, sys.stdin):
        try:
            answer = {"result": globals()[request.pop("call")](**request)}
        except Exception:
            answer = {"error": traceback.format_exc()}
        answers.write(json.dumps(answer) + "\n")
