"""Keeping outlines visible where the model gives two neighbouring surfaces much the same colour."""

import cv2
import numpy as np
from numpy.typing import NDArray

_LEAST_SHARE = 0.7
_GRAIN = 3.0  # Grey levels. Fainter detail is not an outline, and the model may drop it.


def keep_outlines(restyled: NDArray[np.float32], render: NDArray[np.float32]) -> NDArray[np.float32]:
    """`restyled`, with the render's local contrast put back wherever too little of it is left.

    Both are [H, W, 3] in grey levels. Anywhere else, the frame is returned as it came.
    """
    wanted, kept = render - _blurred(render), restyled - _blurred(restyled)
    share = (_energy(kept) + _GRAIN**2) / (_energy(wanted) + _GRAIN**2)
    return restyled + np.sqrt(np.maximum(_LEAST_SHARE**2 - share, 0))[..., None] * wanted


def _blurred(picture: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(cv2.blur(picture, (7, 7)), np.float32)


def _energy(detail: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.maximum(_blurred(np.square(detail) @ np.ones(3, np.float32)), 0)
