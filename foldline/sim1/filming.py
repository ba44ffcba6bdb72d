"""Rendering a rollout from a rig's cameras."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from foldline.sim1.objects.skin import Skin
from foldline.sim1.render import Camera, Frame, Look, Scene
from foldline.sim1.render.renderer import Renderer
from foldline.sim1.rigs import Rig
from foldline.sim1.rigs.shapes import rig_parts
from foldline.sim1.rollout import Rollout
from foldline.sim1.tabletop import Tabletop


@dataclass(frozen=True, kw_only=True)
class Shot:
    """A camera, and which of the rig's mounts it is on."""

    mount: str
    camera: Camera


def film(
    rig: Rig,
    tabletop: Tabletop,
    look: Look,
    rollout: Rollout,
    shots: Mapping[str, Shot],
    rows: slice = slice(None),
) -> Iterator[dict[str, Frame]]:
    """Each frame's pictures, under the keys of `shots`."""
    skin = Skin(tabletop.body)
    renderer = Renderer(
        Scene(
            parts=[*rig_parts(rig), *(prop.part() for prop in tabletop.props)],
            cloth_faces=skin.faces,
            cloth_uv=skin.uv,
            table=rig.description.table,
            look=look,
        )
    )
    for state, vertices in zip(rollout.state[rows], rollout.vertices[rows], strict=True):
        pose = rig.pose(state)
        renderer.pose(pose.link_in_world, skin.around(vertices))
        yield {
            key: renderer.draw(shot.camera, pose.camera_in_world[shot.mount]) for key, shot in shots.items()
        }
