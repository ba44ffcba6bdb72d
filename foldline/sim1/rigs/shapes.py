"""A rig's shapes, as the renderer takes them."""

import mujoco
from scipy.spatial.transform import Rotation

from foldline.sim1.render import Label, Part, primitive_mesh
from foldline.sim1.rigs.rig import Rig

FINGER_GROUP = 1


def rig_parts(rig: Rig) -> list[Part]:
    """A part for each geom of each arm. Its link is its row in `Pose.link_in_world`."""
    model, parts = rig.model, []
    for geom in map(model.geom, range(model.ngeom)):
        link = int(geom.bodyid[0])
        if link == 0:
            continue
        kind = mujoco.mjtGeom(geom.type[0]).name.removeprefix("mjGEOM_").lower()
        vertices, faces = primitive_mesh(kind, geom.size)
        red, green, blue = geom.rgba[:3].tolist()
        parts.append(
            Part(
                vertices=Rotation.from_quat(geom.quat, scalar_first=True).apply(vertices) + geom.pos,
                faces=faces,
                colour=(red, green, blue),
                label=Label.LEFT_ARM if model.body(link).name.startswith("left_") else Label.RIGHT_ARM,
                link=link,
                finger=geom.group[0] == FINGER_GROUP,
            )
        )
    return parts
