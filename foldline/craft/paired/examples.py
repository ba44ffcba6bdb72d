"""What the network is told about a frame, and training examples from pairs of a render and a real frame."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from foldline.craft.backend import RealPair
from foldline.craft.clip import Clip
from foldline.craft.paired.network import STRIDE
from foldline.craft.registration import registered
from foldline.craft.small.control import canny_edges
from foldline.datasets.episode import Label
from foldline.datasets.video.skin import is_skin

Bytes = NDArray[np.uint8]

WINDOW = 256
"""Pixels: the longest side that is kept of a pair."""

_MOVING = np.isin(np.arange(256), (Label.LEFT_ARM, Label.RIGHT_ARM, Label.OBJECT)).astype(np.uint8)
_MASKS = 255 * np.column_stack(
    [_MOVING * (np.arange(256) != Label.OBJECT), np.arange(256) == Label.OBJECT]
).astype(np.uint8)
_REACH = 0.045  # Of a fixed camera's width: how far from the arms and the object it may paint
_LEAST_TRUST = 0.8
_RECOLOURED = 0.25  # Of the patches
_OTHER_SHADE, _OTHER_HUE = 25, 60  # Levels
GEOMETRY = slice(6, 9)
"""The conditions that come from depth and masks."""


def conditions(clip: Clip, row: int) -> tuple[Bytes, NDArray[np.float32]]:
    """[H, W, CONDITIONS] as bytes, and the frame's glimpse."""
    rgb, (height, width) = np.ascontiguousarray(clip.rgb[row]), clip.rgb.shape[1:3]
    before, grey, after = (
        cv2.cvtColor(
            np.ascontiguousarray(clip.rgb[np.clip(row + step, 0, len(clip.rgb) - 1)]), cv2.COLOR_RGB2GRAY
        )
        for step in (-1, 0, 1)
    )
    found = np.zeros((height, width, 11), np.uint8)
    found[..., :3], found[..., 5] = rgb, canny_edges(rgb)
    found[..., 3], found[..., 4] = (cv2.addWeighted(other, 0.5, grey, -0.5, 128) for other in (before, after))
    if clip.depth is not None and clip.mask is not None:
        found[..., 6] = np.where(
            clip.depth[row] > 0, 255 * 0.2 / (0.2 + np.nan_to_num(clip.depth[row]).clip(0)), 0
        )
        found[..., 7:9] = _MASKS[clip.mask[row]]
    found[..., 9], found[..., 10] = np.linspace(0, 255, width), np.linspace(0, 255, height)[:, None]
    return found, np.asarray(
        cv2.resize(grey, (4, 3), interpolation=cv2.INTER_AREA).ravel() / 64 - 2, np.float32
    )


def paintable(clip: Clip, row: int, fixed: bool) -> Bytes:
    """[H, W] from 0 to 255. A fixed camera's background is a photo already, and is left as it is."""
    if not fixed or clip.mask is None:
        return np.full(clip.rgb.shape[1:3], 255, np.uint8)
    away = cv2.distanceTransform(1 - _MOVING[clip.mask[row]], cv2.DIST_L2, 3) / (_REACH * clip.rgb.shape[2])
    return np.asarray(255 * np.clip(3 * (1 - away), 0, 1), np.uint8)


def people(real: Bytes, render: Bytes) -> NDArray[np.bool_]:
    """[H, W] in and round whatever has the colour of skin in the real frame alone."""
    pixel = max(round(max(real.shape) / 320), 1)

    def square(pixels: int) -> Bytes:
        return np.ones((2 * pixels * pixel + 1,) * 2, np.uint8)

    drawn = cv2.morphologyEx(is_skin(render).view(np.uint8), cv2.MORPH_OPEN, square(1))
    skin = is_skin(real) & (cv2.dilate(drawn, square(6)) == 0)
    skin &= cv2.absdiff(real, render).max(axis=2) > _OTHER_SHADE  # Or it is wood that is drawn a little off.
    return np.asarray(cv2.dilate(cv2.erode(skin.view(np.uint8), square(2)), square(8))) > 0


@dataclass(frozen=True, kw_only=True, eq=False)
class Example:
    """A window of one pair."""

    camera: str
    episode: str
    layers: Bytes
    """[h, w, CONDITIONS + 8]: then the real frame, the same in line with the render, how surely, and
    `paintable`."""
    glimpse: NDArray[np.float32]


