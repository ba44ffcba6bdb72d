"""The recipe's `[craft]` section."""

import importlib.util
import pkgutil
from typing import Any

from pydantic import Field, field_validator, model_validator

from foldline.craft.gate.settings import GateSettings
from foldline.craft.vace_settings import VaceSettings
from foldline.errors import unknown_name
from foldline.settings import Settings


def backend_names() -> list[str]:
    """What `craft.backend` can be, besides `none`: the modules in `backends/`."""
    package = importlib.util.find_spec("foldline.craft.backends")
    assert package
    return sorted(module.name for module in pkgutil.iter_modules(package.submodule_search_locations))


class CraftSettings(Settings):
    """Whether and how rendered episodes are restyled after the reference's video."""

    backend: str = "small"
    """`small` trains a video diffusion model on the reference. `vace` is pretrained, and needs a GPU. `none`
    keeps the renders as they are."""
    model: str = ""
    """A folder from `foldline craft train`, to use in place of training."""
    keep_plain: bool = True
    """Whether a restyled rollout's plain render is exported beside it."""
    episodes: int | None = Field(default=None, ge=0)
    """How many accepted rollouts are restyled. Left out, all are."""
    copies: int = Field(default=1, ge=1, le=1000)
    """Restyled looks of each of those rollouts."""
    retries: int = Field(default=2, ge=0, le=100)
    """Further seeds that a copy is given when it fails the gate, before it is dropped."""
    actions: str = ""
    """A folder from `foldline actions train`. A copy then also fails if other actions are read from it."""
    max_disagreement: float | None = Field(default=None, gt=0)
    """In that model's deviations. Left out, it is the model's own limit, which is strict on new looks."""
    train_steps: int = Field(default=2500, ge=1)
    """A step takes three short clips or, with a twin, 8 patches."""
    sampling_steps: int = Field(default=3, ge=1, le=50)
    """Passes of the network over each frame when restyling. With a twin, `init` sets 1."""
    resolution: int = Field(default=64, ge=32, le=512, multiple_of=16)
    """Without a twin, the side of the square at which the network sees every frame. Output keeps its own
    size."""
    gate: GateSettings = GateSettings()
    vace: VaceSettings = VaceSettings()

    @model_validator(mode="before")
    @classmethod
    def _without_scenery(cls, fields: Any) -> Any:
        """Stored recipes and models have this key, for cut-outs of real frames that are no longer pasted."""
        return (
            {key: fields[key] for key in fields if key != "scenery"} if isinstance(fields, dict) else fields
        )

    @field_validator("backend")
    @classmethod
    def _known_backend(cls, name: str) -> str:
        if name not in (names := ["none", *backend_names()]):
            raise ValueError(unknown_name("back end", name, names))
        return name

    @property
    def restyles(self) -> bool:
        """Whether anything is to be restyled."""
        return self.backend != "none" and self.episodes != 0
