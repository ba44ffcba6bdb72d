"""What a lens, a shutter and a sensor do to a picture, [H, W, 3] sRGB."""

import math

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

Picture = NDArray[np.uint8]

_FLOW_SIZE = (160, 120)  # Whatever the picture's shape: the flow is scaled back along each axis.
_MOST_TAPS = 15
_TAP_SPACING = 1.5  # Pixels


def linear(levels: ArrayLike) -> NDArray[np.float64]:
    """The light, from 0 to 1, of sRGB levels from 0 to 255 (IEC 61966-2-1)."""
    value = np.divide(levels, 255, dtype=np.float64)
    return np.where(value <= 0.04045, value / 12.92, ((value + 0.055) / 1.055) ** 2.4)


def gain_table(exposure: float, white_balance: float, tint: float) -> NDArray[np.uint8]:
    """[256, 1, 3] for `cv2.LUT`. The gains multiply light, and only `exposure` changes their product."""
    stops = exposure + white_balance * np.array([1, 0, -1]) / 2 + tint * np.array([-1, 2, -1]) / 3
    light = linear(np.arange(256))
    table = [np.interp(light * 2**each, light, np.arange(256)) for each in stops]
    return np.round(np.column_stack(table)).astype(np.uint8)[:, None]


def motion_blurred(picture: Picture, before: Picture, share: float) -> Picture:
    """Smeared along `share` of its motion since `before`, both ways, so that nothing seems to come late.

    The motion is optical flow and not the simulator's, because a restyled picture has no other.
    """
    height, width = picture.shape[:2]
    now, then = (
        cv2.cvtColor(cv2.resize(each, _FLOW_SIZE, interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2GRAY)
        for each in (picture, before)
    )
    finder = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    finder.setFinestScale(1)
    flow = finder.calc(now, then, np.zeros((*now.shape, 2), np.float32))
    flow *= (share * np.divide((width, height), _FLOW_SIZE)).astype(np.float32)
    longest = float(np.abs(flow).max())
    if longest < 0.25:
        return picture
    taps = min(max(math.ceil(longest / _TAP_SPACING), 3), _MOST_TAPS)
    across, down = (cv2.resize(each, (width, height)) for each in cv2.split(flow))
    rows, columns = np.indices((height, width), np.float32)
    total = np.zeros(picture.shape, np.uint16)
    for tap in range(taps):
        along = (tap + 0.5) / taps - 0.5
        x, y = cv2.scaleAdd(across, along, columns), cv2.scaleAdd(down, along, rows)
        moved = cv2.remap(picture, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        total += np.asarray(moved, np.uint8)
    return ((total + taps // 2) // taps).astype(np.uint8)


def defocused(picture: Picture, sigma: float) -> Picture:
    """Blurred by a Gaussian of `sigma` pixels."""
    return np.asarray(cv2.GaussianBlur(picture, (0, 0), sigma), np.uint8)


def noisy(picture: Picture, sigma: float, rng: np.random.Generator) -> Picture:
    """With Gaussian noise of `sigma` levels. After sRGB's curve, shot noise is nearly even like this."""
    noise = sigma * rng.standard_normal(picture.shape, np.float32)
    return np.asarray(cv2.add(picture, noise, dtype=cv2.CV_8U), np.uint8)


def compressed(picture: Picture, quality: float) -> Picture:
    """After being sent as a JPEG."""
    options = (cv2.IMWRITE_JPEG_QUALITY, round(quality))
    sent = cv2.imencode(".jpg", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR), options)[1]
    return np.ascontiguousarray(np.asarray(cv2.imdecode(sent, cv2.IMREAD_COLOR), np.uint8)[..., ::-1])
