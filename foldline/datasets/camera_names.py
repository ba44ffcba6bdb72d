"""Cameras' names: their keys in a dataset, and what they say of where a camera is."""

import re

_PREFIX = "observation.images."
_FIXED = {"overhead": {"high", "top", "overhead", "head", "above"}, "front": {"low", "front"}}
_ON_AN_ARM = {"wrist", "hand", "gripper", "arm"}
_SIDES = ("left", "right")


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
