"""A user's photos, as a job carries them and as a look refers to them.

A job takes the reduced pictures to every worker, and a stored look holds only a digest of each. A process
can look up any photo that it has read or been sent, so a look works wherever its job is.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from foldline.errors import BadInput
from foldline.settings import Settings

_by_digest: dict[str, bytes] = {}


@dataclass(frozen=True)
class Photo:
    """One picture, upright and reduced."""

    name: str
    digest: str
    """Of the file that it was read from."""
    jpeg: bytes

    def __post_init__(self) -> None:
        _by_digest[self.digest] = self.jpeg

    def __reduce__(self) -> tuple[Any, ...]:
        return Photo, (self.name, self.digest, self.jpeg)  # So that it is looked up where it arrives, too.


@dataclass(frozen=True, kw_only=True)
class Album:
    """The photos that a recipe's `[look]` names, under the same keys."""

    fabric_photos: Sequence[Photo] = ()
    table_photos: Sequence[Photo] = ()
    background_photos: Sequence[Photo] = ()

    def fingerprints(self) -> dict[str, str]:
        """By recipe key. They change with a photo's contents, and not with its name or its place."""
        return {
            f"look.{key}": hashlib.sha256(" ".join(photo.digest for photo in photos).encode()).hexdigest()
            for key, photos in vars(self).items()
            if photos
        }


class Pasted(Settings):
    """The photo that one surface shows."""

    name: str
    digest: str
    size: float | None = None
    """m across the photo. None stretches it over the surface."""

    def pixels(self) -> NDArray[np.uint8]:
        """[H, W, 3] sRGB."""
        if self.digest not in _by_digest:
            raise BadInput(
                f"{self.name}: this attempt was drawn with a photo that the recipe's [look] no longer names. "
                "Put that photo back, or start a new run."
            )
        found = cv2.imdecode(np.frombuffer(_by_digest[self.digest], np.uint8), cv2.IMREAD_COLOR)
        return np.asarray(found, np.uint8)[..., ::-1].copy()
