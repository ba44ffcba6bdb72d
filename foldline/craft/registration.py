"""Bringing a real frame into line with the twin's render of it, which is always some pixels out."""

import cv2
import numpy as np
from numpy.typing import NDArray

Picture = NDArray[np.uint8]

_ACROSS = 256  # Pixels, at which the flow is found
_RETURN = 2.0  # Of those pixels, by which the flow back may miss its start
_UNLIKE = 0.45  # In deviations of the picture's colours, from which two patches are of different things


def registered(real: Picture, render: Picture) -> tuple[Picture, NDArray[np.float32]]:
    """`real` warped onto `render`, and from 0 to 1 how surely each pixel shows the same thing in both."""
    size = render.shape[1::-1]
    scale = min(_ACROSS / max(size), 1)
    small = np.maximum(np.round(np.multiply(size, scale)), 32).astype(int).tolist()
    ours, theirs = (
        _standard(cv2.resize(each, small, interpolation=cv2.INTER_AREA)) for each in (render, real)
    )
    first, second = ((128 + 50 * each.mean(axis=2)).clip(0, 255).astype(np.uint8) for each in (ours, theirs))
    finder = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    finder.setGradientDescentIterations(12)
    ahead, back = (
        cv2.GaussianBlur(finder.calc(*pair, None), (0, 0), 3)  # type: ignore[call-overload]
        for pair in ((first, second), (second, first))
    )
    places = _pixels(small) + ahead
    missed = np.linalg.norm(ahead + cv2.remap(back, places, None, cv2.INTER_LINEAR), axis=2) / _RETURN
    apart = ours - cv2.remap(theirs, places, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
    unlike = cv2.GaussianBlur(np.abs(cv2.blur(apart, (3, 3))).mean(axis=2), (0, 0), 3) / _UNLIKE
    trust = cv2.resize(1 / (1 + missed**2) / (1 + unlike**4), size)
    whole = _pixels(size) + (cv2.resize(ahead, size) * np.divide(size, small)).astype(np.float32)
    warped = cv2.remap(real, whole, None, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE)
    return np.asarray(warped, np.uint8), np.asarray(trust, np.float32)


def _standard(picture: NDArray[np.generic]) -> NDArray[np.float32]:
    values = picture.astype(np.float32)
    return np.asarray((values - values.mean(axis=(0, 1))) / (values.std() + 10), np.float32)


def _pixels(size: tuple[int, ...] | list[int]) -> NDArray[np.float32]:
    return np.stack(np.meshgrid(*(np.arange(side, dtype=np.float32) for side in size)), axis=-1)
