"""MuJoCo: a flex for cloth, and an elastic rod for rope."""

import mujoco
import numpy as np

from scripts.speed.work import TICK, Run, Work, serve

_SCENE = """
<mujoco>
  <size memory="200M"/>
  <option timestep="{step}" solver="{solver}" iterations="{iterations}" tolerance="{tolerance}"
          integrator="{integrator}" jacobian="{jacobian}"/>
  <default><geom friction="0.5"/></default>
  <worldbody><geom type="plane" size="2 2 0.1" solref="{time_constant} 1"/>{body}{hands}</worldbody>
  <equality>{holds}</equality>
</mujoco>"""

_FLEX = """
<flexcomp name="it" type="direct" dim="{dim}" radius="{radius}" mass="{mass}"
          point="{points}" element="{elements}">
  <edge equality="true" solref="{time_constant} 1" solimp="{firmness} {firmness} 0.001"/>
  <contact condim="3" friction="0.5" selfcollide="auto" solref="{time_constant} 1"/>
  {elasticity}
</flexcomp>"""

# This gives Foldline's rope: 1e-5 N·m².
_ROD = '<elasticity young="5e4" shear="2.5e4" damping="0.005" section="circle"/>'


def _text(values: np.ndarray) -> str:
    return " ".join(map(str, np.ravel(values)))


def prepare(work: Work, **given: object) -> Run:
    usual = {"solver": "CG", "iterations": 50, "tolerance": 1e-5, "integrator": "Euler", "jacobian": "sparse"}
    settings = usual | {"firmness": 0.95} | given
    settings |= {"time_constant": 2 * float(settings["step"]), "points": _text(work.x)}
    if len(work.faces):
        shape = {"dim": 2, "radius": 0.001, "elements": _text(work.faces), "elasticity": ""}
        mass = 0.2 * np.ptp(work.x, axis=0)[:2].prod()
    else:
        shape = {
            "dim": 1,
            "radius": 0.004,
            "elements": _text(np.arange(len(work.x)).repeat(2)[1:-1]),
            "elasticity": _ROD,
        }
        mass = 0.035 * np.linalg.norm(work.x[-1] - work.x[0])
    body, names = _FLEX.format(**settings, **shape, mass=mass), [f"it_{vertex}" for vertex in work.held]
    hands = "".join(
        f'<body name="hand{k}" mocap="true" pos="{_text(x)}"/>' for k, x in enumerate(work.path[0])
    )
    holds = "".join(
        f'<connect body1="hand{k}" body2="{name}" anchor="0 0 0" solref="{settings["time_constant"]} 1"/>'
        for k, name in enumerate(names)
    )
    model = mujoco.MjModel.from_xml_string(_SCENE.format(**settings, body=body, hands=hands, holds=holds))
    data, substeps = mujoco.MjData(model), round(TICK / model.opt.timestep)
    connects = model.eq_type == mujoco.mjtEq.mjEQ_CONNECT

    def run() -> np.ndarray:
        frames = []
        for targets in work.ticks():
            data.eq_active[connects] = targets is not None
            for share in np.arange(1, substeps + 1) / substeps:
                if targets is not None:
                    data.mocap_pos[:] = targets[0] + share * (targets[1] - targets[0])
                mujoco.mj_step(model, data)
            if data.warning.number.any():
                return np.full((1, *work.x.shape), np.nan)
            frames.append(np.array(data.flexvert_xpos))
        return np.array(frames)

    return run


if __name__ == "__main__":
    serve(prepare)
