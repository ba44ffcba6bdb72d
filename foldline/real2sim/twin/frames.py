"""A view's key frames at their full size, and what hides the scene in them."""

from collections.abc import Sequence

import cv2
import numpy as np

from foldline.datasets import Episode
from foldline.datasets.cameras import feature_key
from foldline.datasets.video.skin import is_skin
from foldline.errors import BadInput
from foldline.real2sim.twin.adjustment import Adjustment
from foldline.real2sim.twin.clips import Mask, Picture, reduced
from foldline.real2sim.twin.contacts import fingertip_paths
from foldline.real2sim.twin.grippers import hand_masks
from foldline.real2sim.twin.model import NEAREST, View
from foldline.real2sim.twin.pictures import Codes, Map, colour_codes, grown, histogram, spaced
from foldline.sim1.arrays import Floats

_LONGEST = 960  # Pixels
_ARM_MARGIN = 7  # Pixels. Cables and mounts stand off from the links.
_SEEN = 2e-4  # A colour's share of a histogram
_UNLIKE_THE_TABLE = -1  # Log odds. A colour that neither it nor the object showed has more.


def whole_frames(episode: Episode, view: View, frames: Sequence[int]) -> list[Picture]:
    """Key frames, at about the size that they were recorded in."""
    video = episode.videos[feature_key(view.placement.camera.name)]
    try:
        return [reduced(picture, _LONGEST) for picture in video.read(view.clip.rows[list(frames)].tolist())]
    except BadInput:
        return [view.clip.picture(frame) for frame in frames]


def clear_of_arms(adjustment: Adjustment, view: View, frames: Sequence[int]) -> Mask:
    """[frames, height, width] where no arm is in the way, nor the hand of someone who guides it."""
    posed, rasteriser = adjustment.model.posed(view), adjustment.rasteriser
    if view.fixed:
        return ~grown(rasteriser.parts(posed, frames) >= 0, _ARM_MARGIN)
    covered = rasteriser.parts(adjustment.model.posed(view.rigid), frames) >= 0
    pictures = np.array([view.clip.picture(frame) for frame in frames])
    if gripper := adjustment.grippers.get(view.placement.camera.name):
        covered = hand_masks(pictures, gripper, covered)
        for mask, picture in zip(covered, pictures, strict=True):
            mask |= _reaching_in(is_skin(picture), mask)
    return ~grown(covered | (rasteriser.parts(posed, frames, others=True) >= 0), 4)


def _reaching_in(skin: Mask, fingers: Mask) -> Mask:
    """The pieces of `skin` that touch both the fingers and the picture's edge.

    A wooden table is too large.
    """
    count, pieces = cv2.connectedComponents(grown(grown(skin, -2), 4).astype(np.uint8))
    edge = np.concatenate([*pieces[[0, -1]], *pieces.T[[0, -1]]])
    areas = np.bincount(pieces.ravel(), minlength=count)
    both = np.intersect1d(edge, pieces[fingers])
    return np.isin(pieces, both[(both > 0) & (areas[both] < 0.15 * skin.size)])


def with_back(odds: Map, later: Codes) -> Map:
    """The object's log `odds` by colour, once it has been handled and may have turned its back up.

    `later` [N] are the colours that then show where it lay. Any that its surroundings lacked is its own.
    """
    return np.where((histogram(later) > _SEEN) & (odds > _UNLIKE_THE_TABLE), np.maximum(odds, 1), odds)


def object_masks(adjustment: Adjustment, view: View, frames: Sequence[int]) -> Mask:
    """[frames, height, width] where the object began, and later its colours wherever the hands have been."""
    masks = np.zeros((len(frames), *view.clip.size[::-1]), bool)
    sighting, seeing = adjustment.sightings.get(view.episode), adjustment.seeing(view.episode)
    if not sighting or view not in seeing:
        return masks
    posed, region = adjustment.model.posed(view), sighting.region
    start = region.grid.points[region.mask | (sighting.rectangle.depth(region.grid.points) > 0)]
    start, first = start[:: max(1, len(start) // 600)], min(t.row for t in adjustment.touches[view.episode])
    tips, odds = fingertip_paths(adjustment.model, view.motion), region.odds[seeing.index(view)]
    untouched = adjustment.untouched(view.episode)

    def hull(frame: int, points: Floats, margin: int) -> Mask:
        seen = posed.in_camera(frame, points)
        pixels = posed.pixels(seen[seen[:, 2] > NEAREST]).clip(-3000, 3000).astype(np.int32)
        drawn = np.zeros(masks.shape[1:], np.uint8)
        return grown(
            (cv2.fillConvexPoly(drawn, cv2.convexHull(pixels), 1) if len(pixels) else drawn) > 0, margin
        )

    codes = {frame: colour_codes(view.clip.picture(frame)) for frame in frames}
    there = [codes[frame][hull(frame, start, -4)] for frame in frames if view.clip.rows[frame] > untouched]
    both_sides = with_back(odds, np.concatenate(there)) if there else odds
    for mask, frame in zip(masks, frames, strict=True):
        row = view.clip.rows[frame]
        likely = cv2.GaussianBlur((both_sides if row > untouched else odds)[codes[frame]], (0, 0), 2)
        if row <= untouched:
            mask[:] = hull(frame, start, 4) if view.fixed else hull(frame, start, -4)
            if view.fixed:
                continue
        # It may be dragged as far as the hands have gone.
        moves = (tips[first : max(row, first) + 1] - tips[first]).reshape(-1, 3)
        moves = moves[spaced(len(moves), 16)] * (1, 1, view.fixed)
        reached = np.concatenate([(start[::4, None] + moves).reshape(-1, 3), tips[row]])
        alike = grown(grown((likely > -0.3) & hull(frame, reached, 4 if view.fixed else 25), 8), -8)
        mask |= grown(alike, 5 if view.fixed else 3)
    return masks
