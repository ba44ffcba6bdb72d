"""Shadows that move like the arms, and a rope that looks like the table. The pictures are drawn."""

from unittest.mock import Mock

import cv2
import numpy as np
import pytest

from foldline.datasets import Episode, VideoArray
from foldline.real2sim.twin.clips import read_clip
from foldline.real2sim.twin.mosaic import Grid, Mosaic
from foldline.real2sim.twin.objects import find_objects
from foldline.real2sim.twin.segmentation import is_rope, trace_rope
from foldline.real2sim.twin.shadows import without_shadows
from foldline.real2sim.twin.shapes import rope_on
from foldline.sim1.tabletop import Tabletop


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

    held = trace_rope([now], [empty], grid, rope[[2, -3]])  # Each hand is 2.5 cm from its end.
    assert rope_on(held, Tabletop(width=0.3, length=0.3)).width == pytest.approx(
        np.linalg.norm(np.diff(rope, axis=0), axis=1).sum(), abs=0.02
    )


def test_a_rope_is_found_again_when_the_cameras_fit_moves_it_by_more_than_its_width():
    x = np.linspace(-0.2, 0.2, 40)
    rope = np.column_stack([x, 0.03 * np.cos(np.pi * x / 0.4) - 0.02])

    def seen(view, grid):
        table = np.random.default_rng(0).integers(-6, 7, (*grid.shape, 3)) + np.array((40, 110, 70))
        line = [grid.cells(rope).round().astype(np.int32)]
        picture = cv2.polylines(table.astype(np.uint8), line, False, (230, 190, 70), 2)
        return Mosaic(picture=picture, quality=np.ones(grid.shape, np.float32))

    adjustment = Mock(motions=[None], sightings={}, towels={}, mosaic=seen, touched=lambda _: rope[[1, -2]])
    adjustment.seeing.return_value, adjustment.empty.return_value = [Mock(fixed=False)], None
    for _ in range(2):
        find_objects(adjustment, anew=not adjustment.sightings)
        region = adjustment.sightings[0].region
        assert (
            np.linalg.norm(region.grid.points[region.mask, None, :2] - rope, axis=2).min(axis=0).max() < 0.01
        )
        rope += (0, 0.04)
