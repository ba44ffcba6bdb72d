"""What the model is told about a frame, made in the same way from real video and from renders."""

import cv2
import numpy as np
from numpy.typing import NDArray

_CANNY_THRESHOLDS = 50, 130
_LEAST_CONTRAST = 0.06  # Keeps the grain of a nearly blank video from being blown up.


def canny_edges(frame: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """[H, W] 255 on the edges of an RGB frame, found in whichever channel shows them best, and else 0."""
    return np.asarray(cv2.Canny(np.ascontiguousarray(frame), *_CANNY_THRESHOLDS), np.uint8)


def control_frame(frame: NDArray[np.uint8], resolution: int) -> NDArray[np.uint8]:
    """[4, resolution, resolution] RGB, and the share of each pixel that edges found at full size cover."""
    stacked = np.dstack([frame, canny_edges(frame)])
    small = cv2.resize(stacked, (resolution, resolution), interpolation=cv2.INTER_AREA)
    return np.asarray(small, np.uint8).transpose(2, 0, 1)


def colour_sample(controls: NDArray[np.uint8], count: int = 4096) -> NDArray[np.float32]:
    """[count, 3] colours from 0 to 1, from all over some [..., 4, R, R] control frames."""
    frames = controls.reshape(-1, 4, controls.shape[-1] ** 2)
    frame = np.arange(count) * len(frames) // count
    # Steps of the golden ratio never fall in with a pattern in the picture.
    pixel = (np.arange(count) * 0.6180339887 % 1 * frames.shape[-1]).astype(int)
    return (frames[frame, :3, pixel] / 255).astype(np.float32)


def tone(colours: NDArray[np.float32]) -> NDArray[np.float32]:
    """[4] the mean red, green and blue of [N, 3] colours, and their contrast: one deviation for all three."""
    contrast = max(float(np.sqrt(colours.var(axis=0).mean())), _LEAST_CONTRAST)
    return np.append(colours.mean(axis=0), contrast).astype(np.float32)


def guide_tone(colours: NDArray[np.float32], target: NDArray[np.float32]) -> NDArray[np.float32]:
    """[4] what a guide with these [N, 3] colours is standardised by, on its way to the tone `target`.

    Contrast is matched only half way. Much of a real video's comes from clutter that a render lacks, and
    stretching a render to equal it turns shadows black.
    """
    own = tone(colours)
    return np.append(own[:3], np.sqrt(own[3] * target[3])).astype(np.float32)
