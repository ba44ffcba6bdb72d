"""Rasterising: pictures of the nearest triangle at each pixel."""

import numpy as np
from numpy.typing import NDArray

from foldline.sim1.render import cpu, gpu, records
from foldline.sim1.render.buffers import Buffer, Grid
from foldline.sim1.render.lanes import lane_count, on_cpu


class Canvases:
    """A picture of `faces` [F, 4] for each frame of `points` [frames, N, 4], from each of several views.

    `shown` [views, F] says which faces each view has. A frame's pictures follow each other.
    """

    def __init__(
        self, shape: tuple[int, int], faces: NDArray[np.int32], points: Buffer, shown: NDArray[np.bool_]
    ) -> None:
        self.grid = grid = Grid(len(points.host) * len(shown), *shape)
        self.nearness = grid.buffer(np.float32)
        """1 / depth for a camera, and height above the table for the light."""
        self.nearest = grid.buffer(np.int32)
        """The face seen, or -1."""
        self.views, self.corners = Buffer((grid.shape[0], 4, 4)), records.table(faces[:, :3])
        sides = np.zeros((len(shown), records.padded(len(faces))), np.int32)
        sides[:, : len(faces)] = shown * (1 + faces[:, 3])
        self.drawn = Buffer((grid.shape[0], sides.shape[1] // lane_count()), np.int32)
        """For each picture and each group of `records`, 0 if none of its faces can be seen."""
        self.draw = (cpu if on_cpu() else gpu).rasteriser(
            grid,
            self.corners,
            Buffer.of(sides.ravel()),
            points,
            self.views,
            self.drawn,
            self.nearness,
            self.nearest,
        )
        """From where the points now are."""

    def aim(self, views: NDArray[np.floating]) -> None:
        """Give the first pictures these `views` [pictures, 4, 4]. `coverage.py` says what they do."""
        self.views.host[: len(views)] = views
        self.views.upload()


class Canvas:
    """One picture of the first `count` of `faces` [F, 4], wherever their `points` [N, 4] then are."""

    def __init__(
        self, shape: tuple[int, int], faces: NDArray[np.int32], points: NDArray[np.float32], count: int
    ) -> None:
        self._given, self._points = points, Buffer((1, *points.shape), vectors=True)
        self._canvases = drawn = Canvases(shape, faces[:count], self._points, np.ones((1, count), bool))
        self.nearness, self.nearest = (
            drawn.grid.pictures(b.host)[0] for b in (drawn.nearness, drawn.nearest)
        )
        """[H, W] each, as `Canvases` has them."""

    def draw(self, view: NDArray[np.floating]) -> None:
        """See `coverage.py` for `view`."""
        self._points.host[0] = self._given
        self._points.upload()
        self._canvases.aim(view[None])
        self._canvases.draw()
        self._canvases.nearness.download()
        self._canvases.nearest.download()
