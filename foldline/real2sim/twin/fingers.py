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
_LONGEST = 640  # Pixels


def find_fingers(adjustment: Adjustment, name: str, episodes: Sequence[Episode]) -> dict[float, Sprite]:
    """By opening. Empty unless they are clear, and are seen empty at most of the openings that they take.

    Fingers with the model's outline need no pictures. The model's take shadows, and have every opening.
    """
    views = [view for view in adjustment.views if view.placement.camera.name == name]
    gripper = adjustment.grippers.get(name)
    if not views or not gripper or shows_the_model(adjustment, views[0].placement):
        return {}
    model, frames, every = adjustment.model, list[tuple[float, int, int]](), list[float]()
    grippers = model.kinematics.rig.grippers
    joint = grippers[model.kinematics.arm_of[views[0].placement.link]]
    for view in views:
        own = model.joints(view.motion.at(view.motion.time - model.posed(view).lag))[:, joint].clip(0, 1)
        frames += [
            (own[row], view.episode, row) for row in np.flatnonzero(~holding(view.motion, grippers)).tolist()
        ]
        every += own.tolist()
    openings, sprites = np.array([opening for opening, _, _ in frames]), {}
    left, apart = np.ones(len(frames), bool), max(_WIDTH, np.ptp(every) / _MOST_PICTURES)
    while left.any():
        ordered, middles = np.sort(openings), openings[left]
        counts = ordered.searchsorted(middles + _WIDTH / 2) - ordered.searchsorted(middles - _WIDTH / 2)
        if len(chosen := np.flatnonzero(np.abs(openings - middles[counts.argmax()]) < _WIDTH / 2)) < _FEWEST:
            break
        opening = round(float(np.median(openings[chosen])), 3)
        left &= np.abs(openings - opening) > apart
        pictures = [
            reduced(picture, _LONGEST)
            for number, own in groupby(
                (frames[chosen[n]] for n in spaced(len(chosen), _MOST)), lambda f: f[1]
            )
            for picture in episodes[number].videos[feature_key(name)].read([row for _, _, row in own])
        ]
        masks = gripper_masks(np.array([reduced(picture) for picture in pictures]), gripper)
        usual = masks.mean(axis=0) >= 0.5
        alike = (masks & usual).sum(axis=(1, 2)) / ((masks | usual).sum(axis=(1, 2)) + 1)
        best = np.argsort(-alike, kind="stable")[: max(2 * len(masks) // 3, _FEWEST)]
        if alike[best].mean() > _STEADY:
            sprites[opening] = sprite_of(np.array(pictures)[best], masks[best])
    sprites = within_the_others(of_like_size(sprites))
    if not sprites or np.ptp(list(sprites)) < _COVERED * np.ptp(np.quantile(every, (0.02, 0.98))) - _WIDTH:
        return {}
    return dict(sorted(_equally_lit(sprites).items()))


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
    thumbs = (
        np.bincount(pieces[skin.any(axis=0)], minlength=len(figures)) > 0.4 * figures[:, cv2.CC_STAT_AREA]
    )
    small = figures[:, cv2.CC_STAT_AREA] < np.where(thumbs, 0.25, 0.01) * shape.sum()
    shape |= small[pieces]
    colours, counts = uncovered(pictures, skin | (~own & (own.mean(axis=0) > 0.3)))
    opacity = cv2.GaussianBlur(shape.astype(np.float32), (0, 0), 3 * pixel)
    known = grown(shape, -1.5 * pixel) & (counts > 0)
    return np.dstack(
        [
            filled_in(colours, known, 1.5),
            (255 * np.clip(5 * pixel * (opacity - 0.52) + 0.5, 0, 1)).astype(np.uint8),
        ]
    )
