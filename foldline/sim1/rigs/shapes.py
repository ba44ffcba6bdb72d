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
from foldline.sim1.rigs.rig import Rig
from foldline.sim1.rigs.sources.mjcf import geom_colour, geom_kind, geom_mesh

_LUMA = (0.3, 0.59, 0.11)


def rig_parts(rig: Rig) -> list[Part]:
    """The arms: the shapes of their third-party model if there is one, and otherwise their geoms."""
    model = rig.model
    geoms = np.flatnonzero(model.geom_bodyid).tolist()
    if not rig.arm.shells:
        return [geom_part(model, geom) for geom in geoms]
    arms = [
        Part(
            vertices=shell.mesh[0],
            faces=shell.mesh[1],
            colour=shell.shape.colour,
            label=label,
            link=rig.model.body(f"{arm}_{shell.body}").id,
            finger=shell.finger,
        )
        for arm, side, label in zip(rig.arms, TWO_ARMS, (Label.LEFT_ARM, Label.RIGHT_ARM), strict=False)
        for shell in rig.arm.shells
        if shell.body and shell.arm in (None, side)
    ]
    if rig.description.published:  # No maker's model has the `camera` that a lab bolts on.
        arms += [
            geom_part(model, k) for k in geoms if model.body(model.geom_bodyid[k]).name.endswith("_camera")
        ]
    return arms + [_torso_part(rig, shell) for shell in rig.arm.shells if not shell.body]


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


def _torso_part(rig: Rig, shell: VisualMesh) -> Part:
    (vertices, faces), base = shell.mesh, rig.bases[rig.arms[0]]
    turn = Rotation.from_euler("z", base.yaw_deg, degrees=True)
    vertices = turn.apply(vertices) + np.array([base.x, base.y, base.z])
    return Part(
        vertices=vertices, faces=faces, colour=shell.shape.colour, label=Label.PROP, link=0, fixed=True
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
        label=arm if link else Label.PROP,
        link=link,
        fixed=not link,
        finger=geom.group[0] == FINGER_GROUP,
    )
