"""Episodes and the files that hold them: LeRobot datasets, episode folders, video, tables and tracks."""

from foldline.datasets.csv import write_csv
from foldline.datasets.episode import CameraFormat, Dataset, Episode, Schema, Video, task_counts
from foldline.datasets.joint_map import JointColumn, JointMap
from foldline.datasets.lag import Lag, estimate_lag
from foldline.datasets.lerobot.features import Form, form_of, writable
from foldline.datasets.lerobot.writer import write_lerobot
from foldline.datasets.sources import is_hub_id, open_dataset
from foldline.datasets.store import load_episode, save_episode
from foldline.datasets.table import Table, is_table, read_table
from foldline.datasets.tracks import Track, read_track, write_track
from foldline.datasets.video import VideoArray, VideoFile, write_video
from foldline.storage.files import read_text

__all__ = [
    "CameraFormat",
    "Dataset",
    "Episode",
    "Form",
    "JointColumn",
    "JointMap",
    "Lag",
    "Schema",
    "Table",
    "Track",
    "Video",
    "VideoArray",
    "VideoFile",
    "estimate_lag",
    "form_of",
    "is_hub_id",
    "is_table",
    "load_episode",
    "open_dataset",
    "read_table",
    "read_text",
    "read_track",
    "save_episode",
    "task_counts",
    "writable",
    "write_csv",
    "write_lerobot",
    "write_track",
    "write_video",
]
