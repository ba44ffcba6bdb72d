"""Telling the tracks of the arms' shadows from those of the arms."""

from dataclasses import replace

import cv2
import numpy as np

from foldline.real2sim.twin.clips import Clip
from foldline.real2sim.twin.pictures import grown, spaced, unshadowed

_FRAMES = 16
_GAINS = (0.45, 1.1)  # What a shadow's edge multiplies the background by
_SAME_HUE = 12  # Levels
_AROUND = 3  # Pixels


def without_shadows(clip: Clip) -> Clip:
    """A fixed camera's, without the tracks round which the picture is mostly the background, darkened."""
    some = np.array([clip.picture(frame) for frame in spaced(len(clip.rows), _FRAMES)])
    empty = cv2.blur(unshadowed(some, np.zeros(some.shape[:3], bool))[0], (3, 3)) + 1.0
    solid = np.zeros(clip.frames.shape, bool)
    for frame in np.unique(clip.frames):
        picture = cv2.blur(clip.picture(frame), (3, 3)) + 1.0
        gain = picture.sum(axis=2) / empty.sum(axis=2)
        other = np.abs(picture - gain[..., None] * empty).max(axis=2) > _SAME_HUE
        columns, rows = clip.pixels[at := clip.frames == frame].round().astype(int).T
        solid[at] = grown(other | (gain < _GAINS[0]) | (gain > _GAINS[1]), _AROUND)[rows, columns]
    kept = solid.mean(axis=1) > 0.5
    return replace(clip, frames=clip.frames[kept], pixels=clip.pixels[kept])
