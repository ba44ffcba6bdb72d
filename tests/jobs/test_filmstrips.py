import numpy as np

from foldline.datasets import open_dataset, write_lerobot
from foldline.datasets.episode import CameraFormat
from foldline.datasets.video import VideoArray
from foldline.jobs.reporting.compare import filmstrips
from tests.factories import make_episode, make_schema

TOP, WRIST = "observation.images.top", "observation.images.wrist"


def filmed(folder, top, wrist):
    schema = make_schema(cameras=dict.fromkeys((TOP, WRIST), CameraFormat(height=32, width=32)))
    levels = {TOP: top, WRIST: wrist}
    videos = {key: VideoArray(np.full((9, 32, 32, 3), level, np.uint8)) for key, level in levels.items()}
    write_lerobot(folder, schema, [make_episode(schema=make_schema(cameras={}), videos=videos)])
    return open_dataset(folder)


def test_a_black_camera_is_shown_only_if_there_is_no_other(tmp_path):
    lit, half, dark = (filmed(tmp_path / str(n), *each) for n, each in enumerate([(99, 99), (0, 99), (0, 0)]))
    assert [filmstrips(real, lit, "0", "0").camera for real in (lit, half, dark)] == ["top", "wrist", "top"]
