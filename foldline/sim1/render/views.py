"""Drawing a posed scene from cameras. Those whose pictures are of one size share every launch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from foldline.datasets.episode import Label
from foldline.sim1.arrays import Floats
from foldline.sim1.render import cpu, gpu, records, surfaces, uniforms
from foldline.sim1.render.background import Background, seen_from
from foldline.sim1.render.buffers import Buffer, Grid, launcher
from foldline.sim1.render.camera import Camera, Frame
from foldline.sim1.render.coverage import FAR
from foldline.sim1.render.crevices import blur_crevices, find_crevices, halved
from foldline.sim1.render.distortion import Warp, warp_for
from foldline.sim1.render.lanes import on_cpu
from foldline.sim1.render.posed import Posed
from foldline.sim1.render.raster import Canvases
from foldline.sim1.render.shading import shade, shading_scratch

_LABELS = np.arange(256, dtype=np.uint8)


@dataclass(frozen=True, kw_only=True)
class View:
    """A camera, and what it shows."""

    camera: Camera
    background: Background | None = None
    """It takes the place of the table and the room in the colours, but not in depth or masks."""
    unseen: frozenset[int] = frozenset()
    """Links that only cast shadows."""

    @cached_property
    def sampled(self) -> Camera:
        """With a pixel for each sample of colour."""
        camera, scale = self.camera, self.camera.supersample
        return replace(camera, height=camera.height * scale, width=camera.width * scale, supersample=1)

    @cached_property
    def warp(self) -> Warp | None:
        """To the picture of `sampled`, if its lens distorts."""
        return warp_for(self.sampled) if any(self.camera.distortion) else None

    @property
    def pinhole(self) -> Camera:
        """The one that is drawn."""
        return self.warp.pinhole if self.warp else self.sampled


class _Projection:
    """Which face each pixel sees, for views whose pinholes are of one size."""

    def __init__(self, posed: Posed, views: Sequence[View]) -> None:
        pinholes = [view.pinhole for view in views]
        faces, links = posed.triangles.faces, posed.triangles.link
        shown = np.array([~np.isin(links[faces[:, 0]], list(view.unseen)) for view in views])
        self.canvases = Canvases((pinholes[0].height, pinholes[0].width), faces, posed.points, shown)
        lenses = np.array([pinhole.projection(np.eye(4)) for pinhole in pinholes])
        self._lenses = np.insert(lenses, 2, (0, 0, 0, 1), axis=1)
        self._to_ray = np.linalg.inv(lenses[..., :3])

    def draw(self, camera_in_world: Floats) -> Floats:
        """From poses [frames, views, 4, 4]. It gives each one's matrix from (column, row, 1) to a ray."""
        self.canvases.aim((self._lenses @ np.linalg.inv(camera_in_world)).reshape(-1, 4, 4))
        self.canvases.draw()
        return camera_in_world[..., :3, :3] @ self._to_ray


