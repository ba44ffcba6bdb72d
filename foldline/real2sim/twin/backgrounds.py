"""A fixed camera's empty scene, without the arms, the object, their shadows, or whatever came and went."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from foldline.datasets import Episode
from foldline.real2sim.twin.adjustment import Adjustment
from foldline.real2sim.twin.clips import Mask, Picture
from foldline.real2sim.twin.faces import without_faces
from foldline.real2sim.twin.frames import clear_of_arms, object_masks, whole_frames
from foldline.real2sim.twin.model import View
from foldline.real2sim.twin.pictures import filled_in, grown, spaced, unshadowed

_FRAMES, _FEWEST = 28, 3  # Of each episode, and those that must show a pixel
_OTHER = 22  # Levels by which two pictures of one thing do not differ, once they are equally bright
_UNSETTLED = 0.35  # The share of an episode's frames that may show something else


def background(adjustment: Adjustment, views: Sequence[View], episodes: Sequence[Episode]) -> Picture:
    """From views of one place."""
    found = []
    for view in views:
        frames = spaced(len(view.clip.rows), _FRAMES)
        pictures = np.array(whole_frames(episodes[view.episode], view, frames))
        covered = ~clear_of_arms(adjustment, view, frames) | object_masks(adjustment, view, frames)
        size = pictures.shape[2:0:-1]
        masks = np.array(
            [cv2.resize(each.astype(np.uint8), size, interpolation=cv2.INTER_NEAREST) for each in covered],
            bool,
        )
        found.append(settled(pictures, masks))
    return without_faces(lasting(*map(np.array, zip(*found, strict=True))))


def _differ(first: Picture, second: Picture) -> Mask:
    """Other than by a shadow."""
    one, other = (
        cv2.GaussianBlur(each, (0, 0), max(each.shape) / 250).astype(np.float32) + 8
        for each in (first, second)
    )
    gain = (one.sum(axis=2, keepdims=True) / other.sum(axis=2, keepdims=True)).clip(0.62, 1.6)
    return np.asarray(np.abs(one - gain * other).max(axis=2) > _OTHER)


def _solid(mask: Mask) -> Mask:
    """Without specks and thin lines, and with a margin."""
    pixel = max(mask.shape) / 320
    return grown(grown(grown(grown(mask, -pixel), 6 * pixel), -5 * pixel), 3 * pixel)


def settled(pictures: NDArray[np.uint8], covered: Mask) -> tuple[Picture, Mask]:
    """One episode's usual picture, and where it is known. Nobody keeps quite still, so what stirs is not."""
    usual, counts = unshadowed(pictures, covered)
    other = np.array([_differ(each, usual) for each in pictures]) & ~covered
    usable, stirs = ~(covered | grown(other, 2)), _solid(other.sum(axis=0) > _UNSETTLED * counts)
    enough = usable.sum(axis=0) >= min(_FEWEST, len(pictures))
    return _brightest(pictures, usable), grown(grown(enough & ~stirs, -2), 1)


def lasting(pictures: NDArray[np.uint8], known: Mask) -> Picture:
    """What most episodes show. Where they disagree, it is whichever is most like its surroundings."""
    alike = [
        [there & ~_differ(one, other) for other, there in zip(pictures, known, strict=True)]
        for one in pictures
    ]
    usable = known & ~grown(known & (2 * np.sum(alike, axis=1) <= known.sum(axis=0)), 1)
    doubted = _solid((known.sum(axis=0) > 0) & (usable.sum(axis=0) == 0))
    plain = filled_in(_brightest(pictures, usable), usable.any(axis=0) & ~doubted)
    count, pieces = cv2.connectedComponents(doubted.astype(np.uint8))
    for piece in (pieces == number for number in range(1, count)):
        errors = np.where(known[:, piece, None], np.abs(pictures[:, piece] - plain[piece].astype(float)), 128)
        best = errors.mean(axis=(1, 2)).argmin()
        usable[:, piece] = known[:, piece] & (np.arange(len(known)) == best)[:, None]
    # A thin line on which they differ is an edge that has moved by a pixel.
    usable |= known & ~usable.any(axis=0) & ~doubted & (known.cumsum(axis=0) == 1)
    return filled_in(_brightest(pictures, usable), usable.sum(axis=0) > 0)


def _brightest(pictures: NDArray[np.uint8], usable: Mask) -> Picture:
    """A blend without seams, mostly of whichever pictures are least in shadow."""
    total, weights = np.zeros(pictures.shape[1:], np.float64), np.full((*usable.shape[1:], 1), 1e-60)
    for picture, own in zip(pictures, usable, strict=True):
        inside = cv2.distanceTransform(own.astype(np.uint8), cv2.DIST_L2, 3) / (max(own.shape) / 20)
        light = (cv2.GaussianBlur(picture.max(axis=2), (0, 0), max(own.shape) / 100) + 30.0) / 150
        weight = (np.minimum(inside, 1) ** 2 * light**16)[..., None]
        total, weights = total + weight * picture, weights + weight
    return np.asarray(total / weights + 0.5, np.uint8)
