"""A wrist camera's pictures of its own fingers, at each opening that the video shows them at."""

from collections.abc import Mapping, Sequence
from itertools import groupby

import cv2
import numpy as np
from numpy.typing import NDArray

from foldline.datasets import Episode
from foldline.datasets.cameras import feature_key
from foldline.datasets.video.skin import is_skin
from foldline.real2sim.twin.adjustment import Adjustment
from foldline.real2sim.twin.cameras import shows_the_model
from foldline.real2sim.twin.clips import Mask, reduced
from foldline.real2sim.twin.contacts import holding
from foldline.real2sim.twin.grippers import gripper_masks
from foldline.real2sim.twin.pictures import filled_in, grown, spaced, uncovered
from foldline.sim1.fingers import Sprite

_WIDTH = 0.035  # Of the gripper's travel, within which frames show one opening
_FEWEST, _MOST = 3, 30  # Frames for a picture
_MOST_PICTURES = 12
_STEADY = 0.8  # The overlap of a frame's fingers with their picture, on average
_COVERED = 0.75  # Of the openings that the episodes have
_LARGER = 1.4  # Times the area at a neighbouring opening
_FURTHER = 0.008  # Of the picture, by which fingers that turn may reach further as they close
_AS_CLOSED = 0.06  # Of the gripper's travel, by which a cloth may keep them apart
_SELDOM = 0.1  # Of the frames in which they carry it, since it may hide their tips in the rest
_LEAST_SHOWN = 0.7  # Of their area when empty
_NARROW = 0.5  # A mean width over a length
_LONGEST = 640  # Pixels


