"""A rig's shapes, as the renderer takes them."""

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from foldline.sim1.render import Label, Part
from foldline.sim1.render.primitives import simplified
from foldline.sim1.rigs.arm import FINGER_GROUP, VisualMesh
from foldline.sim1.rigs.description import TWO_ARMS
from foldline.sim1.rigs.rig import Rig
from foldline.sim1.rigs.sources.mjcf import geom_colour, geom_kind, geom_mesh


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
