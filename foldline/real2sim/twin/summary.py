"""From each episode's object to the ranges that new ones are drawn from."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from foldline.sim1.tabletop import Tabletop

_MARGINS = {"width": 0.005, "length": 0.005, "x": 0.01, "y": 0.01, "yaw_deg": 2.0}
LIMITS = {"width": (0.08, 2), "length": (0.08, 1), "x": (-1, 1), "y": (-1, 1), "yaw_deg": (-45, 45)}


def kind_of(tabletop: Tabletop) -> str:
    """`towel`, `garment` or `rope`."""
    return "garment" if tabletop.own_mesh else tabletop.shape


def commonest(tabletops: Sequence[Tabletop]) -> list[Tabletop]:
    """Those of the commonest kind."""
    kinds = Counter(map(kind_of, tabletops)).most_common(1)
    return [tabletop for tabletop in tabletops if kind_of(tabletop) == kinds[0][0]]


def scene_ranges(tabletops: Sequence[Tabletop]) -> dict[str, tuple[float, float]]:
    """By key of `[scene]`: nearly all that the episodes show, and a little more."""
    ranges = {}
    for key, margin in _MARGINS.items():
        low, high = np.quantile([getattr(tabletop, key) for tabletop in tabletops], (0.05, 0.95))
        ranges[key] = np.clip([low - margin, high + margin], *LIMITS[key])
    if tabletops[0].shape == "rope":
        del ranges["length"]
        bends = np.degrees([np.linalg.norm(tabletop.waves) / np.sqrt(2) for tabletop in tabletops])
        ranges["waviness_deg"] = np.clip([bends.min(), bends.max()], 0, 60)
    return {key: (round(float(low), 3), round(float(high), 3)) for key, (low, high) in ranges.items()}


def objects_account(tabletops: Sequence[Tabletop], episodes: int) -> str:
    """What was found, in how many of the `episodes`."""
    sizes, kind = 1000 * np.array([tabletop.size for tabletop in tabletops]), kind_of(tabletops[0])
    sides = [
        f"{np.median(side):.0f}{f' ± {side.std(ddof=1):.0f}' if len(side) > 1 else ''}"
        for side in sizes.T[: 1 if kind == "rope" else 2]
    ]
    spread = " The spread is that between episodes." * (len(sizes) > 1)
    return f"A {kind} of {' by '.join(sides)} mm was found in {len(sizes)} of {episodes} episodes.{spread}"


def unlike_measured(tabletops: Sequence[Tabletop], measured: Sequence[float | None]) -> list[str]:
    """A sentence if the towels do not have the width and length, in m, that the user gave."""
    sizes = np.array([tabletop.size for tabletop in tabletops])
    taken = (np.abs(sizes - np.array(measured, float)) < 1e-3).any(axis=0)
    given = [key for key, side in zip(("scene.width", "scene.length"), measured, strict=True) if side]
    if not given or taken.any() or kind_of(tabletops[0]) != "towel":
        return []
    width, length = 1000 * np.median(sizes, axis=0)
    return [
        f"The video shows a towel {width:.0f} mm wide, along x, and {length:.0f} mm long. That is too far "
        f"from {' and '.join(given)} for the fit to use, but `generate` draws what you set."
    ]
