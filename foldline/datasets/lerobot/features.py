"""Turning a `Schema` into what a LeRobot v3.0 export can hold and declares."""

import re
from dataclasses import replace
from typing import Any

from foldline.datasets.episode import CameraFormat, Schema
from foldline.datasets.lerobot.layout import ACTION, ENVIRONMENT, STATE
from foldline.datasets.video import AV1_SMALLEST_SIDE, can_write, pixel_format
from foldline.errors import BadInput

_INDICES = ("frame_index", "episode_index", "index", "task_index")


def writable(schema: Schema) -> tuple[Schema, list[str]]:
    """The closest schema that `write_lerobot` can export, and a sentence for each change."""
    repairs = []
    fps = max(round(schema.fps), 1)
    if fps != schema.fps:
        repairs.append(f"LeRobot needs a whole frame rate, so the export is {fps} fps, not {schema.fps:g}.")
    cameras = {}
    for key, camera in schema.cameras.items():
        if not re.fullmatch(r"[^./\\:{}\0][^/\\:{}\0]*", key):
            raise BadInput(f"The camera name '{key}' cannot name a folder. Use letters, digits, '.' and '_'.")
        if can_write(camera.codec, camera.height, camera.width):
            cameras[key] = camera
            continue
        cameras[key] = replace(camera, codec="h264")
        cause = {
            "av1": f"AV1 needs even sides of at least {AV1_SMALLEST_SIDE} pixels",
            "image": "Foldline does not write embedded images",
            "unknown": "its codec is not declared",
        }.get(camera.codec, f"Foldline does not write {camera.codec}")
        repairs.append(f"{key} is exported as h264 video, because {cause}.")
    if not cameras:
        repairs.append(f"With no cameras, the state is repeated as {ENVIRONMENT}, which ACT then needs.")
    return replace(schema, fps=fps, cameras=cameras), repairs


def features(schema: Schema) -> dict[str, dict[str, Any]]:
    """The `features` of `meta/info.json`, spelled as LeRobot's recorder spells them."""
    vectors = {ACTION: schema.action_names, STATE: schema.state_names}
    if not schema.cameras:  # LeRobot's ACT refuses a dataset with neither an image nor this feature.
        vectors[ENVIRONMENT] = schema.state_names
    return (
        {
            key: {"dtype": "float32", "shape": [len(names)], "names": list(names)}
            for key, names in vectors.items()
        }
        | {key: _camera_feature(camera, int(schema.fps)) for key, camera in schema.cameras.items()}
        | {"timestamp": {"dtype": "float32", "shape": [1], "names": None}}
        | {key: {"dtype": "int64", "shape": [1], "names": None} for key in _INDICES}
    )


def _camera_feature(camera: CameraFormat, fps: int) -> dict[str, Any]:
    return {
        "dtype": "video",
        "shape": [camera.height, camera.width, 3],
        "names": ["height", "width", "channels"],
        "info": {
            "video.height": camera.height,
            "video.width": camera.width,
            "video.codec": camera.codec,
            "video.pix_fmt": pixel_format(camera.height, camera.width),
            "video.is_depth_map": False,
            "video.fps": fps,
            "video.channels": 3,
            "has_audio": False,
        },
    }
