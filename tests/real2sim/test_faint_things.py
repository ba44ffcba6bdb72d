"""Shadows that move like the arms, and a rope that looks like the table. The pictures are drawn."""

import cv2
import numpy as np

from foldline.datasets import Episode, VideoArray
from foldline.real2sim.twin.clips import read_clip
from foldline.real2sim.twin.mosaic import Grid, Mosaic
from foldline.real2sim.twin.segmentation import is_rope, trace_rope
from foldline.real2sim.twin.shadows import without_shadows


def test_the_tracks_of_a_shadow_are_dropped_and_those_of_what_casts_it_are_kept():
    frames = np.full((40, 120, 200, 3), (200, 190, 170), np.float64)
    for row, frame in enumerate(frames):
        frame[20:40, 10 + 4 * row : 30 + 4 * row] = 30
        frame[80:100, 10 + 4 * row : 30 + 4 * row] *= 0.65
    joints, videos = np.zeros((40, 1), np.float32), {"c": VideoArray(frames.astype(np.uint8))}
    episode = Episode(name="0", task="", time=np.arange(40) / 12, state=joints, action=joints, videos=videos)
    clip = read_clip(episode, "c", fixed=True)
    rows, kept = clip.pixels[:, 0, 1], without_shadows(clip).pixels[:, 0, 1]
    assert (rows > 60).sum() > 8 and len(kept) == (rows < 60).sum() > 8 and kept.max() < 60


def test_a_rope_with_the_colour_of_the_tables_veins_is_traced_and_a_vein_is_not():
    grid, table = Grid.square((0, 0), 0.6, 0.005), np.full((120, 120, 3), 195, np.uint8)
    cv2.line(table, (0, 60), (119, 60), (165,) * 3, 2)  # A vein runs straight from one hand to the other.
    x = np.linspace(-0.2, 0.2, 40)
    rope = np.column_stack([x, 0.1 * np.cos(np.pi * x / 0.4)])
    laid = cv2.polylines(table.copy(), [grid.cells(rope).round().astype(np.int32)], False, (165,) * 3, 2)
    now, empty = (Mosaic(picture=each, quality=np.ones(grid.shape, np.float32)) for each in (laid, table))

    region = trace_rope([now], [empty], grid, rope[[0, -1]])
    apart = np.linalg.norm(grid.points[region.mask, None, :2] - rope, axis=2)
    assert is_rope(region) and apart.min(axis=0).max() < 0.01 and apart.min(axis=1).max() < 0.025
    assert trace_rope([empty], [empty], grid, rope[[0, -1]]) is None
