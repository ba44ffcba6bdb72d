"""HDF5 episodes laid out as ACT's and Mobile ALOHA's recorders lay them out."""

import cv2
import h5py
import numpy as np

from tests.factories import barcodes

START = np.array([0, -0.96, 1.16, 0, -0.3, 0, 1] * 2)


def write_recording(
    path, number=0, *, length=9, pictures="raw", cameras=("cam_high",), size=(32, 64), **arrays
):
    """Write one episode and return its qpos. Frame r of camera c shows `1000 * number + 100 * c + r`."""
    walk = START + np.random.default_rng(number).normal(0, 0.01, (length + 1, 14)).cumsum(axis=0)
    arrays = {"qpos": walk[:-1], "qvel": 50 * np.diff(walk, axis=0), "action": walk[1:]} | arrays
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as root:
        root.attrs["sim"] = False
        for name, values in arrays.items():
            root[name if name.endswith("action") else f"observations/{name}"] = np.float32(values)
        frames = [barcodes(1000 * number + 100 * c + np.arange(length), *size) for c in range(len(cameras))]
        if pictures != "raw":
            # The recorder gives OpenCV RGB frames, though OpenCV expects BGR.
            jpegs = [[cv2.imencode(".jpg", frame)[1] for frame in video] for video in frames]
            root.attrs["compress"] = True
            root["compress_len"] = np.float32([[len(jpeg) for jpeg in video] for video in jpegs])
            longest = int(root["compress_len"][()].max())
        for index, camera in enumerate(cameras):
            name = f"observations/images/{camera}"
            if pictures == "raw":
                root.create_dataset(name, data=frames[index], chunks=(1, *size, 3))
            elif pictures == "padded":
                root[name] = np.stack([np.pad(jpeg, (0, longest - len(jpeg))) for jpeg in jpegs[index]])
            elif pictures == "strings":
                root[name] = np.array([jpeg.tobytes() for jpeg in jpegs[index]], f"S{longest}")
            else:
                ragged = root.create_dataset(name, (length,), h5py.vlen_dtype(np.uint8))
                for row, jpeg in enumerate(jpegs[index]):
                    ragged[row] = jpeg
    return np.float32(arrays["qpos"])
