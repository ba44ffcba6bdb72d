"""A fixed camera's photo of the empty scene, shown in place of the drawn table and room."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from foldline.sim1.arrays import Floats
from foldline.sim1.render.camera import Camera
from foldline.sim1.render.materials import Bounds
from foldline.sim1.render.photos import Photo

_SHADOW_BLUR = 1.5  # Texels of the shadow map


@dataclass(frozen=True, kw_only=True, eq=False)
class Background:
    """A photo, and the camera that took it. It fills that camera's picture, whatever their sizes."""

    photo: Photo
    camera: Camera
    camera_in_world: Floats
    """[4, 4]."""


class BackgroundView:
    """A background as one pinhole sees it, from where it was taken or from near there.

    The table's plane is warped exactly. The room's depth is unknown, so it is put as far away as the
    table's farthest corner. What the photo does not show is filled with its mirror image.
    """

    def __init__(
        self,
        background: Background,
        size: tuple[int, int],
        pinhole: Camera,
        pinhole_in_world: NDArray[np.floating],
        table: Bounds,
        to_shadow_map: NDArray[np.floating],
    ) -> None:
        """The photo is read at `size`, as height and width. `to_shadow_map` is [2, 4], from world points."""
        eye = pinhole_in_world[:3, 3]
        columns, rows = np.meshgrid(np.arange(pinhole.width), np.arange(pinhole.height))
        to_ray = np.linalg.inv(pinhole.projection(pinhole_in_world)[:, :3])
        rays = np.dstack([columns, rows, np.ones_like(rows)]) @ to_ray.T
        rays /= np.linalg.norm(rays, axis=2, keepdims=True)
        farthest = max(np.linalg.norm(eye - (x, y, 0)) for x in table[:2] for y in table[2:])
        reach = np.minimum(abs(eye[2]) / np.maximum(-rays[..., 2], 1e-9), farthest)
        points = eye + rays * reach[..., None]

        photo, source = background.photo.pixels(), replace(background.camera, height=size[0], width=size[1])
        method = cv2.INTER_AREA if photo.size > 3 * size[0] * size[1] else cv2.INTER_CUBIC
        photo = np.asarray(cv2.resize(photo, size[::-1], interpolation=method), np.uint8)
        seen_at = source.project(background.camera_in_world, points)[..., :2]
        seen_at = seen_at.clip(-max(size), 2 * max(size)).astype(np.float32)
        warped = cv2.remap(photo, seen_at[..., 0], seen_at[..., 1], cv2.INTER_CUBIC, None, cv2.BORDER_REFLECT)
        self._rgba = cv2.cvtColor(warped, cv2.COLOR_RGB2RGBA)
        (x, y), level = np.moveaxis(points[..., :2], 2, 0), reach < farthest
        on_table = level & (table[0] <= x) & (x <= table[1]) & (table[2] <= y) & (y <= table[3])
        in_map = points @ to_shadow_map[:, :3].T + to_shadow_map[:, 3]
        self._in_map = np.where(on_table[..., None], in_map, -2).astype(np.float32)

    def paint(
        self, rgba: NDArray[np.uint8], empty: NDArray[np.bool_], shade: NDArray[np.float32], loss: Floats
    ) -> None:
        """Show it at the `empty` pixels of `rgba`, in place.

        `shade` is the shadow map's plane, from 0 (lit) to 1. `loss` is [3], the share of each colour that a
        full shadow takes away.
        """
        soft = cv2.convertScaleAbs(cv2.GaussianBlur(shade, (0, 0), _SHADOW_BLUR), alpha=255)
        seen = cv2.remap(soft, self._in_map, None, cv2.INTER_LINEAR)
        kept = np.round(255 - np.outer(np.arange(256), (*loss, 0))).astype(np.uint8)
        light = cv2.LUT(cv2.merge([seen] * 4), kept[None])
        shaded = cv2.multiply(self._rgba, light, scale=1 / 255)
        np.copyto(rgba.view(np.uint32)[..., 0], shaded.view(np.uint32)[..., 0], where=empty)
