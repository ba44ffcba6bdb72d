"""Painting over faces that stay in view, such as one on a poster or that of someone who keeps still."""

import functools

import numpy as np
from skimage.data import lbp_frontal_face_cascade_filename
from skimage.feature import Cascade

from foldline.datasets.video.skin import is_skin
from foldline.real2sim.twin.clips import Picture
from foldline.real2sim.twin.pictures import filled_in

_SMALLEST = 24  # Pixels across: the detector's window
_CONTRAST, _SKIN = 0.08, 0.4  # A face's least: of its brightness, and of its middle
_MARGIN = 0.35  # Of its side, for the hair, ears and chin


def without_faces(picture: Picture, *, panorama: bool = False) -> Picture:
    """Upright ones that look towards the camera. A panorama's sides meet."""
    height, width = picture.shape[:2]
    wrapped = np.hstack([picture, picture[:, : width // 8]]) if panorama else picture
    known = np.ones((height, width), bool)
    for face in _detector().detect_multi_scale(
        wrapped,
        scale_factor=1.2,
        step_ratio=1,
        min_size=(_SMALLEST, _SMALLEST),
        max_size=(height, height),
        min_neighbor_number=3,
    ):
        top, left, side = face["r"], face["c"], face["height"]
        if _is_lifelike(
            wrapped[top + side // 5 : top + 4 * side // 5, left + side // 5 : left + 4 * side // 5]
        ):
            margin = round(_MARGIN * side)
            columns = np.arange(left - margin, left + side + margin)
            columns = columns % width if panorama else columns.clip(0, width - 1)
            known[max(top - margin, 0) : top + side + margin, columns] = False
    return filled_in(picture, known)


@functools.cache
def _detector() -> Cascade:
    return Cascade(lbp_frontal_face_cascade_filename())


def _is_lifelike(middle: Picture) -> bool:
    """The detector ignores contrast and colour, and so finds faces in plain wood and on walls."""
    lit = (middle * (128 / (middle.mean() + 1))).clip(0, 255)
    return bool(lit.mean(axis=2).std() > 128 * _CONTRAST and is_skin(lit.astype(np.uint8)).mean() > _SKIN)
