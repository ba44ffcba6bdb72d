"""Points of the table that two wrist cameras both see. They tie one arm's place and scale to the other's."""

import itertools
from collections.abc import Sequence

import cv2
import numpy as np

from foldline.real2sim.twin.clips import detail, flow
from foldline.real2sim.twin.model import Model, Posed, View
from foldline.real2sim.twin.mosaic import Grid, Mosaic, Still, rectified
from foldline.real2sim.twin.pictures import grown
from foldline.real2sim.twin.solver import Indices, Quadratic, cauchy
from foldline.sim1.arrays import Floats

_PAIRS = 3  # Of stills, in each episode
_MATCH_ERROR = 0.003  # m


class MatchTerm:
    """Points of the table that two views of one episode both see before anything is touched."""

    def __init__(
        self, model: Model, views: Sequence[View], pictures: Sequence[Sequence[Still]], grids: Sequence[Grid]
    ) -> None:
        """Each view has its own grid, and the two are thought to show the same part of the table."""
        self.model, self.views, self.noise = model, views, 1.0
        posed = [model.posed(view) for view in views]
        above = [
            [(s.frame, rectified(p, s, grid)) for s in own]
            for p, own, grid in zip(posed, pictures, grids, strict=True)
        ]

        def shared(pair: Sequence[tuple[int, Mosaic]]) -> float:
            return float(np.sqrt(np.minimum(pair[0][1].quality, pair[1][1].quality)).sum())

        found = [np.zeros((2, 0, 3))]
        for pair in sorted(itertools.product(*above), key=shared)[-_PAIRS:]:
            both = (pair[0][1].quality > 0) & (pair[1][1].quality > 0)
            first, second = (np.where(both, detail(each.picture), 128).astype(np.uint8) for _, each in pair)
            corners = cv2.goodFeaturesToTrack(first, 40, 0.05, 8, mask=grown(both, -7).astype(np.uint8))
            if corners is not None:
                moved, kept = flow(first, second, corners[:, 0].astype(np.float32))
                sides = []
                for own, (frame, _), cells, grid in zip(
                    posed, pair, (corners[:, 0], moved), grids, strict=True
                ):
                    points = np.pad(grid.places(cells[kept]), ((0, 0), (0, 1)))
                    sides.append(np.insert(own.pixels(own.in_camera(frame, points)), 0, frame, axis=1))
                found.append(np.array(sides))
        every = np.concatenate(found, axis=1)
        self._frames, self._pixels = every[..., 0].astype(np.intp), every[..., 1:]

    def __call__(self, values: Floats, derivatives: bool) -> Quadratic:
        posed = [self.model.posed(view, values) for view in self.views]
        sides = list(zip(posed, self._frames, self._pixels, strict=True))
        points = [np.nan_to_num(own.on_table(frames, pixels), nan=9) for own, frames, pixels in sides]
        errors, columns, jacobian = (points[0] - points[1])[:, :2].ravel() / _MATCH_ERROR, None, None
        if derivatives and len(errors):
            parts = [_slide(own, frames, at) for (own, frames, _), at in zip(sides, points, strict=True)]
            columns, which = np.unique(np.concatenate([places for places, _ in parts]), return_inverse=True)
            jacobian = np.hstack([parts[0][1], -parts[1][1]]) @ np.eye(len(columns))[which] / _MATCH_ERROR
        if jacobian is not None:
            jacobian /= self.noise
        return cauchy(errors / self.noise, 0.5 * self.noise, columns, jacobian)


def _slide(posed: Posed, frames: Indices, points: Floats) -> tuple[Indices, Floats]:
    """[2 M, C] how the table's points that are seen at fixed pixels move with the parameters."""
    columns, jacobian = posed.jacobian(frames, 0 * frames, points)
    slopes = posed.slopes(posed.in_camera(frames, points)) @ posed.camera_in_world[frames, :2, :3].swapaxes(
        1, 2
    )
    return columns, -(np.linalg.pinv(slopes) @ jacobian).reshape(-1, len(columns))
