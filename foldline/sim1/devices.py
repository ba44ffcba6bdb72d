"""Where the solver can run, and choosing the device that simulates a job."""

from dataclasses import dataclass
from typing import Literal

from foldline.errors import BadInput

Device = Literal["cpu", "cuda", "vulkan", "metal"]
Method = Literal["mpm", "mesh"]
"""`mesh` has the same forces and contact as `mpm`, without the grid."""


Choice = Literal["auto", "cpu", "cuda", "vulkan", "metal"]

USUAL_WORLDS = 128


def missing_device(device: Device) -> BadInput:
    """A device that was asked for is never replaced by another."""
    return BadInput(
        f"--device {device}: there is no such device here. Check its driver, or use --device cpu."
    )


@dataclass(frozen=True, kw_only=True)
class Placement:
    """Where attempts run, and how many in each call."""

    device: Device
    worlds: int

    def __str__(self) -> str:
        where = "the CPU" if self.device == "cpu" else f"{self.device}, {self.worlds} worlds a launch"
        return f"Simulating on {where}."


def place(choice: Choice, worlds: int | None, attempts: int, cuda_devices: int) -> Placement:
    """`auto` is the CPU. No GPU has been shown to give its results, so one has to be asked for."""
    if choice == "cuda" and not cuda_devices:
        raise missing_device(choice)
    if choice in ("auto", "cpu"):
        return Placement(device="cpu", worlds=1)
    return Placement(device=choice, worlds=worlds or min(USUAL_WORLDS, attempts))
