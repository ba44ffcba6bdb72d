"""A fixed camera's photo of the empty scene, shown in place of the drawn table and room."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from foldline.sim1.arrays import Floats
from foldline.sim1.render.camera import Camera
from foldline.sim1.render.materials import Bounds
from foldline.sim1.render.photos import Photo


@dataclass(frozen=True, kw_only=True, eq=False)
class Background:
    """A photo, and the camera that took it. It fills that camera's picture, whatever their sizes."""

    photo: Photo
    camera: Camera
    camera_in_world: Floats
    """[4, 4]."""


def seen_from(
    background: Background,
    size: tuple[int, int],
    pinhole: Camera,
    pinhole_in_world: NDArray[np.floating],
    table: Bounds,
) -> NDArray[np.uint8]:
    """[H, W, 4] as a pinhole sees it, from where it was taken or near there. The photo is read at `size`.

    The table's plane is warped exactly. The room's depth is unknown, so it is put as far away as the
    table's farthest corner. What the photo does not show is filled with its mirror image.
    """
    eye = pinhole_in_world[:3, 3]
    columns, rows = np.meshgrid(np.arange(pinhole.width), np.arange(pinhole.height))
    to_ray = np.linalg.inv(pinhole.projection(pinhole_in_world)[:, :3])
    rays = np.dstack([columns, rows, np.ones_like(rows)]) @ to_ray.T
    rays /= np.linalg.norm(rays, axis=2, keepdims=True)
    farthest = max(np.linalg.norm(eye - (x, y, 0)) for x in table[:2] for y in table[2:])
    points = eye + rays * np.minimum(abs(eye[2]) / np.maximum(-rays[..., 2:], 1e-9), farthest)

    photo, source = background.photo.pixels(), replace(background.camera, height=size[0], width=size[1])
    method = cv2.INTER_AREA if photo.size > 3 * size[0] * size[1] else cv2.INTER_CUBIC
    photo = np.asarray(cv2.resize(photo, size[::-1], interpolation=method), np.uint8)
    seen_at = source.project(background.camera_in_world, points)[..., :2]
    seen_at = seen_at.clip(-max(size), 2 * max(size)).astype(np.float32)
    warped = cv2.remap(photo, seen_at[..., 0], seen_at[..., 1], cv2.INTER_CUBIC, None, cv2.BORDER_REFLECT)
    return np.asarray(cv2.cvtColor(warped, cv2.COLOR_RGB2RGBA), np.uint8)
