# mypy: disable-error-code="valid-type, index, attr-defined, no-untyped-def"
# ruff: noqa: ANN201
"""Drawing one scene: pose it once a frame, then draw it from each camera."""

import functools
from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from foldline.datasets.episode import Label
from foldline.sim1.kernels import bound
from foldline.sim1.render import lighting, shading
from foldline.sim1.render.background import Background, BackgroundView
from foldline.sim1.render.camera import Camera, Frame
from foldline.sim1.render.distortion import warp_for
from foldline.sim1.render.look import Look, direction
from foldline.sim1.render.materials import back_texture, fabric_texture, table_texture
from foldline.sim1.render.raster import FAR, Canvas
from foldline.sim1.render.room import room_textures
from foldline.sim1.render.sampling import shade_on_table
from foldline.sim1.render.scene import Scene
from foldline.sim1.render.strip import shared_strip
from foldline.sim1.render.textures import mip_map
from foldline.sim1.render.triangles import triangulate
from foldline.sim1.runtime import start_taichi, ti
from foldline.stopwatch import timed

Array = ti.types.ndarray
mat3, mat4, vec3, vec4, ivec4 = ti.math.mat3, ti.math.mat4, ti.math.vec3, ti.math.vec4, ti.math.ivec4


_SHADOW_TEXEL = 0.0035  # m. A shadow's edge is about three texels wide.
_SHADOW_MARGIN = 0.15  # m beyond the table, for parts whose shadows fall on each other but miss it.
_MOST_SHADOW_TEXELS = 1024
_FADED = 0.28  # Of the way from the front's colours to off-white
_FILTERED = np.ones((4, 4), np.uint8)  # The texels that one point reads


@ti.kernel
def pose_points(
    link_in_world: Array(mat4, 1), link: Array(ti.i32, 1), in_link: Array(vec3, 1), points: Array(vec4, 1)
):
    """Move every point with its link."""
    for _ in range(1):
        for i in range(points.shape[0]):
            points[i] = link_in_world[link[i]] @ vec4(in_link[i], 1)


@ti.kernel
def smooth_cloth(
    points: Array(vec4, 1), faces: Array(ivec4, 1), sums: Array(vec3, 1), normals: Array(mat3, 1)
):
    """Find the normals at the corners of the cloth's faces. `sums` is scratch space, a row for each point."""
    for _ in range(1):
        for face in range(faces.shape[0]):
            for k in ti.static(range(3)):
                sums[faces[face][k]] = vec3(0.0)
        for face in range(faces.shape[0]):
            a, b, c = [points[faces[face][k]].xyz for k in ti.static(range(3))]
            flat = (b - a).cross(c - a)
            normals[face][0, :] = flat
            for k in ti.static(range(3)):
                sums[faces[face][k]] = sums[faces[face][k]] + flat
        for face in range(faces.shape[0]):
            flat = normals[face][0, :].normalized(1e-20)
            for k in ti.static(range(3)):
                # In a fold tighter than the mesh the layers' normals cancel, and their sum points anywhere.
                normal = sums[faces[face][k]].normalized(1e-20)
                normals[face][k, :] = ti.math.mix(
                    flat, normal, ti.math.smoothstep(-0.1, 0.6, normal.dot(flat))
                )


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
        self._textures, back = _textures(scene)
        # The table's faces come last but for the room's.
        on_table = np.flatnonzero(shapes.label == Label.TABLE)
        self._table, self._room = int(on_table[0]), int(on_table[-1]) + 1
        self._backgrounds: dict[tuple[Background, Camera, bytes], BackgroundView] = {}

        self._light_view, size = _light_view(scene)
        casters = shapes.faces[: self._room][shapes.label[: self._room] != Label.TABLE]
        self._shadow = Canvas(size, casters, self._points, self._moving)
        self._shadow_map, self._posed = np.empty((3, *size), np.float32), False
        self._setting = np.zeros((lighting.SETTING_ROWS, 3), np.float32)
        self._setting[: lighting.EYE], self._setting[lighting.MAP_SIZE, :2] = (
            _lighting(scene.look),
            size[::-1],
        )
        self._setting[lighting.BACK, :2] = _FADED * (scene.look.fabric_back == "faded"), back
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
    def draw(
        self, camera: Camera, camera_in_world: NDArray[np.floating], background: Background | None = None
    ) -> Frame:
        """What `camera` sees of the last pose, from the [4, 4] pose `camera_in_world`.

        A `background` takes the place of the table and the room in the colours, but not in depth or masks.
        """
        if not self._posed:
            raise RuntimeError("call pose() before draw()")
        _checked("camera_in_world", camera_in_world, (4, 4))
        scale = camera.supersample
        fine = replace(camera, height=camera.height * scale, width=camera.width * scale, supersample=1)
        warp = warp_for(fine) if any(camera.distortion) else None
        pinhole = warp.pinhole if warp else fine
        canvas, shade, rgba = self._see(pinhole, camera_in_world)
        shade()
        if background:
            empty = (canvas.nearest < 0) | (canvas.nearest >= self._table)
            view = self._background_view(background, fine, pinhole, camera_in_world)
            view.paint(rgba, empty, shade_on_table(self._shadow_map[0]), _shadow_loss(self.scene.look))
        rgb = np.asarray(cv2.cvtColor(warp.blended(rgba) if warp else rgba, cv2.COLOR_RGBA2RGB), np.uint8)
        if scale > 1:
            size = camera.width, camera.height
            rgb = np.asarray(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA), np.uint8)
            warp = warp and warp_for(replace(camera, supersample=1))
            canvas = self._see(warp.pinhole if warp else camera, camera_in_world)[0]
        nearness = warp.picked(canvas.nearness) if warp else canvas.nearness.copy()
        nearest = warp.picked(canvas.nearest) if warp else canvas.nearest.copy()
        if self._room < len(self._triangles.faces):
            np.putmask(nearness, nearest >= self._room, FAR)  # A background changes nothing but colour.
        return Frame(rgb=rgb, nearness=nearness, nearest=nearest, labels=self._labels)

    def _background_view(
        self, background: Background, camera: Camera, pinhole: Camera, camera_in_world: NDArray[np.floating]
    ) -> BackgroundView:
        key = background, camera, camera_in_world.tobytes()
        if key not in self._backgrounds:
            size, table = (camera.height, camera.width), self.scene.table
            self._backgrounds[key] = BackgroundView(
                background, size, pinhole, camera_in_world, table, self._light_view[:2]
            )
        return self._backgrounds[key]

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
        view, to_ray = _camera_view(camera, np.asarray(camera_in_world, np.float64).tobytes())
        self._easels[size][0].draw(view)
        self._setting[lighting.EYE] = camera_in_world[:3, 3]
        self._setting[lighting.TO_RAY :] = to_ray
        return self._easels[size]


