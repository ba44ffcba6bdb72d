"""Drawing a replayed episode, and setting it beside the real video frame by frame."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from fractions import Fraction
from itertools import repeat
from pathlib import Path

import av
import cv2
import numpy as np

from foldline.datasets import Episode, VideoFile
from foldline.datasets.cameras import feature_key
from foldline.datasets.video import colour_counts, video_writer
from foldline.real2sim.replay.masks import Mask, Picture, Region, is_blank, overlap
from foldline.real2sim.replay.motion import Motion
from foldline.real2sim.replay.record import CameraReplay, scores_of
from foldline.real2sim.replay.views import View
from foldline.sim1.render import Frame, Look
from foldline.sim1.rigs import Rig

_MOST_FPS = 15
_OUTLINES = {Region.ARM: (10, 190, 255), Region.OBJECT: (255, 140, 0)}  # As in the page's charts
_BITS_A_PIXEL = 0.08
_SIMULATED_SHARE = 0.35  # Of the overlay
# VP9 plays in browsers that were built without H.264. Without qmax, it starves some key frames of bits.
_VP9 = {"deadline": "realtime", "cpu-used": "8", "g": "45", "qmax": "36"}


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """One episode, by camera name."""

    rows: tuple[int, ...]
    videos: dict[str, VideoFile]
    """Simulated, with a frame for every row of the episode."""
    cameras: dict[str, CameraReplay]
    notes: tuple[str, ...]


class _Panel:
    """One camera's row of the page's video."""

    def __init__(
        self, view: View, episode: Episode, rig: Rig, motion: Motion, look: Look, untouched: int
    ) -> None:
        self.view, self._video = view, episode.videos.get(feature_key(view.name))
        self._segmenter = view.segmenter(rig, motion, self._video, untouched) if self._video else None
        self.drawn = view.draw(rig, motion, look, motion.seen(range(len(episode)), view.lag))
        self.real: Iterator[Picture | None] = self._video.frames() if self._video else repeat(None)
        self._wanted = [Region.ARM, *([Region.OBJECT] if motion.tabletop else [])]
        self._overlaps: dict[Region, list[float | None]] = {Region.ARM: [], Region.OBJECT: []}
        self._blank = 0

    def compare(self, real: Picture | None, frame: Frame) -> Picture:
        """Note the overlaps, and give the real, simulated and overlaid pictures side by side."""
        simulated, twin = self.view.picture(frame.rgb), self.view.mask(frame)
        seen = np.zeros_like(simulated) if real is None else self.view.picture(real)
        mask = self._segmenter(seen, twin) if self._segmenter and not is_blank(seen) else None
        self._blank += mask is None
        counted = {Region.ARM: ~self._segmenter.undecided(seen)} if self._segmenter else {}
        for region, series in self._overlaps.items():
            at = counted.get(region, ...)
            value = overlap(mask[at], twin[at], region) if mask is not None and self._knows(region) else None
            series.append(None if value is None else round(value, 3))
        return np.hstack([seen, simulated, overlaid(seen, simulated, mask, twin)])

    def result(self) -> CameraReplay:
        arm, thing = (tuple(self._overlaps[region]) for region in (Region.ARM, Region.OBJECT))
        return CameraReplay(lag=self.view.lag, arm=arm, object=thing, scores=scores_of(arm, thing))

    def notes(self) -> list[str]:
        name, compared = self.view.name, len(self._overlaps[Region.ARM])
        if self._blank == compared:
            return [f"{name} has no picture, so it has no overlaps."]
        return [
            f"{name} does not show the {region.name.lower()} well before the touch, so it has no overlap."
            for region in self._wanted
            if not self._knows(region)
        ] + [f"{self._blank} of {name}'s {compared} compared frames are blank, and have no overlap."] * bool(
            self._blank
        )

    def _knows(self, region: Region) -> bool:
        return bool(self._segmenter and self._segmenter.knows(region))


def compare_episode(
    rig: Rig,
    episode: Episode,
    motion: Motion,
    look: Look,
    views: Sequence[View],
    *,
    untouched: int,
    fps: float,
    shown: Path,
    scratch: Path,
) -> Comparison:
    """Write the simulated videos in `scratch`, and the page's at `shown`.

    The first `untouched` rows come before the touch. Nothing real goes into the simulated videos.
    """
    stride, length = math.ceil(fps / _MOST_FPS - 0.1), len(episode)
    rows = sorted({*range(0, length, stride), length - 1})
    panels = [_Panel(view, episode, rig, motion, look, untouched) for view in views]
    paths = [scratch / f"{number}.mp4" for number in range(len(views))]
    colours = [colour_counts([]) for _ in views]
    with ExitStack() as files:
        writers = [
            files.enter_context(video_writer(p, fps, v.size.codec)) for p, v in zip(paths, views, strict=True)
        ]
        show = files.enter_context(_web_video(shown, fps / stride)) if views else None
        for row in range(length):
            tiles = []
            for panel, write, counts in zip(panels, writers, colours, strict=True):
                frame, real = next(panel.drawn), next(panel.real)
                write(frame.rgb)
                counts += colour_counts([frame.rgb])
                if row % stride == 0 or row == length - 1:
                    tiles.append(panel.compare(real, frame))
            if show and tiles:
                show(np.vstack(tiles))
    return Comparison(
        rows=tuple(rows),
        videos={
            v.name: VideoFile(p, length, colours=c) for v, p, c in zip(views, paths, colours, strict=True)
        },
        cameras={panel.view.name: panel.result() for panel in panels},
        notes=tuple(note for panel in panels for note in panel.notes()),
    )


def overlaid(real: Picture, simulated: Picture, real_mask: Mask | None, twin: Mask) -> Picture:
    """A blend, with the real regions outlined in white and the twin's in colour."""
    blend = cv2.addWeighted(real, 1 - _SIMULATED_SHARE, simulated, _SIMULATED_SHARE, 0)
    white = dict.fromkeys(_OUTLINES, (255, 255, 255))
    for mask, colours in ((real_mask, white), (twin, _OUTLINES)):
        for region, colour in colours.items() if mask is not None else ():
            outlines = cv2.findContours(
                np.asarray(mask == region, np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE
            )
            cv2.drawContours(blend, outlines[0], -1, colour, 1, cv2.LINE_AA if mask is twin else cv2.LINE_8)
    return np.asarray(blend, np.uint8)


@contextmanager
def _web_video(path: Path, fps: float) -> Iterator[Callable[[Picture], None]]:
    """A dataset's codecs have a key frame in every two, which would make the page several times as large."""
    rate, count = Fraction(fps).limit_denominator(1001), 0
    with av.open(str(path), "w", format="webm") as container:
        stream = container.add_stream("libvpx-vp9", rate=rate, options=dict(_VP9))
        stream.codec_context.thread_count = 1

        def write(picture: Picture) -> None:
            nonlocal count
            if not count:
                stream.height, stream.width, stream.pix_fmt = *picture.shape[:2], "yuv420p"
                stream.bit_rate = round(_BITS_A_PIXEL * fps * stream.height * stream.width)
            frame = av.VideoFrame.from_ndarray(picture, format="rgb24").reformat(format="yuv420p", threads=1)
            frame.pts, frame.time_base = count, 1 / rate
            container.mux(stream.encode(frame))
            count += 1

        yield write
        container.mux(stream.encode(None))
