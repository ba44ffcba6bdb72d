"""A wrist camera's own fingers, shown from pictures of them at several openings in place of the model's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from foldline.datasets.episode import Label
from foldline.sim1.arrays import Floats
from foldline.sim1.render import Camera, Frame
from foldline.sim1.render.photos import Photo
from foldline.sim1.rigs import Rig
from foldline.stopwatch import timed

Sprite = NDArray[np.uint8]
"""[H, W, 4] colour and opacity."""

_STEPS = 8  # From one picture to the next
_NEAREST_CLOTH = 0.5  # Of the way to the fingertips. Cloth that is nearer hides them.


@dataclass(frozen=True, kw_only=True, eq=False)
class Fingers:
    """Pictures in a row, above a row of their masks, and the camera that took them."""

    photo: Photo
    openings: Sequence[float]
    """Ascending, from 0 (closed) to 1."""
    camera: Camera
    pose: Floats
    """[4, 4] in its mount's frame."""


def finger_sheet(sprites: Sequence[Sprite]) -> NDArray[np.uint8]:
    """The picture that `Fingers.photo` is."""
    row = np.hstack(sprites)
    return np.vstack([row[..., :3], np.repeat(row[..., 3:], 3, axis=2)])


def hand_links(rig: Rig, mount: str) -> frozenset[int]:
    """Those that move with a wrist camera, but for the gripper's opening."""
    model, arm = rig.model, rig.arms.index(mount.removesuffix("_wrist"))
    wrist = model.joint(rig.joints[rig.grippers[arm] - 1]).bodyid[0]
    links = {int(wrist)}
    for link in range(wrist + 1, model.nbody):
        links |= {link} if model.body_parentid[link] in links else set()
    return frozenset(links)


class HandView:
    """For one episode's camera, which may be a little way from where the pictures were taken."""

    def __init__(self, rig: Rig, mount: str, fingers: Fingers, camera: Camera, pose: Floats) -> None:
        arm, start = rig.arms.index(mount.removesuffix("_wrist")), rig.pose(rig.start)
        self.links = hand_links(rig, mount)
        self._joint, self._label = rig.grippers[arm], (Label.LEFT_ARM, Label.RIGHT_ARM)[arm]
        tip = np.append(rig.tip_positions(rig.start[None])[0, arm], 1)
        self._depth = max(-float(np.linalg.solve(start.camera_in_world[mount] @ fingers.pose, tip)[2]), 0.02)
        self._fingers, self._size = fingers, (camera.width, camera.height)
        # They are taken to be flat, at the depth of their tips.
        pixels = camera.straightened(np.stack(np.meshgrid(*map(np.arange, self._size)), axis=-1))
        rays = np.insert((pixels - camera.middle) / camera.focals * (1, -1), 2, -1, axis=-1)
        source = replace(fingers.camera, width=camera.width, height=camera.height)
        points = self._depth * rays @ pose[:3, :3].T + pose[:3, 3]
        self._places = source.project(fingers.pose, points)[..., :2].astype(np.float32)
        self._sprites: dict[int, tuple[Sprite, NDArray[np.float32]]] = {}

    @timed("render")
    def over(self, frame: Frame, state: NDArray[np.floating]) -> Frame:
        """`frame`, which lacks the hand, with the fingers at their opening in `state`."""
        openings = self._fingers.openings
        step = round(_STEPS * np.interp(state[self._joint], openings, np.arange(len(openings))))
        if step not in self._sprites:
            sprite = _between(self._fingers.photo, len(openings), self._size, step)
            seen = cv2.remap(sprite, self._places, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
            self._sprites[step] = (
                np.ascontiguousarray(seen[..., :3], np.uint8),
                seen[..., 3] / np.float32(255),
            )
        colours, opacity = self._sprites[step]
        mask = frame.mask
        opacity = opacity * ((mask != Label.OBJECT) | (frame.nearness < 1 / (_NEAREST_CLOTH * self._depth)))
        return Frame(
            rgb=np.asarray(cv2.blendLinear(colours, frame.rgb, opacity, 1 - opacity), np.uint8),
            nearness=np.where(opacity > 0.5, np.maximum(frame.nearness, 1 / self._depth), frame.nearness),
            nearest=np.where(opacity > 0.5, np.int32(self._label), mask),
            labels=np.arange(256, dtype=np.uint8),
        )


@lru_cache(maxsize=8)
def _sprites(photo: Photo, count: int, size: tuple[int, int]) -> list[Sprite]:
    colours, masks = np.array_split(photo.pixels(), 2)
    row = np.dstack([colours[: len(masks)], masks[..., 1]])
    sprites = [
        np.array(cv2.resize(s, size, interpolation=cv2.INTER_AREA), np.uint8)
        for s in np.array_split(row, count, 1)
    ]
    for sprite in sprites:  # Compression leaves ripples in a mask.
        sprite[..., 3] = np.clip(1.15 * sprite[..., 3] - 19, 0, 255)
    return sprites


@lru_cache(maxsize=256)
def _between(photo: Photo, count: int, size: tuple[int, int], step: int) -> Sprite:
    """Part of the way from one picture to the next. Each is moved there, so that no finger is seen twice."""
    sprites, (number, part) = _sprites(photo, count, size), divmod(step, _STEPS)
    if not part:
        return sprites[number]
    ends, share = sprites[number : number + 2], part / _STEPS
    depths = [_depth_inside(sprite[..., 3] > 127) for sprite in ends]
    outline = (1 - share) * depths[0] + share * depths[1]
    down, across = np.gradient(cv2.GaussianBlur(outline, (0, 0), 2))
    rows, columns = np.indices(outline.shape, np.float32)
    moved = []
    for sprite, depth in zip(ends, depths, strict=True):
        gap = cv2.GaussianBlur(outline - depth, (0, 0), 2)
        at = (columns + gap * across).astype(np.float32), (rows + gap * down).astype(np.float32)
        moved.append(cv2.remap(sprite, *at, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE))
    sprite = np.array(cv2.addWeighted(moved[0], 1 - share, moved[1], share, 0), np.uint8)
    sprite[..., 3] = 255 * np.clip(0.5 + cv2.GaussianBlur(outline, (0, 0), 1) / 1.5, 0, 1)
    return sprite


def _depth_inside(mask: NDArray[np.bool_]) -> NDArray[np.float32]:
    """Pixels from its outline, and negative outside."""
    inside, outside = (cv2.distanceTransform(m.astype(np.uint8), cv2.DIST_L2, 5) for m in (mask, ~mask))
    return np.asarray(np.clip(inside - outside, -max(mask.shape), max(mask.shape)), np.float32)
