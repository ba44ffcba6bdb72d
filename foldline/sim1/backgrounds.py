"""Reading the backgrounds and fingers that `[cameras]` names, and telling whether they have changed."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from foldline.datasets import CameraFormat
from foldline.errors import BadInput
from foldline.sim1.cameras import CameraSettings
from foldline.sim1.render.photos import Photo, read_photo

_LONGEST, _LONGEST_ROW = 1920, 8192  # Pixels, of a background and of a row of fingers
_QUALITY = 96  # It is seen at full size, and a texture seldom is.


def read_background(key: str, path: str) -> Photo:
    """`key` is the recipe's, for an error."""
    try:
        return read_photo(Path(path), _LONGEST_ROW if key.endswith(".fingers") else _LONGEST, _QUALITY)
    except BadInput as error:
        raise BadInput(f"{key}: {error}") from error


def read_backgrounds(cameras: Mapping[str, CameraSettings] | None) -> dict[str, Photo]:
    """Those of every group, by path."""
    keys = dict[str, str]()
    for name, camera in (cameras or {}).items():
        keys |= {camera.background: f"cameras.{name}.background", camera.fingers: f"cameras.{name}.fingers"}
        keys |= {one.background: f"cameras.{name}.moved.{k}.background" for k, one in enumerate(camera.moved)}
    return {path: read_background(key, path) for path, key in keys.items() if path}


def check_fingers(name: str, camera: CameraSettings, photo: Photo, recorded: CameraFormat) -> None:
    """Refuse a row that has not one picture of the recorded shape for each opening."""
    (height, width), count = photo.pixels().shape[:2], len(camera.finger_openings)
    if abs(width / (height / 2 * recorded.width / recorded.height) - count) >= 0.5:
        raise BadInput(
            f"cameras.{name}.fingers: {camera.fingers} is not a row of {count} of this camera's pictures "
            "above their masks. Give one of `finger_openings` for each picture."
        )


def background_fingerprints(
    cameras: Mapping[str, CameraSettings], photos: Mapping[str, Photo]
) -> dict[str, str]:
    """By recipe key. They change with a photo's contents, and not with its name or its place."""
    digests, found = {path: photo.digest for path, photo in photos.items()}, {}
    for name, camera in cameras.items():
        if camera.background:
            found[f"cameras.{name}.background"] = digests[camera.background]
        if camera.fingers:
            found[f"cameras.{name}.fingers"] = digests[camera.fingers]
        if any(one.background for one in camera.moved):
            places = [(one.eye, one.target, one.up, digests.get(one.background)) for one in camera.moved]
            found[f"cameras.{name}.moved"] = hashlib.sha256(repr(places).encode()).hexdigest()
    return found
