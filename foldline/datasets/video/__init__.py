"""Video's public names. `mp4` and `decoding` read it, and `encoding` writes it."""

from foldline.datasets.video.decoding import VideoArray, VideoFile
from foldline.datasets.video.encoding import colour_counts, save_video, video_writer, write_video
from foldline.datasets.video.mp4 import frame_count, read_header

__all__ = [
    "VideoArray",
    "VideoFile",
    "colour_counts",
    "frame_count",
    "read_header",
    "save_video",
    "video_writer",
    "write_video",
]
