"""A camera with faults, between the scene and whatever reads its frames."""

import colorsys
import math
from collections import deque
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from foldline.sim1.render import Frame, Label
from foldline.sim1.sensors.faults import CameraFaults
from foldline.stopwatch import timed

Picture = NDArray[np.uint8]

_FLOW_SIZE = (160, 120)  # Whatever the picture's shape: the flow is scaled back along each axis.
_MOST_TAPS = 15
_TAP_SPACING = 1.5  # Pixels


_STAY = (0.5, 1.5)  # s
_SOFTNESS = 0.12  # Of its radius. It is too close to be in focus.


def linear(levels: ArrayLike) -> NDArray[np.float64]:
    """The light, from 0 to 1, of sRGB levels from 0 to 255 (IEC 61966-2-1)."""
    value = np.divide(levels, 255, dtype=np.float64)
    return np.where(value <= 0.04045, value / 12.92, ((value + 0.055) / 1.055) ** 2.4)


def gain_table(exposure: float, white_balance: float, tint: float, contrast: float = 0) -> NDArray[np.uint8]:
    """[256, 1, 3] for `cv2.LUT`. The gains multiply light, and only `exposure` changes their product."""
    stops = exposure + white_balance * np.array([1, 0, -1]) / 2 + tint * np.array([-1, 2, -1]) / 3
    light = linear(np.arange(256))
    table = [np.interp(light * 2**each, light, np.arange(256)) for each in stops]
    share = np.column_stack(table) / 255
    toned = (
        255 * share**2**contrast / (share**2**contrast + (1 - share) ** 2**contrast)
    )  # Black and white stay.
    return np.round(toned).astype(np.uint8)[:, None]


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
    start = int(rng.integers(picture.size))
    up, down = (
        bank[start : start + picture.size].reshape(picture.shape) for bank in _levels(picture.size, sigma)
    )
    return np.asarray(cv2.subtract(cv2.add(picture, up), down), np.uint8)


@lru_cache(maxsize=16)
def _levels(size: int, sigma: float) -> NDArray[np.uint8]:
    """[2, 2 * size] the whole levels that noise adds, and those that it takes away."""
    return np.asarray(cv2.convertScaleAbs(_noise_bank(size), alpha=sigma), np.uint8)


@lru_cache(maxsize=4)
def _noise_bank(size: int) -> NDArray[np.float32]:
    """Each frame reads it from another place. Drawing its noise afresh would take as long as drawing it."""
    noise = np.random.default_rng(0).standard_normal(2 * size, np.float32)
    return np.maximum([noise, -noise], np.float32(0))


def compressed(picture: Picture, quality: float) -> Picture:
    """After being sent as a JPEG."""
    options = (cv2.IMWRITE_JPEG_QUALITY, round(quality))
    sent = cv2.imencode(".jpg", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR), options)[1]
    return np.ascontiguousarray(np.asarray(cv2.imdecode(sent, cv2.IMREAD_COLOR), np.uint8)[..., ::-1])


@dataclass(frozen=True, kw_only=True, eq=False)
class _Visit:
    """An ellipse that reaches in from the picture's edge and withdraws. The picture runs from -1 to 1."""

    frames: int
    heading: float
    """rad from the middle of the picture to where it enters."""
    slant: float
    """rad by which it turns meanwhile."""
    elongation: float
    colour: NDArray[np.float32]


