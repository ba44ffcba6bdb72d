# mypy: disable-error-code="valid-type, index, attr-defined, no-untyped-def"
# ruff: noqa: ANN201
"""A scene on the device, in the poses of a batch of frames, with its shadows."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from foldline.datasets.episode import Label
from foldline.sim1.render import uniforms
from foldline.sim1.render.buffers import Array, Buffer, launcher
from foldline.sim1.render.cloth import WRINKLE_TILE, DrawnCloth, wrinkle_texture
from foldline.sim1.render.lanes import in_parallel
from foldline.sim1.render.materials import TABLE_TEXTURE, back_texture, fabric_texture, table_texture
from foldline.sim1.render.room import room_textures
from foldline.sim1.render.scene import Scene
from foldline.sim1.render.shadows import ShadowMap
from foldline.sim1.render.surfaces import given_table
from foldline.sim1.render.textures import Image, mip_maps
from foldline.sim1.render.triangles import BACK_TEXTURE, WRINKLE_TEXTURE, triangulate
from foldline.sim1.runtime import ti

vec4 = ti.math.vec4


@ti.kernel
def pose_points(
    links: Array(vec4, 2), link: Array(ti.i32, 1), in_link: Array(vec4, 1), points: Array(vec4, 2)
):
    """Move the last of the `points` with their links. `links` has the four columns of each one's pose."""
    in_parallel()
    for frame, i in ti.ndrange(points.shape[0], in_link.shape[0]):
        x, y, z, origin = [links[frame, 4 * link[i] + k] for k in ti.static(range(4))]
        point = in_link[i]
        points[frame, points.shape[1] - in_link.shape[0] + i] = (
            x * point.x + y * point.y + z * point.z + origin
        )


class Posed:
    """It has room for up to `frames` at once."""

    def __init__(self, scene: Scene, frames: int) -> None:
        self.scene, self.frames = scene, frames
        self.links = 1 + max((part.link for part in scene.parts if not part.fixed), default=-1)
        """How many of them move parts."""
        self._cloth = cloth = DrawnCloth(scene, frames)
        self.triangles = shapes = triangulate(scene, cloth.uv, cloth.faces, world=self.links)
        self.labels = np.append(shapes.label, np.uint8(Label.BACKGROUND))
        """By face. The last is the one that "no face", -1, picks."""
        self.points = Buffer((frames, len(shapes.points), 4), vectors=True)
        self._links = Buffer.of(np.tile(np.eye(4), (frames, self.links + 1, 1)), vectors=True)
        rigid = slice(len(cloth.uv), None)
        in_link = Buffer.of(np.insert(shapes.points[rigid], 3, 1, axis=1), vectors=True)
        self._pose_points = launcher(
            pose_points, self._links, Buffer.of(shapes.link[rigid]), in_link, self.points
        )
        self._place_cloth = cloth.placer(self.points)
        # The table's faces come last but for the room's.
        table = np.flatnonzero(shapes.label == Label.TABLE)
        self.has_room = bool(table[-1] + 1 < len(shapes.faces))
        self.shadows = ShadowMap(scene, shapes.faces[: table[0]], self.points)

        images = _images(scene)
        texels, layout = mip_maps(images)
        self.textures = Buffer.of(texels)
        table_colour = texels[layout[TABLE_TEXTURE, 0] + 17 :][:1].view(np.uint8)[:3] / 255
        self.uniforms = rows = uniforms.look_uniforms(scene.look, table_colour, BACK_TEXTURE in images)
        """Those that every camera shares."""
        rows[uniforms.WRINKLES, :2] = np.ptp(scene.cloth_uv, axis=0) / WRINKLE_TILE
        rows[uniforms.WRINKLES + 1, :2] = layout[WRINKLE_TEXTURE] // (4, 1)
        rows[uniforms.TABLE_FACES] = table[0], table[-1] + 1, len(shapes.faces)
        rows[uniforms.STILL, 1] = len(cloth.faces) + sum(len(p.faces) for p in scene.parts if not p.fixed)
        rows[uniforms.TO_MAP : uniforms.GAIN] = self.shadows.view[:3, :3]
        self.mesh = (
            given_table(shapes, layout, BACK_TEXTURE in images),
            self._links,
            self.points,
            *cloth.sheet,
        )
        """The buffers that `describe_faces` reads."""

    def pose(
        self, link_in_world: NDArray[np.floating], shapes: NDArray[np.floating], drawn: Sequence[int]
    ) -> None:
        """Place the links [frames, links, 4, 4], and take the cloth through `shapes` [S, V, 3] m.

        `drawn` has the number of each frame's shape.
        """
        self._links.host[: len(drawn), :-4] = link_in_world.mT.reshape(len(drawn), -1, 4)
        self._links.upload()
        self._cloth.follow(shapes, drawn)
        self._place_cloth()
        self._pose_points()
        self.shadows.cast()


def _images(scene: Scene) -> dict[int, Image]:
    """The textures that it needs, by their numbers."""
    look, extent = scene.look, tuple(np.ptp(scene.cloth_uv, axis=0))
    images = dict(
        enumerate([fabric_texture(look, extent), table_texture(look, scene.table), *room_textures(scene)])
    )
    if look.fabric_back == "plain" or look.back_photo:
        images[BACK_TEXTURE] = back_texture(look, extent)
    if look.wrinkles and scene.cloth_thickness and look.quality == "fine":
        images[WRINKLE_TEXTURE] = wrinkle_texture(look)
    return images
