"""The arms, the table, the object, its props and the cameras, in viser's 3D scene."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import viser
from numpy.typing import NDArray
from PIL import Image
from scipy import sparse
from scipy.spatial.transform import Rotation

from foldline.sim1.arrays import Floats
from foldline.sim1.render import Look, Part
from foldline.sim1.render.materials import back_texture, fabric_texture, table_texture, table_tile
from foldline.sim1.rigs import Rig
from foldline.sim1.rigs.shapes import coloured, rig_parts
from foldline.sim1.tabletop import Tabletop
from foldline.sim1.video import Shot, Skin
from foldline.viewer.server import Page

Picture = NDArray[np.uint8]

EYE, TARGET, FOVY_DEG = (0, -0.9, 0.85), (0, 0, 0.08), 50
"""Of the first view."""

_MOST_FACES, _COLOURS = 20_000, 6  # Of each side of the object
_FADED = 0.3
_TABLE_PIXELS = 1024
_OPTICAL = np.diag([1.0, -1, -1, 1])  # Viser's cameras look along +z, with y down.


@dataclass(frozen=True, kw_only=True, eq=False)
class Setting:
    """What stays the same throughout an episode."""

    rig: Rig
    tabletop: Tabletop | None
    look: Look
    shots: Mapping[str, Shot]
    """By camera name."""


def place(node: Any, pose: Floats) -> None:
    """Give a node, or a browser's camera, the [4, 4] `pose`."""
    node.position, node.wxyz = pose[:3, 3], Rotation.from_matrix(pose[:3, :3]).as_quat(scalar_first=True)


def _levels(image: NDArray[Any]) -> Picture:
    return image if image.dtype == np.uint8 else (255 * image.clip(0, 1)).astype(np.uint8)


def _subdivided(faces: NDArray[np.integer], vertices: int) -> tuple[NDArray[np.integer], sparse.csr_array]:
    """Finer faces, and the matrix that gives their vertices from the mesh's own."""
    weights = sparse.eye_array(vertices, format="csr")
    while 4 * len(faces) <= _MOST_FACES:
        sides = np.sort(faces[:, [[0, 1], [1, 2], [2, 0]]], axis=2).reshape(-1, 2)
        edges, numbers = np.unique(sides, axis=0, return_inverse=True)
        points = np.hstack([faces, weights.shape[0] + numbers.reshape(-1, 3)])
        faces = points[:, [[0, 3, 5], [3, 1, 4], [5, 4, 2], [3, 4, 5]]].reshape(-1, 3)
        weights = sparse.vstack([weights, (weights[edges[:, 0]] + weights[edges[:, 1]]) / 2], format="csr")
    return faces, weights


class _Object:
    """Viser cannot move a textured mesh's vertices. So a fine mesh is cut into one for each main colour."""

    def __init__(self, scene: viser.SceneApi, tabletop: Tabletop, look: Look) -> None:
        self._skin = skin = Skin(tabletop.body)
        extent, flat = np.ptp(skin.uv, axis=0), skin.around(tabletop.positions())
        turned = np.linalg.det(skin.uv[skin.faces[:, 1:]] - skin.uv[skin.faces[:, :1]]) < 0
        faces, weights = _subdivided(np.where(turned[:, None], skin.faces[:, ::-1], skin.faces), len(flat))
        shares = (weights @ skin.uv)[faces].mean(axis=1) / extent
        front = _levels(fabric_texture(look, tuple(extent)))
        sides = {"double": front}
        if look.fabric_back == "plain" or look.back_photo:
            sides = {"front": front, "back": _levels(back_texture(look, tuple(extent)))}
        elif look.fabric_back == "faded" and skin.thickness and not skin.two_layered:
            sides = {"front": front, "back": _levels((1 - _FADED) * front / 255 + _FADED)}
        self._pieces: list[tuple[viser.MeshHandle, sparse.csr_array]] = []
        for side, texture in sides.items():
            texels = texture[tuple((shares[:, ::-1] * len(texture)).astype(int).clip(0, len(texture) - 1).T)]
            groups = np.asarray(
                Image.fromarray(texels[None]).quantize(_COLOURS, Image.Quantize.MAXCOVERAGE, 3)
            )[0]
            for group in np.unique(groups):
                used, renumbered = np.unique(faces[groups == group], return_inverse=True)
                mesh = scene.add_mesh_simple(
                    f"/setting/object/{len(self._pieces)}",
                    weights[used] @ flat,
                    renumbered.reshape(-1, 3),
                    color=texels[groups == group].mean(axis=0).astype(np.uint8),
                    side=side,
                    receive_shadow=False,
                )
                self._pieces.append((mesh, weights[used]))

    def show(self, vertices: NDArray[np.floating]) -> None:
        surface = self._skin.around(vertices)
        for mesh, weights in self._pieces:
            mesh.vertices = (weights @ surface).astype(np.float32)


