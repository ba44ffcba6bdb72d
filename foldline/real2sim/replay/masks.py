"""Estimating which pixels of a real frame show the arms, and which the object.

Each pixel goes to the likeliest of three colour models. They are learnt from frames before the object is
touched, well inside where the twin draws each thing. A cloth's back is learnt later, from where the cloth lay
at first. So no colour or outline comes from the replay that is scored.
"""

from collections.abc import Sequence
from enum import IntEnum

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from foldline.datasets.episode import Label

Picture = NDArray[np.uint8]
Mask = NDArray[np.uint8]
"""[H, W] of `Region`."""

_BINS = 32  # Along each of red, green and blue
_ANY_COLOUR = 1 / 256**3  # The density of a colour about which nothing is known
_LIKELY = 10  # Times that density, from which a model explains a colour
_SHADES = {0.55: 0.06, 0.7: 0.12, 0.85: 0.2, 1.0: 0.45, 1.2: 0.12, 1.45: 0.05}
"""How often a surface is seen this many times as bright, as it turns or is shaded."""
_PALER = 0.3  # Of the way to white. A print's back is paler than its front.
_COMMONER = 20  # Times as common where a cloth lay as on anything else, for a colour to be its back's
_LEAST_BACK = 0.05  # Of where it lay
_DARKEST_SHADOW = 0.45
_SHADOW_TINT = 0.05
_NOISE = 5.0  # Levels, between a frame and the background
_SURE = 6.0  # The most that one pixel's log-likelihoods may differ by, so that its neighbours can outvote it
_SCENE_ODDS = 1.0  # The log of how much likelier any pixel of a fixed camera is to show the scene
_FEWEST = 30  # Pixels to learn from, and to give an overlap for
_BLANK = 12  # Levels
_SPECK, _SMALLEST_PIECE = 0.03, 0.2  # Of the object's surest piece, before and after its gaps are filled
_GAP = 0.25  # Of the square root of its area


class Region(IntEnum):
    """What a pixel shows."""

    SCENE = 0
    OBJECT = 1
    ARM = 2


def regions(labels: NDArray[np.uint8]) -> Mask:
    """A rendered frame's `Label` mask, as regions."""
    table = np.zeros(256, np.uint8)
    table[[Label.OBJECT, Label.LEFT_ARM, Label.RIGHT_ARM]] = Region.OBJECT, Region.ARM, Region.ARM
    return table[labels]


def is_blank(picture: Picture) -> bool:
    """Whether it is black, or of any other one colour."""
    return bool(np.ptp(np.percentile(picture[::4, ::4], (0.5, 99.5), axis=(0, 1)), axis=0).max() < _BLANK)


def overlap(real: Mask, twin: Mask, region: Region) -> float | None:
    """Intersection over union, or None if neither shows it. The twin's arms hide the object in both."""
    ours, theirs = twin == region, real == region
    if region is Region.OBJECT:
        theirs &= twin != Region.ARM
    union = np.count_nonzero(ours | theirs)
    return np.count_nonzero(ours & theirs) / union if union >= _FEWEST else None


