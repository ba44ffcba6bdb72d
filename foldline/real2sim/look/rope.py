"""How much thicker and brighter the real rope is than the twin's, from lines across both.

A rope's shaded side can pass for the table, and its colour is read with its shading in it. So the twin's own
picture, with its shading and its shadow, is stretched and tinted until it matches the real one.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.ndimage import gaussian_filter1d

from foldline.datasets.episode import Label
from foldline.real2sim.look.pairs import Pair
from foldline.real2sim.twin.pictures import sample
from foldline.sim1.arrays import Floats

_ACROSS = np.linspace(-3, 3, 73)  # In the twin's diameters
_SHIFTS, _SCALES = np.linspace(-1.5, 1.5, 37), np.geomspace(0.5, 2, 29)
_FEWEST, _MOST = 20, 100  # Lines
_CLOSE = 0.7  # Of the width in the closest views, in pixels
_RESOLVED = 4  # Pixels across a rope, under which its width is the camera's blur
_EDGE = 3  # Samples over which a change is no longer an edge
_MOVED = 0.002  # m from where it was fitted
_SLOW = 0.03  # Of its length, over which a change of colour is no longer its pattern
_OTHER_ROPE = 45  # Levels
_TURNED = 0.7  # Of their difference, which is left once one of two ropes is turned round
_DARK = 10  # Levels that keep a ratio finite


@dataclass(frozen=True, kw_only=True, eq=False)
class RopeMatch:
    """Factors for the twin's rope."""

    diameter: float
    colour: Floats
    """[3]."""


def match_rope(pairs: Sequence[Pair], measured: bool = False) -> RopeMatch | None:
    """From the closest views of it before it is moved. None if there are too few.

    A `measured` diameter is kept.
    """
    lines = [line for pair in pairs for line in _lines(pair)]
    if len(lines) < _FEWEST:
        return None
    lines = sorted(lines, key=lambda line: -line[0])[:_MOST]
    # Far views are often the most, and their blur would make it thicker.
    lines = [line for line in lines if line[0] >= _CLOSE * lines[_FEWEST - 1][0]]
    pixels, ours, real = map(np.array, zip(*lines, strict=True))
    inside = ours[..., 3:]
    ours, real = (
        (one + _DARK) / np.median(one + _DARK, axis=1, keepdims=True) for one in (ours[..., :3], real)
    )
    layers = make_interp_spline(_ACROSS, [ours * inside, ours * (1 - inside)], 1, axis=2)

    def compared(scale: float, edges: bool) -> tuple[float, Floats]:
        """The error and the [3] tint, with each line at its best shift."""
        rope, table = layers(((_ACROSS - _SHIFTS[:, None]) / scale).clip(*_ACROSS[[0, -1]]))
        rest = real[:, None] - table  # [N, shifts, samples, 3]
        if edges:
            rope, rest = (one - gaussian_filter1d(one, _EDGE, axis=2) for one in (rope, rest))
        gains = (rest * rope).sum(axis=2) / (np.square(rope).sum(axis=2) + 1e-9)
        errors = np.square(rest - gains[:, :, None] * rope).sum(axis=(2, 3))
        best = gains[range(len(real)), errors.argmin(axis=1)]
        return np.log(errors.min(axis=1) + 1e-3).sum(), np.median(best, axis=0)

    # Only edges tell the width. The table's pattern and shadows would hold the stretch near 1.
    kept = measured or np.median(pixels) < _RESOLVED
    scale = 1.0 if kept else float(min(_SCALES, key=lambda scale: compared(scale, edges=True)[0]))
    return RopeMatch(diameter=scale, colour=compared(scale, edges=False)[1].clip(0.4, 2.5))


def shared_colours(textures: Floats) -> Floats:
    """Each episode's [episodes, along, across, 3] levels, less the slow changes that the others do not share.

    Those are a hand's shadow, or the table's colour in a far view. A rope of another colour is left as it is.
    """
    slow = gaussian_filter1d(textures, _SLOW * textures.shape[1], axis=1)
    means, usual = textures.mean(axis=(1, 2)), []
    for own, mean in zip(slow, means, strict=True):
        # A rope with a taped end, or of two colours, may lie either way round.
        alike = [
            other[::-1] if np.abs(other[::-1] - own).sum() < _TURNED * np.abs(other - own).sum() else other
            for other in slow[np.abs(means - mean).max(axis=1) < _OTHER_ROPE]
        ]
        usual.append(np.median(alike, axis=0) if len(alike) > 2 else own)
    return np.asarray(textures - slow + usual)


def _lines(pair: Pair) -> list[tuple[float, Floats, Floats]]:
    """For each segment that lies clear: its width in pixels, our colours with its mask, and the real ones."""
    tabletop, vertices = pair.replayed.motion.drawn, pair.instant[1]
    if tabletop.shape != "rope" or np.abs(vertices - tabletop.positions())[:, :2].max() > _MOVED:
        return []
    across = np.cross(np.diff(vertices, axis=0), (0, 0, 1))
    across *= getattr(tabletop.material, "diameter", 0) / np.linalg.norm(across, axis=1, keepdims=True)
    seen = pair.project((vertices[1:] + vertices[:-1])[:, None] / 2 + _ACROSS[:, None] * across[:, None])
    places, mask = seen[..., :2].astype(float), pair.frame.mask
    within = (seen[..., 2] > 0) & ((places >= 0) & (places <= np.array(mask.shape[::-1]) - 1)).all(axis=2)
    rope, table = (sample((mask == one).astype(np.float32), places) for one in (Label.OBJECT, Label.TABLE))
    clear = (within & (rope + table > 0.99)).all(axis=1) & (rope[:, np.abs(_ACROSS) > 1] < 0.5).all(axis=1)
    ours, real = (sample(one, places).astype(float) for one in (pair.frame.rgb, pair.real))
    widths = np.linalg.norm(places[:, -1] - places[:, 0], axis=1) / np.ptp(_ACROSS)
    return list(zip(widths[clear], np.dstack([ours, rope])[clear], real[clear], strict=True))