class ViewGroup:
    """Views whose pinholes are of one size, or one that is supersampled."""

    def __init__(self, posed: Posed, views: Sequence[View]) -> None:
        self._posed, self._views, self._projection = posed, views, _Projection(posed, views)
        canvases, look = self._projection.canvases, posed.scene.look
        self._grid = grid = canvases.grid
        pictures, height, width = grid.shape
        rows = [uniforms.with_camera(posed.uniforms, v.sampled, v.pinhole, bool(v.background)) for v in views]
        self._uniforms = Buffer.of(np.tile(rows, (posed.frames, 1, 1)))
        self._rgba, halves = grid.buffer(np.int32), Grid(pictures, *halved(height, width))
        self._photos, crevices = Grid(len(views), height, width).buffer(np.int32), halves.buffer(np.float32)
        self._last_poses = np.zeros((posed.frames, len(views), 4, 4))
        self._stages, self._centres = [], None
        if look.quality == "fine" and look.occlusion:
            depths = halves.buffer(np.float32)
            self._stages += [
                launcher(find_crevices, grid.sizes, halves.sizes, self._uniforms, canvases.nearness, depths),
                launcher(blur_crevices, halves.sizes, depths, crevices),
            ]
        described = Buffer((pictures * records.padded(len(posed.triangles.faces)) * surfaces.SIZE,))
        faces = canvases.views, canvases.drawn, canvases.corners
        seen = canvases.nearness, canvases.nearest
        self._stages += [
            launcher(surfaces.describe_faces, grid.sizes, self._uniforms, *faces, *posed.mesh, described),
            launcher(
                shade,
                *(grid.sizes, self._uniforms, *seen, described, posed.textures, *posed.shadows.buffers),
                *(halves.sizes, crevices, self._photos, *shading_scratch(grid), self._rgba),
            ),
        ]
        if views[0].camera.supersample > 1:  # Depth and masks are of each pixel's centre.
            centred = replace(views[0], camera=replace(views[0].camera, supersample=1))
            self._centres = centred.warp, _Projection(posed, [centred])
        elif look.quality == "fine":
            schedule = cpu if on_cpu() else gpu
            self._stages.append(schedule.edge_smoother(grid, described, *seen, self._rgba))

    def draw(self, camera_in_world: Floats) -> list[Frame]:
        """For poses [frames, views, 4, 4], one frame's pictures after another's."""
        to_ray, to_map = self._projection.draw(camera_in_world), self._posed.shadows.view[:3]
        rows = self._uniforms.host.reshape(-1, len(self._views), uniforms.ROWS, 3)[: len(to_ray)]
        rows[:, :, uniforms.TO_RAY : uniforms.EYE] = to_ray
        rows[:, :, uniforms.EYE] = camera_in_world[..., 3] @ to_map.T
        last, still = self._last_poses[: len(rows)], rows[:, :, uniforms.STILL, 0]
        still[:] = np.minimum(still + 1, 2) * (camera_in_world == last).all(axis=(2, 3))
        last[:] = camera_in_world
        self._uniforms.upload()
        for number, view in enumerate(self._views):
            if view.background and not still[0, number]:
                self._place(number, view.background, camera_in_world[0, number])
        for stage in self._stages:
            stage()
        rgba = self._grid.pictures(self._rgba.download())[..., None].view(np.uint8)
        views = [*self._views] * len(to_ray)
        if self._centres:
            warp, projection = self._centres
            projection.draw(camera_in_world)
            canvases, warps = projection.canvases, [warp] * len(views)
            masks = list(self._posed.labels.take(canvases.grid.pictures(canvases.nearest.download())))
        else:
            canvases, warps = self._projection.canvases, [view.warp for view in views]
            masks = [cv2.extractChannel(picture, 3) for picture in rgba[: len(views)]]
        nearness = canvases.grid.pictures(canvases.nearness.download())
        return list(map(self._frame, views, rgba, warps, nearness, masks))

    def _place(self, number: int, background: Background, camera_in_world: Floats) -> None:
        """A view's, which stands still throughout a batch."""
        view, stride = self._views[number], self._grid.stride
        size, table = (view.sampled.height, view.sampled.width), self._posed.scene.table
        photo = seen_from(background, size, view.pinhole, camera_in_world, table).view(np.int32)[..., 0]
        rows = self._photos.host[number * len(photo) * stride :][: len(photo) * stride].reshape(-1, stride)
        rows[:, : photo.shape[1]] = photo
        self._photos.upload()

    def _frame(
        self,
        view: View,
        rgba: NDArray[np.uint8],
        warp: Warp | None,
        nearness: NDArray[np.float32],
        mask: NDArray[np.uint8],
    ) -> Frame:
        """Through the lens. `warp` is that of the depth and the mask."""
        camera, bent = view.camera, view.warp.blended(rgba) if view.warp else rgba
        rgb, size = (
            np.asarray(cv2.cvtColor(bent, cv2.COLOR_RGBA2RGB), np.uint8),
            (camera.width, camera.height),
        )
        if camera.supersample > 1:
            rgb = np.asarray(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA), np.uint8)
        nearness, mask = (warp.picked(nearness), warp.picked(mask)) if warp else (nearness.copy(), mask)
        if camera.response.blur:
            drawn = (mask != Label.BACKGROUND) & (mask != Label.TABLE) if view.background else None
            rgb = camera.response.focused(rgb, drawn)
        if self._posed.has_room:
            np.putmask(nearness, mask == Label.BACKGROUND, FAR)  # A room changes nothing but colour.
        return Frame(rgb=rgb, nearness=nearness, nearest=mask, labels=_LABELS)