@functools.lru_cache(maxsize=16)
def _camera_view(camera: Camera, pose: bytes) -> tuple[NDArray[np.floating], NDArray[np.floating]]:
    """Its view matrix, and the one from pixels to rays. A fixed camera's are the same in every frame."""
    projection = camera.projection(np.frombuffer(pose).reshape(4, 4))
    return np.vstack([projection[:2], (0, 0, 0, 1), projection[2]]), np.linalg.inv(projection[:, :3]).T


def _checked(name: str, array: NDArray[np.floating], shape: tuple[int, ...]) -> NDArray[np.float32]:
    """A copy that a kernel can read. Kernels check neither indices nor values."""
    copy = np.array(array, np.float32, order="C")
    if copy.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, but has {copy.shape}")
    if not np.isfinite(copy).all():
        raise ValueError(f"{name} holds values that are not finite")
    return copy


def _textures(scene: Scene) -> tuple[NDArray[np.int32], int]:
    """All the mip maps, in the order of their numbers, and the number of the one on the cloth's back."""
    extent = tuple(np.ptp(scene.cloth_uv, axis=0))
    images = [
        fabric_texture(scene.look, extent),
        table_texture(scene.look, scene.table),
        *room_textures(scene),
    ]
    plain = scene.look.fabric_back == "plain"
    images += [back_texture(scene.look, extent)] if plain else []
    return np.concatenate([mip_map(image) for image in images]).view(np.int32), plain * (len(images) - 1)


def _lighting(look: Look) -> NDArray[np.float64]:
    """[6, 3] the way to the light; the direct, ambient and backdrop colours; the fill's way and colour."""
    tint = 1 + look.light_warmth * np.array([0.2, 0, -0.35])
    direct, ambient = look.light_strength * tint, look.ambient * np.sqrt(tint)
    towards_fill = direction(look.fill.azimuth_deg, look.fill.elevation_deg) if look.fill else (0, 0, 1)
    fill = look.fill.strength * np.square(look.fill.colour) if look.fill else np.zeros(3)
    backdrop = look.background_colour * np.sqrt(ambient + 0.8 * direct + 0.3 * fill)
    return np.array([look.towards_light, direct, ambient, backdrop, towards_fill, fill])


def _shadow_loss(look: Look) -> NDArray[np.float64]:
    """[3] the share of a level surface's colour that a shadow takes, as `lighting.illuminate` has it."""
    light, direct, ambient, _, towards_fill, fill = _lighting(look)
    shaded = ambient + max(towards_fill[2], 0) * fill
    return np.asarray(1 - np.sqrt((shaded + 1e-9) / (shaded + light[2] * direct + 1e-9)))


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
