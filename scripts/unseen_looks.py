"""Looks that no default recipe draws, for testing the networks that read video."""

from pathlib import Path

from foldline.datasets import write_video
from foldline.sim1.render import LookSettings

SEEN_FABRICS = ("plain", "stripes", "dots")

UNSEEN = LookSettings(
    fabric=("checks", "print"),
    weave=("canvas", "twill", "terry", "waffle"),
    fabric_edge=("none", "border", "bands"),
    fabric_back=("same", "plain"),
    table=("planks", "marble", "tiles", "mat", "steel"),
    background=("room", "curtain", "bricks"),
    light_elevation_deg=(35, 50),
)
"""Other tables, backgrounds, weaves, edges and backs, under a lower light."""

REPAINTED = UNSEEN.model_copy(
    update={
        "arm_colours": ("#e8e8e8", "#c03020", "#3050b0"),
        "finger_colours": ("#202020", "#f0f0f0"),
        "clutter": (2, 5),
    }
)
"""The same, with the robot in other colours and things on the table."""


def encoded(frames: dict, folder: Path, fps: float) -> dict:
    """Filmed frames as H.264 files, as a dataset has them."""
    return {key: write_video(folder / f"{key}.mp4", each[..., :3], fps) for key, each in frames.items()}
