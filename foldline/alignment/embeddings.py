"""Frames as DINOv2 sees them, and the kernel distance between two sets of them."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from foldline.errors import BadInput

DINOV2 = "facebook/dinov2-small"

_SIDE, _BATCH = 224, 8
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's, which it was trained with


class Embedder:
    """A DINOv2 model, from a Hub id or a folder. Only safetensors weights are read."""

    def __init__(self, model: str | Path = DINOV2) -> None:
        try:
            from transformers import Dinov2Model
        except ImportError as error:
            raise BadInput(
                "Image embeddings need transformers, which is not installed. "
                'In a clone of Foldline, run: pip install ".[pretrained]"'
            ) from error
        try:
            network = Dinov2Model.from_pretrained(str(model), use_safetensors=True)
        except (OSError, ValueError) as error:
            cause = str(error).splitlines()[0]
            raise BadInput(
                f"{model}: DINOv2 cannot be loaded ({cause}). Give a Hub id or a folder that holds it."
            ) from error
        self._network = network.requires_grad_(False)

    def embed(self, frames: Iterable[NDArray[np.uint8]]) -> NDArray[np.float64]:
        """[N, D] the class token of each [H, W, 3] RGB frame, which is resized whole and not cropped."""
        from transformers import BatchFeature

        pictures, found = map(_prepared, frames), [np.zeros((0, self._network.config.hidden_size))]
        while batch := list(islice(pictures, _BATCH)):
            inputs = BatchFeature({"pixel_values": np.stack(batch)}, tensor_type="pt")
            found.append(self._network(**inputs).pooler_output.numpy())
        return np.concatenate(found)


def _prepared(frame: NDArray[np.uint8]) -> NDArray[np.float32]:
    import cv2  # Scoring tables does not need it.

    method = cv2.INTER_AREA if min(frame.shape[:2]) >= _SIDE else cv2.INTER_CUBIC
    square = cv2.resize(frame, (_SIDE, _SIDE), interpolation=method)
    return np.ascontiguousarray(((square / 255 - _MEAN) / _DEVIATION).transpose(2, 0, 1), np.float32)


def kernel_distance(first: NDArray[np.float64], second: NDArray[np.float64]) -> float:
    """The unbiased squared MMD of two [N, D] samples under the cubic kernel of KID. It can be below zero."""
    if min(len(first), len(second)) < 2:
        raise ValueError(f"each sample needs two rows or more, but they have {len(first)} and {len(second)}")
    within = sum(_kernel(rows, rows)[~np.eye(len(rows), dtype=bool)].mean() for rows in (first, second))
    return float(within - 2 * _kernel(first, second).mean())


def _kernel(first: NDArray[np.float64], second: NDArray[np.float64]) -> NDArray[np.float64]:
    return (first @ second.T / first.shape[1] + 1) ** 3
