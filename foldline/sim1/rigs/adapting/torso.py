"""How a model with two arms stands at the table: which way it faces, which arm is left, and how high."""

import numpy as np
from scipy.spatial.transform import Rotation

from foldline.sim1.arrays import Floats
from foldline.sim1.rigs.adapting.layout import SET_BACK
from foldline.sim1.rigs.adapting.pairing import Pair
from foldline.sim1.rigs.adapting.posture import Posture
from foldline.sim1.rigs.arm import Shell
from foldline.sim1.rigs.description import Base
from foldline.sim1.rigs.frames import matrix, moved, seen_from, unit

_HIGHEST = 0.5  # Of the reach, from the table to the arms' bases. A taller torso stands on the floor.
_OUT = 0.02  # m by which hands at rest must be out from their shoulders to show the way that they face


def arm_bases(pair: Pair, own: list[Floats]) -> tuple[list[Floats], int]:
    """Each arm's base, [4, 4] in the model, and which arm is left. `own` is how each would face alone."""
    source, (first, second) = pair.anatomies[0].source, own
    data = source.posed(source.model.qpos0)
    across = (second - first)[:3, 3] * (1, 1, 0)
    across = unit(across) if across.any() else -first[:3, 1]
    if min(first[:3, 0] @ across, -second[:3, 0] @ across) > 0.7:  # They face each other, as on ALOHA.
        return own, int("right" in source.model.body(pair.anatomies[0].bodies[0]).name.lower())
    ahead = np.cross((0, 0, 1), across)
    out = np.mean([data.xpos[arm.hand] - data.xanchor[arm.joints[0]] for arm in pair.anatomies], axis=0)
    # Upright or hanging arms face the model's +x, or its +y if they are in line with x.
    sense = np.sign(out @ ahead if abs(out @ ahead) > _OUT else ahead @ (1, 1e-3, 0))
    turn = Rotation.from_euler("z", np.arctan2(*(sense * ahead)[1::-1])).as_matrix()
    bases = [base if sense * base[:3, 0] @ ahead > 0.5 else matrix(base[:3, 3], turn) for base in own]
    return bases, int(sense < 0)


def stand(pair: Pair, left: Posture, right: Posture) -> tuple[Base, Base]:
    """The arms as the model has them, with the place that both reach to at the table's origin."""
    arm, postures = pair.anatomies[0], (left, right)
    data = arm.source.posed(arm.source.model.qpos0)
    heights = [posture.base_in_model[2, 3] for posture in postures]
    feet = [height - posture.depth for height, posture in zip(heights, postures, strict=True)]
    lowest = np.min(arm.points(pair.torso, matrix(data.xpos, data.xmat))[:, 2], initial=min(feet))
    middle = np.mean(
        [moved(p.base_in_model, p.first_axis + np.array([SET_BACK * p.reach, 0, 0])) for p in postures],
        axis=0,
    )
    middle[2] = min(min(feet), max(lowest, max(heights) - min(_HIGHEST * left.reach, 1)))
    x, y, _ = (right.base_in_model - left.base_in_model)[:3, 3]
    table = matrix(middle, Rotation.from_euler("z", np.arctan2(y, x)).as_matrix())

    def base(posture: Posture) -> Base:
        pose = seen_from(table, posture.base_in_model)
        x, y, z = pose[:3, 3].round(4).tolist()
        return Base(x=x, y=y, z=z, yaw_deg=round(float(np.degrees(np.arctan2(pose[1, 0], pose[0, 0]))), 2))

    return base(left), base(right)


def torso_shells(pair: Pair, left: Posture) -> tuple[Shell, ...]:
    """The torso's shapes, in the frame of the left arm's base."""
    source = pair.anatomies[0].source
    data = source.posed(source.model.qpos0)
    in_base = seen_from(left.base_in_model, matrix(data.xpos, data.xmat))
    return tuple(
        Shell(shape=shape, body=None, in_body=in_base[shape.body] @ shape.in_body, finger=False, arm="left")
        for shape in source.drawn(pair.torso)
    )
