"""Pairing a dataset's cameras with those that a model was made for, when their names differ."""

from collections.abc import Sequence

from foldline.datasets.cameras import camera_name, name_hints


def match_cameras(cameras: Sequence[str], known: Sequence[str]) -> dict[str, str]:
    """For each of `cameras`, the one of `known` with its name, or else the one whose name is most like it."""

    def likeness(key: str, other: str) -> tuple[bool, bool, int]:
        ours, theirs = name_hints(key), name_hints(other)
        return (
            camera_name(key) == camera_name(other),
            ("wrist" in ours) == ("wrist" in theirs),
            len(ours & theirs),
        )

    return {key: max(known, key=lambda other: likeness(key, other)) for key in cameras}


def matching_notes(cameras: Sequence[str], known: Sequence[str]) -> list[str]:
    """A sentence for each camera that takes after another."""
    return [
        f"The restyling model has no camera {camera_name(key)}, which takes after its {camera_name(like)}."
        for key, like in match_cameras(cameras, known).items()
        if camera_name(key) != camera_name(like)
    ]
