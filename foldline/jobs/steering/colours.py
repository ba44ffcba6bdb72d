"""A palette as three ranges, so that steering can move it: lightness, warmth and greenness."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import qmc

from foldline.alignment.arrays import Floats

AXES = {"lightness": (0.0, 1.0), "warmth": (-1.0, 1.0), "greenness": (-1.0, 1.0)}
"""With their limits. Unlike red, green and blue, they vary separately among the colours of one material."""

_FROM_RGB = np.array([[0.299, 0.587, 0.114], [1, 0, -1], [-0.5, 1, -0.5]])


def along_axes(colours: Sequence[Sequence[float]]) -> Floats:
    """[colours, 3] from sRGB between 0 and 1."""
    return np.asarray(colours) @ _FROM_RGB.T


def box_of(colours: Sequence[Sequence[float]]) -> Floats:
    """[3, 2] the ranges with these colours' means and variances."""
    places = along_axes(colours)
    box = places.mean(axis=0)[:, None] + np.sqrt(3) * places.std(axis=0)[:, None] * (-1, 1)
    return np.clip(box, *np.array(list(AXES.values())).T[:, :, None])


def palette_in(box: Floats, count: int, seed: int = 0) -> tuple[str, ...]:
    """Up to `count` hex colours, evenly spread along each of the ranges, and darkest first."""
    shares = qmc.LatinHypercube(3, scramble=count == 1, seed=seed).random(count)
    places = box[:, 0] + shares[shares[:, 0].argsort()] * (box[:, 1] - box[:, 0])
    levels = np.round(255 * np.linalg.solve(_FROM_RGB, places.T).T.clip(0, 1)).astype(np.uint8)
    return tuple(dict.fromkeys(f"#{colour.tobytes().hex()}" for colour in levels))
