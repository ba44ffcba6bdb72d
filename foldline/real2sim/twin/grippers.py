"""The gripper as a wrist camera sees it. Its fingers may not be the model's, and are found in the video."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from foldline.real2sim.twin.clips import Clip, Mask
from foldline.real2sim.twin.contacts import holding
from foldline.real2sim.twin.model import Model, Motion, View
from foldline.real2sim.twin.pictures import (
    COLOURS,
    Codes,
    Map,
    colour_codes,
    grown,
    histogram,
    in_shadow,
    spaced,
)
from foldline.real2sim.twin.record import Gripper
from foldline.real2sim.twin.solver import Quadratic, Term, cauchy
from foldline.sim1.arrays import Floats
from foldline.sim1.rigs.frames import moved

_FRAMES, _FEWEST_FRAMES = 40, 6  # At one opening
_OPENINGS = 3
_SAME_OPENING = 0.015  # Of the gripper's travel
_STEP = 0.04  # rad that the arm must move for a frame to show another background
_EDGE, _PERSISTENT = 4.0, 0.6  # Levels a pixel, and the share of a gradient that lasts from frame to frame
_BESIDE = 4  # Pixels from an edge
_STEADIER = 0.65  # A finger's change over that of the background beside it
_COMMONER = 8  # Times, by which its colour may be the commoner in the scene. A cloth may be of that colour.
_FEWEST_SAMPLES, _SAMPLES = 30, 120
_GAINS = (0.55, 0.75, 1, 1, 1.25)
_BEYOND = 0.06  # Of the picture, by which they may reach further than they usually do
_FOUND = 0.6  # Of the drawn hand
_TIP_ERROR = 0.03  # Of the picture's height


def find_gripper(
    recordings: Sequence[tuple[Motion, Clip]], grippers: Sequence[int], arm: int
) -> Gripper | None:
    """At any one opening, a finger's edges stay where they are while the scene behind them changes."""
    frames = []
    for motion, clip in recordings:
        joints, empty = motion.at(motion.time[clip.rows]), ~holding(motion, grippers)[clip.rows]
        path = np.abs(
            np.diff(joints, axis=0, prepend=joints[:1])[
                :, np.arange(joints.shape[1] // len(grippers) - 1) + arm * joints.shape[1] // len(grippers)
            ]
        ).sum(axis=1)
        fresh = np.diff(path.cumsum() // _STEP, prepend=-1) > 0
        frames += [(joints[k, grippers[arm]], clip, k) for k in np.flatnonzero(fresh & empty)]
    if len(frames) < _FEWEST_FRAMES:
        return None
    every = np.array([frames[n][1].picture(frames[n][2]) for n in spaced(len(frames), _FRAMES)])
    scene, samples, pictures = _scene(every), [], []
    for _ in range(_OPENINGS):
        openings = np.array([opening for opening, _, _ in frames])
        alike = np.abs(openings - openings[:, None]) < _SAME_OPENING
        if not frames or (chosen := alike[alike.sum(axis=1).argmax()]).sum() < _FEWEST_FRAMES:
            break
        own = [frame for frame, kept in zip(frames, chosen, strict=True) if kept]
        frames = [frame for frame, kept in zip(frames, chosen, strict=True) if not kept]
        pictures.append(np.array([own[n][1].picture(own[n][2]) for n in spaced(len(own), _FRAMES)]))
        samples.append(_beside_lasting_edges(pictures[-1], scene))
    if not (everywhere := _coloured(pictures, samples)):
        return None
    size = np.array(pictures[0].shape[2:0:-1])
    found = [gripper_masks(own[::3], everywhere).mean(axis=0) > 0.7 for own in pictures]
    usual = np.logical_or.reduce(found)
    if not 0.004 < usual.mean() < 0.6:
        return None
    # Fingers swing sideways from there, at openings that are too brief to be learnt from.
    upright = usual[[0, -1]].mean() >= usual[:, [0, -1]].mean() / 2
    # A hand may be closed only where it is parked, before something dark. They reach no further then.
    usual &= gripper_masks(every, everywhere).any(axis=1 + int(upright), keepdims=True).mean(axis=0) > 0.5
    if not usual.any():
        return None
    swing = np.round(np.where((upright, not upright), 2, 2 * _BEYOND) * size).astype(int)
    wide = cv2.dilate(usual.astype(np.uint8), np.ones(swing[::-1], np.uint8))
    hull = (cv2.convexHull(cv2.findNonZero(wide))[:, 0] / (size - 1)).round(3)
    # The edges of a rope between the fingers last too, and so do those of the room that a parked hand faces.
    fingers = _coloured(pictures, [own & where & usual for own, where in zip(samples, found, strict=True)])
    return (fingers or everywhere).model_copy(update={"reach": tuple(map(tuple, hull.tolist()))})


def _coloured(pictures: Sequence[NDArray[np.uint8]], samples: Sequence[Mask]) -> Gripper | None:
    """One that reaches everywhere, with the colours at each opening's `samples`. None if they are too few."""
    if sum(own.sum() for own in samples) < _FEWEST_SAMPLES:
        return None
    colours = np.vstack([own[:, where].reshape(-1, 3) for own, where in zip(pictures, samples, strict=True)])
    colours = colours[np.random.default_rng(0).integers(len(colours), size=_SAMPLES)]
    return Gripper(colours=colours.tolist(), reach=((0, 0), (1, 0), (1, 1), (0, 1)))


def _scene(pictures: NDArray[np.uint8]) -> tuple[slice, slice]:
    """The third of the picture that changes most. The fingers come in from another side."""
    change, (height, width) = pictures.std(axis=0).sum(axis=2), pictures.shape[1:3]
    thirds = (
        np.s_[: height // 3, :],
        np.s_[-height // 3 :, :],
        np.s_[:, : width // 3],
        np.s_[:, -width // 3 :],
    )
    return max(thirds, key=lambda third: np.quantile(change[third], 0.1))


def _scene_colours(codes: Codes) -> Map:
    """Their `histogram`, with the hand's own shadow on some."""
    seen = histogram(codes) + 0.1 / COLOURS
    return 0.7 * seen + 0.3 * in_shadow(seen)


def _beside_lasting_edges(pictures: NDArray[np.uint8], scene: tuple[slice, slice]) -> Mask:
    """[height, width] the pixels on the fingers' side of them.

    That side is the steadier. But a plain table is steady too, so it must not be far more like the `scene`.
    """
    soft = np.array([cv2.GaussianBlur(picture, (0, 0), 1) for picture in pictures], np.float32)
    usual = np.median(soft, axis=0) + 1
    gain = (np.einsum("fhwc,hwc->fhw", soft, usual) / (usual**2).sum(axis=2)).clip(0.75, 1.33)
    change = np.linalg.norm(soft - gain[..., None] * usual, axis=3).mean(axis=0) + 1
    gradients = np.array(np.gradient(soft, axis=(2, 1)))
    lasting = np.median(gradients, axis=1)
    passing = np.median(np.sqrt((gradients**2).sum(axis=(0, 4))), axis=0)
    strength = np.sqrt((lasting**2).sum(axis=(0, 3)))
    rows, columns = np.nonzero((strength > _EDGE) & (strength > _PERSISTENT * passing))
    own = lasting[:, rows, columns]
    normals = own[:, np.arange(len(rows)), np.abs(own).sum(axis=0).argmax(axis=1)].T
    normals *= _BESIDE / np.linalg.norm(normals, axis=1, keepdims=True)
    sides = np.round([np.column_stack([columns, rows]) + sign * normals for sign in (1, -1)]).astype(np.intp)
    sides = sides.clip(0, np.array(change.shape[::-1]) - 1)
    changes = change[sides[..., 1], sides[..., 0]]
    codes = np.array([colour_codes(picture) for picture in pictures])
    alike = np.log(_scene_colours(codes[:, *scene]))[codes[:, sides[..., 1], sides[..., 0]]].mean(axis=0)
    pixels = sides[(changes < _STEADIER * changes[::-1]) & (alike < alike[::-1] + np.log(_COMMONER))]
    found = np.zeros(change.shape, bool)
    found[pixels[:, 1], pixels[:, 0]] = True
    return found


def finger_odds(pictures: NDArray[np.uint8], gripper: Gripper) -> Map:
    """[F, height, width] the log odds that a pixel is a finger's."""
    size = np.array(pictures.shape[2:0:-1])
    reach = (
        cv2.fillConvexPoly(
            np.zeros(size[::-1], np.uint8), np.round(np.multiply(gripper.reach, size - 1)).astype(np.int32), 1
        )
        > 0
    )
    # A finger that swings open turns to the light, or from it.
    lit = (np.reshape(_GAINS, (-1, 1, 1)) * gripper.colours).clip(0, 255).astype(np.uint8)
    codes = np.array([colour_codes(picture) for picture in pictures])
    own = histogram(colour_codes(lit)) + 0.05 / COLOURS
    # The top third shows what is far away, such as the other arm. `_scene` needs a hand that moves.
    rest = _scene_colours(codes[:, ~reach] if reach.mean() < 0.85 else codes[:, : math.ceil(size[1] / 3)])
    return np.where(reach, np.log(own / rest).clip(-3, 3)[codes], -3).astype(np.float32)


def gripper_masks(pictures: NDArray[np.uint8], gripper: Gripper | None) -> Mask:
    """[F, height, width] what has the fingers' colours, and comes in from the picture's border."""
    masks = np.zeros(pictures.shape[:3], bool)
    border = np.pad(np.zeros(np.subtract(masks.shape[1:], 2), bool), 1, constant_values=True)
    for mask, odds in zip(masks, finger_odds(pictures, gripper) if gripper else (), strict=False):
        alike = grown(grown(cv2.GaussianBlur(odds, (0, 0), 1.5) > 0.3, 2), -2)
        labels = cv2.connectedComponents(alike.astype(np.uint8))[1]
        mask |= np.isin(labels, labels[border & alike])
    return masks


def hand_masks(pictures: NDArray[np.uint8], gripper: Gripper, drawn: Mask) -> Mask:
    """Likewise. Where their colours fail, as in a shadow, the `drawn` hand stands in."""
    own = gripper_masks(pictures, gripper)
    failed = (own & drawn).sum(axis=(1, 2)) < _FOUND * drawn.sum(axis=(1, 2))
    return np.asarray(own | (drawn & failed[:, None, None]))


def fingertip_term(model: Model, views: Sequence[View], gripper: Gripper | None) -> Term | None:
    """Whatever their shape, closed fingers end where the model's do. None unless seen closed and empty."""
    view, arm = views[0], int(model.kinematics.arm_of[views[0].placement.link])
    grippers, closed, empty = model.kinematics.rig.grippers, [], []
    for each in views:
        shut = model.posed(each).joints[:, grippers[arm]] < 0.1
        free = ~holding(each.motion, grippers)[each.clip.rows]
        closed += [(each, frame) for frame in np.flatnonzero(shut & free)]
        empty += [(each, frame) for frame in np.flatnonzero(free)]
    if len(closed) < 4 or not gripper:
        return None
    masks, others = (
        gripper_masks(np.array([own[n][0].clip.picture(own[n][1]) for n in spaced(len(own), 24)]), gripper)
        for own in (closed, empty)
    )
    rows, columns = np.nonzero(grown(grown(masks.mean(axis=0) > 0.6, -1), 1))
    pixels, size = np.column_stack([columns, rows]), np.array(view.clip.size)
    at_border = ((pixels == 0) | (pixels == size - 1)).any(axis=1)
    if not at_border.any():
        return None
    inward = (size / 2 - pixels[at_border].mean(axis=0)) / size
    axis = int(np.abs(inward).argmax())
    depth = pixels[:, axis] * np.sign(inward[axis])
    # What lies beyond their usual reach is behind them, such as the other arm.
    usual = np.flatnonzero(others.any(axis=1 + axis).mean(axis=0) > 0.5) * np.sign(inward[axis])
    if len(usual) and (within := depth <= usual.max() + _TIP_ERROR * size[1] / 2).any():
        pixels, depth = pixels[within], depth[within]
    tip, noise = pixels[depth > depth.max() - 4].mean(axis=0), _TIP_ERROR * size[1]
    rigid = view.rigid
    first = np.zeros(1, np.intp)
    hand = np.array(model.kinematics.hands)[[arm]]

    def term(values: Floats, derivatives: bool) -> Quadratic:
        posed = model.posed(rigid, values)
        point = moved(posed.links[0, hand[0]], model.kinematics.pinches[arm].pos)[None]
        errors = (posed.pixels(posed.in_camera(0, point))[0] - tip) / noise
        places, jacobian = posed.jacobian(first, hand, point)
        # A far start would be out of a robust loss's reach.
        return cauchy(errors / 5, 25 * len(views), places if derivatives else None, jacobian[0] / noise / 5)

    return term
