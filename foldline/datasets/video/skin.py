"""Finding what may be a person's skin, so that it is kept out of whatever is learnt from a video."""

import cv2
import numpy as np
from numpy.typing import NDArray

_LOWEST, _HIGHEST = (30, 134, 80), (255, 173, 126)  # In YCrCb, after Chai and Ngan 1999


def is_skin(picture: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """[height, width] where an RGB picture has the colour of skin of any shade. Wood and card have it too."""
    colours = cv2.cvtColor(picture, cv2.COLOR_RGB2YCrCb)
    return np.asarray(cv2.inRange(colours, np.array(_LOWEST), np.array(_HIGHEST))) > 0