def find_fingers(adjustment: Adjustment, name: str, episodes: Sequence[Episode]) -> dict[float, Sprite]:
    """By opening. Empty unless they are clear, and are seen empty at most of the openings that they take.

    Fingers with the model's outline need no pictures. The model's take shadows, and have every opening.
    """
    views = [view for view in adjustment.views if view.placement.camera.name == name]
    gripper = adjustment.grippers.get(name)
    if not views or not gripper or shows_the_model(adjustment, views[0].placement):
        return {}
    model, frames, held = adjustment.model, list[tuple[float, int, int]](), list[bool]()
    grippers = model.kinematics.rig.grippers
    joint = grippers[model.kinematics.arm_of[views[0].placement.link]]
    for view in views:
        own = model.joints(view.motion.at(view.motion.time - model.posed(view).lag))[:, joint].clip(0, 1)
        frames += [(opening, view.episode, row) for row, opening in enumerate(own.tolist())]
        held += holding(view.motion, grippers).tolist()

    def seen(among: Mask) -> tuple[NDArray[np.uint8], Mask]:
        chosen = np.flatnonzero(among)[spaced(int(among.sum()), _MOST)]
        pictures = [
            reduced(picture, _LONGEST)
            for number, own in groupby((frames[n] for n in chosen), lambda frame: frame[1])
            for picture in episodes[number].videos[feature_key(name)].read([row for _, _, row in own])
        ]
        return np.array(pictures), gripper_masks(np.array([reduced(one) for one in pictures]), gripper)

    every, empty, sprites = np.array([opening for opening, _, _ in frames]), ~np.array(held), {}
    left, ordered, apart = empty.copy(), np.sort(every[empty]), max(_WIDTH, np.ptp(every) / _MOST_PICTURES)
    while left.any():
        middles = every[left]
        counts = ordered.searchsorted(middles + _WIDTH / 2) - ordered.searchsorted(middles - _WIDTH / 2)
        if (chosen := empty & (np.abs(every - middles[counts.argmax()]) < _WIDTH / 2)).sum() < _FEWEST:
            break
        opening = round(float(np.median(every[chosen])), 3)
        left &= np.abs(every - opening) > apart
        pictures, masks = seen(chosen)
        if (carrying := ~empty & (np.abs(every - opening) < _AS_CLOSED)).sum() >= 2 * _MOST:
            masks = as_when_carrying(masks, seen(carrying)[1])
        usual = masks.mean(axis=0) >= 0.5
        alike = (masks & usual).sum(axis=(1, 2)) / ((masks | usual).sum(axis=(1, 2)) + 1)
        best = np.argsort(-alike, kind="stable")[: max(2 * len(masks) // 3, _FEWEST)]
        if alike[best].mean() > _STEADY:
            sprites[opening] = sprite_of(pictures[best], masks[best])
    sprites = within_the_others(of_like_size(sprites))
    if not sprites or np.ptp(list(sprites)) < _COVERED * np.ptp(np.quantile(every, (0.02, 0.98))) - _WIDTH:
        return {}
    return dict(sorted(_equally_lit(sprites).items()))


def as_when_carrying(masks: Mask, carrying: Mask) -> Mask:
    """Closed fingers may be empty only where they are parked, before something of their own colour.

    They are `carrying` the object past many things, and those masks show where they never are.
    """
    shown = carrying.mean(axis=0) > _SELDOM
    # Unless the object always hides much of them.
    return masks & shown if shown.sum() > _LEAST_SHOWN * masks.sum(axis=(1, 2)).mean() else masks


def of_like_size(sprites: Mapping[float, Sprite]) -> dict[float, Sprite]:
    """Without any that is far larger than those of the nearest openings.

    A parked hand has the same view in every frame, so what is dark behind it is taken for its fingers.
    """
    areas = {opening: (sprite[..., 3] > 127).sum() for opening, sprite in sprites.items()}

    def usual(opening: float) -> float:
        nearest = sorted(areas, key=lambda other: abs(other - opening))[1:5]
        return float(np.quantile([areas[other] for other in nearest] or [areas[opening]], 0.6))

    return {opening: one for opening, one in sprites.items() if areas[opening] <= _LARGER * usual(opening)}


def within_the_others(sprites: Mapping[float, Sprite]) -> dict[float, Sprite]:
    """Likewise without a small thing at their tips. Only the most open may reach beyond all the rest."""
    kept = {opening: one.copy() for opening, one in sprites.items()}
    for opening in sorted(sprites)[:-1] if len(sprites) > 2 else ():
        others = np.any([one[..., 3] > 127 for key, one in sprites.items() if key != opening], axis=0)
        hull = cv2.convexHull(cv2.findNonZero(others.view(np.uint8)))
        inside = cv2.fillConvexPoly(np.zeros(others.shape, np.uint8), hull, 1) > 0
        kept[opening][..., 3] *= grown(inside, _FURTHER * max(others.shape))
    return kept


def _equally_lit(sprites: Mapping[float, Sprite]) -> dict[float, Sprite]:
    """Each opening has its own moment of the task, and so its own light. They would flicker as they move."""
    bright = {key: np.quantile(one[one[..., 3] > 127, :3], 0.6, axis=0) + 8 for key, one in sprites.items()}
    usual = np.median(list(bright.values()), axis=0)
    return {
        key: (one * (*(usual / bright[key]), 1)).clip(0, 255).astype(np.uint8) for key, one in sprites.items()
    }


def sprite_of(pictures: NDArray[np.uint8], masks: Mask) -> Sprite:
    """From frames at one opening, and where each has the fingers' colours. Someone may be holding them."""
    size = pictures.shape[2:0:-1]
    own = np.array([cv2.resize(mask.astype(np.uint8), size) for mask in masks], bool)
    skin, pixel = np.array([is_skin(picture) for picture in pictures]), max(size) / 320
    if (skin & grown(own, -3 * pixel)).sum() > 0.5 * own.sum():  # They are of that colour themselves.
        skin[:] = False
    skin = grown(grown(skin & ~grown(own, -2 * pixel), -2 * pixel), 6 * pixel)
    shape = grown(grown(own.sum(axis=0) > 0.6 * (~skin).sum(axis=0), -2 * pixel), 2 * pixel)
    _, pieces, figures, _ = cv2.connectedComponentsWithStats(shape.astype(np.uint8))
    shape &= (figures[:, cv2.CC_STAT_AREA] > 0.03 * shape.sum())[pieces]
    # Whatever they enclose, even against the picture's edge, is a screw, a pad or a thumb.
    _, pieces, figures, _ = cv2.connectedComponentsWithStats((~shape).astype(np.uint8), connectivity=4)
    areas = figures[:, cv2.CC_STAT_AREA]
    thumbs = np.bincount(pieces[skin.any(axis=0)], minlength=len(areas)) > 0.4 * areas
    # Wood has a thumb's colour too. The gap that it shows through runs far in from the edge, and is narrow.
    inward = np.minimum.outer(*(np.minimum(np.arange(n), np.arange(n)[::-1]) for n in shape.shape))
    thumbs &= (
        areas > _NARROW * np.array([np.ptp(inward[pieces == n]) if n else 0 for n in range(len(areas))]) ** 2
    )
    shape |= (areas < np.where(thumbs, 0.25, 0.01) * shape.sum())[pieces]
    colours, counts = uncovered(pictures, skin | (~own & (own.mean(axis=0) > 0.3)))
    opacity = cv2.GaussianBlur(shape.astype(np.float32), (0, 0), 3 * pixel)
    known = grown(shape, -1.5 * pixel) & (counts > 0)
    return np.dstack(
        [
            filled_in(colours, known, 1.5),
            (255 * np.clip(5 * pixel * (opacity - 0.52) + 0.5, 0, 1)).astype(np.uint8),
        ]
    )
