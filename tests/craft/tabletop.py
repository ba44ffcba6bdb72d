"""A faintly mottled table with a cloth on it, drawn by casting rays from a camera whose pose is known."""

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from foldline.craft.clip import Clip
from foldline.datasets.episode import Label

HEIGHT, WIDTH, FOCAL = 96, 128, 90


def filmed(length=12, *, turn=1.0, slide=1.0, tilt=0.5):
    """A clip, and [T, 3, 3] from its pixels to the table. A finger and a shadow ride with the camera."""
    grain = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 20, (400, 400)).astype(np.float32), (0, 0), 2)
    to_ray = np.linalg.inv([[FOCAL, 0, (WIDTH - 1) / 2], [0, FOCAL, (HEIGHT - 1) / 2], [0, 0, 1]])
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    frames, truth = [], []
    for n in range(length):
        angles = [0.02 * n * turn, tilt - 0.015 * n * turn, 0.01 * n * turn]
        across, along, height = 0.008 * n * slide, 0.004 * n * slide, 0.3 - 0.005 * n * turn
        truth.append(
            [[height, 0, across], [0, height, along], [0, 0, 1]]
            @ Rotation.from_euler("ZXY", angles).as_matrix()
            @ to_ray
        )
        rays = np.dstack([x, y, np.ones_like(x)]) @ truth[-1].T
        u, v = np.moveaxis(rays[..., :2] / rays[..., 2:], -1, 0).astype(np.float32)
        mask = np.where((rays[..., 2] > 0) & (np.hypot(u, v) < 0.55), Label.TABLE, Label.BACKGROUND)
        mask[(mask == Label.TABLE) & (np.abs(u - 0.05) < 0.06) & (np.abs(v + 0.12) < 0.05)] = Label.OBJECT
        mask[(y > 70) & (np.abs(x - 64) < 8)] = Label.LEFT_ARM
        rgb = np.array([(60, 60, 70), (150, 130, 100), (120, 150, 220), (30, 20, 60)], np.float32)[mask]
        mottling = cv2.remap(
            grain, 300 * u + 200, 300 * v + 200, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP
        )
        rgb += (mottling * np.isin(mask, (Label.TABLE, Label.OBJECT)))[..., None]
        rgb[(mask == Label.TABLE) & (y > 80) & (x > 100)] *= 0.7
        depth = np.select([mask == Label.BACKGROUND, mask == Label.LEFT_ARM], [0, 0.1], height / rays[..., 2])
        frames.append((rgb.round().astype(np.uint8), depth.astype(np.float32), mask.astype(np.uint8)))
    rgb, depth, mask = map(np.stack, zip(*frames, strict=True))
    return Clip(rgb=rgb, depth=depth, mask=mask), np.array(truth)
