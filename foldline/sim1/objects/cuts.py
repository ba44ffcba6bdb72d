"""The proportions of adult garments, and the recipe's `[scene.cut]` section."""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np

from foldline.errors import BadInput
from foldline.settings import Range, Settings, draw, within

Garment = Literal["adult_t_shirt", "long_sleeve", "trousers", "adult_shorts"]
Kind = Literal["top", "bottoms", "tube"]
"""What a garment is by its openings. A skirt is a tube."""

_SHARE = "as a share of the body's width"


class CutSettings(Settings):
    """An adult garment's proportions, in shares of its width at the chest or the hips."""

    sleeve: Annotated[Range, within(0.1, 1.3, _SHARE)] | None = None
    """A sleeve's length, from the armpit to the cuff."""
    sleeve_angle_deg: Annotated[Range, within(0, 55, "degrees")] | None = None
    """How far the sleeves point towards the hem."""
    cuff: Annotated[Range, within(0.15, 0.65, _SHARE)] | None = None
    """The width of a sleeve's or a leg's end."""
    neck: Annotated[Range, within(0.2, 0.6, _SHARE)] | None = None
    """The neck's width."""
    neck_drop: Annotated[Range, within(0.05, 0.4, _SHARE)] | None = None
    """The neck's depth in front."""
    waist: Annotated[Range, within(0.6, 1.25, _SHARE)] | None = None
    """The width of a top's hem, or of the waistband of trousers and shorts."""
    rise: Annotated[Range, within(0.35, 0.8, _SHARE)] | None = None
    """From the crotch to the waistband."""
    leg_gap: Annotated[Range, within(0.05, 0.8, _SHARE)] | None = None
    """Between the ends of the legs."""

    def filled(self, garment: str | None) -> Self:
        """With the garment's usual ranges in place of those left out."""
        usual, given = _given(STYLES[garment].cut) if garment else {}, _given(self)
        if unused := [name for name in given if name not in usual]:
            remedy = (
                f"Choose from: {', '.join(usual)}." if garment else "Set scene.garment, and no cloth.mesh."
            )
            raise BadInput(f"scene.cut.{unused[0]} does not apply to {garment or 'this object'}. {remedy}")
        return self.model_copy(update=usual | given)

    def draw(self, rng: np.random.Generator) -> Self:
        """With each range that is given fixed at one value."""
        return self.model_copy(
            update={name: (draw(rng, bounds),) * 2 for name, bounds in _given(self).items()}
        )

    def middle(self) -> dict[str, float]:
        """The middle of each range that is given."""
        return {name: sum(bounds) / 2 for name, bounds in _given(self).items()}


def _given(cut: CutSettings) -> dict[str, tuple[float, float]]:
    return {name: bounds for name, bounds in cut if bounds}


@dataclass(frozen=True, kw_only=True)
class Style:
    """What is usual for one garment, laid flat. The ranges are chosen to span adult sizes."""

    kind: Kind
    width: tuple[float, float]
    """m overall."""
    length: tuple[float, float]
    cut: CutSettings


_TOP = {"neck": (0.32, 0.4), "neck_drop": (0.14, 0.22), "waist": (0.95, 1.04)}
_BOTTOMS = {"waist": (0.76, 0.86), "rise": (0.52, 0.62)}

STYLES: dict[str, Style] = {
    "adult_t_shirt": Style(
        kind="top",
        width=(0.8, 0.92),
        length=(0.65, 0.75),
        cut=CutSettings(sleeve=(0.13, 0.24), sleeve_angle_deg=(22, 40), cuff=(0.31, 0.37), **_TOP),
    ),
    "long_sleeve": Style(
        kind="top",
        width=(1.3, 1.5),
        length=(0.65, 0.75),
        cut=CutSettings(sleeve=(0.85, 0.98), sleeve_angle_deg=(22, 38), cuff=(0.19, 0.24), **_TOP),
    ),
    "trousers": Style(
        kind="bottoms",
        width=(0.57, 0.65),
        length=(0.96, 1.1),
        cut=CutSettings(cuff=(0.37, 0.44), leg_gap=(0.32, 0.42), **_BOTTOMS),
    ),
    "adult_shorts": Style(
        kind="bottoms",
        width=(0.57, 0.65),
        length=(0.44, 0.55),
        cut=CutSettings(cuff=(0.5, 0.56), leg_gap=(0.1, 0.2), **_BOTTOMS),
    ),
}
