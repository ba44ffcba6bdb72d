"""The cloth's top side, from the frames that show each part most closely, with the shading taken out."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from foldline.datasets import Episode
from foldline.datasets.video.pictures import read_picture
from foldline.real2sim.twin.adjustment import Adjustment
from foldline.real2sim.twin.clips import Mask, Picture, detail, flow
from foldline.real2sim.twin.frames import clear_of_arms, whole_frames
from foldline.real2sim.twin.model import Posed, View
from foldline.real2sim.twin.mosaic import Grid, Still
from foldline.real2sim.twin.pictures import (
    Map,
    averaged,
    colour_codes,
    filled_in,
    grown,
    histogram,
    spaced_along,
)
from foldline.real2sim.twin.segmentation import Region
from foldline.sim1.arrays import Floats
from foldline.sim1.tabletop import Tabletop

_LONGEST, _SHORTEST = 1024, 256  # Texels along its longer side
_FRAMES = 20  # Of a wrist camera
_COARSE = 32  # Nodes across, between which a projection is interpolated
_FINER = 1.15  # Times as many pixels on the cloth, for a frame to replace another
_FEWEST_MATCHES = 12
_RIM, _RARE = 0.12, 2e-4  # Shares of a cloth's side, and of its pixels
_TILES = 14  # Along its longer side, for copying
_MATCHING = 224  # Texels along that side, at which tiles are compared
_ALIKE = 0.3  # Of a tile's own variance, by which its copy may differ


@dataclass(kw_only=True, eq=False)
class Unwrapped:
    """A picture of the cloth on a grid."""

    picture: Picture
    detail: Map
    """The pixels of video that cover a texel's side, or 0 where it is unseen."""


def texture(
    adjustment: Adjustment, number: int, episode: Episode, tabletop: Tabletop
) -> tuple[Picture, float]:
    """With its origin at the bottom left. Also the share of it that was seen."""
    stills = [(view, _stills(adjustment, view, episode)) for view in adjustment.seeing(number)]

    def grid(longest: float) -> Grid:
        columns, rows = _COARSE * np.maximum(
            np.round(tabletop.size / tabletop.size.max() * longest / _COARSE), 1
        )
        # Its very edge would bring in the table's colour.
        return Grid(
            centre=np.array([tabletop.x, tabletop.y]),
            size=tabletop.size - 0.006,
            shape=(int(rows), int(columns)),
            yaw=np.radians(tabletop.yaw_deg),
        )

    posed = {view: adjustment.model.posed(view) for view, _ in stills}
    rough = {
        view: np.max([_unwrapped(posed[view], s, grid(64)).detail for s in own], axis=0)
        for view, own in stills
    }
    whole = grid(np.clip(64 * max(np.quantile(each, 0.99) for each in rough.values()), _SHORTEST, _LONGEST))
    found = Unwrapped(picture=np.zeros((*whole.shape, 3), np.uint8), detail=np.zeros(whole.shape, np.float32))
    # The first sets the colours and the places. A fixed camera's exposure is steady.
    for view, own in sorted(stills, key=lambda one: -(rough[one[0]] > 0).mean() - 0.3 * one[0].fixed):
        correction = np.eye(3)
        for still in own:
            change = _registered(_unwrapped(posed[view], still, whole, correction), found)
            correction = correction if change is None else correction @ change
            # With the fingers about to touch, only a frame that matches shows that nothing has moved yet.
            if change is not None or view.clip.rows[still.frame] < adjustment.untouched(number):
                lay_over(found, _unwrapped(posed[view], still, whole, correction))
    known = (found.detail > 0) & _resampled(adjustment.sightings[number].region, whole)
    seen = float(known.mean())
    found.detail *= known & ~_foreign(found.picture, known)
    found.picture = evenly_lit(found.picture, found.detail > 0)
    return with_repeats(found)[::-1], seen


def _stills(adjustment: Adjustment, view: View, episode: Episode) -> list[Still]:
    if view.fixed:  # Its one still is a median, which is kept for what its first frame does not show.
        merged = adjustment.stills(view)[0]
        frames, more = [merged.frame], [merged]
    else:
        touched = min((touch.row for touch in adjustment.touches[view.episode]), default=0)
        early = np.flatnonzero(view.clip.rows < max(touched, adjustment.untouched(view.episode)))
        places = adjustment.model.posed(view).camera_in_world[early, :3, 3]
        frames, more = early[spaced_along(places, _FRAMES)].tolist(), []
    pictures, clear = whole_frames(episode, view, frames), clear_of_arms(adjustment, view, frames)
    return [
        Still(frame=f, picture=p, clear=c) for f, p, c in zip(frames, pictures, clear, strict=True)
    ] + more


