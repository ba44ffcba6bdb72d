"""Choosing the device that simulates a job."""

from dataclasses import dataclass
from typing import Literal

from foldline.sim1.devices import Device, missing_device

Choice = Literal["auto", "cpu", "cuda", "vulkan", "metal"]

USUAL_WORLDS = 128
_FEWEST_FOR_A_GPU = 64


@dataclass(frozen=True, kw_only=True)
class Placement:
    """Where attempts run, and how many in each call."""

    device: Device
    worlds: int
    reason: str = ""

    def __str__(self) -> str:
        where = "the CPU" if self.device == "cpu" else f"{self.device}, {self.worlds} worlds a launch"
        return f"Simulating on {where}{f', because {self.reason}' if self.reason else ''}."


def place(choice: Choice, worlds: int | None, attempts: int, cuda_devices: int) -> Placement:
    """`auto` takes CUDA or the CPU. A Vulkan or Metal device may be a slow one, so it has to be asked for."""
    if choice == "cuda" and not cuda_devices:
        raise missing_device(choice)
    if choice == "cpu":
        return Placement(device="cpu", worlds=1)
    batch = worlds or min(USUAL_WORLDS, attempts)
    if choice != "auto":
        return Placement(device=choice, worlds=batch)
    if not cuda_devices:
        return Placement(device="cpu", worlds=1, reason="there is no CUDA device")
    if attempts < _FEWEST_FOR_A_GPU:
        return Placement(device="cpu", worlds=1, reason=f"{attempts} attempts are too few to fill a GPU")
    return Placement(device="cuda", worlds=batch, reason="there is a CUDA device")
