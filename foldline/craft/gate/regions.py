"""Patches that are the wrong thing: an object that was added, or a part of the cloth gained or lost.

Both are judged against the restyled frame's own colours, so a surface may take any look.
`leeway` is how far an outline may be out of place, as a share of the width. What is that near is left out.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from foldline.craft.gate.frames import Array, Frames, gradients
from foldline.datasets.episode import Label

_SURFACES = (Label.BACKGROUND, Label.TABLE, Label.OBJECT)
_BESIDE_ARM = 0.04  # Of the width. Cables and mounts are left alone here.
_THINNEST, _THICKEST = 0.025, 0.04  # Of the width. A patch is the one all over, and the other somewhere.
_LEAST_SURFACE, _SAMPLES = 200, 400  # Pixels
_FITTED_SHARE, _REFITS = 0.7, 3
_RIDGE = 25.0  # Squared levels. A plain surface's noise predicts nothing.
_DARKEST, _BRIGHTEST = 0.5, 1.35  # What a shadow, or the lack of one, multiplies a colour by
_SPREADS = 4.0  # Times the surface's median misfit
_LEAST_CHANGE, _CLEAR_CHANGE = 14.0, 30.0  # Levels, between which that limit is kept
_SCATTERED = 0.6  # Of the surface's own radius of gyration
_OLD_EDGE = 0.2  # The product of the two frames' edge fields
_SHARP = 0.25  # Of a patch's contrast: the least step across its rim
_NEW_RIM = 0.5  # The share of a patch's rim that must be sharp and new
_ALIKE, _REPEATED = 0.35, 0.3  # Of a patch's contrast, and of its area
_MOST_PATCHES = 3

_AROUND_OBJECT = 0.1  # Of the width
_LEVELS = 16  # Of each channel, in a histogram
_DISTINCT = 0.4  # The least usual drop across the outline, where 1 is for two sides with no colour in common
_LOST, _SHOWN = 0.3, 0.5  # Of the usual drop: under one when restyled, and over the other in the render
_LEAST_PIXELS = 30


@dataclass(frozen=True, kw_only=True, eq=False)
class _Patch:
    area: int
    """Pixels."""
    rim: Array
    """[h, w] the pixels of its surface that lie just outside it."""
    contrast: float
    """Levels from the colour that was expected there."""


def added_size(render: Frames, restyled: Frames, row: int, leeway: float) -> float | None:
    """The square root of the largest added thing's area, in the clip's own pixels. None with no masks."""
    mask = render.mask(row)
    if mask is None:
        return None
    clear = ~_grown(_arms(mask), _BESIDE_ARM * render.size[0])
    before, after = (cv2.blur(frames.rgb(row), (3, 3)) for frames in (render, restyled))
    surfaces = (_shrunk(mask == int(label), _margin(render, leeway)) for label in _SURFACES)
    patches = [patch for surface in surfaces for patch in _patches(before, after, surface, clear)]
    if not patches:
        return 0.0
    # A soft shadow has no sharp rim, and a thing that was only recoloured has its rim in the render too.
    shared = cv2.blur((render.edges(row) * restyled.edges(row)).sum(axis=2), (3, 3))
    new_steps = _steps(after) * (shared < _OLD_EDGE)
    areas = (
        p.area for p in patches if (new_steps[p.rim] > _SHARP * p.contrast).sum() > _NEW_RIM * p.rim.sum()
    )
    return render.scale * float(np.sqrt(max(areas, default=0)))


def _margin(frames: Frames, leeway: float) -> int:
    """Pixels. Blur alone mixes the colours of two."""
    return max(2, round(leeway * frames.size[0]))


def _patches(before: Array, after: Array, surface: Array, clear: Array) -> Iterator[_Patch]:
    """The thick ones whose colour neither the render nor shading explains, and that no pattern repeats."""
    places = np.flatnonzero(surface & clear)
    if len(places) < _LEAST_SURFACE:
        return
    expected = _recoloured(before, after, places[:: len(places) // _SAMPLES | 1])
    misfit = _beyond_shading(after.astype(np.float32), expected)
    limit = np.clip(_SPREADS * np.median(misfit.ravel()[places[::7]]), _LEAST_CHANGE, _CLEAR_CHANGE)
    odd, radius = surface & (misfit > limit), _THINNEST * surface.shape[1] / 2
    if not _shrunk(odd & clear, 1).any():
        return
    local = _shrunk(_grown(_in_one_place(after, odd & clear, places), 1), 1)
    _, patches, stats, _ = cv2.connectedComponentsWithStats(
        _grown(_shrunk(local, radius), radius).view(np.uint8)
    )
    for number in 1 + np.argsort(-stats[1:, cv2.CC_STAT_AREA])[:_MOST_PATCHES]:
        patch, area = patches == number, int(stats[number, cv2.CC_STAT_AREA])
        if not _shrunk(patch, _THICKEST * surface.shape[1] / 2).any():
            continue  # A cable, widened by blur
        colour = np.median(after[patch], axis=0)
        contrast = np.linalg.norm(colour - np.median(expected[patch], axis=0))
        alike = np.linalg.norm(after[odd & ~_grown(patch, 4)] - colour, axis=1) < _ALIKE * contrast
        if alike.sum() < _REPEATED * area:
            yield _Patch(area=area, rim=_grown(patch, 1) & ~patch & surface & clear, contrast=float(contrast))


def _in_one_place(picture: Array, odd: Array, surface: Array) -> Array:
    """The `odd` pixels whose colours are not scattered over `surface`'s flat indices, as a pattern's are."""
    (y, x), bins = np.nonzero(odd), _bins(picture)[odd]
    count, *sums = (_spread(np.bincount(bins, v, _LEVELS**3))[bins] for v in (None, y, x, y**2 + x**2))
    down, across, square = np.array(sums) / count
    local = np.zeros_like(odd)
    whole = np.var(np.divmod(surface[::7], odd.shape[1]), axis=1).sum()
    local[y, x] = square - down**2 - across**2 < _SCATTERED**2 * whole
    return local


def _recoloured(before: Array, after: Array, places: Array) -> Array:
    """float32 [h, w, 3] `before` through the affine colour map that fits most of `places` in `after`."""
    source, target = (picture.reshape(-1, 3)[places].astype(np.float64) for picture in (before, after))
    fitted, kept = np.median(target, axis=0), int(_FITTED_SHARE * len(places))
    for _ in range(_REFITS):
        best = np.argpartition(np.square(target - fitted).sum(axis=1), kept)[:kept]
        centre, mean = source[best].mean(axis=0), target[best].mean(axis=0)
        x = source[best] - centre
        gain = np.linalg.solve(x.T @ x + _RIDGE * kept * np.eye(3), x.T @ (target[best] - mean))
        fitted = (source - centre) @ gain + mean
    return cv2.transform(before.astype(np.float32), np.column_stack([gain.T, mean - centre @ gain]))


def _dot(a: Array, b: Array) -> Array:
    return cv2.transform(a * b, np.ones((1, 3), np.float32))


def _beyond_shading(seen: Array, expected: Array) -> Array:
    """[h, w] levels from each colour to the nearest that more or less light would give."""
    both, own = _dot(seen, expected), _dot(expected, expected)
    light = np.clip(both / (own + 1), _DARKEST, _BRIGHTEST)
    return np.sqrt(np.maximum(_dot(seen, seen) - 2 * light * both + light**2 * own, 0))


def _steps(picture: Array) -> Array:
    """[h, w] the greatest change of colour over two pixels, within a pixel of each."""
    across, down = gradients(picture)
    return cv2.dilate(np.sqrt(_dot(across, across) + _dot(down, down)) / 4, np.ones((3, 3), np.uint8))


def reshaped_length(render: Frames, restyled: Frames, row: int, leeway: float) -> float | None:
    """The longest stretch of the object's outline that is gone, in the clip's own pixels.

    A stretch is gone if both its sides have the table's colours, or both the object's. Edges would not tell,
    since a pattern has them everywhere. None with no masks, or if too little of the object stands out.
    """
    mask = render.mask(row)
    if mask is None:
        return None
    width, thing = render.size[0], mask == int(Label.OBJECT)
    hidden = _grown(_arms(mask), _BESIDE_ARM * width) | _grown(mask == int(Label.PROP), 2)
    margin = _margin(render, leeway)
    core = _shrunk(thing, margin - 1)
    inside = (core | (thing & ~_grown(core, margin))) & ~hidden  # A rope is too thin to have a core.
    outside = _grown(thing, _AROUND_OBJECT * width) & ~_grown(thing, margin - 1) & ~hidden
    rim = thing & ~_shrunk(thing, 1) & ~hidden
    if min(inside.sum(), outside.sum(), rim.sum()) < _LEAST_PIXELS:
        return None
    drop = _drop(restyled.rgb(row), inside, outside, rim, margin + 1)
    if drop is None:
        return None
    gone = np.zeros_like(thing)
    gone[rim] = drop < _LOST
    if gone.any() and (in_render := _drop(render.rgb(row), inside, outside, rim, margin + 1)) is not None:
        gone[rim] &= in_render > _SHOWN
    _, stretches = cv2.connectedComponents(_grown(gone, 1).view(np.uint8))
    return render.scale * float(np.bincount(stretches[gone]).max(initial=0))


def _drop(rgb: Array, inside: Array, outside: Array, rim: Array, reach: int) -> Array | None:
    """[N] how far the chance of being the object falls across each pixel of `rim`, over its usual fall.

    None if colour does not tell the two sides apart.
    """
    bins = _bins(rgb)
    of_thing, of_table = (
        _spread(np.bincount(bins[part], minlength=_LEVELS**3) / part.sum()) for part in (inside, outside)
    )
    belongs = (of_thing / (of_thing + of_table + 1e-9))[bins]
    drop = _local_mean(belongs, inside, rim, reach) - _local_mean(belongs, outside, rim, reach)
    seen = drop[np.isfinite(drop)]
    if len(seen) < _LEAST_PIXELS or (usual := np.median(seen)) < _DISTINCT:
        return None
    return np.asarray(drop / usual)


def _local_mean(values: Array, region: Array, at: Array, reach: int) -> Array:
    """[N] over the part of `region` within `reach` of each pixel of `at`, or NaN if none is."""
    window = (2 * reach + 1,) * 2
    total, count = (
        cv2.boxFilter(v.astype(np.float32), -1, window, normalize=False)[at]
        for v in (values * region, region)
    )
    return np.divide(total, count, out=np.full_like(total, np.nan), where=count > 0.5)


def _bins(rgb: Array) -> Array:
    """[h, w] each colour's place in a histogram."""
    red, green, blue = cv2.split((rgb // (256 // _LEVELS)).astype(np.int32))
    return np.asarray((red * _LEVELS + green) * _LEVELS + blue)


def _spread(histogram: Array) -> Array:
    """Each bin shared with its neighbours, so that a little shading does not make another colour."""
    spread = np.eye(_LEVELS) + (np.eye(_LEVELS, k=-1) + np.eye(_LEVELS, k=1)) / 4
    cube = spread @ histogram.reshape((_LEVELS,) * 3) @ spread
    return np.asarray(spread @ cube.reshape(_LEVELS, -1)).ravel()


def _arms(mask: Array) -> Array:
    return np.asarray((mask == int(Label.LEFT_ARM)) | (mask == int(Label.RIGHT_ARM)))


def _grown(region: Array, radius: float) -> Array:
    side = 2 * round(radius) + 1
    return cv2.dilate(region.view(np.uint8), np.ones((side, side), np.uint8)).view(bool)


def _shrunk(region: Array, radius: float) -> Array:
    return ~_grown(~region, radius)
