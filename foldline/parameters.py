"""A parameter with a range: what is randomised, steered, swept, fitted and advised on."""

from dataclasses import dataclass

Span = tuple[float, float]
"""Low and high."""


@dataclass(frozen=True, kw_only=True)
class Parameter:
    """A number that is drawn uniformly from `span`, which may be moved within `limits`."""

    key: str
    """For one in a recipe, as for `--set`."""
    span: Span
    """Its ends are equal where the value is fixed."""
    limits: Span
    unit: str = ""
    scaling: bool = False
    """Whether it moves by factors, and not by differences. Its span is then above 0."""
    enabled: bool = True
    """False for an effect that the recipe leaves off, whose span is (0, 0)."""
