"""What one of the twin's cameras sees of a replay, and what the real one saw."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from foldline.datasets import CameraFormat, Video
from foldline.real2sim.replay.masks import Mask, Picture, Region, Segmenter, is_blank, regions
from foldline.real2sim.replay.motion import Motion
from foldline.sim1.backgrounds import read_background
from foldline.sim1.cameras import CameraSettings
from foldline.sim1.clutter_layout import Instant
from foldline.sim1.render import Frame, Look, LookSettings, draw_look
from foldline.sim1.render.photos import Photo
from foldline.sim1.rigs import Rig
from foldline.sim1.video import shot, stills

TILE_WIDTH = 320
"""Pixels across the pictures that are compared and shown."""
_LEARNT_FRAMES, _ENDING_FRAMES = 8, 3
_ENDING = 0.8  # Of an episode, from which its ending is looked at


@dataclass(frozen=True, kw_only=True)
class View:
    """One camera in one episode."""

    name: str
    settings: CameraSettings
    size: CameraFormat
    lag: float
    """s."""

    @classmethod
    def of_video(cls, name: str, settings: CameraSettings, video: Video, lag: float) -> "View":
        """The `small` view of the camera that took it."""
        height, width = video.read([0]).shape[1:3]
        size = CameraFormat(height=height, width=width)
        return cls(name=name, settings=settings, size=size, lag=lag).small()

    @property
    def tile(self) -> tuple[int, int]:
        """The width and the height at which it is compared."""
        return TILE_WIDTH, tile_height(self.size)

    def small(self) -> "View":
        """Drawn at that size. Both are stretched alike, so its intrinsics are as they were."""
        width, height = self.tile
        stretch = width / self.size.width * self.size.height / height
        lens = {"pixel_aspect": self.settings.pixel_aspect * stretch, "supersample": 1}
        return replace(
            self,
            settings=self.settings.model_copy(update=lens),
            size=CameraFormat(height=height, width=width),
        )

    def draw(self, rig: Rig, motion: Motion, look: Look, instants: Iterable[Instant]) -> Iterator[Frame]:
        """A frame for each instant of `motion`, or of another with the same object."""
        shots = {self.name: shot(self.name, self.settings, self.size, rig)}
        return (frames[self.name] for frames in stills(rig, motion.drawn, look, instants, shots))

    def picture(self, rgb: Picture) -> Picture:
        """At the tile's size."""
        how = cv2.INTER_AREA if rgb.shape[1] > TILE_WIDTH else cv2.INTER_LINEAR
        return np.asarray(cv2.resize(rgb, self.tile, interpolation=how), np.uint8)

    def mask(self, frame: Frame) -> Mask:
        """Likewise."""
        return np.asarray(
            cv2.resize(regions(frame.mask), self.tile, interpolation=cv2.INTER_NEAREST_EXACT), np.uint8
        )

    def segmenter(self, rig: Rig, motion: Motion, video: Video, untouched: int) -> Segmenter:
        """Learnt from the first `untouched` rows of the real video, and a cloth's back from the last ones."""
        length, is_cloth = len(motion.time), motion.drawn.shape != "rope"
        early, first = spread_rows(0, untouched), max(untouched, round(_ENDING * length))
        late = spread_rows(first, length, _ENDING_FRAMES) if is_cloth and first < length else []
        instants = motion.seen(early, self.lag)
        instants += [(joints, instants[0][1]) for joints, _ in motion.seen(late, self.lag)]
        drawn = self.draw(rig, motion, any_look(), instants)

        def shown(rows: Sequence[int]) -> tuple[list[Picture], list[Mask]]:
            pairs = [pair for pair in zip(video.read(rows), drawn, strict=False) if not is_blank(pair[0])]
            return [self.picture(real) for real, _ in pairs], [self.mask(frame) for _, frame in pairs]

        empty = self.picture(self._empty.pixels()) if self._empty else None
        segmenter = Segmenter(*shown(early), empty, is_cloth)
        if late:
            segmenter.learn_back(*shown(late))
        return segmenter

    def masks(
        self, rig: Rig, motion: Motion, video: Video, untouched: int, rows: Sequence[int]
    ) -> dict[int, tuple[Mask, Mask]]:
        """By row, the real mask and the twin's, where the `untouched` rows teach the object's colours."""
        segmenter = self.segmenter(rig, motion, video, untouched)
        drawn = self.draw(rig, motion, any_look(), motion.seen(rows, self.lag))
        frames = zip(rows, map(self.picture, video.read(rows)), map(self.mask, drawn), strict=True)
        return {
            row: (segmenter(real, twin), twin)
            for row, real, twin in frames
            if segmenter.knows(Region.OBJECT) and not is_blank(real)
        }

    @cached_property
    def _empty(self) -> Photo | None:
        path = self.settings.background
        return read_background(f"cameras.{self.name}.background", path) if path else None


def any_look() -> Look:
    """For drawing masks."""
    return draw_look(LookSettings(), np.random.default_rng(0))


def tile_height(size: CameraFormat) -> int:
    """Even, as video needs."""
    return 2 * max(round(TILE_WIDTH * size.height / size.width / 2), 8)


def spread_rows(first: int, end: int, count: int = _LEARNT_FRAMES) -> list[int]:
    """Up to `count` rows, from `first` to the one before `end`."""
    return sorted(set(np.linspace(first, max(end - 1, first), count).round().astype(int).tolist()))
