"""A rig's shapes, as the renderer takes them."""

import mujoco
from scipy.spatial.transform import Rotation

from foldline.sim1.render import Label, Part, primitive_mesh
from foldline.sim1.render.simplifying import simplified
from foldline.sim1.rigs.rig import Rig

FINGER_GROUP = 1


def rig_parts(rig: Rig) -> list[Part]:
    """A part for each geom of each arm."""
    return [geom_part(rig.model, geom) for geom in range(rig.model.ngeom) if rig.model.geom_bodyid[geom]]


def geom_kind(model: mujoco.MjModel, number: int) -> str:
    """As MJCF spells it, such as `capsule`."""
    return str(mujoco.mjtGeom(model.geom_type[number]).name).removeprefix("mjGEOM_").lower()


def geom_part(model: mujoco.MjModel, number: int) -> Part:
    """A primitive, or a mesh simplified. Its link is its body's number."""
    geom = model.geom(number)
    kind, link = geom_kind(model, number), int(geom.bodyid[0])
    if kind == "mesh":
        mesh = geom.dataid[0]
        vertices, faces = simplified(
            model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]],
            model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]],
        )
    else:
        vertices, faces = primitive_mesh(kind, geom.size)
    red, green, blue, _ = (model.mat_rgba[geom.matid[0]] if geom.matid[0] >= 0 else geom.rgba).tolist()
    arm = Label.LEFT_ARM if model.body(link).name.startswith("left") else Label.RIGHT_ARM
    return Part(
        vertices=Rotation.from_quat(geom.quat, scalar_first=True).apply(vertices) + geom.pos,
        faces=faces,
        colour=(red, green, blue),
        label=arm if link else Label.PROP,
        link=link,
        fixed=not link,
        finger=geom.group[0] == FINGER_GROUP,
    )
