"""Something that passes close to a lens, such as a hand or a cable."""

import colorsys
import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from foldline.sim1.render import Frame, Label

_STAY = (0.5, 1.5)  # s
_SOFTNESS = 0.12  # Of its radius. It is too close to be in focus.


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
