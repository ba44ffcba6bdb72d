"""One camera's render of one rollout, with what the simulator knows of each pixel."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, kw_only=True, eq=False)
class Clip:
    """Video from a dataset that has no side files has no geometry."""

    rgb: NDArray[np.uint8]
    """[T, H, W, 3]."""
    depth: NDArray[np.float32] | None = None
    """[T, H, W] m along the optical axis, or 0 where nothing was hit."""
    mask: NDArray[np.uint8] | None = None
    """[T, H, W] values of `Label`."""

    def __post_init__(self) -> None:
        rgb = self.rgb
        if rgb.dtype != np.uint8 or rgb.ndim != 4 or rgb.shape[3] != 3 or rgb.size == 0:
            raise ValueError(f"frames must be uint8 [T, H, W, 3], but are {rgb.dtype} {list(rgb.shape)}")
        for name, array in (("depth", self.depth), ("mask", self.mask)):
            if array is not None and array.shape != rgb.shape[:3]:
                raise ValueError(f"{name} must be {list(rgb.shape[:3])}, but is {list(array.shape)}")
