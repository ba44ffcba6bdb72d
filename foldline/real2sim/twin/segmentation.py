"""Which part of the table is the object: a region at the hands whose colours differ from those round it.

Regions are grown from many seeds, by alternating between colour histograms and the cells that fit them.
Histograms take a printed cloth as readily as a plain one, and cells that no camera saw count for nothing.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from foldline.real2sim.twin.clips import Mask
from foldline.real2sim.twin.lobes import foreign_lobes
from foldline.real2sim.twin.mosaic import Grid, Mosaic
from foldline.real2sim.twin.pictures import COLOURS, Codes, Map, colour_codes, grown, histogram, in_shadow
from foldline.sim1.arrays import Floats

CELL, SIDE = 0.005, 1.4  # m, of the grid that is searched
SHORTEST, _LONGEST = 0.11, 1.05  # m across. Anything smaller is taken for a rigid thing.
NEAR = 0.04  # m from the object, within which a hand may be on it
_RING = 0.06  # m of surroundings that a region is compared with
_STEPS = 10
_STEP, _EDGED = 10, 0.7  # Levels across an edge, and the share of an outline that must have one
_SHADOWED = 0.35  # The share of the table that may be in a shadow which no surroundings show
_LEAST_CONTRAST = 0.4
_THIN = 0.05  # m: the area over the span, below which a region may be a rope
_THICKEST_ROPE, _LONGEST_TAIL = 0.04, 0.06  # m
_AMPLE = 0.03  # m²: more area makes a region no likelier


@dataclass(frozen=True, kw_only=True, eq=False)
class Region:
    """Cells of a grid."""

    grid: Grid
    mask: Mask
    evidence: Map
    """The cameras' summed log odds that a cell is the object's, and 0 where none saw it."""
    known: Mask
    odds: list[Map]
    """For each camera, the log odds of each colour code."""
    contrast: float
    """From 0, if the colours inside are those outside, to 1 if the two share none."""
    traced: bool = False
    """Whether it is a rope that only `trace_rope` finds."""


def find_region(
    mosaics: Sequence[Mosaic],
    grid: Grid,
    touched: Floats,
    size: Floats | None = None,
    start: Mask | None = None,
    near: float = NEAR,
) -> Region | None:
    """The likeliest that is near all the table points `touched` [N, 2].

    `size` [2] is the towel's, if other episodes show it. Given a `start`, only that is grown.
    """
    codes, known = [colour_codes(each.picture) for each in mosaics], [each.quality > 0 for each in mosaics]
    at, ends = np.round(grid.cells(touched)).astype(int), list[Mask]()
    best, most = None, 0.0
    for seed, blur in _seeds(grid, at, size) if start is None else [(start, 0.004)]:
        if not (region := _grow(grid, codes, known, seed, blur, ends)):
            continue
        ends.append(region.mask)
        cells = cv2.findNonZero(region.mask.astype(np.uint8))
        span, area = max(cv2.minAreaRect(cells)[1]) * grid.cell, len(cells) * grid.cell**2
        away = (
            cv2.distanceTransform((~region.mask).astype(np.uint8), cv2.DIST_L2, 3)[at[:, 1], at[:, 0]]
            * grid.cell
        )
        if (
            SHORTEST < span < _LONGEST
            and away.max() < near
            and region.contrast > _LEAST_CONTRAST
            and _is_edged(region, mosaics)
        ):
            # A table or a mat stands out as well as the cloth on it does, so great size counts against.
            score = region.contrast * min(area / _AMPLE, 1) ** 0.2 * min(4 * _AMPLE / area, 1) ** 0.3
            if area / span > _THIN:  # A cloth is nearly convex, and a patch of table between things is not.
                score *= min(len(cells) / cv2.contourArea(cv2.convexHull(cells)) / 0.8, 1)
            score *= 1 if size is None else np.exp(-min(abs(np.log(area / size.prod())), 0.7))
            best, most = (region, score) if score > most else (best, most)
    if not best or is_rope(best):
        return best
    foreign = foreign_lobes(best.mask, codes, known, None if size is None else size / grid.cell)
    return _region(grid, codes, known, best.mask & ~foreign) if foreign.any() else best


def trace_rope(
    mosaics: Sequence[Mosaic], empty: Sequence[Mosaic], grid: Grid, touched: Floats
) -> Region | None:
    """A rope with the table's own colours, between two hands that take it by its ends.

    It is the cheapest path from one to the other, along thin lines that the `empty` table lacks.
    """
    from scipy.sparse import diags_array
    from scipy.sparse.csgraph import dijkstra

    if len(touched) != 2 or not mosaics:
        return None
    lines, seen = np.zeros(grid.shape), np.zeros(grid.shape, bool)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (round(_THICKEST_ROPE / grid.cell) | 1,) * 2)
    for now, before in zip(mosaics, empty, strict=True):
        both = grown((now.quality > 0) & (before.quality > 0), -2)
        apart = np.linalg.norm(now.picture - before.picture.astype(np.float32), axis=2) * both
        lines, seen = np.maximum(lines, cv2.morphologyEx(apart, cv2.MORPH_TOPHAT, disc)), seen | both
    costs = np.where(seen, np.clip(lines / (3 * _STEP), 0.1, 1), 0.4).ravel() ** -2.0
    width = grid.shape[1]
    steps = {1: 1, width: 1, width - 1: 2**0.5, width + 1: 2**0.5}
    graph = diags_array([n * (costs[k:] + costs[:-k]) for k, n in steps.items()], offsets=list(steps))
    first, cell = np.round(grid.cells(touched)).astype(int) @ (1, width)
    earlier = dijkstra(graph.tocsr(), directed=False, indices=first, return_predecessors=True)[1]
    path = [cell]
    while path[-1] != first:
        path.append(earlier[path[-1]])
    shown = lines.ravel()[path][seen.ravel()[path]]
    if len(path) * grid.cell < SHORTEST or len(shown) < len(path) / 2 or np.mean(shown > _STEP) < _EDGED:
        return None
    mask = np.zeros(grid.shape, bool)
    mask.flat[path] = True
    cells = np.column_stack(np.unravel_index(path, grid.shape))
    for inwards in (cells, cells[::-1]):
        mask[tuple(_beyond(inwards, lines / np.median(shown), round(_LONGEST_TAIL / grid.cell)).T)] = True
    codes, known = [colour_codes(each.picture) for each in mosaics], [each.quality > 0 for each in mosaics]
    region = _region(grid, codes, known, grown(mask, 1))
    return region and replace(region, traced=True)


def _beyond(inwards: NDArray[np.intp], strength: Floats, most: int) -> NDArray[np.intp]:
    """The cells of a rope's tail, past the hand at `inwards[0]`. `strength` is 1 along the rest of it."""
    heading = np.angle((inwards[0] - inwards[min(most // 2, len(inwards) - 1)]) @ (1, 1j))
    rays = np.exp(1j * (heading + np.linspace(-0.8, 0.8, 17)))[:, None] * np.arange(1, most + 1)
    cells = inwards[0] + np.stack([rays.real, rays.imag], axis=2).round().astype(int)
    cells = cells.clip(0, np.subtract(strength.shape, 1))
    gains = (strength[cells[..., 0], cells[..., 1]].clip(max=1) - 0.6).cumsum(axis=1)
    ray, last = np.unravel_index(gains.argmax(), gains.shape)
    return np.asarray(cells[ray, : (last + 1) * (gains.max() > 0)])


def is_rope(region: Region) -> bool:
    """Whether it is nowhere thick."""
    depths = cv2.distanceTransform(region.mask.astype(np.uint8), cv2.DIST_L2, 5)
    return bool(2 * np.quantile(depths[region.mask], 0.98) * region.grid.cell < _THICKEST_ROPE)


def _is_edged(region: Region, mosaics: Sequence[Mosaic]) -> bool:
    """Whether it ends at an edge most of the way round. A patch of light or shade on the table fades out."""
    rim, steps = region.mask & ~grown(region.mask, -1), np.full(region.mask.shape, -1.0)
    for each in mosaics:
        lab = cv2.GaussianBlur(cv2.cvtColor(each.picture, cv2.COLOR_RGB2LAB), (0, 0), 0.8)
        step = np.linalg.norm(
            cv2.morphologyEx(lab, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8)) * (0.5, 1, 1), axis=2
        )
        steps = np.maximum(steps, np.where(grown(each.quality > 0, -2), step, -1))
    seen = steps[rim][steps[rim] >= 0]
    return bool(len(seen) > 0.2 * rim.sum() and np.mean(seen > _STEP) > _EDGED)


def _seeds(grid: Grid, at: np.ndarray, size: Floats | None) -> Iterator[tuple[Mask, float]]:
    """Each with the m over which evidence is pooled: little for a rope, and more for a print."""

    def capsule(first: Floats, second: Floats, radius: float) -> Mask:
        ends = np.round([first, second]).astype(int).tolist()
        return (
            cv2.line(np.zeros(grid.shape, np.uint8), ends[0], ends[1], 1, round(2 * radius / grid.cell)) > 0
        )

    cells = np.zeros(0) if size is None else 0.4 * size / grid.cell
    for side in ((0, 1), (0, -1), (1, 0), (-1, 0)) if len(cells) else ():
        middle, half = at.mean(axis=0) + side * cells, cells
        corners = np.round([middle - half, middle + half]).astype(int).tolist()
        yield cv2.rectangle(np.zeros(grid.shape, np.uint8), corners[0], corners[1], 1, -1) > 0, 0.009
    for radius in (0.06, 0.025):
        for turn in np.exp(1j * np.pi * np.arange(0, 2, 1 / 3)):
            shift = radius / grid.cell * np.array([turn.real, turn.imag])
            yield capsule(at[0] + shift, at[-1] + shift, radius), 0.15 * radius
    yield capsule(at[0], at[-1], 0.03), 0.006
    for place in at:
        yield capsule(place, place, 0.015), 0.003


def _grow(
    grid: Grid, codes: Sequence[Codes], known: Sequence[Mask], mask: Mask, blur: float, ends: Sequence[Mask]
) -> Region | None:
    """None if it vanishes, runs off the grid, or comes to one of the `ends` that others came to."""
    seen, ring = np.logical_or.reduce(known), round(_RING / grid.cell)
    for _ in range(_STEPS):
        left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
        if not width or max(width, height) * grid.cell > 1.2 * _LONGEST:
            return None
        box = np.s_[max(top - ring, 0) : top + height + ring, max(left - ring, 0) : left + width + ring]
        inside = mask[box]
        away = cv2.distanceTransform((~inside).astype(np.uint8), cv2.DIST_L2, 3)
        if not (
            colours := _colours([own[box] for own in codes], [k[box] for k in known], inside, away, ring)
        ):
            return None
        odds = colours[0]
        evidence = np.sum(
            [o[own[box]] * sees[box] for o, own, sees in zip(odds, codes, known, strict=True)], axis=0
        )
        smooth = cv2.GaussianBlur(evidence, (0, 0), blur / grid.cell)
        # What an arm hides stays as it was, so that it neither cuts the region in two nor adds to it.
        likely = np.where(seen[box], smooth > 0, inside | (smooth > 0.1)) & (away <= ring)
        count, labels = cv2.connectedComponents(likely.astype(np.uint8))
        shared = np.bincount(labels[inside], minlength=count)[1:]
        if not shared.any():
            return None
        kept = np.asarray(labels == 1 + shared.argmax(), np.uint8)
        outlines = cv2.findContours(kept, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        whole = cv2.drawContours(kept.copy(), outlines, -1, 1, -1)
        mask, before = np.zeros_like(mask), mask
        mask[box] = whole if whole.sum() < 2 * kept.sum() else kept  # A loop of rope is not filled in.
        if any(_overlap(mask, end) > 0.93 for end in ends):
            return None
        if _overlap(mask, before) > 0.985:
            break
    return None if mask[[0, -1]].any() or mask[:, [0, -1]].any() else _region(grid, codes, known, mask)


def _region(grid: Grid, codes: Sequence[Codes], known: Sequence[Mask], mask: Mask) -> Region | None:
    away = cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, 3)
    if not (colours := _colours(codes, known, mask, away, round(_RING / grid.cell))):
        return None
    (odds, contrast), seen = colours, np.logical_or.reduce(known)
    evidence = np.sum([o[own] * sees for o, own, sees in zip(odds, codes, known, strict=True)], axis=0)
    return Region(grid=grid, mask=mask, evidence=evidence, known=seen, odds=odds, contrast=contrast)


def _colours(
    codes: Sequence[Codes], known: Sequence[Mask], inside: Mask, away: NDArray[Any], ring: int
) -> tuple[list[Map], float] | None:
    """`Region.odds` and `contrast`, against the cells up to `ring` `away`. None if no camera sees both."""
    around, odds, contrasts, weights = (away > 1.5) & (away <= ring), [], [], []
    # A cloth is found round a shadow that falls on it, but a rope would be cut in two.
    thin = grown(inside, -2).sum() < 0.2 * inside.sum()
    for own, sees in zip(codes, known, strict=True):
        samples = [own[sees & where] for where in (inside, around)]
        inner, outer = map(histogram, samples)
        weights.append(min(map(len, samples)))
        either = (1 - _SHADOWED) * outer + _SHADOWED * in_shadow(outer)
        own_colours = 0.8 * inner + 0.2 * in_shadow(inner) if thin else inner
        ratio = np.log((own_colours + 0.1 / COLOURS) / (either + 0.1 / COLOURS)).clip(-2, 2)
        odds.append(np.where(own_colours + outer > 1e-5, ratio, -0.5).astype(np.float32) * (weights[-1] > 8))
        contrasts.append(1 - np.minimum(inner, outer).sum())
    return (odds, float(np.average(contrasts, weights=weights))) if max(weights) > 8 else None


def _overlap(first: Mask, second: Mask) -> float:
    return int(np.count_nonzero(first & second)) / max(int(np.count_nonzero(first | second)), 1)
