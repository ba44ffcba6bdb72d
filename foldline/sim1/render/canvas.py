"""A picture's worth of buffers, with the nearest triangle at each pixel."""

import numpy as np
from numpy.typing import NDArray

from foldline.sim1.launching import bound
from foldline.sim1.render.raster import FAR, project, rasterise

_MOST_BACKDROPS = 12  # Enough that moving cameras do not push out the fixed ones' within a frame


class Canvas:
    """Draws `faces` [F, 4] wherever their `points` [N, 4] then are. Those from `moving` on never move."""

    def __init__(
        self, shape: tuple[int, int], faces: NDArray[np.int32], points: NDArray[np.float32], moving: int
    ) -> None:
        self.nearness = np.empty(shape, np.float32)
        """[H, W] 1 / depth for a camera, and height above the table for the light."""
        self.nearest = np.empty(shape, np.int32)
        """[H, W] the face seen, or -1."""
        self.seen, screen = np.empty_like(points), np.empty_like(points)
        """[N, 4] the points under the last view."""
        self._view, self._span = np.zeros((4, 4), np.float32), np.zeros(2, np.int32)
        self._moving, self._count = moving, len(faces)
        self._project = bound(project, points, self._view, self.seen, screen)
        self._rasterise = bound(rasterise, faces, self._span, self.seen, screen, self.nearness, self.nearest)
        self._backdrops: dict[bytes, tuple[NDArray[np.float32], NDArray[np.int32]] | None] = {}

    def draw(self, view: NDArray[np.floating]) -> None:
        """See `raster.project` for `view`. What never moves is kept for a view that comes a second time."""
        self._view[:] = view
        self._project()
        key = self._view.tobytes()
        known, backdrop = key in self._backdrops, self._backdrops.pop(key, None)
        self.nearness[:], self.nearest[:] = backdrop or (FAR, -1)
        if not backdrop:
            self._span[:] = self._moving, self._count
            self._rasterise()
            backdrop = (self.nearness.copy(), self.nearest.copy()) if known else None
        self._backdrops[key] = backdrop
        if len(self._backdrops) > _MOST_BACKDROPS:
            del self._backdrops[next(iter(self._backdrops))]
        self._span[:] = 0, self._moving
        self._rasterise()
