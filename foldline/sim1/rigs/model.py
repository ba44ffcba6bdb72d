"""Building one MuJoCo model from a rig's description: a table and two arms."""

import mujoco
import numpy as np

from foldline.sim1.rigs.arm import Arm
from foldline.sim1.rigs.description import Base

TABLE_ALLOWANCE = 1.5e-3
"""m. Fingers stop this far above the table, which leaves room for one layer of cloth beneath them."""


def build_model(arm: Arm, bases: dict[str, Base]) -> mujoco.MjModel:
    """Every name from the arm's file gains its arm's prefix, as in `left_pinch`."""
    spec = mujoco.MjSpec()
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    x_min, x_max, y_min, y_max = arm.description.table
    spec.worldbody.add_geom(
        type=mujoco.mjtGeom.mjGEOM_BOX,
        pos=[(x_min + x_max) / 2, (y_min + y_max) / 2, TABLE_ALLOWANCE - 0.05],
        size=[(x_max - x_min) / 2, (y_max - y_min) / 2, 0.05],
        contype=0,
        condim=1,
        priority=1,
        solref=[0.005, 1],
    )
    for name, base in bases.items():
        own = arm.description.right_arm if name == "right" else None
        copy = mujoco.MjSpec.from_string((own or arm).mjcf)
        copy.option.integrator = spec.option.integrator
        for body in copy.bodies[1:]:
            body.gravcomp = 1  # A real servo's integral term takes up the arm's weight.
        half_turn = np.radians(base.yaw_deg) / 2
        frame = spec.worldbody.add_frame(
            pos=[base.x, base.y, base.z], quat=[np.cos(half_turn), 0, 0, np.sin(half_turn)]
        )
        spec.attach(copy, prefix=f"{name}_", frame=frame)
    return spec.compile()
