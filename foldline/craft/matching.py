"""Pairing a dataset's cameras with those that a model was made for, when their names differ."""

import re
from collections.abc import Sequence

_KINDS = {
    "wrist": {"wrist", "hand", "gripper", "arm"},
    "above": {"high", "top", "overhead", "head", "above"},
    "front": {"low", "front"},
}


def short_name(key: str) -> str:
    """`top` for `observation.images.top`."""
    return key.removeprefix("observation.images.")


def match_cameras(cameras: Sequence[str], known: Sequence[str]) -> dict[str, str]:
    """For each of `cameras`, the one of `known` with its name, or else the one whose name is most like it."""

    def likeness(key: str, other: str) -> tuple[bool, bool, int]:
        ours, theirs = _words(key), _words(other)
        return (
            short_name(key) == short_name(other),
            ("wrist" in ours) == ("wrist" in theirs),
            len(ours & theirs),
        )

    return {key: max(known, key=lambda other: likeness(key, other)) for key in cameras}


def matching_notes(cameras: Sequence[str], known: Sequence[str]) -> list[str]:
    """A sentence for each camera that takes after another."""
    return [
        f"The restyling model has no camera {short_name(key)}, which takes after its {short_name(like)}."
        for key, like in match_cameras(cameras, known).items()
        if short_name(key) != short_name(like)
    ]


def _words(key: str) -> set[str]:
    words = set(re.findall("[a-z]+", short_name(key).lower())) - {"cam", "camera"}
    kinds = {kind for kind, names in _KINDS.items() if words & names}
    # A camera that is called only left or right is on that wrist.
    return words | (kinds or ({"wrist"} if words & {"left", "right"} else set()))
