"""Drawing one scene: pose it once a frame, then draw it from each camera."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from foldline.sim1.render.camera import NEAR, Camera, Frame
from foldline.sim1.render.look import Look
from foldline.sim1.render.posing import pose_cloth, pose_parts
from foldline.sim1.render.raster import FAR, rasterise
from foldline.sim1.render.scene import Label, Scene
from foldline.sim1.render.shading import shade
from foldline.sim1.render.textures import fabric_texture, mip_map, table_texture
from foldline.sim1.render.triangles import Material, cloth_faces, triangulate
from foldline.sim1.runtime import start_taichi
from foldline.stopwatch import timed

_SHADOW_TEXEL = 0.0035  # m. A shadow's edge is about three texels wide.
_SHADOW_MARGIN = 0.15  # m beyond the table, for parts whose shadows fall on each other but miss it.
_MOST_SHADOW_TEXELS = 1024
_MOST_BACKDROPS = 12  # Enough that moving cameras do not push out the fixed ones' within a frame


@dataclass(frozen=True, kw_only=True, eq=False)
class _Coverage:
    nearness: NDArray[np.float32]
    """[H, W] 1 / depth for a camera, and height above the table for the light."""
    nearest: NDArray[np.int32]
    """[H, W] the triangle seen, or -1."""


class Renderer:
    """A software rasteriser on one CPU thread. All renderers in a process share compiled kernels."""

    @timed("render")
    def __init__(self, scene: Scene) -> None:
        start_taichi()
        self.scene = scene
        self._triangles = triangulate(scene)
        self._corners, self._normals = self._triangles.corners.copy(), self._triangles.normals.copy()
        self._edges = np.zeros_like(self._corners)
        self._cloth_faces = cloth_faces(scene)
        first = int(np.argmax(self._triangles.material == Material.CLOTH))
        self._cloth = slice(first, first + len(self._cloth_faces))
        self._table = int(np.argmax(self._triangles.material == Material.TABLE))
        self._backdrops: dict[bytes, tuple[_Coverage, NDArray[np.float32]]] = {}
        self._links = int(self._triangles.link.max()) + 1
        # The last entry is the one that "no triangle", -1, picks.
        self._labels = np.append(self._triangles.label, np.uint8(Label.BACKGROUND))
        fabric = fabric_texture(scene.look, tuple(np.ptp(scene.cloth_uv, axis=0)))
        self._textures = np.concatenate([mip_map(fabric), mip_map(table_texture(scene.look))])
        self._lighting = _lighting(scene.look)
        self._light_view, self._shadow_shape = _light_view(scene)
        self._shadow: NDArray[np.float32] | None = None

    @timed("render")
    def pose(self, link_in_world: NDArray[np.floating], cloth_vertices: NDArray[np.floating]) -> None:
        """Place the links ([L, 4, 4]) and the cloth ([V, 3] m) in the world, and cast their shadows."""
        links = _checked("link_in_world", link_in_world[: self._links], (self._links, 4, 4))
        vertices = _checked("cloth_vertices", cloth_vertices, (len(self.scene.cloth_uv), 3))
        at_rest, corners, normals = self._triangles, self._corners, self._normals
        pose_parts(links, at_rest.link, at_rest.corners, at_rest.normals, corners, normals)
        pose_cloth(
            vertices, self._cloth_faces, np.zeros_like(vertices), corners[self._cloth], normals[self._cloth]
        )
        # The table comes last, and casts no shadow.
        heights = self._rasterise(self._light_view, self._shadow_shape, self._table).nearness
        ceiling = cv2.dilate(heights, np.ones((4, 4), np.uint8), anchor=(1, 1))
        self._shadow = np.stack([heights, np.asarray(ceiling, np.float32)])

    @timed("render")
    def draw(self, camera: Camera, camera_in_world: NDArray[np.floating]) -> Frame:
        """What `camera` sees of the last pose, from the [4, 4] pose `camera_in_world`."""
        if self._shadow is None:
            raise RuntimeError("call pose() before draw()")
        _checked("camera_in_world", camera_in_world, (4, 4))
        scale = camera.supersample
        fine = replace(camera, height=camera.height * scale, width=camera.width * scale, supersample=1)
        coverage = self._see(fine, camera_in_world)
        rgb = np.empty((fine.height, fine.width, 3), np.uint8)
        to_ray = np.linalg.inv(fine.projection(camera_in_world)[:, :3])
        shade(
            coverage.nearest,
            self._edges,
            self._corners,
            self._normals,
            self._triangles.paint,
            self._triangles.material,
            self._textures,
            self._shadow,
            np.vstack([self._lighting, self._light_view[[0, 1, 3]].T, to_ray.T], dtype=np.float32),
            rgb,
        )
        if scale > 1:
            size = camera.width, camera.height
            rgb = np.asarray(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA), np.uint8)
            coverage = self._see(camera, camera_in_world)
        depth = np.maximum(1 / coverage.nearness, 0)
        return Frame(rgb=rgb, depth=depth, mask=self._labels.take(coverage.nearest))

    def _see(self, camera: Camera, camera_in_world: NDArray[np.floating]) -> _Coverage:
        view = np.vstack([camera.projection(camera_in_world), (0, 0, 0, 1)]).astype(np.float32)
        return self._rasterise(view, (camera.height, camera.width), len(self._corners))

    def _rasterise(self, view: NDArray[np.float32], shape: tuple[int, int], count: int) -> _Coverage:
        """What never moves is drawn once for a view, and the rest over a copy of that."""
        key, moving = view.tobytes() + repr(shape).encode(), self._cloth.stop
        if key not in self._backdrops:
            blank = _Coverage(nearness=np.full(shape, FAR, np.float32), nearest=np.full(shape, -1, np.int32))
            self._backdrops[key] = self._draw_on(blank, view, moving, count), self._edges[moving:count].copy()
        backdrop, self._edges[moving:count] = self._backdrops[key] = self._backdrops.pop(key)
        if len(self._backdrops) > _MOST_BACKDROPS:
            del self._backdrops[next(iter(self._backdrops))]
        copy = _Coverage(nearness=backdrop.nearness.copy(), nearest=backdrop.nearest.copy())
        return self._draw_on(copy, view, 0, moving)

    def _draw_on(self, onto: _Coverage, view: NDArray[np.float32], begin: int, end: int) -> _Coverage:
        sides = self._triangles.two_sided
        rasterise(self._corners, sides, begin, end, view, NEAR, onto.nearness, onto.nearest, self._edges)
        return onto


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
        np.array([[1, 0, -x / z, -x_min], [0, -1, y / z, y_max], [0, 0, 0, texel], [0, 0, texel, 0]]) / texel
    )
    return view.astype(np.float32), (int((y_max - y_min) / texel), int((x_max - x_min) / texel))
