"""A rig's shapes, as the renderer takes them."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from foldline.errors import BadInput, unknown_name
from foldline.sim1.render import Label, Part
from foldline.sim1.render.palettes import Colour
from foldline.sim1.render.primitives import simplified
from foldline.sim1.rigs.arm import FINGER_GROUP, VisualMesh
from foldline.sim1.rigs.description import TWO_ARMS
from foldline.sim1.rigs.frames import moved, seen_from
from foldline.sim1.rigs.rig import Rig
from foldline.sim1.rigs.sources.mjcf import geom_colour, geom_gloss, geom_kind, geom_mesh
from foldline.sim1.rigs.stand_ins import StandIn

_LUMA = (0.3, 0.59, 0.11)
_VIEW_SPREAD = 1.2 * np.array([16 / 9, 1])  # A wide picture, and room for a camera that is mounted otherwise
_LAYERS = 6
_LENS_DEPTH = 0.015  # m. Anything nearer is the camera's own body.


def rig_parts(rig: Rig) -> list[Part]:
    """The arms: a third-party model's shapes if there is one, or else the stand-ins, or else the geoms."""
    shells, stand_ins = rig.arm.shells, rig.arm.stand_ins
    if not shells and not stand_ins:
        return _layered(
            [geom_part(rig.model, geom) for geom in np.flatnonzero(rig.model.geom_bodyid).tolist()]
        )
    if shells:  # No maker's model has the `camera` that a lab bolts on.
        stand_ins = tuple(shape for shape in stand_ins if shape.body == "camera")
    parts = []
    for arm, side, label in zip(rig.arms, TWO_ARMS, (Label.LEFT_ARM, Label.RIGHT_ARM), strict=False):
        parts += [
            _shell_part(rig, shell, arm, label)
            for shell in shells
            if shell.body and shell.arm in (None, side)
        ]
        parts += [_stand_in_part(rig, shape, arm, label) for shape in stand_ins]
    return _layered(parts + [_torso_part(rig, shell) for shell in shells if not shell.body])


def _layered(parts: list[Part]) -> list[Part]:
    """Each material in a layer of its own, as far as they go."""
    materials = [(part.colour, part.gloss, part.finger) for part in parts]
    order = list(dict.fromkeys(materials))
    return [
        replace(part, layer=order.index(one) % _LAYERS) for part, one in zip(parts, materials, strict=True)
    ]


def link_name(rig: Rig, link: int) -> str:
    """The name of a `Part.link` without its arm's prefix, as `look.link_colours` has it."""
    return str(rig.model.body(link).name.partition("_")[2])


def check_links(rig: Rig, names: Collection[str]) -> None:
    """Refuse a name in `look.link_colours` that is no link's."""
    links = dict.fromkeys(link_name(rig, link) for link in range(1, rig.model.nbody))
    for name in names:
        if name not in links:
            raise BadInput(f"look.link_colours: {unknown_name('link', name, links)}")


def coloured(rig: Rig, parts: list[Part], link_colours: Mapping[str, Colour]) -> list[Part]:
    """`parts`, with each named link's main material in its colour. Its others keep their contrast to that.

    Of a link's materials, the main one covers most of the whole rig. So a large servo is not taken for it.
    """
    areas = Counter[Colour]()
    for part in parts if link_colours else ():
        sides = np.diff(part.vertices[part.faces], axis=1)
        areas[part.colour] += np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1).sum()

    def recoloured(part: Part) -> Part:
        if not (wanted := link_colours.get(link_name(rig, part.link))):
            return part
        main = max((other.colour for other in parts if other.link == part.link), key=areas.__getitem__)
        gain = np.dot(wanted, _LUMA) / max(np.dot(main, _LUMA), 0.02)
        red, green, blue = np.minimum(np.multiply(part.colour, gain), 1).tolist()
        return replace(part, colour=wanted if part.colour == main else (red, green, blue))

    return list(map(recoloured, parts))


def _shell_part(rig: Rig, shell: VisualMesh, arm: str, label: Label) -> Part:
    link = rig.model.body(f"{arm}_{shell.body}").id
    vertices, faces = shell.mesh(fine=shell.finger or _in_wrist_view(rig, shell, arm))
    return Part(
        vertices=vertices,
        faces=faces,
        colour=shell.shape.colour,
        gloss=shell.shape.gloss,
        label=label,
        link=link,
        finger=shell.finger,
    )


def _in_wrist_view(rig: Rig, shell: VisualMesh, arm: str) -> bool:
    """Whether it is on the hand, where the wrist camera always has some of it in its picture."""
    link, mount = rig.model.body(f"{arm}_{shell.body}").id, f"{arm}_wrist"
    if link != rig.model.site(f"{arm}_pinch").bodyid[0]:
        return False
    start = rig.pose(rig.start)
    in_camera = seen_from(start.camera_in_world[mount], start.link_in_world[link] @ shell.in_body)
    points = moved(in_camera, shell.shape.surface.points)
    depth, edge = -points[:, 2:], _VIEW_SPREAD * np.tan(np.radians(rig.model.camera(mount).fovy[0]) / 2)
    return bool(((depth > _LENS_DEPTH) & (np.abs(points[:, :2]) < edge * depth)).all(axis=1).any())


def _stand_in_part(rig: Rig, shape: StandIn, arm: str, label: Label) -> Part:
    return Part(
        vertices=shape.mesh[0],
        faces=shape.mesh[1],
        colour=shape.material.colour,
        gloss=shape.material.gloss,
        label=label,
        link=rig.model.body(f"{arm}_{shape.body}").id,
        finger=shape.finger,
    )


def _torso_part(rig: Rig, shell: VisualMesh) -> Part:
    (vertices, faces), base = shell.mesh(), rig.bases[rig.arms[0]]
    turn = Rotation.from_euler("z", base.yaw_deg, degrees=True)
    vertices = turn.apply(vertices) + np.array([base.x, base.y, base.z])
    return Part(
        vertices=vertices,
        faces=faces,
        colour=shell.shape.colour,
        gloss=shell.shape.gloss,
        label=Label.PROP,
        link=0,
        fixed=True,
    )


def geom_part(model: mujoco.MjModel, number: int) -> Part:
    """A primitive, or a mesh simplified. Its link is its body's number."""
    geom = model.geom(number)
    link, (vertices, faces) = int(geom.bodyid[0]), geom_mesh(model, number)
    if geom_kind(model, number) == "mesh":
        vertices, faces = simplified(vertices, faces)
    arm = Label.RIGHT_ARM if model.body(link).name.startswith("right") else Label.LEFT_ARM
    return Part(
        vertices=Rotation.from_quat(geom.quat, scalar_first=True).apply(vertices) + geom.pos,
        faces=faces,
        colour=geom_colour(model, number)[:3],
        gloss=geom_gloss(model, number),
        label=arm if link else Label.PROP,
        link=link,
        fixed=not link,
        finger=geom.group[0] == FINGER_GROUP,
    )
