"""Masks of a few real frames that no fit has produced: SAM 2.1's, from model-labelled point prompts.

The points were chosen by a language model that looked at the frames. It takes about 6 CPU-s a frame, so the
masks are kept in the user's cache folder.
"""

import functools
import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from foldline.storage.atomic import new_file

MODEL = "facebook/sam2.1-hiera-tiny"
_SIDE = 1024  # Pixels, of the model's input
_MEAN, _SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

Points = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class KeyFrame:
    """One frame, with (column, row) points on the thing and off it."""

    episode: int
    camera: str
    row: int
    on: Points
    off: Points = ()


def _arm(episode: int, row: int, on: Points, off: Points) -> KeyFrame:
    return KeyFrame(episode, "secondary_0", row, on, off)


KEY_FRAMES = {
    "franka_towel_fold": (
        KeyFrame(0, "exterior_1", 145, ((188, 118), (205, 128)), ((172, 100),)),
        KeyFrame(0, "exterior_2", 145, ((160, 128), (178, 128))),
        KeyFrame(1, "exterior_1", 131, ((208, 110), (232, 122)), ((175, 98), (255, 80))),
        KeyFrame(1, "exterior_2", 131, ((178, 132), (185, 170), (220, 178)), ((270, 170),)),
    ),
    "franka_towel_drag": (
        KeyFrame(0, "exterior_1", 40, ((275, 145), (300, 158)), ((255, 120),)),
        KeyFrame(0, "exterior_2", 40, ((150, 140), (187, 150)), ((173, 122),)),
    ),
    # The episodes that the default split holds out, each at 30, 50 or 70% of its length.
    "so100_fixed_camera": (
        _arm(
            0,
            98,
            ((244, 130), (205, 120), (163, 130), (163, 160), (255, 165), (236, 100)),
            ((172, 86), (163, 97), (183, 96)),
        ),
        _arm(2, 116, ((248, 130), (205, 130), (168, 145), (152, 170), (255, 165), (243, 100)), ((165, 108),)),
        _arm(3, 175, ((258, 125), (225, 90), (185, 75), (162, 80), (255, 165), (265, 95)), ((162, 110),)),
        _arm(4, 77, ((254, 95), (218, 85), (196, 96), (255, 145), (255, 170), (251, 66)), ((160, 110),)),
        _arm(5, 118, ((138, 110), (122, 165), (180, 92), (162, 102), (112, 195), (132, 195)), ((112, 88),)),
        _arm(7, 184, ((103, 102), (103, 145), (102, 60), (115, 170), (110, 195), (104, 130)), ((60, 100),)),
        _arm(10, 61, ((137, 112), (122, 165), (185, 110), (158, 108), (112, 195), (132, 195)), ((110, 88),)),
        _arm(11, 104, ((128, 105), (120, 165), (160, 62), (146, 80), (112, 195), (132, 195)), ((105, 88),)),
    ),
}


def mask_of(picture: NDArray[np.uint8], key_frame: KeyFrame) -> NDArray[np.bool_]:
    """[H, W] what the points are on."""
    digest = hashlib.sha256(picture.tobytes() + repr((MODEL, key_frame)).encode()).hexdigest()[:20]
    path = Path(
        os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "foldline", "masks", f"{digest}.png"
    )
    if not path.is_file():
        path.parent.mkdir(parents=True, exist_ok=True)
        with new_file(path) as scratch:
            scratch.write_bytes(cv2.imencode(".png", 255 * _segment(picture, key_frame))[1].tobytes())
    return np.asarray(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)) > 0


@functools.cache
def _model() -> Any:
    from transformers import Sam2Model

    return Sam2Model.from_pretrained(MODEL).eval()


def _segment(picture: NDArray[np.uint8], key_frame: KeyFrame) -> NDArray[np.uint8]:
    """The model's own image processor would need torchvision."""
    import torch

    size = picture.shape[1::-1]
    pixels = (cv2.resize(picture, (_SIDE, _SIDE), interpolation=cv2.INTER_CUBIC) / 255 - _MEAN) / _SPREAD
    points = np.array([*key_frame.on, *key_frame.off]) * _SIDE / np.array(size)
    with torch.no_grad():
        found = _model()(
            pixel_values=torch.tensor(pixels.transpose(2, 0, 1)[None], dtype=torch.float32),
            input_points=torch.tensor(points[None, None], dtype=torch.float32),
            input_labels=torch.tensor([[[1] * len(key_frame.on) + [0] * len(key_frame.off)]]),
            multimask_output=False,
        )
    return (cv2.resize(found.pred_masks[0, 0, 0].numpy(), size) > 0).astype(np.uint8)
