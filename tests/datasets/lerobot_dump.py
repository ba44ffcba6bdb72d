"""Run by LeRobot's own interpreter: save every row of each dataset, as LeRobot gives it, to DATASET.npz."""

import sys

import numpy as np
from lerobot.datasets.lerobot_dataset import LeRobotDataset

for root in sys.argv[1:]:
    dataset = LeRobotDataset("local/export", root=root, video_backend="pyav")
    rows = [dataset[index] for index in range(len(dataset))]
    columns = {key: np.stack([np.asarray(row[key]) for row in rows]) for key in rows[0]}
    np.savez(f"{root}.npz", action_mean=dataset.meta.stats["action"]["mean"], **columns)
