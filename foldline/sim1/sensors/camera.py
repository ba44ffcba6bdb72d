"""A camera with faults, between the scene and whatever reads its frames."""

from collections import deque
from dataclasses import replace

import cv2
import numpy as np

from foldline.sim1.render import Frame
from foldline.sim1.sensors import optics
from foldline.sim1.sensors.faults import CameraFaults
from foldline.sim1.sensors.occlusion import Occluder
from foldline.stopwatch import timed


class CameraSensor:
    """One camera for one episode. Depth and masks are late, lost and hidden along with their picture."""

    def __init__(self, faults: CameraFaults, fps: float) -> None:
        self._faults, self._open = faults, min(faults.shutter * fps, 1.0)
        self._drops, self._noise, visits = np.random.default_rng(faults.seed).spawn(3)
        self._occluder = faults.occlusion and Occluder(faults.occlusion, faults.occlusion_size, fps, visits)
        gains = faults.exposure, faults.white_balance, faults.tint
        self._gains = optics.gain_table(*gains) if any(gains) else None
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
            frame = replace(frame, rgb=optics.motion_blurred(frame.rgb, self._before.rgb, self._open))
        if self._occluder:
            frame = self._occluder(frame)
        picture = optics.defocused(frame.rgb, faults.defocus) if faults.defocus else frame.rgb
        if self._gains is not None:
            picture = np.asarray(cv2.LUT(picture, self._gains), np.uint8)
        if faults.noise:
            picture = optics.noisy(picture, faults.noise, self._noise)
        if faults.jpeg_quality:
            picture = optics.compressed(picture, faults.jpeg_quality)
        return frame if picture is frame.rgb else replace(frame, rgb=picture)
