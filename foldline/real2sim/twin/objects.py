"""Finding each episode's object, and adding a towel's outline to the evidence."""

from dataclasses import replace
from functools import cache, partial

import numpy as np

from foldline.real2sim.twin.adjustment import Adjustment, Sighting
from foldline.real2sim.twin.mosaic import Grid, mosaic, stills
from foldline.real2sim.twin.outlines import OutlineTerm
from foldline.real2sim.twin.segmentation import CELL, SIDE, Region, find_region, is_rope, trace_rope
from foldline.real2sim.twin.shapes import Rectangle, fit_rectangle, is_towel
from foldline.real2sim.twin.solver import Indices
from foldline.sim1.arrays import Floats

_THICKNESS = 0.005  # m: a standard deviation. A towel that is already folded is several times that.
_CHANGED = 25  # Levels
_LEAST_CHANGED = 0.12  # The share of an object that differs by that much once it has been handled


def find_objects(
    adjustment: Adjustment, size: Floats | None = None, anew: bool = True, rope: bool = False
) -> None:
    """From where each was last found, or `anew` also where none was. `size` [2] is the cloth's, if known.

    A `rope` is expected if that is said, or if most of the episodes show one.
    """
    adjustment.forget_stills()
    earlier, adjustment.sightings = adjustment.sightings, {}
    for episode in range(len(adjustment.motions)):
        if not adjustment.seeing(episode) or not len(touched := adjustment.touched(episode)):
            continue
        before = earlier.get(episode)
        if (before or anew) and (sighting := _sighting(adjustment, episode, touched, before, size)):
            adjustment.sightings[episode] = sighting
    # With a hand's shadow beside it, a rope can pass for a cloth.
    others = {number: one for number, one in adjustment.sightings.items() if not is_rope(one.region)}
    for episode, one in others.items() if rope or 2 * len(others) < len(adjustment.sightings) else ():
        if region := _traced(adjustment, episode, one.region.grid, one.touched):
            adjustment.sightings[episode] = replace(
                one, region=region, rectangle=fit_rectangle(region, one.touched)
            )
            adjustment.towels.pop(episode, None)


def _traced(adjustment: Adjustment, episode: int, grid: Grid, touched: Floats) -> Region | None:
    views = adjustment.seeing(episode)
    mosaics = [adjustment.mosaic(view, grid) for view in views]
    # A camera that does not know its empty table is compared with itself, and so adds nothing.
    empty = [adjustment.empty(view, grid) or own for view, own in zip(views, mosaics, strict=True)]
    return trace_rope(mosaics, empty, grid, touched)


def _sighting(
    adjustment: Adjustment, episode: int, touched: Floats, before: Sighting | None, size: Floats | None
) -> Sighting | None:
    grid = before.region.grid if before else Grid.square(touched.mean(axis=0), SIDE, CELL)
    mosaics = [adjustment.mosaic(view, grid) for view in adjustment.seeing(episode)]
    traced = cache(partial(_traced, adjustment, episode, grid, touched))

    def sought() -> Region | None:
        found = find_region(mosaics, grid, touched, size)
        return found if found and not _is_scenery(adjustment, episode, found) else traced()

    region, towel = None, None
    if before and before.region.traced:
        region = traced() or before.region
    elif before and episode in adjustment.towels:
        values = adjustment.model.parameters.values[adjustment.towels[episode][:5]]
        towel = replace(before.rectangle, values=values, overlap=1)
        region = find_region(mosaics, grid, touched, start=towel.depth(grid.points) > 0, near=0.1)
        region = region or before.region
    elif before and (size is None or is_towel(before.rectangle)):
        region = find_region(mosaics, grid, touched, size, before.region.mask)
        # It may have grown into a shadow, or the cameras' last move may have left its old cells bare.
        if is_rope(before.region) and not (region and is_rope(region)):
            fresh = sought()
            region = fresh if fresh and is_rope(fresh) else traced() or before.region
    if not (region := region or sought()):
        return None
    return Sighting(region=region, rectangle=towel or fit_rectangle(region, touched, size), touched=touched)