class SceneView:
    """Every browser that has the page open sees the same."""

    def __init__(self, page: Page) -> None:
        self._page, self._scene = page, page.scene
        camera = page.server.initial_camera
        camera.position, camera.look_at, camera.fov = EYE, TARGET, np.radians(FOVY_DEG)
        self._scene.configure_environment_map("city", environment_intensity=0.7)

    def load(self, setting: Setting) -> None:
        """In place of the last."""
        scene, rig, look, tabletop = self._scene, setting.rig, setting.look, setting.tabletop
        scene.remove_by_name("/setting")
        scene.add_frame("/setting", show_axes=False)
        self._add_table(rig, look)
        props = [prop.part() for prop in tabletop.props] if tabletop else []
        self._add_parts([*coloured(rig, rig_parts(rig), look.link_colours), *props], look)
        self._object = tabletop and _Object(scene, tabletop, look)
        self._frusta = {
            name: scene.add_camera_frustum(
                f"/setting/camera-{number}",
                np.radians(shot.camera.fovy_deg),
                shot.camera.width / shot.camera.height / shot.camera.pixel_aspect,
                scale=0.02 if shot.mount else 0.06,
                thickness=1.5,
                thickness_units="screen",
                color=(230, 120, 0),
                format="jpeg",
                cast_shadow=False,
                receive_shadow=False,
            )
            for number, (name, shot) in enumerate(setting.shots.items())
        }

    def show(
        self,
        setting: Setting,
        joints: NDArray[np.floating],
        vertices: NDArray[np.floating] | None,
        real: Mapping[str, Picture] | None = None,
    ) -> None:
        """Things may stand elsewhere than in the setting that was loaded. `real` goes in the frusta."""
        pose = setting.rig.pose(joints)
        with self._page.server.atomic():
            for link, frame in self._links.items():
                place(frame, pose.link_in_world[link])
            if self._object and vertices is not None:
                self._object.show(vertices)
            for name, frustum in self._frusta.items():
                place(frustum, setting.shots[name].camera_in_world(pose) @ _OPTICAL)
                frustum.image = (real or {}).get(name)

    def _add_table(self, rig: Rig, look: Look) -> None:
        low, high = np.reshape(rig.table, (2, 2)).T
        texture, middle = _levels(table_texture(look, rig.table)), (low + high) / 2
        columns, rows = (
            (np.linspace(0, side / tile, _TABLE_PIXELS, endpoint=False) % 1 * len(texture)).astype(int)
            for side, tile in zip(high - low, table_tile(look, rig.table), strict=True)
        )
        top = texture[np.ix_(rows, columns)]
        self._scene.add_image(
            "/setting/table", top, *(high - low), format="jpeg", position=(*middle, -0.001), cast_shadow=False
        )
        # An image takes no shadows, and without them a hand's height cannot be judged.
        self._scene.add_box(
            "/setting/shadows",
            dimensions=(*(high - low), 1e-5),
            position=(*middle, -0.0005),
            opacity=0.0,
            cast_shadow=False,
            receive_shadow=0.35,
        )

    def _add_parts(self, parts: list[Part], look: Look) -> None:
        merged = defaultdict(list)
        for part in parts:
            given = None if part.fixed else look.finger_colour if part.finger else look.arm_colour
            merged[0 if part.fixed else part.link, given or part.colour].append(part)
        self._links = {
            link: self._scene.add_frame(f"/setting/link-{link}", show_axes=False)
            for link in dict(merged.keys())
        }
        for number, ((link, colour), own) in enumerate(merged.items()):
            firsts = np.cumsum([0, *(len(part.vertices) for part in own)])
            self._scene.add_mesh_simple(
                f"/setting/link-{link}/{number}",
                np.vstack([part.vertices for part in own]),
                np.vstack([part.faces + first for part, first in zip(own, firsts, strict=False)]),
                color=_levels(np.array(colour)),
                flat_shading=True,
                side="double",
                receive_shadow=False,
            )
