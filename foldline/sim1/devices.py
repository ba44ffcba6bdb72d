"""Where the solver can run."""

from typing import Literal

from foldline.errors import BadInput

Device = Literal["cpu", "cuda", "vulkan", "metal"]
Method = Literal["mpm", "mesh"]
"""`mesh` has the same forces and contact as `mpm`, without the grid."""


def missing_device(device: Device) -> BadInput:
    """A device that was asked for is never replaced by another."""
    return BadInput(
        f"--device {device}: there is no such device here. Check its driver, or use --device cpu."
    )