def _unwrapped(posed: Posed, still: Still, grid: Grid, correction: Floats | None = None) -> Unwrapped:
    """`correction` is a homography from each texel to where the camera's pose has it."""
    size = np.array(grid.shape[::-1])
    nodes = (np.stack(np.meshgrid(*[np.arange(-1, _COARSE + 1) + 0.5] * 2), axis=-1) * size / _COARSE) - 0.5
    nodes = nodes if correction is None else np.asarray(cv2.perspectiveTransform(nodes, correction), float)
    seen = posed.in_camera(still.frame, np.insert(grid.places(nodes), 2, 0, axis=-1))
    zoom = np.divide(still.picture.shape[1::-1], posed.view.clip.size)
    pixels = ((posed.pixels(seen) + 0.5) * zoom - 0.5).clip(-5000, 5000)
    slopes = np.stack(np.gradient(pixels, *(size[::-1] / _COARSE), axis=(0, 1)), axis=-1)
    least = np.linalg.svd(slopes, compute_uv=False)[..., 1] * (
        seen[..., 2] > 0.25 * np.linalg.norm(seen, axis=2)
    )
    at, fineness = (_enlarged(each.astype(np.float32), grid.shape) for each in (pixels, least))
    clear = cv2.resize(np.pad(still.clear[2:-2, 2:-2], 2).astype(np.uint8), still.picture.shape[1::-1])
    picture = cv2.remap(still.picture, at, None, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE)
    return Unwrapped(
        picture=np.asarray(picture, np.uint8),
        detail=fineness.clip(0) * cv2.remap(clear, at, None, cv2.INTER_NEAREST),
    )


def _enlarged(nodes: Map, shape: tuple[int, int]) -> Map:
    """From nodes that reach one beyond it on each side, since a resize only repeats its outermost."""
    rows, columns = (round(side / _COARSE) for side in shape)
    return np.ascontiguousarray(
        cv2.resize(nodes, None, fx=columns, fy=rows)[rows:-rows, columns:-columns], np.float32
    )


def _registered(new: Unwrapped, old: Unwrapped) -> Floats | None:
    """The homography from `old` to `new`, if it is clear. A pose from the joints is several mm out."""
    both = (new.detail > 0) & (old.detail > 0)
    if both.mean() < 0.01:
        return None
    scale = float(np.clip(np.median(np.minimum(new.detail, old.detail)[both]), 0.2, 0.5))
    first, second = (
        detail(
            np.asarray(
                cv2.resize(each.picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), np.uint8
            )
        )
        for each in (old, new)
    )
    shared = cv2.resize(both.astype(np.uint8), first.shape[::-1]) > 0
    first, second = (np.where(shared, each, np.uint8(128)) for each in (first, second))
    corners = cv2.goodFeaturesToTrack(first, 200, 0.02, 6, mask=grown(shared, -5).astype(np.uint8))
    if corners is None or len(corners) < _FEWEST_MATCHES:
        return None
    ahead, kept = flow(first, second, corners.reshape(-1, 2).astype(np.float32))
    if kept.sum() < _FEWEST_MATCHES:
        return None
    ends = [(each[kept] + 0.5) / scale - 0.5 for each in (corners.reshape(-1, 2), ahead)]
    change, inliers = cv2.findHomography(ends[0], ends[1], cv2.RANSAC, 1.5 / scale)
    if change is None or inliers.sum() < max(_FEWEST_MATCHES, 0.25 * len(corners)):
        return None
    return np.asarray(change)


def lay_over(old: Unwrapped, new: Unwrapped) -> None:
    """Take from `new` what it shows more closely, in the light that `old` has."""
    better, side = (new.detail > _FINER * old.detail).view(np.uint8), max(new.detail.shape)
    left, top, width, height = cv2.boundingRect(better)
    if not width:
        return
    box, picture, few = np.s_[top : top + height, left : left + width], new.picture, np.s_[::4, ::4]
    if (both := (new.detail[few] > 0) & (old.detail[few] > 0)).mean() > 0.002:
        before, now = (averaged(each.picture[few], both, side / 100) + 4 for each in (old, new))
        gain = cv2.resize((before / now).clip(0.25, 4), picture.shape[1::-1])
        picture = np.asarray(cv2.multiply(picture, gain, dtype=cv2.CV_8U), np.uint8)
    inside = cv2.distanceTransform(better, cv2.DIST_L2, 3)[box]
    share = np.where(old.detail[box] > 0, np.minimum(inside / (side / 100), 1), better[box]).astype(
        np.float32
    )
    old.picture[box] = cv2.blendLinear(picture[box], old.picture[box], share, 1 - share)
    old.detail[box] += share * (new.detail[box] - old.detail[box])


def _resampled(region: Region, grid: Grid) -> Mask:
    cells = region.grid.cells(grid.points).astype(np.float32)
    return cv2.remap(region.mask.astype(np.uint8), cells, None, cv2.INTER_NEAREST) > 0


