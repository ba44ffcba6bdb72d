"""What a camera does to the colours and the sharpness of whatever is drawn for it."""

from typing import Annotated

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from foldline.settings import Settings

Gain = Annotated[float, Field(ge=0.1, le=4)]
Lift = Annotated[float, Field(ge=-200, le=200)]

_SHARPENING = 1.0  # Pixels: the radius of an unsharp mask


class Response(Settings):
    """A camera's usual colours. Its background and its fingers are photos, and already have them."""

    gain: tuple[Gain, Gain, Gain] = (1, 1, 1)
    """What the sRGB levels of red, green and blue are multiplied by."""
    lift: tuple[Lift, Lift, Lift] = (0, 0, 0)
    """Levels of 255 that are then added."""
    saturation: float = Field(default=1.0, ge=0, le=3)
    """0 is grey."""
    vignette: float = Field(default=0.0, ge=0, le=0.8)
    """The share by which its corners are darker."""
    blur: float = Field(default=0.0, ge=-3, le=10)
    """The standard deviation of its blur, in pixels. Below 0, it is how strongly the camera sharpens."""

    def focused(
        self, picture: NDArray[np.uint8], drawn: NDArray[np.bool_] | None = None
    ) -> NDArray[np.uint8]:
        """With its blur: all over, or only in and beside what is `drawn`."""
        soft = cv2.GaussianBlur(picture, (0, 0), self.blur if self.blur > 0 else _SHARPENING)
        if self.blur < 0:
            soft = cv2.addWeighted(picture, 1 - self.blur, soft, self.blur, 0)
        if drawn is not None:
            soft = cv2.copyTo(
                soft, cv2.dilate(drawn.view(np.uint8), np.ones((3, 3), np.uint8)), picture.copy()
            )
        return np.asarray(soft, np.uint8)