class Occluder:
    """It is there in `share` of the frames in the long run, and hides up to `size` of the picture."""

    def __init__(self, share: float, size: float, fps: float, rng: np.random.Generator) -> None:
        self._size, self._fps, self._rng = size, fps, rng
        self._chance = 1 / (1 + np.mean(_STAY) * fps * (1 - share) / share)
        self._visit, self._age = self._draw_visit(), 0
        # An episode begins at any moment of the long run, or short ones would see too little of it.
        self._age = int(rng.integers(self._visit.frames)) if rng.random() < share else self._visit.frames

    def __call__(self, frame: Frame) -> Frame:
        """The next frame. What is hidden is labelled as a prop, and is too close to have a depth."""
        if self._age >= self._visit.frames:
            if self._rng.random() >= self._chance:
                return frame
            self._visit, self._age = self._draw_visit(), 0
        radius = self._radius((self._age + 0.5) / self._visit.frames, *frame.rgb.shape[:2])
        self._age += 1
        cover = np.clip(0.5 + (1 - radius) / _SOFTNESS, 0, 1)[..., None]
        shaded = self._visit.colour * (1 - 0.35 * np.minimum(radius, 1)[..., None] ** 2)
        hidden = radius < 1
        return replace(
            frame,
            rgb=np.round(frame.rgb + cover * (shaded - frame.rgb)).astype(np.uint8),
            nearness=np.where(hidden, np.float32(-1), frame.nearness),
            nearest=np.where(hidden, Label.PROP, frame.mask).astype(np.int32),
            labels=np.arange(256, dtype=np.uint8),
        )

    def _draw_visit(self) -> _Visit:
        rng = self._rng
        hue, saturation, value = rng.uniform((0, 0, 0.1), (0.12, 0.5, 0.85))  # Skin, and greys to black
        return _Visit(
            frames=max(round(rng.uniform(*_STAY) * self._fps), 1),
            heading=rng.uniform(0, 2 * math.pi),
            slant=rng.uniform(-0.6, 0.6),
            elongation=rng.uniform(1.5, 4),
            colour=255 * np.array(colorsys.hsv_to_rgb(hue, saturation, value), np.float32),
        )

    def _radius(self, progress: float, height: int, width: int) -> NDArray[np.float32]:
        """[H, W] each pixel's distance from the ellipse's middle, which is 1 on its outline."""
        visit = self._visit
        entry = np.array([math.cos(visit.heading), math.sin(visit.heading)])
        entry /= np.abs(entry).max()
        # Half of the ellipse, at most, is in the picture, whose area is 4.
        short = math.sqrt(8 * self._size / (math.pi * visit.elongation))
        long, turn = short * visit.elongation, visit.heading + visit.slant * (progress - 0.5)
        x = np.linspace(-1, 1, width, dtype=np.float32)[None] - float(entry[0])
        y = np.linspace(-1, 1, height, dtype=np.float32)[:, None] - float(entry[1])
        outside = 0.8 * long * (1 - math.sin(math.pi * progress))
        along = x * math.cos(turn) + y * math.sin(turn) - outside
        return np.hypot(along / long, (y * math.cos(turn) - x * math.sin(turn)) / short)


class CameraSensor:
    """One camera for one episode. Depth and masks are late, lost and hidden along with their picture."""

    def __init__(self, faults: CameraFaults, fps: float) -> None:
        self._faults, self._open = faults, min(faults.shutter * fps, 1.0)
        self._drops, self._noise, visits = np.random.default_rng(faults.seed).spawn(3)
        self._occluder = faults.occlusion and Occluder(faults.occlusion, faults.occlusion_size, fps, visits)
        gains = faults.exposure, faults.white_balance, faults.tint, faults.contrast
        self._gains = gain_table(*gains) if any(gains) else None
        self._on_the_way: deque[tuple[int, Frame]] = deque(maxlen=round(faults.latency * fps) + 1)
        self._before: Frame | None = None
        self._delivered: Frame | None = None
        self._row = 0
        self.shown = 0
        """The row at which the last frame that it gave was taken."""

    @timed("sense")
    def __call__(self, frame: Frame) -> Frame:
        """What arrives while the scene is `frame`. Until a later one has arrived, that is the first.

        The frame is kept, so its arrays must not be written to afterwards.
        """
        self._on_the_way.append((self._row, self._taken(frame)))
        self._row, self._before = self._row + 1, frame
        lost = self._drops.random() < self._faults.dropped
        if self._delivered is None or not lost:
            self.shown, self._delivered = self._on_the_way[0]
        return self._delivered

    def _taken(self, frame: Frame) -> Frame:
        faults = self._faults
        if self._open and self._before:
            frame = replace(frame, rgb=motion_blurred(frame.rgb, self._before.rgb, self._open))
        if self._occluder:
            frame = self._occluder(frame)
        picture = defocused(frame.rgb, faults.defocus) if faults.defocus else frame.rgb
        if self._gains is not None:
            picture = np.asarray(cv2.LUT(picture, self._gains), np.uint8)
        if faults.noise:
            picture = noisy(picture, faults.noise, self._noise)
        if faults.jpeg_quality:
            picture = compressed(picture, faults.jpeg_quality)
        return frame if picture is frame.rgb else replace(frame, rgb=picture)
