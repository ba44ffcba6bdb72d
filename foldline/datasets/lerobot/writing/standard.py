"""Features as LeRobot's own recorder declares them, and what is wrong with one that is not like those."""

from collections.abc import Mapping, Sequence
from typing import Any

from foldline.datasets.episode import CameraFormat
from foldline.datasets.lerobot.writing.columns import NUMBERS
from foldline.datasets.video.encoding import IMAGE, can_write, pixel_format

Feature = Mapping[str, Any]


def vector(names: Sequence[str]) -> Feature:
    """A state or an action."""
    return {"dtype": "float32", "shape": [len(names)], "names": list(names)}


def bookkeeping(key: str) -> Feature:
    """The timestamp, or one of the indices."""
    return {"dtype": "float32" if key == "timestamp" else "int64", "shape": [1], "names": None}


def camera_feature(camera: CameraFormat, fps: int) -> Feature:
    """Video, or embedded images."""
    axes = {"shape": [camera.height, camera.width, 3], "names": ["height", "width", "channels"]}
    if camera.codec == IMAGE:
        return {"dtype": "image", **axes}
    details = {
        "video.height": camera.height,
        "video.width": camera.width,
        "video.codec": camera.codec,
        "video.pix_fmt": pixel_format(camera.height, camera.width),
        "video.fps": fps,
        "video.channels": 3,
        "has_audio": False,
        "is_depth_map": False,
    }
    return {"dtype": "video", **axes, "info": details}


def number_fault(declared: Feature | None, shape: Sequence[int], kind: str = "") -> str | None:
    """Why `declared` does not describe numbers of this shape, whose `dtype` has `kind` in its name."""
    if declared is None:
        return "the reference declares no such feature"
    if declared.get("dtype") not in NUMBERS or kind not in declared["dtype"]:
        return f"the reference declares it as {declared.get('dtype')}"
    if declared.get("shape") != list(shape):
        return f"the reference declares shape {declared.get('shape')} for it"
    return None


def camera_fault(declared: Feature | None, camera: CameraFormat, fps: int) -> str | None:
    """Why LeRobot would misread pictures like these, if they were `declared` so."""
    if declared is None:
        return "the reference declares no such feature"
    names, size = declared.get("names"), [camera.height, camera.width]
    if not isinstance(names, list) or len(names) != 3:
        return "the reference does not name its three axes"
    if declared.get("shape") != ([*size, 3] if names[2] in ("channel", "channels") else [3, *size]):
        return f"the reference's shape {declared.get('shape')} with axes {names} does not fit the pictures"
    if declared.get("dtype") != ("image" if camera.codec == IMAGE else "video"):
        return f"the reference declares it as {declared.get('dtype')}"
    if camera.codec == IMAGE:
        return None
    details = declared.get("info") or declared.get("video_info") or {}
    for name, true in camera_feature(camera, fps)["info"].items():
        given = details.get(name, true)
        if given != true and not (
            name == "video.pix_fmt" and can_write(camera.codec, size[0], size[1], given)
        ):
            return f"the reference gives {name} as {given}, where the export has {true}"
    return None
