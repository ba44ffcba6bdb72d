"""Ticks and outlines for the templates' inline SVG. They hold only numbers: users' text stays in HTML."""

import math
from collections.abc import Sequence


def place(value: float, low: float, high: float) -> str:
    """Where a value lies along an axis, as a length in %."""
    return f"{100 * min(max((value - low) / (high - low or 1), 0), 1):.2f}%"


def ticks(low: float, high: float, most: int = 4) -> list[tuple[float, str]]:
    """Round values and their labels, clear of the axis's ends."""
    width = high - low
    if not width > 0:
        return []
    decade = 10.0 ** math.floor(math.log10(width / most))
    step = next(decade * factor for factor in (1, 2, 5, 10) if width / (decade * factor) <= most + 0.5)
    first, last = math.ceil((low + 0.04 * width) / step), math.floor((high - 0.04 * width) / step)
    return [(n * step, f"{n * step:.9g}".replace("-", "\N{MINUS SIGN}")) for n in range(first, last + 1)]


def stairs(heights: Sequence[float], top: float) -> str:
    """A histogram's outline, in a box as wide as its bins are many and 100 high, without its empty ends."""
    used = [n for n, height in enumerate(heights) if height > 0]
    if not used:
        return ""
    # A bin with one episode in thousands must still show.
    levels = (max(97 * height / top, 2) if height else 0 for height in heights[used[0] : used[-1] + 1])
    return f"M{used[0]} 100" + "".join(f"V{100 - level:.0f}h1" for level in levels) + "V100"
