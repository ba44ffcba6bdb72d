"""The recipe's `[alignment]` section."""

from typing import Self

from pydantic import Field, model_validator

from foldline.settings import Settings


class AlignmentSettings(Settings):
    """How synthetic episodes are compared with real ones."""

    error_level: float = Field(default=0.05, gt=0, le=0.25)
    """How often, with no true difference, one is declared, a gap is named or an episode is left uncovered."""
    permutations: int = Field(default=1999, le=20_000)
    """Relabellings behind each p-value."""
    min_effective_share: float = Field(default=0.5, gt=0, lt=1)
    """The least effective sample size that weights may leave, as a share of the episodes."""
    descriptors: str = ""
    """A Python file whose `describe(episode)` adds descriptors of your own. That file is run."""
    embeddings: str = ""
    """A DINOv2 model, by Hub id or folder, such as "facebook/dinov2-small". It adds image embeddings."""
    keep: tuple[str, ...] = ()
    """Keys or sections, such as "scene.x" or "look", that `foldline steer` may widen and never narrows."""
    fixed: tuple[str, ...] = ()
    """Keys or sections that `foldline steer` leaves alone, such as a size that you have measured."""
    steering: str = ""
    """The folder in which `foldline steer` made this recipe. The report shows what it did."""

    @model_validator(mode="after")
    def _enough_permutations(self) -> Self:
        needed = round(10 / self.error_level) - 1
        if self.permutations < needed:
            raise ValueError(f"an error level of {self.error_level:g} needs at least {needed} permutations")
        return self
