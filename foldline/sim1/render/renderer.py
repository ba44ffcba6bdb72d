"""Drawing one scene: pose it once a frame, then draw it from each camera."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from foldline.datasets.labels import Label
from foldline.sim1.launching import bound
from foldline.sim1.render import lighting, shading
from foldline.sim1.render.camera import Camera, Frame
from foldline.sim1.render.canvas import Canvas
from foldline.sim1.render.look import Look
from foldline.sim1.render.posing import pose_points, smooth_cloth
from foldline.sim1.render.scene import Scene
from foldline.sim1.render.strip import shared_strip
from foldline.sim1.render.textures import fabric_texture, mip_map, table_texture
from foldline.sim1.render.triangles import triangulate
from foldline.sim1.runtime import start_taichi
from foldline.stopwatch import timed

_SHADOW_TEXEL = 0.0035  # m. A shadow's edge is about three texels wide.
_SHADOW_MARGIN = 0.15  # m beyond the table, for parts whose shadows fall on each other but miss it.
_MOST_SHADOW_TEXELS = 1024
_FILTERED = np.ones((4, 4), np.uint8)  # The texels that one point reads


class Renderer:
    """A software rasteriser on one CPU thread. All renderers in a process share compiled kernels."""

    @timed("render")
    def __init__(self, scene: Scene) -> None:
        start_taichi()
        self.scene, links = scene, 1 + max((part.link for part in scene.parts if not part.fixed), default=-1)
        self._triangles = shapes = triangulate(scene, world=links)
        self._links = np.tile(np.eye(4, dtype=np.float32), (links + 1, 1, 1))
        self._points = np.zeros((len(shapes.points), 4), np.float32)
        cloth, sums = slice(len(scene.cloth_faces)), np.zeros((len(scene.cloth_uv), 3), np.float32)
        self._moving = cloth.stop + sum(len(part.faces) for part in scene.parts if not part.fixed)
        self._pose_points = bound(pose_points, self._links, shapes.link, shapes.points, self._points)
        self._smooth_cloth = bound(
            smooth_cloth, self._points, shapes.faces[cloth], sums, shapes.normals[cloth]
        )
        # The last entry is the one that "no triangle", -1, picks.
        self._labels = np.append(shapes.label, np.uint8(Label.BACKGROUND))
        fabric = fabric_texture(scene.look, tuple(np.ptp(scene.cloth_uv, axis=0)))
        self._textures = np.concatenate([mip_map(fabric), mip_map(table_texture(scene.look))]).view(np.int32)

        self._light_view, size = _light_view(scene)
        casters = shapes.faces[shapes.label != Label.TABLE]  # The table comes last.
        self._shadow = Canvas(size, casters, self._points, self._moving)
        self._shadow_map, self._posed = np.empty((3, *size), np.float32), False
        self._setting = np.zeros((lighting.SETTING_ROWS, 3), np.float32)
        self._setting[: lighting.EYE], self._setting[lighting.MAP_SIZE, :2] = (
            _lighting(scene.look),
            size[::-1],
        )
        self._setting[lighting.TO_MAP : lighting.TO_RAY] = self._light_view[:3].T
        self._easels: dict[tuple[int, int], tuple[Canvas, Callable[[], None], NDArray[np.uint8]]] = {}

    @timed("render")
    def pose(self, link_in_world: NDArray[np.floating], cloth_vertices: NDArray[np.floating]) -> None:
        """Place the links ([L, 4, 4]) and the cloth ([V, 3] m) in the world, and cast their shadows."""
        links, vertices = len(self._links) - 1, len(self.scene.cloth_uv)
        self._links[:links] = _checked("link_in_world", link_in_world[:links], (links, 4, 4))
        self._triangles.points[:vertices] = _checked("cloth_vertices", cloth_vertices, (vertices, 3))
        self._pose_points()
        self._smooth_cloth()
        self._shadow.draw(self._light_view)
        heights, most, least = self._shadow_map
        heights[:] = self._shadow.nearness
        cv2.dilate(heights, _FILTERED, most, anchor=(0, 0))
        cv2.erode(heights, _FILTERED, least, anchor=(0, 0))
        self._posed = True

    @timed("render")
    def draw(self, camera: Camera, camera_in_world: NDArray[np.floating]) -> Frame:
        """What `camera` sees of the last pose, from the [4, 4] pose `camera_in_world`."""
        if not self._posed:
            raise RuntimeError("call pose() before draw()")
        _checked("camera_in_world", camera_in_world, (4, 4))
        scale = camera.supersample
        fine = replace(camera, height=camera.height * scale, width=camera.width * scale, supersample=1)
        canvas, shade, rgba = self._see(fine, camera_in_world)
        shade()
        rgb = np.asarray(cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB), np.uint8)
        if scale > 1:
            size = camera.width, camera.height
            rgb = np.asarray(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA), np.uint8)
            canvas = self._see(camera, camera_in_world)[0]
        return Frame(
            rgb=rgb, nearness=canvas.nearness.copy(), nearest=canvas.nearest.copy(), labels=self._labels
        )

    def _see(
        self, camera: Camera, camera_in_world: NDArray[np.floating]
    ) -> tuple[Canvas, Callable[[], None], NDArray[np.uint8]]:
        """A canvas with the camera's view on it, the function that shades it, and that one's picture."""
        size, shapes = (camera.height, camera.width), self._triangles
        if size not in self._easels:
            canvas = Canvas(size, shapes.faces, self._points, self._moving)
            packed = np.empty((camera.height, -(-camera.width // 8), 8), np.int32)
            shade = bound(
                shading.shade,
                *(canvas.nearest, shapes.faces, canvas.seen, self._points),
                *(shapes.link, self._links, shapes.normals, shapes.uv, shapes.finish, self._textures),
                *(self._shadow_map.reshape(3, -1), self._setting, shared_strip(), packed),
            )
            self._easels[size] = (
                canvas,
                shade,
                packed.view(np.uint8).reshape(camera.height, -1, 4)[:, : camera.width],
            )
        projection = camera.projection(camera_in_world)
        self._easels[size][0].draw(np.vstack([projection[:2], (0, 0, 0, 1), projection[2]]))
        self._setting[lighting.EYE] = camera_in_world[:3, 3]
        self._setting[lighting.TO_RAY :] = np.linalg.inv(projection[:, :3]).T
        return self._easels[size]


def _checked(name: str, array: NDArray[np.floating], shape: tuple[int, ...]) -> NDArray[np.float32]:
    """A copy that a kernel can read. Kernels check neither indices nor values."""
    copy = np.array(array, np.float32, order="C")
    if copy.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, but has {copy.shape}")
    if not np.isfinite(copy).all():
        raise ValueError(f"{name} holds values that are not finite")
    return copy


def _lighting(look: Look) -> NDArray[np.float64]:
    """[4, 3] the direction to the light, then the direct, ambient and backdrop colours."""
    tint = 1 + look.light_warmth * np.array([0.2, 0, -0.35])
    direct, ambient = look.light_strength * tint, look.ambient * np.sqrt(tint)
    backdrop = look.background_colour * np.sqrt(ambient + 0.8 * direct)
    return np.array([look.towards_light, direct, ambient, backdrop])


def _light_view(scene: Scene) -> tuple[NDArray[np.float32], tuple[int, int]]:
    """The shadow map's view matrix and shape.

    It slides each point along the light onto the table's plane and stores its height, so that a level surface
    has one value all over. The map is fixed to the table, so that still shadows do not shimmer.
    """
    x_min, x_max, y_min, y_max = np.add(scene.table, _SHADOW_MARGIN * np.array([-1, 1, -1, 1]))
    texel = max(_SHADOW_TEXEL, max(x_max - x_min, y_max - y_min) / _MOST_SHADOW_TEXELS)
    x, y, z = scene.look.towards_light
    view = (
        np.array([[1, 0, -x / z, -x_min], [0, -1, y / z, y_max], [0, 0, texel, 0], [0, 0, 0, texel]]) / texel
    )
    return view.astype(np.float32), (int((y_max - y_min) / texel), int((x_max - x_min) / texel))
