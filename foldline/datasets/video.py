"""Video's public names. `decoding` reads it and `encoding` writes it."""

from foldline.datasets.decoding import (
    VideoArray,
    VideoFile,
    VideoHeader,
    frame_count,
    frame_numbers,
    read_header,
)
from foldline.datasets.encoding import (
    AV1_SMALLEST_SIDE,
    CODECS,
    can_write,
    colour_counts,
    pixel_format,
    save_video,
    video_writer,
    write_video,
)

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
