"""What comes between an action and the servos, and between the joints and the recorded state."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from foldline.sim1.arrays import Floats
from foldline.sim1.sensors.faults import Sensors


def through_backlash(path: Floats, start: Floats, width: ArrayLike) -> Floats:
    """[N, ...] what follows `path` from `start`, and is moved only when it is over half of `width` away."""
    half = np.divide(width, 2)
    least, most, followed = path - half, path + half, []
    for low, high in zip(least, most, strict=True):
        followed.append(start := np.minimum(np.maximum(start, low), high))
    return np.array(followed)


class Encoders:
    """One episode's readings. Rows read one at a time come out as they do all together."""

    def __init__(self, sensors: Sensors) -> None:
        self._step, self._noise = np.array(sensors.encoder_step), np.array(sensors.encoder_noise)
        self._offset, self._rng = np.array(sensors.encoder_offset), np.random.default_rng(sensors.seed)

    def from_zero(self, joints: NDArray[np.floating]) -> NDArray[np.float32]:
        """True joint values as they are counted from the encoders' own zeros. So are recorded actions."""
        return (joints + self._offset if self._offset.size else joints).astype(np.float32, copy=False)

    def read(self, joints: NDArray[np.floating]) -> NDArray[np.float32]:
        """The next reading of true joint values [J], or the next T of [T, J]."""
        if self._offset.size:
            joints = joints + self._offset
        if self._noise.size:
            joints = joints + self._noise * self._rng.standard_normal(joints.shape)
        if self._step.size:
            joints = np.round(joints / self._step) * self._step
        return joints.astype(np.float32, copy=False)