def gather(pairs: Iterable[RealPair], rng: np.random.Generator) -> tuple[list[Example], dict[str, bool]]:
    """Also, by camera, whether it is fixed. A pair with nothing to paint is left out."""
    examples, fixed = [], {}
    for pair in pairs:
        (own, glimpse), allowed = conditions(pair.render, 1), paintable(pair.render, 1, pair.fixed)
        sides = np.minimum(np.array(allowed.shape) // STRIDE * STRIDE, WINDOW)
        if not allowed.any() or sides.min() < 4 * STRIDE:
            continue
        aligned, trust = registered(pair.real, pair.render.rgb[1])
        # The arms are where they are drawn, so what differs there is what the render lacks.
        rigid = (cv2.dilate(own[..., 8], np.ones((9, 9), np.uint8)) == 0) if pair.fixed else own[..., 7] > 0
        trust = np.maximum(trust, _LEAST_TRUST * rigid) * ~people(aligned, pair.render.rgb[1])
        layers = np.dstack([own, pair.real, aligned, (255 * trust).astype(np.uint8), allowed])
        top, left = _corner(allowed[::4, ::4], allowed.shape, sides, rng)
        window = layers[top : top + sides[0], left : left + sides[1]].copy()
        examples.append(Example(camera=pair.camera, episode=pair.episode, layers=window, glimpse=glimpse))
        fixed[pair.camera] = pair.fixed
    for camera in fixed:
        doubt_other_hues([one.layers for one in examples if one.camera == camera])
    return examples, fixed


def doubt_other_hues(windows: Sequence[Bytes]) -> None:
    """Take the trust off pixels of the arms whose hue changes unlike the rest's.

    Something is in front there.
    """

    def changes(pixels: Bytes) -> NDArray[np.float32]:
        return np.diff(pixels[:, 14:17].astype(np.float32) - pixels[:, :3], axis=1)

    every = np.concatenate(
        [few[(few[..., 7] > 0) & (few[..., 17] > 0)] for few in (w[::3, ::3] for w in windows)]
    )
    if not len(every):
        return
    # A dark part has no hue to change, so any share of the bright parts' change is usual.
    usual = np.median(
        changes(every[every[:, 14:17].max(axis=1) >= np.median(every[:, 14:17].max(axis=1))]), axis=0
    )
    for layers in windows:
        own = changes(layers[on_arms := layers[..., 7] > 0])
        along = (own @ usual / (usual @ usual + 1)).clip(0, 1.3)
        off = np.abs(own - np.outer(along, usual)).max(axis=1) / _OTHER_HUE
        layers[on_arms, 17] = layers[on_arms, 17] / (1 + off**6)


def _corner(
    wanted: Bytes, shape: tuple[int, ...], sides: NDArray[np.integer], rng: np.random.Generator
) -> NDArray[np.intp]:
    """Of a window round one of the greatest of `wanted`, which has every fourth pixel of a picture."""
    places = np.argwhere(wanted == wanted.max())
    middle = 4 * places[rng.integers(len(places))] + rng.integers(-sides // 4, sides // 4)
    return np.asarray(np.clip(middle - sides // 2, 0, shape[:2] - sides))


@dataclass(frozen=True, kw_only=True, eq=False)
class Batch:
    """B patches. Colours are from -1 to 1."""

    conditions: Tensor
    glimpse: Tensor
    camera: Tensor
    real: Tensor
    aligned: Tensor
    trust: Tensor
    paintable: Tensor

    @classmethod
    def of(
        cls,
        examples: Sequence[Example],
        layers: Sequence[Bytes],
        cameras: Sequence[str],
        device: torch.device,
    ) -> "Batch":
        """From equally large parts of their layers."""
        own, real, aligned, trust, allowed = as_tensor(np.array(layers), device).split(
            [11, 3, 3, 1, 1], dim=1
        )
        render, allowed = own[:, :3], (allowed + 1) / 2
        return cls(
            conditions=own,
            glimpse=torch.from_numpy(np.array([one.glimpse for one in examples])).to(device),
            camera=torch.tensor([cameras.index(one.camera) for one in examples], device=device),
            real=torch.lerp(render, real, allowed),
            aligned=torch.lerp(render, aligned, allowed),
            trust=(trust + 1) / 2,
            paintable=allowed,
        )


def as_tensor(layers: Bytes, device: torch.device) -> Tensor:
    """[B, C, H, W] from -1 to 1, from [B, H, W, C] bytes."""
    return torch.from_numpy(layers).to(device).permute(0, 3, 1, 2) / 127.5 - 1


def _recolour_object(layers: Bytes, rng: np.random.Generator) -> None:
    """Alike in both frames, or any cloth would be given the colour of the recorded one."""
    if (on_it := layers[..., 8] > 0).any():
        mixing, level = np.eye(3)[rng.permutation(3)] * rng.uniform(0.6, 1.4, 3), rng.uniform(20, 210, 3)
        middle = layers[on_it, :3].mean(axis=0)
        for colours in (layers[..., :3], layers[..., 14:17]):
            colours[on_it] = ((colours[on_it] - middle) @ mixing + level).clip(0, 255)


def draw_batch(
    examples: Sequence[Example],
    cameras: Sequence[str],
    size: int,
    side: int,
    rng: np.random.Generator,
    device: torch.device,
) -> Batch:
    """`size` patches at random.

    A few lose their geometry, as the video of a dataset with no side files has.
    """
    chosen = [examples[index] for index in rng.integers(len(examples), size=size)]
    sides, patches = np.full(2, min(side, *(min(one.layers.shape[:2]) for one in chosen))), []
    for one in chosen:
        moving = one.layers[::4, ::4, 7 + rng.integers(2)]  # The arms or the object
        top, left = _corner(
            moving if rng.random() < 0.6 and moving.any() else one.layers[::4, ::4, -1],
            one.layers.shape,
            sides,
            rng,
        )
        patches.append(one.layers[top : top + sides[0], left : left + sides[1]].copy())
        if rng.random() < _RECOLOURED:
            _recolour_object(patches[-1], rng)
        patches[-1][..., GEOMETRY] *= rng.random() > 0.05
    return Batch.of(chosen, patches, cameras, device)
