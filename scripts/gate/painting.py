"""Things painted into a clip: objects and changed outlines, which spoil it, and details, which do not."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.random import Generator

from foldline.craft.gate.frames import Array
from foldline.datasets.episode import Label
from scripts.gate.takes import Take, Video

_LEAST_ADDED, _LEAST_RESHAPED = 0.06, 0.025  # The square root of the area that shows, over the width
_ARMS = (Label.LEFT_ARM, Label.RIGHT_ARM)


def _labels(take: Take) -> Array:
    assert take.render.mask is not None
    return take.render.mask


def _shows(changed: Array, least: float) -> bool:
    """In at least half of the frames."""
    return bool(np.median(changed.sum(axis=(1, 2))) >= (least * changed.shape[2]) ** 2)


def _distance(region: Array) -> Array:
    """From each pixel to the nearest of `region`."""
    return cv2.distanceTransform((~region).view(np.uint8), cv2.DIST_L2, 3)


def _noise(shape: tuple[int, ...], sigma: float, rng: Generator) -> Array:
    blobs = cv2.GaussianBlur(rng.standard_normal(shape, np.float32), (0, 0), sigma)
    return np.asarray(blobs / blobs.std())


def _farthest(region: Array, angle: float) -> tuple[int, int] | None:
    """The (x, y) of `region` that lies farthest in one direction."""
    y, x = np.nonzero(region)
    if not len(y):
        return None
    best = (x * np.cos(angle) + y * np.sin(angle)).argmax()
    return int(x[best]), int(y[best])


def added_objects(take: Take, rng: Generator) -> Iterator[tuple[str, Video]]:
    """Each kind that shows. Painted ones are 8 to 20% of the width across, and stay put in the picture."""
    if _shows(take.clutter_shown, _LEAST_ADDED):
        yield "added: rendered clutter", take.cluttered
    labels = _labels(take)
    height, width = labels.shape[1:]
    bare, cloth, behind_arms = labels <= Label.TABLE, labels == Label.OBJECT, ~np.isin(labels, _ARMS)
    for kind, ground in (("cup", bare), ("hand", bare), ("second cloth", bare), ("cup on the cloth", cloth)):
        radius = width * (rng.uniform(0.04, 0.06) if "cup" in kind else rng.uniform(0.07, 0.1))
        room = _distance(np.pad(ground.mean(axis=0) < 0.6, 1, constant_values=True))[1:-1, 1:-1]
        if not len(places := np.argwhere(room > radius)):
            continue
        y, x = (np.mgrid[:height, :width] - rng.choice(places)[:, None, None]) / radius
        angle, colour = rng.uniform(0, 2 * np.pi), rng.uniform(20, 235, 3)
        u, v = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
        if kind == "hand":
            fingers = (u > 0) & (u < 1.2) & (np.abs(v) < 0.5) & (np.cos(7 * np.pi * v) < 0.5)
            shape = (np.hypot(u, v) < 0.55) | fingers | ((u < 0) & (u > -1.3) & (np.abs(v) < 0.3))
            colour, shade = np.array([225, 170, 140]) * rng.uniform(0.45, 1.05), 1 - 0.6 * v**2
        elif kind == "second cloth":
            shape, shade = (np.abs(u) < 1) & (np.abs(v) < 0.7), 0.9 + 0.1 * np.sign(np.sin(12 * u))
            if cloth.any() and rng.random() < 0.5:
                colour = np.median(take.repainted[cloth], axis=0)
        else:
            shape, shade = np.hypot(u, v) < 1, np.where(np.hypot(u, v) < 0.75, 0.7 + 0.15 * u, 1)
        if _shows(shown := shape & behind_arms, _LEAST_ADDED):
            thing = (shade[..., None] * colour).clip(0, 255).astype(np.uint8)
            yield f"added: {kind}", np.where(shown[..., None], thing, take.repainted)


def changed_outlines(take: Take, rng: Generator) -> Iterator[tuple[str, Video]]:
    """Each kind that shows: a disc of 10 to 16% of the width, on the outline, taken away or filled in."""
    labels = _labels(take)
    y, x = np.mgrid[: labels.shape[1], : labels.shape[2]]
    for kind in ("corner cut off", "bite taken out", "flap added"):
        radius, angle = labels.shape[2] * rng.uniform(0.05, 0.08), rng.uniform(0, 2 * np.pi)
        video, changed = take.repainted.copy(), np.zeros(labels.shape, bool)
        for row, mask in enumerate(labels):
            thing = mask == Label.OBJECT
            rim = thing & (_distance(mask <= Label.TABLE) < 1.5)
            if not rim.any():
                continue
            if kind != "corner cut off":  # Keep to a line through the middle, which seldom meets a corner.
                aside = np.abs((x - x[rim].mean()) * np.sin(angle) - (y - y[rim].mean()) * np.cos(angle))
                rim &= aside < aside[rim].min() + 1
            across, down = _farthest(rim, angle) or (0, 0)
            disc = np.hypot(x - across, y - down) < radius
            if kind == "flap added":
                changed[row] = disc & (mask <= Label.TABLE)
                # The object's own pattern, mirrored. Where that misses the object, its usual colour.
                mirror = (2 * down - y).clip(0, len(y) - 1), (2 * across - x).clip(0, y.shape[1] - 1)
                usual = np.median(video[row][thing & disc], axis=0)
                fill = np.where((_distance(~thing) > 1.5)[mirror][..., None], video[row][mirror], usual)
            else:
                changed[row], fill = disc & thing, take.no_object[row]
            # Pixels on the old outline are a blend of its two sides, and would leave a line.
            painted = disc & (_distance(changed[row]) < 1.5) & (mask <= Label.OBJECT)
            video[row][painted] = fill[painted]
        if _shows(changed, _LEAST_RESHAPED):
            yield f"outline: {kind}", video


def _lit(video: Video, light: Array) -> Video:
    return np.asarray((video * light[..., None].astype(np.float32)).clip(0, 255), np.uint8)


def soft_shadows(take: Take, rng: Generator) -> Video:
    """The arms and object cast a second shadow, and something out of view a third. They take 25 to 50%."""
    labels = _labels(take)
    width, casts = labels.shape[2], labels >= Label.OBJECT
    y, x = np.mgrid[: labels.shape[1], :width] - rng.uniform(0, labels.shape[1:])[:, None, None]
    moved = np.roll(casts, np.round(width * rng.uniform(-0.1, 0.1, 2)).astype(int).tolist(), axis=(1, 2))
    shade = (moved & ~casts) | (np.hypot(x, 1.5 * y) < width * rng.uniform(0.08, 0.2))
    sigma = width * rng.uniform(0.006, 0.02)
    soft = np.stack([cv2.GaussianBlur(frame.astype(np.float32), (0, 0), sigma) for frame in shade])
    return _lit(take.repainted, 1 - rng.uniform(0.25, 0.5) * soft)


def textured(take: Take, rng: Generator) -> Video:
    """Grain, mottling and uneven light, and then sharpened."""
    shape = take.repainted.shape[1:3]
    # Grain that stayed put in a moving camera's picture would be a fault. Another look has its own.
    scales = [(0.1, 0.1)] + [(0.004, 0.04), (0.015, 0.04)] * (take.view == "overhead")
    video = _lit(
        take.repainted, 1 + np.sum([k * _noise(shape, s * shape[1], rng) for s, k in scales], axis=0)
    )
    return np.stack(
        [cv2.addWeighted(f, 2, cv2.GaussianBlur(f, (0, 0), shape[1] / 160), -1, 0) for f in video]
    )


def cabled(take: Take, rng: Generator) -> Video:
    """Each arm gets a mount of 6% of the width, and a cable of 1 to 2% that strays up to 7% from it."""
    labels, video = _labels(take), take.repainted.copy()
    height, width = labels.shape[1:]
    for label in _ARMS:
        cable, mount = rng.integers(0, 256, (2, 3)) // rng.choice([1, 6])
        angle, half, side = rng.uniform(0, 2 * np.pi), width * rng.uniform(0.005, 0.01), round(0.03 * width)
        slack = width * (0.03 + 0.02 * _noise((height, width), 0.06 * width, rng)).clip(-0.02, 0.07)
        for frame, mask in zip(video, labels, strict=True):
            if (arm := mask == label).any():
                frame[(np.abs(_distance(arm) - slack) < half) & ~arm] = cable
                x, y = _farthest(arm, angle) or (0, 0)
                frame[max(y - side, 0) : y + side, max(x - side, 0) : x + side] = mount
    return video
