"""The arms' dynamics: position servos that follow joint targets, late and not exactly."""

import copy
import math

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from foldline.sim1.arrays import Floats
from foldline.sim1.rigs.rig import Rig

LONGEST_STEP = 0.002  # s


class Servos:
    """A rig in motion, in MuJoCo. The table stops its fingers; cloth is too light to affect it."""

    def __init__(self, rig: Rig, start: ArrayLike) -> None:
        self._rig, self._model = rig, copy.copy(rig.model)
        self._data = mujoco.MjData(self._model)
        self._driven = self._model.actuator_trnid[:, 0]
        self._data.qpos[:] = rig.to_qpos(start)
        self._data.ctrl[:] = self._data.qpos[self._driven]

    @property
    def state(self) -> Floats:
        """[J] where the joints are."""
        return self._rig.from_qpos(self._data.qpos)

    def follow(self, target: ArrayLike, duration: float) -> None:
        """Run for `duration` s, moving the set point evenly from the last target to this one, [J]."""
        steps = math.ceil(duration / LONGEST_STEP)
        self._model.opt.timestep, control = duration / steps, self._data.ctrl
        for set_point in np.linspace(control, self._rig.to_qpos(target)[self._driven], steps + 1)[1:]:
            control[:] = set_point
            mujoco.mj_step(self._model, self._data)
