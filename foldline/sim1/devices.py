"""Where the solver can run, and what a trial of a device found."""

from typing import Literal

from pydantic import BaseModel

from foldline.errors import BadInput

Device = Literal["cpu", "cuda", "vulkan", "metal"]
Method = Literal["mpm", "mesh"]
"""`mesh` has the same forces and contact as `mpm`, without the grid."""
Choice = Literal["auto", "cpu", "cuda", "vulkan", "metal"]


def missing_device(device: Device) -> BadInput:
    """A device that was asked for is never replaced by another."""
    return BadInput(
        f"--device {device}: there is no such device here. Check its driver, or use --device cpu."
    )


class Verdict(BaseModel):
    """What a device made of `trial.py`'s fold. A speed is in cores."""

    disagreement: str
    """How its fold differed by more than the tolerances, or empty."""
    speed: float
    draws_alike: bool
    drawing_speed: float
    file: str
    """Where this is kept."""


def for_replays(choice: Choice) -> Device:
    """Tracks are replayed a few at a time, which is too few to fill a GPU. So `auto` is the CPU."""
    return "cpu" if choice == "auto" else choice
