# mypy: disable-error-code="valid-type, index, attr-defined, no-untyped-def"
# ruff: noqa: ANN201
"""Drawing one scene: pose it once a frame, then draw it from each camera."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from foldline.datasets.episode import Label
from foldline.sim1.kernels import bound
from foldline.sim1.render import environment, lighting, shading
from foldline.sim1.render.antialiasing import smooth_edges
from foldline.sim1.render.background import Background, seen_from
from foldline.sim1.render.camera import Camera, Frame
from foldline.sim1.render.cloth import WRINKLE_TILE, DrawnCloth, wrinkle_texture
from foldline.sim1.render.distortion import warp_for
from foldline.sim1.render.materials import TABLE_TEXTURE, back_texture, fabric_texture, table_texture
from foldline.sim1.render.raster import FAR, Canvas
from foldline.sim1.render.room import room_textures
from foldline.sim1.render.scene import Scene
from foldline.sim1.render.shadows import ShadowMap, find_crevices
from foldline.sim1.render.strip import shared_strip
from foldline.sim1.render.textures import Image, mip_maps
from foldline.sim1.render.triangles import BACK_TEXTURE, WRINKLE_TEXTURE, triangulate
from foldline.sim1.runtime import start_taichi, ti
from foldline.stopwatch import timed

Array = ti.types.ndarray
mat4, vec3, vec4 = ti.math.mat4, ti.math.vec3, ti.math.vec4

_FADED = 0.28  # Of the way from the front's colours to off-white
_MOST_TAPS = 4


@ti.kernel
def pose_points(
    link_in_world: Array(mat4, 1), link: Array(ti.i32, 1), in_link: Array(vec3, 1), points: Array(vec4, 1)
):
    """Move every point with its link."""
    for _ in range(1):
        for i in range(points.shape[0]):
            points[i] = link_in_world[link[i]] @ vec4(in_link[i], 1)


@dataclass(frozen=True, kw_only=True, eq=False)
class _Buffers:
    """Those of one size of picture, and the kernels that are bound to them."""

    canvas: Canvas
    rgba: NDArray[np.uint8]
    photo: NDArray[np.uint8]
    half_crevices: NDArray[np.uint8]
    crevices: NDArray[np.uint8]
    find_crevices: Callable[[], None]
    shade: Callable[[], None]
    smooth_edges: Callable[[], None]


class Renderer:
    """A software rasteriser on one CPU thread. All renderers in a process share compiled kernels."""

    @timed("render")
    def __init__(self, scene: Scene) -> None:
        start_taichi()
        self.scene, links = scene, 1 + max((part.link for part in scene.parts if not part.fixed), default=-1)
        self._cloth = cloth = DrawnCloth(scene)
        self._triangles = shapes = triangulate(scene, cloth.uv, cloth.faces, world=links)
        self._links = np.tile(np.eye(4, dtype=np.float32), (links + 1, 1, 1))
        self._points, count = np.zeros((len(shapes.points), 4), np.float32), len(cloth.uv)
        cloth.attach(shapes.points[:count], self._points[:count], shapes.normals[: len(cloth.faces)])
        self._moving = len(cloth.faces) + sum(len(part.faces) for part in scene.parts if not part.fixed)
        self._pose_points = bound(pose_points, self._links, shapes.link, shapes.points, self._points)
        # The last entry is the one that "no triangle", -1, picks.
        self._labels = np.append(shapes.label, np.uint8(Label.BACKGROUND))
        images = _images(scene)
        self._textures, self._layout = mip_maps(images)
        # The table's faces come last but for the room's.
        on_table = np.flatnonzero(shapes.label == Label.TABLE)
        self._span = np.array([on_table[0], on_table[-1] + 1], np.int32)
        self._shadows = ShadowMap(scene, shapes.faces[: on_table[0]], self._points, self._moving)
        self._photos: dict[tuple[Background, Camera, bytes], NDArray[np.uint8]] = {}
        self._buffers: dict[tuple[int, int, frozenset[int]], _Buffers] = {}
        self._focal, self._posed = np.zeros((), np.float32), False

        look, self._fine = scene.look, scene.look.quality == "fine"
        self._setting = setting = np.zeros((lighting.SETTING_ROWS, 3), np.float32)
        table_colour = self._textures[self._layout[TABLE_TEXTURE, 0] + 1 :][:1].view(np.uint8)[:3] / 255
        setting[: lighting.EYE] = [*environment.lamps(look), *environment.ambient_cube(look, table_colour)]
        setting[lighting.MAP_SIZE, :2] = self._shadows.shape[::-1]
        faded = look.fabric_back == "faded" and BACK_TEXTURE not in images
        setting[lighting.BACK, :2] = _FADED * faded, BACK_TEXTURE * (BACK_TEXTURE in images)
        setting[lighting.SURFACES] = look.sheen, look.table_gloss, _MOST_TAPS if self._fine else 1
        if self._fine:
            setting[lighting.SOFT] = np.tan(np.radians(look.light_softness_deg)), look.occlusion, 1
        setting[lighting.TO_MAP : lighting.TO_RAY] = self._shadows.view[:3].T

    @timed("render")
    def follow(self, cloth_vertices: NDArray[np.floating]) -> None:
        """Take the cloth through a shape that is not drawn, for the wrinkles that it leaves."""
        self._follow(cloth_vertices)

    @timed("render")
    def pose(self, link_in_world: NDArray[np.floating], cloth_vertices: NDArray[np.floating]) -> None:
        """Place the links ([L, 4, 4]) and the cloth ([V, 3] m) in the world, and cast their shadows."""
        links = len(self._links) - 1
        self._links[:links] = _checked("link_in_world", link_in_world[:links], (links, 4, 4))
        self._follow(cloth_vertices)
        self._cloth.place()
        self._pose_points()
        self._cloth.find_normals()
        self._shadows.cast()
        self._posed = True

    @timed("render")
    def draw(
        self,
        camera: Camera,
        camera_in_world: NDArray[np.floating],
        background: Background | None = None,
        unseen: frozenset[int] = frozenset(),
    ) -> Frame:
        """What `camera` sees of the last pose, from the [4, 4] pose `camera_in_world`.

        A `background` takes the place of the table and the room in the colours, but not in depth or masks.
        The links that are `unseen` only cast shadows.
        """
        if not self._posed:
            raise RuntimeError("call pose() before draw()")
        _checked("camera_in_world", camera_in_world, (4, 4))
        scale = camera.supersample
        large = replace(camera, height=camera.height * scale, width=camera.width * scale, supersample=1)
        warp = warp_for(large) if any(camera.distortion) else None
        pinhole = warp.pinhole if warp else large
        buffers = self._see(pinhole, camera_in_world, unseen)
        if background:
            key = background, large, camera_in_world.tobytes()
            if key not in self._photos:
                size = large.height, large.width
                self._photos[key] = seen_from(background, size, pinhole, camera_in_world, self.scene.table)
            buffers.photo[:] = self._photos[key]
        self._shade(buffers, large, pinhole, bool(background))
        if self._fine and scale == 1:
            buffers.smooth_edges()
        rgba, canvas = warp.blended(buffers.rgba) if warp else buffers.rgba, buffers.canvas
        rgb = np.asarray(cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB), np.uint8)
        if scale > 1:
            size = camera.width, camera.height
            rgb = np.asarray(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA), np.uint8)
            warp = warp and warp_for(replace(camera, supersample=1))
            canvas = self._see(warp.pinhole if warp else camera, camera_in_world, unseen).canvas
        nearness = warp.picked(canvas.nearness) if warp else canvas.nearness.copy()
        nearest = warp.picked(canvas.nearest) if warp else canvas.nearest.copy()
        if camera.response.blur:
            drawn = (nearest >= 0) & (nearest < self._span[0]) if background else None
            rgb = camera.response.focused(rgb, drawn)
        if self._span[1] < len(self._triangles.faces):
            np.putmask(nearness, nearest >= self._span[1], FAR)  # A room changes nothing but colour.
        return Frame(rgb=rgb, nearness=nearness, nearest=nearest, labels=self._labels)

    def _follow(self, cloth_vertices: NDArray[np.floating]) -> None:
        self._cloth.vertices[:] = _checked("cloth_vertices", cloth_vertices, self._cloth.vertices.shape)
        self._cloth.follow()

    def _shade(self, buffers: _Buffers, camera: Camera, pinhole: Camera, has_photo: bool) -> None:
        response, setting = camera.response, self._setting
        wider = (pinhole.width**2 + pinhole.height**2) / (camera.width**2 + camera.height**2)
        setting[lighting.GAIN], setting[lighting.LIFT] = response.gain, response.lift
        setting[lighting.LENS] = response.saturation, min(response.vignette * wider, 0.9), has_photo
        if setting[lighting.SOFT, 1]:
            self._focal[...] = pinhole.focal
            buffers.find_crevices()
            cv2.resize(
                cv2.blur(buffers.half_crevices, (3, 3)), buffers.crevices.shape[::-1], buffers.crevices
            )
        buffers.shade()

    def _see(self, camera: Camera, camera_in_world: NDArray[np.floating], unseen: frozenset[int]) -> _Buffers:
        """With the camera's view on their canvas."""
        key = camera.height, camera.width, unseen
        if key not in self._buffers:
            self._buffers[key] = self._allocate(*key)
        view, to_ray = _camera_view(camera, np.asarray(camera_in_world, np.float64).tobytes())
        self._buffers[key].canvas.draw(view)
        self._setting[lighting.EYE] = camera_in_world[:3, 3]
        self._setting[lighting.TO_RAY :] = to_ray
        return self._buffers[key]

    def _allocate(self, height: int, width: int, unseen: frozenset[int]) -> _Buffers:
        shapes, shadows = self._triangles, self._shadows
        faces = shapes.faces * ~np.isin(
            shapes.link[shapes.faces[:, :1]], list(unseen)
        )  # A point has no area.
        canvas = Canvas((height, width), faces, self._points, self._moving)
        packed, photo = np.empty((height, -(-width // 8), 8), np.int32), np.zeros((height, width), np.int32)
        half, crevices = (np.zeros((-(-height // n), -(-width // n)), np.uint8) for n in (2, 1))
        scale = (np.ptp(self.scene.cloth_uv, axis=0) / WRINKLE_TILE).astype(np.float32)
        shade = bound(
            shading.shade,
            *(canvas.nearest, faces, canvas.seen, self._points, shapes.link, self._links),
            *(
                shapes.normals,
                shapes.uv,
                shapes.finish,
                self._cloth.wrinkles,
                scale,
                self._textures,
                self._layout,
            ),
            *(shadows.sharp.reshape(3, -1), shadows.soft.view(np.int32).ravel(), crevices, photo, self._span),
            *(self._setting, shared_strip(), packed),
        )
        outlines = (
            canvas.nearest,
            canvas.nearness,
            faces,
            canvas.seen,
            self._labels,
            packed.reshape(height, -1),
        )
        return _Buffers(
            canvas=canvas,
            rgba=packed.view(np.uint8).reshape(height, -1, 4)[:, :width],
            photo=photo.view(np.uint8).reshape(height, width, 4),
            half_crevices=half,
            crevices=crevices,
            find_crevices=bound(find_crevices, canvas.nearness, self._focal, half),
            shade=shade,
            smooth_edges=bound(smooth_edges, *outlines),
        )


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


def _images(scene: Scene) -> dict[int, Image]:
    """The textures that it needs, by their numbers."""
    look, extent = scene.look, tuple(np.ptp(scene.cloth_uv, axis=0))
    images = dict(
        enumerate([fabric_texture(look, extent), table_texture(look, scene.table), *room_textures(scene)])
    )
    if look.fabric_back == "plain" or look.back_photo:
        images[BACK_TEXTURE] = back_texture(look, extent)
    if look.wrinkles and scene.cloth_thickness:
        images[WRINKLE_TEXTURE] = wrinkle_texture(look)
    return images
