"""The recipe's `[craft.vace]` section."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from foldline.errors import unknown_name
from foldline.settings import Settings, Several

SLOT = re.compile(r"\{(\w*)\}")
"""A place in a prompt template."""
VARIED = {"colour": "colours", "lighting": "lighting", "background": "backgrounds"}
"""By slot, the key of the list that it is drawn from."""
PLACEMENT_KEYS = ("device", "offload", "tile_vae")
"""They say how to fit the work on a machine, so a job may be resumed with others."""
_SLOTS = ("task", "object", "views", *VARIED)

Phrases = Several[str]
Offload = Literal["none", "model", "sequential"]


class VaceSettings(Settings):
    """The pretrained back end."""

    weights: str = Field("Wan-AI/Wan2.1-VACE-1.3B-diffusers", min_length=1)
    """A Hub id, or a folder in diffusers' layout. Only safetensors are read."""
    revision: str = ""
    """The branch, tag or commit of a Hub id. Empty takes the latest."""
    device: Literal["cuda", "cpu"] = "cuda"
    """`cpu` is for trying tiny weights."""
    offload: Offload = "model"
    """What the GPU holds: everything (`none`), one network at a time (`model`), or one layer."""
    tile_vae: bool = False
    """Whether frames are encoded and decoded in patches, which takes less memory."""
    precision: Literal["bfloat16", "float32"] = "bfloat16"
    """Of the transformer and the text encoder."""

    prompts: Phrases = Field(
        (
            "A real video of two robot arms handling the {object} on a table. The task: {task}. "
            "The {object} is {colour}. The scene is lit by {lighting}. The setting is {background}. {views}",
        ),
        min_length=1,
    )
    """Templates, of which each clip draws one. A sentence with nothing to fill a slot is left out."""
    object: str = ""
    """What {object} becomes. Empty takes it from the task."""
    colours: Phrases = ()
    """What {colour} is drawn from, such as "dark green"."""
    lighting: Phrases = ()
    """What {lighting} is drawn from, such as "low evening sun"."""
    backgrounds: Phrases = ()
    """What {background} is drawn from, such as "a cluttered workshop"."""
    negative_prompt: str = (
        "computer graphics, cartoon, line drawing, blurred, flickering, overexposed, captions, watermark, "
        "people, extra arms"
    )
    """What guidance steers away from."""

    reference: str = ""
    """A picture, or a folder with one named after each camera. Empty chooses from the fitting episodes."""
    use_reference: bool = True
    """Whether the model sees a real reference frame."""
    render_reference: bool = True
    """Whether the render's frame from the middle of each chunk is a further reference image."""
    strength: float = Field(1.0, gt=0, le=1)
    """The share of `steps` that is run. Below 1, denoising starts from the noised render, not pure noise."""
    canny: tuple[Annotated[int, Field(ge=0)], Annotated[int, Field(ge=0)]] = (80, 200)
    """The edge detector's low and high thresholds."""
    geometry_edges: bool = True
    """Whether outlines from masks and depth are added to the edges of the picture."""

    views: Literal["together", "apart"] = "together"
    """`together` tiles the cameras into one video, so that they agree. `apart` gives each more pixels."""
    resolution: int = Field(480, ge=16, le=1080)
    """The generated video has at most the pixels of a wide one this high. Wan was trained at 480 and 720."""
    chunk_frames: int = Field(81, ge=5, le=81)
    """The most frames generated at once. One more than a multiple of 4."""
    overlap: int = Field(5, ge=1)
    """Frames of a chunk that are taken from the one before. One more than a multiple of 4."""
    steps: int = Field(50, ge=1, le=200)
    """Denoising steps."""
    guidance: float = Field(5.0, ge=1, le=20)
    """How closely the prompt is followed. 1 ignores `negative_prompt`, and halves the work."""
    control_strength: float = Field(1.0, gt=0, le=2)
    """How closely the edges are followed."""

    @field_validator("chunk_frames", "overlap")
    @classmethod
    def _whole_latent_frames(cls, frames: int) -> int:
        if frames % 4 != 1:
            below = (frames - 1) // 4 * 4 + 1
            raise ValueError(f"must be one more than a multiple of 4, such as {below} or {below + 4}")
        return frames

    @field_validator("canny")
    @classmethod
    def _low_then_high(cls, thresholds: tuple[int, int]) -> tuple[int, int]:
        if thresholds[0] > thresholds[1]:
            raise ValueError("give the low threshold first")
        return thresholds

    @field_validator("prompts")
    @classmethod
    def _known_slots(cls, prompts: tuple[str, ...]) -> tuple[str, ...]:
        for slot in SLOT.findall(" ".join(prompts)):
            if slot not in _SLOTS:
                raise ValueError(unknown_name("slot", slot, _SLOTS))
        return prompts

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.overlap >= self.chunk_frames:
            raise ValueError("overlap must be less than chunk_frames")
        if self.reference and not self.use_reference:
            raise ValueError("a reference is given, but use_reference is false. Remove one of them")
        used = SLOT.findall(" ".join(self.prompts))
        for slot, key in VARIED.items():
            if getattr(self, key) and slot not in used:
                raise ValueError(f"{key} would do nothing, because no prompt has {{{slot}}}. Add it to one")
        return self
