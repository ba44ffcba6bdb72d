"""Toy footage: a square of cloth that slides over a table."""

import numpy as np

from foldline.datasets import VideoArray

# Each pair is (table, cloth). The render's cloth is bluer than its table and the reference's is redder,
# so no shift or stretch of the channels turns one look into the other.
REFERENCE = (70, 110, 100), (220, 130, 110)
DARK_REFERENCE = (20, 45, 40), (130, 60, 45)
RENDER = (120, 100, 70), (120, 150, 220)


def cloth_masks(seed, length=12, height=32, width=32):
    """[T, H, W] true on the cloth."""
    rng = np.random.default_rng(seed)
    centres = np.linspace(rng.uniform(0.25, 0.4, 2), rng.uniform(0.6, 0.75, 2), length)
    centres = np.where(rng.random(2) < 0.5, centres, 1 - centres)
    rows = np.abs((np.arange(height) + 0.5) / height - centres[:, :1]) < 0.22
    columns = np.abs((np.arange(width) + 0.5) / width - centres[:, 1:]) < 0.22
    return rows[:, :, None] & columns[:, None, :]


def paint(masks, look):
    return np.array(look, np.uint8)[masks.astype(int)]


def footage(look=REFERENCE, count=4):
    return [VideoArray(paint(cloth_masks(seed), look)) for seed in range(count)]


def surface_colours(frames, masks):
    """[2, 3] the mean colour of the table, then of the cloth."""
    return np.array([frames[~masks].mean(axis=0), frames[masks].mean(axis=0)])
