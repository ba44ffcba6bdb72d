"""Video's public names. `mp4` and `decoding` read it, and `encoding` writes it."""

from foldline.datasets.video.decoding import (
    VideoArray,
    VideoFile,
    frame_numbers,
)
from foldline.datasets.video.encoding import (
    AV1_SMALLEST_SIDE,
    CODECS,
    can_write,
    colour_counts,
    pixel_format,
    save_video,
    video_writer,
    write_video,
)
from foldline.datasets.video.mp4 import VideoHeader, frame_count, read_header

__all__ = [
    "AV1_SMALLEST_SIDE",
    "CODECS",
    "VideoArray",
    "VideoFile",
    "VideoHeader",
    "can_write",
    "colour_counts",
    "frame_count",
    "frame_numbers",
    "pixel_format",
    "read_header",
    "save_video",
    "video_writer",
    "write_video",
]
