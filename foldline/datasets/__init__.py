"""Episodes and the files that hold them: LeRobot datasets, episode folders, video and descriptor tables."""

from foldline.datasets.episode import CameraFormat, Dataset, Episode, Schema, Video
from foldline.datasets.files import read_text
from foldline.datasets.spreadsheet import write_csv
from foldline.datasets.tables import Table, is_table, read_table
from foldline.datasets.video import VideoArray, VideoFile, write_video

__all__ = [
    "CameraFormat",
    "Dataset",
    "Episode",
    "Schema",
    "Table",
    "Video",
    "VideoArray",
    "VideoFile",
    "is_table",
    "read_table",
    "read_text",
    "write_csv",
    "write_video",
]