def _is_scenery(adjustment: Adjustment, episode: int, region: Region) -> bool:
    """What fixed cameras show alike in the empty scene, or as the episode ends, is a mat or the table."""
    shares = []
    for view in (view for view in adjustment.seeing(episode) if view.fixed and not region.traced):
        posed, rows = adjustment.model.posed(view), view.clip.rows
        if view.placement in adjustment.backgrounds:
            other = adjustment.empty(view, region.grid)
        elif late := np.flatnonzero(rows > 0.3 * adjustment.untouched(episode) + 0.7 * rows[-1]).tolist():
            other = mosaic(posed, stills(adjustment.rasteriser, posed, late, None), region.grid)
        else:
            continue
        assert other
        first = adjustment.mosaic(view, region.grid)
        both = region.mask & (first.quality > 0) & (other.quality > 0)
        apart = np.linalg.norm(first.picture[both].astype(float) - other.picture[both], axis=1)
        shares += [np.mean(apart > _CHANGED)] if both.sum() > 0.5 * region.mask.sum() else []
    return bool(shares and max(shares) < _LEAST_CHANGED)


def forget_unmoved(adjustment: Adjustment) -> None:
    """Drop each sighting that has turned out to be scenery."""
    for episode, sighting in list(adjustment.sightings.items()):
        if _is_scenery(adjustment, episode, sighting.region):
            del adjustment.sightings[episode]
            adjustment.towels.pop(episode, None)


def _add_towel(adjustment: Adjustment, episode: int, rectangle: Rectangle) -> Indices:
    """Its sides are drawn to their known lengths. With a fixed camera, it replaces the region's own."""
    parameters, (sides, errors) = adjustment.model.parameters, adjustment.size.expected(rectangle)
    deviations = 0.1, 0.1, 0.3, *np.minimum(errors, np.where(rectangle.measured, 0.1, 0.005)), _THICKNESS
    places = parameters.add([*rectangle.values, 0], deviations, episode)
    parameters.mean[places[3:5]] = sides
    if any(view.fixed for view in adjustment.seeing(episode)):
        adjustment.towels[episode] = places
    return places


def match_corners(adjustment: Adjustment) -> None:
    """Hold each towel to the rectangles that the fixed cameras find alone, however far apart those are."""
    adjustment.outlines = []
    for episode, sighting in adjustment.sightings.items():
        grid, found = sighting.region.grid, []
        for view in adjustment.seeing(episode):
            own = [adjustment.mosaic(view, grid)]
            if view.fixed and (region := find_region(own, grid, sighting.touched, near=0.1)):
                rectangle = fit_rectangle(region, sighting.touched[:0])
                found += [(view, rectangle)] * (
                    is_towel(rectangle) and all(rectangle.measured) and not is_rope(region)
                )
        if len(found) > 1:
            places = _add_towel(adjustment, episode, found[0][1])
            for view, rectangle in found:
                adjustment.outlines.append(
                    OutlineTerm.towards(
                        adjustment.model, view, places, rectangle.squared_up(found[0][1].values[2]).values
                    )
                )


def match_outlines(adjustment: Adjustment, reach: float) -> None:
    """Seek each towel's edges afresh in every camera, within `reach` m."""
    adjustment.outlines = []
    for episode, sighting in adjustment.sightings.items():
        if episode in adjustment.towels or (is_towel(sighting.rectangle) and not is_rope(sighting.region)):
            places = adjustment.towels.get(episode)
            places = _add_towel(adjustment, episode, sighting.rectangle) if places is None else places
            for view, odds in zip(adjustment.seeing(episode), sighting.region.odds, strict=False):
                adjustment.outlines.append(
                    OutlineTerm.nearest(adjustment.model, view, places, adjustment.stills(view), odds, reach)
                )
