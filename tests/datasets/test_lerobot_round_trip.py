import os
import subprocess
from pathlib import Path

import numpy as np

from foldline.datasets import CameraFormat, write_lerobot
from tests.factories import make_episode, make_schema, read_barcode

CAMERAS = {
    "observation.images.top": CameraFormat(height=32, width=64, codec="h264"),
    "observation.images.odd": CameraFormat(height=33, width=65, codec="h264"),
    "observation.images.wrist": CameraFormat(height=64, width=64, codec="av1"),
}


def test_lerobot_gives_back_every_row_with_its_own_picture_and_task(tmp_path, lerobot_python):
    schemas = {"cameras": make_schema(fps=30, cameras=CAMERAS), "blind": make_schema(fps=50, cameras={})}
    exported = {}
    for name, schema in schemas.items():
        exported[name] = [
            make_episode(n, length=length, schema=schema, task=f"plié {n % 2}", provenance={"attempt": n})
            for n, length in enumerate((7, 1, 31, 4))
        ]
        write_lerobot(tmp_path / name, schema, exported[name])
    command = [lerobot_python, Path(__file__).with_name("lerobot_dump.py"), *(tmp_path / n for n in schemas)]
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "cache"), "OMP_NUM_THREADS": "1"}
    run = subprocess.run(command, env=os.environ | offline, capture_output=True, text=True, timeout=600)
    assert run.returncode == 0, run.stderr

    for name, episodes in exported.items():
        with np.load(tmp_path / f"{name}.npz") as file:
            seen = dict(file)
        rows = [(number, row) for number, episode in enumerate(episodes) for row in range(len(episode))]
        assert list(zip(seen["episode_index"], seen["frame_index"], strict=True)) == rows
        assert seen["task"].tolist() == [episodes[number].task for number, _ in rows]
        actions = np.concatenate([episode.action for episode in episodes])
        np.testing.assert_array_equal(seen["action"], actions)
        np.testing.assert_array_equal(seen["observation.state"], np.concatenate([e.state for e in episodes]))
        np.testing.assert_allclose(seen["action_mean"], actions.mean(axis=0), atol=1e-6)
        assert ("observation.environment_state" in seen) == (name == "blind")
        for key in schemas[name].cameras:
            pictures = 255 * seen[key].transpose(0, 2, 3, 1)
            assert [read_barcode(picture) for picture in pictures] == [1000 * n + row for n, row in rows]
            np.testing.assert_allclose(pictures[:, -2].mean(axis=(0, 1)), (200, 60, 20), atol=5)
