"""Cameras by their names and streams: a key in a dataset, a likely place, and whether it is colour."""

import re
from collections.abc import Callable, Collection

import numpy as np
from numpy.typing import NDArray

from foldline.datasets.video.decoding import is_black

_PREFIX = "observation.images."
_FIXED = {"overhead": {"high", "top", "overhead", "head", "above"}, "front": {"low", "front"}}
_ON_AN_ARM = {"wrist", "hand", "gripper", "arm"}
_SIDES = ("left", "right")


ONE_CHANNEL = "depth or has one channel,"
"""The kind of a stream that is known only by how its pixels are stored."""

_KINDS = {
    "depth": r"depths?|disparity|pointcloud|pointmap|confidence",
    "a mask": r"masks?|seg|segm|segmap|segmask|segmentations?|semantics?|instances?",
    "infrared": r"ir|nir|infra|infrared|thermal",
    "a field of vectors": r"normals|flow",
}
_COLOUR = {"rgb", "bgr", "color", "colour"}
_DEVICE = {"cam", "camera", "sensor"}
_GREY = 6  # Levels by which compression parts the channels of a grey pixel


def feature_key(name: str) -> str:
    """A camera's key in a LeRobot dataset."""
    return name if name.startswith("observation.") else _PREFIX + name


def camera_name(key: str) -> str:
    """A camera's name in a recipe: `top` for `observation.images.top`."""
    return key.removeprefix(_PREFIX)


def mount_by_name(name: str) -> str | None:
    """Where a camera's name says that it is. A side alone does not say: LeRobot puts one before any name."""
    words = _words(name)
    wrists = [f"{side}_wrist" for side in _SIDES if side in words and words & _ON_AN_ARM]
    return next(iter(_fixed(words) or wrists), None)


def name_hints(key: str) -> set[str]:
    """The words of a camera's name, with `overhead`, `front` or `wrist` for those that mean as much."""
    words = _words(key) - {"cam", "camera"}
    fixed = _fixed(words)
    # For pairing by name, a camera that is called only left or right is most like that wrist's.
    on_wrist = words & _ON_AN_ARM or (words and words.issubset(_SIDES))
    return words.union(fixed, ["wrist"] if on_wrist else [])


def _words(key: str) -> set[str]:
    return set(re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", "_", camera_name(key)).lower()))


def _fixed(words: set[str]) -> list[str]:
    return [mount for mount, names in _FIXED.items() if words & names]


def named_kind(key: str, keys: Collection[str], frame: Callable[[], NDArray[np.uint8] | None]) -> str | None:
    """What the name of a stream among `keys` says that it holds, or None for colour.

    `depth_camera` may be either of a depth camera's streams. Its first `frame` decides, if it is at hand.
    """
    words = _words_of_key(key)
    marked = [(at, kind) for at, word in enumerate(words) if (kind := _kind(word))]
    if not marked:
        return None
    at, kind = marked[-1]
    after = set(words[at + 1 :])
    whole_part = words[at] in key.lower().split(".")
    if whole_part or not (after & _COLOUR or after & _DEVICE) or "to" in after:  # aligned_depth_to_color
        return kind
    if after & _DEVICE and _COLOUR.intersection(words):
        return None
    plain = [word for word in words[:at] + words[at + 1 :] if word not in _COLOUR]
    others = (
        [word for word in _words_of_key(other) if word not in _COLOUR] for other in keys if other != key
    )
    if plain in others:  # It is a second stream of that camera.
        return kind
    picture = frame()
    if picture is None or is_black(picture):
        return None
    return kind if np.percentile(np.ptp(picture, axis=2), 99) <= _GREY else None


def is_one_channel(pixel_format: object) -> bool:
    """Whether one of FFmpeg's pixel formats, or of Pillow's modes, holds a single value for a pixel."""
    return bool(re.fullmatch(r"(gray|mono|ya\d|z16).*|[1LF]|LA|I(;.*)?", str(pixel_format)))


def left_out(key: str, kind: str) -> str:
    """The warning for a stream that is not read."""
    return f"{key} is {kind} and not a colour camera, so it is left out"


def _words_of_key(key: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", key).lower()
    return re.findall(r"[a-z]+|[0-9]+", re.sub(r"depths?(?!ensor)|depth", r" \g<0> ", spaced))


def _kind(word: str) -> str | None:
    return next((kind for kind, names in _KINDS.items() if re.fullmatch(names, word)), None)