def _foreign(picture: Picture, known: Mask) -> Mask:
    """Colours near its edge that its middle lacks: the table where the outline is out, or a finger."""
    middle = grown(np.pad(known[1:-1, 1:-1], 1), -round(_RIM * min(known.shape)))
    if not middle.any():
        return middle
    codes, pixel = colour_codes(picture), max(max(known.shape) / 384, 1)
    return grown(grown(histogram(codes[middle])[codes] < _RARE, -pixel), 5 * pixel) & ~middle


def evenly_lit(picture: Picture, known: Mask) -> Picture:
    """Its palest threads are taken to be alike all over.

    A step of more than a third is a pattern, and is kept.
    """
    if not known.any():
        return picture
    side = max(known.shape)
    grey = cv2.GaussianBlur(picture.max(axis=2).astype(np.float32), (0, 0), side / 300) * known
    palest = cv2.dilate(grey, np.ones((side // 12,) * 2, np.uint8))
    usual = np.quantile(palest[known], 0.7) + 1
    shaded = known & (np.abs(np.log((palest + 1) / usual)) < 0.4)
    return np.asarray(
        (picture * (usual / (averaged(palest, shaded, side / 16) + 1)) + 0.5).clip(0, 255), np.uint8
    )


def with_repeats(found: Unwrapped) -> Picture:
    """With what is unseen or blurred copied from wherever the same is seen closely, as it is in a print."""
    known = found.detail > 0
    if known.mean() < 0.05:
        return filled_in(found.picture, known)
    scale, step = min(_MATCHING / max(known.shape), 1), max(known.shape) // _TILES
    side = min(2 * step, *known.shape)
    picture, source = found.picture.copy(), found.picture

    def small(each: NDArray[Any]) -> Map:
        return np.asarray(
            cv2.resize(each.astype(np.float32), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA),
            np.float32,
        )

    colours, reach = small(source), small(known[:side, :side]).shape[0]
    worst = cv2.erode(
        small(found.detail * grown(known, -1 / scale)), np.ones((reach * 3 // 4,) * 2, np.uint8)
    )
    worst = worst[reach // 2 :, reach // 2 :][: colours.shape[0] - reach + 1, : colours.shape[1] - reach + 1]
    tops, lefts = (np.unique(np.minimum(np.arange(0, n - side + step, step), n - side)) for n in known.shape)
    # Tiles overlap, and those at the edge reach past it, so that each is pasted only in its middle.
    waiting = [np.s_[top : top + side, left : left + side] for top in tops for left in lefts]
    while waiting and worst.max() > 0:
        tile = waiting.pop(int(np.argmax([known[each][::4, ::4].mean() for each in waiting])))
        seen, own = small(known[tile]) > 0.99, np.median(found.detail[tile])
        closer = worst > 1.5 * own
        if not seen.any() or (known[tile].all() and not closer.any()):
            continue
        template = small(picture[tile])
        errors = (
            cv2.matchTemplate(colours, template, cv2.TM_SQDIFF, mask=seen.astype(np.float32)) / seen.sum()
        )
        sharper = np.where(closer, errors, np.inf).min() < _ALIKE * template[seen].var(axis=0).sum() + 30
        if not sharper and known[tile].all():
            continue
        best = np.unravel_index(
            np.where(closer if sharper else worst > 0, errors, np.inf).argmin(), errors.shape
        )
        top, left = np.minimum(np.round(np.array(best) / scale).astype(int), np.subtract(known.shape, side))
        origin = np.s_[top : top + side, left : left + side]
        usable = found.detail[origin] > 0
        wanted = usable & (grown(~known[tile], side / 16) | sharper)
        edges = np.ones((side + 2, side + 2), np.uint8)  # It fades out, but not at the cloth's own edge.
        edges[[0, -1]] = [[tile[0].start == 0], [tile[0].stop == known.shape[0]]]
        edges[:, [0, -1]] = tile[1].start == 0, tile[1].stop == known.shape[1]
        edges[1:-1, 1:-1] = wanted
        inside = cv2.distanceTransform(edges, cv2.DIST_L2, 3)[1:-1, 1:-1] - sharper * side / 8
        share = np.where(known[tile], np.clip(inside / (side / 16), 0, 1), usable)[..., None]
        picture[tile] = share * source[origin] + (1 - share) * picture[tile] + 0.5
        known[tile] |= usable
    return filled_in(picture, known)


def sharpest(files: Sequence[Path], most: int) -> list[Path]:
    """At most so many of these pictures."""
    greys = {file: np.asarray(read_picture(file, _LONGEST // 2).convert("L")) for file in files}
    return sorted(sorted(files, key=lambda file: -cv2.Laplacian(greys[file], cv2.CV_32F).var())[:most])
