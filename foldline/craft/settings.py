"""The recipe's `[craft]` section."""

from typing import Any, Literal

from pydantic import Field, field_validator

from foldline.settings import Settings


class CraftSettings(Settings):
    """Whether and how rendered episodes are restyled after the reference's video."""

    backend: Literal["none", "small"] = "small"
    """`small` trains a video diffusion model on the reference. `none` keeps the renders as they are."""
    keep_plain: bool = True
    """Whether a restyled rollout's plain render is exported beside it."""
    episodes: int | None = Field(default=None, ge=0)
    """How many accepted rollouts are restyled. Left out, all are."""
    train_steps: int = Field(default=2500, ge=1)
    """Each step takes three clips of three frames."""
    sampling_steps: int = Field(default=3, ge=1, le=50)
    """Passes of the network over each frame when restyling."""
    resolution: int = Field(default=64, ge=32, le=512, multiple_of=16)
    """The side of the square at which the network sees every frame. Output keeps its own size and detail."""

    @field_validator("backend", mode="before")
    @classmethod
    def _refuse_vace(cls, backend: Any) -> Any:
        if backend == "vace":
            raise ValueError("this release does not have the 'vace' back end: use 'small' or 'none'")
        return backend