class Segmenter:
    """Masks for one camera in one episode."""

    def __init__(
        self, pictures: Sequence[Picture], twin: Sequence[Mask], background: Picture | None, solid: bool
    ) -> None:
        """`pictures` are from before the touch. `background` is a fixed camera's empty scene, if it is known.

        A `solid` object, as a cloth is and a rope is not, has its gaps filled. Parts of a print may look
        like the table.
        """
        self._solid = solid
        empties = [] if background is None else [background, _own_background(pictures, twin, background)]
        self._backgrounds = [_Background(empty) for empty in empties]
        self._tables = {
            region: _log_densities(found, region)
            for region, found in self._colours(pictures, twin).items()
            if len(found) >= _FEWEST
        }

    def learn_back(self, pictures: Sequence[Picture], unmoved: Sequence[Mask]) -> None:
        """From `pictures` of the episode's end, and the twin's masks with the cloth still where it began.

        A folded cloth lies there, back up. The table that it has bared is also seen elsewhere.
        """
        colours = self._colours(pictures, unmoved)
        there, elsewhere = colours[Region.OBJECT], colours[Region.SCENE]
        if not self.knows(Region.OBJECT) or min(len(there), len(elsewhere)) < _FEWEST:
            return
        others = np.max([*self._tables.values(), _log_densities(elsewhere, Region.SCENE)], axis=0)
        odds = _log_densities(there, Region.ARM) - others
        back = there[odds[_bins(there)] > np.log(_COMMONER)]
        if len(back) >= max(_FEWEST, _LEAST_BACK * np.count_nonzero(np.equal(unmoved, Region.OBJECT))):
            front = self._tables[Region.OBJECT]
            self._tables[Region.OBJECT] = np.maximum(front, _log_densities(back, Region.OBJECT))

    def knows(self, region: Region) -> bool:
        """Whether enough of it was seen to tell it from the rest."""
        return region in self._tables and bool(self._backgrounds or Region.SCENE in self._tables)

    def __call__(self, picture: Picture, twin: Mask) -> Mask:
        """Any region that it does not know is taken for the scene.

        `twin` only tells the arms from things of their colour: a piece that is nowhere near them is no arm.
        """
        bins, scores = _bins(picture), np.full((len(Region), *picture.shape[:2]), -np.inf, np.float32)
        for region, table in self._tables.items():
            scores[region] = table[bins]
        if self._backgrounds:
            scores[Region.SCENE] = self._in_background(picture) + _SCENE_ODDS
        elif Region.SCENE not in self._tables:
            scores[Region.SCENE] = 0
        side = min(picture.shape[:2])
        sure = scores[Region.OBJECT] > scores[Region.SCENE] + _SURE / 2
        scores = np.maximum(scores - scores.max(axis=0), -_SURE)
        smooth = np.array(
            [cv2.GaussianBlur(s, (0, 0), side / (160 if self._backgrounds else 80)) for s in scores]
        )
        mask = smooth.argmax(axis=0).astype(np.uint8)
        near = cv2.dilate((twin == Region.ARM).astype(np.uint8), np.ones((side // 20,) * 2, np.uint8)) > 0
        stray = (mask == Region.ARM) & ~_surer_pieces(mask == Region.ARM, near, 0)
        mask[stray] = np.where(sure[stray], Region.OBJECT, Region.SCENE)
        thing = _surer_pieces(mask == Region.OBJECT, sure, _SPECK)
        if self._solid:
            thing = _filled(thing)
        mask[mask == Region.OBJECT] = Region.SCENE
        mask[_surer_pieces(thing, sure, _SMALLEST_PIECE) & (mask != Region.ARM)] = Region.OBJECT
        return mask

    def undecided(self, picture: Picture) -> NDArray[np.bool_]:
        """[H, W] where it could as well show an arm as a fixed camera's scene, as with white before white."""
        if not self._backgrounds or Region.ARM not in self._tables:
            return np.zeros(picture.shape[:2], bool)
        either = np.minimum(self._tables[Region.ARM][_bins(picture)], self._in_background(picture))
        return np.asarray(either > np.log(_LIKELY * _ANY_COLOUR))

    def _colours(self, pictures: Sequence[Picture], twin: Sequence[Mask]) -> dict[Region, Picture]:
        """[N, 3] from well inside each region. The arms' and the object's leave out the background's."""
        samples = {region: [np.zeros((0, 3), np.uint8)] for region in Region}
        for picture, mask in zip(pictures, twin, strict=True):
            side = 2 * round(min(mask.shape) / 120) + 1
            new = self._in_background(picture) < np.log(_ANY_COLOUR) if self._backgrounds else True
            for region in Region:
                margin = np.ones((side * (3 if region is Region.SCENE else 1),) * 2, np.uint8)
                inside = cv2.erode((mask == region).astype(np.uint8), margin) > 0
                samples[region].append(picture[inside if region is Region.SCENE else inside & new])
        return {region: np.concatenate(found) for region, found in samples.items()}

    def _in_background(self, picture: Picture) -> NDArray[np.float32]:
        """[H, W] log densities. Something that is none of the three may have come into view."""
        densities = [background.log_density(picture) for background in self._backgrounds]
        return np.asarray(np.max(densities, axis=0).clip(np.log(0.02 * _ANY_COLOUR)), np.float32)


def _own_background(pictures: Sequence[Picture], twin: Sequence[Mask], usual: Picture) -> Picture:
    """The scene as this episode has it, unshaded, where the twin leaves it well clear. Things get moved."""
    if len(pictures) < 3:
        return usual
    margin, stack = np.ones((min(usual.shape[:2]) // 12,) * 2, np.uint8), np.array(pictures)
    clear = np.array([cv2.dilate(mask, margin) == Region.SCENE for mask in twin])
    second = np.argsort(np.where(clear, stack.sum(axis=3, dtype=np.int32), -1), axis=0)[-2]
    seen = np.take_along_axis(stack, second[None, ..., None], axis=0)[0]
    return np.where(clear.sum(axis=0)[..., None] >= 3, seen, usual)


def _surer_pieces(mask: NDArray[np.bool_], sure: NDArray[np.bool_], least: float) -> NDArray[np.bool_]:
    """Those with this share of the `sure` pixels that the best one has. A shadow has few."""
    count, pieces = cv2.connectedComponents(mask.astype(np.uint8))
    areas = np.bincount(pieces[sure], minlength=count)[1:]
    return np.append(False, areas > least * areas.max(initial=0))[np.asarray(pieces, np.int32)]


def _filled(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Without holes, or gaps that are narrow for its size."""
    radius = _GAP * np.sqrt(np.count_nonzero(mask)) / 2
    grown = cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, 3) <= radius
    closed = (cv2.distanceTransform(grown.astype(np.uint8), cv2.DIST_L2, 3) > radius).astype(np.uint8)
    outlines = cv2.findContours(closed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return mask | (cv2.drawContours(closed, outlines, -1, (1,), cv2.FILLED) > 0)


class _Background:
    """A fixed camera's empty scene, which may be in shadow, a pixel out, or exposed differently."""

    def __init__(self, picture: Picture) -> None:
        self._colour = picture.astype(np.float32) + 1
        near = np.ones((3, 3), np.uint8)
        contrast = cv2.morphologyEx(picture, cv2.MORPH_GRADIENT, near).max(axis=2).astype(np.float32)
        self._power = _dot(self._colour, self._colour)
        self._variance = _NOISE**2 + (0.25 * contrast) ** 2 + 0.02**2 * self._power / 3

    def log_density(self, picture: Picture) -> NDArray[np.float32]:
        """[H, W] of each pixel's colour, if it shows the scene."""
        seen = picture.astype(np.float32) + 1
        seen /= np.median(seen[::6, ::6] / self._colour[::6, ::6], axis=(0, 1))
        shade = _dot(seen, self._colour) / self._power
        aside = np.maximum(_dot(seen, seen) - shade**2 * self._power, 0)
        lit = -((shade - 1) ** 2) * self._power / self._variance / 2 - np.log(2 * np.pi * self._variance) / 2
        # Light that reaches into a shadow has another colour.
        tinted = self._variance + (_SHADOW_TINT * (1 - shade)) ** 2 * self._power
        beyond = shade - shade.clip(_DARKEST_SHADOW, 1.1)
        shaded = -(beyond**2) * self._power / self._variance / 2 + np.log(0.3 / np.sqrt(self._power + 400))
        lit -= aside / self._variance / 2 + np.log(2 * np.pi * self._variance)
        return np.asarray(np.maximum(lit, shaded - aside / tinted / 2 - np.log(2 * np.pi * tinted)))


def _dot(a: NDArray[np.float32], b: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(np.einsum("hwc,hwc->hw", a, b))


def _bins(colours: NDArray[np.uint8]) -> NDArray[np.int32]:
    red, green, blue = np.moveaxis(colours // (256 // _BINS), -1, 0).astype(np.int32)
    return np.asarray((red * _BINS + green) * _BINS + blue)


def _log_densities(colours: Picture, region: Region) -> NDArray[np.float32]:
    """[bins] of the colours [N, 3] that a region has shown, and of those that it may come to show."""
    few = colours[:: max(len(colours) // 20_000, 1)].astype(np.float32)
    faces = [(few, 1.0), (few + _PALER * (240 - few), 0.15)] if region is Region.OBJECT else [(few, 1.0)]
    counts = np.zeros(_BINS**3)
    for face, weight in faces:
        for shade, share in _SHADES.items():
            shaded = (face * shade).clip(0, 255).astype(np.uint8)
            counts += weight * share * np.bincount(_bins(shaded), minlength=_BINS**3)
    smooth = gaussian_filter(counts.reshape((_BINS,) * 3), 0.7).ravel()
    # A wrist camera goes on to see parts of the room that it has not seen yet.
    unseen = 0.3 if region is Region.SCENE else 0.01
    return np.log(smooth / smooth.sum() / (256 / _BINS) ** 3 + unseen * _ANY_COLOUR).astype(np.float32)
