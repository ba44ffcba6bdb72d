"""Frames as DINOv2 sees them: a few descriptors of an episode, and the distance between two sets."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from foldline.alignment.descriptors.frames import FrameSample
from foldline.alignment.descriptors.table import Descriptor
from foldline.datasets import is_hub_id
from foldline.errors import BadInput, how_to_install

DINOV2 = "facebook/dinov2-small"

_SIDE, _BATCH = 224, 8
_DIRECTIONS, _GLIMPSE_SIDE = 8, 112
"""Descriptors for each camera, and the pixels that they are taken at: a quarter of the usual work."""
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's, which it was trained with


class Embedder:
    """A DINOv2 model, from a Hub id or a folder. Only safetensors weights are read."""

    def __init__(self, model: str | Path = DINOV2) -> None:
        if not Path(model).is_dir() and not is_hub_id(model):
            raise BadInput(f"{model}: there is no such folder. Give a Hub id, or a folder that holds DINOv2.")
        try:
            from safetensors import SafetensorError
            from transformers import Dinov2Model
        except ImportError as error:
            raise BadInput(
                "Image embeddings need transformers, which is not installed. " + how_to_install("pretrained")
            ) from error
        try:
            network, loading = Dinov2Model.from_pretrained(
                str(model), use_safetensors=True, output_loading_info=True
            )
        except (OSError, RuntimeError, SafetensorError, ValueError) as error:
            cause = str(error).splitlines()[0]
            raise BadInput(
                f"{model}: DINOv2 cannot be loaded ({cause}). Give a Hub id or a folder that holds it."
            ) from error
        if loading["missing_keys"]:  # They would be left random, and differ from one run to the next.
            raise BadInput(
                f"{model}: these are not the weights of a DINOv2 model. Give one such as {DINOV2}."
            )
        self._network = network.requires_grad_(False)

    def embed(self, frames: Iterable[NDArray[np.uint8]], side: int = _SIDE) -> NDArray[np.float64]:
        """[N, D] the class token of each [H, W, 3] RGB frame, which is resized whole and not cropped."""
        from transformers import BatchFeature

        pictures = (_prepared(frame, side) for frame in frames)
        found = [np.zeros((0, self._network.config.hidden_size))]
        while batch := list(islice(pictures, _BATCH)):
            inputs = BatchFeature({"pixel_values": np.stack(batch)}, tensor_type="pt")
            found.append(self._network(**inputs).pooler_output.numpy())
        return np.concatenate(found)

    def describe(self, frame_sample: FrameSample) -> dict[Descriptor, float]:
        """The mean embedding of three frames, along fixed random directions.

        Nothing is fitted, so an episode's values depend on no other and permutation tests stay exact.
        """
        if not frame_sample.stills:
            return {}
        tokens = self.embed(frame_sample.stills[::2], _GLIMPSE_SIDE)
        mean = (tokens / np.linalg.norm(tokens, axis=1, keepdims=True)).mean(axis=0)
        # Unlike a Generator's, this stream is promised never to change, and saved tables depend on it.
        directions = np.random.RandomState(0).standard_normal((_DIRECTIONS, len(mean)))
        return {
            Descriptor(name=f"{frame_sample.camera}_embedding_{number}", family="embeddings"): round(value, 3)
            for number, value in enumerate((directions @ mean).tolist(), 1)
        }

    def signature(self) -> bytes:
        """What it makes of one fixed picture. That tells models apart, whatever they are called."""
        picture = np.random.RandomState(0).randint(0, 256, (_GLIMPSE_SIDE, _GLIMPSE_SIDE, 3), np.uint8)
        return self.embed([picture], _GLIMPSE_SIDE).astype(np.float16).tobytes()


def _prepared(frame: NDArray[np.uint8], side: int) -> NDArray[np.float32]:
    import cv2  # Scoring tables does not need it.

    method = cv2.INTER_AREA if min(frame.shape[:2]) >= side else cv2.INTER_CUBIC
    square = cv2.resize(frame, (side, side), interpolation=method)
    return np.ascontiguousarray(((square / 255 - _MEAN) / _DEVIATION).transpose(2, 0, 1), np.float32)


def kernel_distance(first: NDArray[np.float64], second: NDArray[np.float64]) -> float:
    """The unbiased squared MMD of two [N, D] samples under the cubic kernel of KID. It can be below zero."""
    if min(len(first), len(second)) < 2:
        raise ValueError(f"each sample needs two rows or more, but they have {len(first)} and {len(second)}")
    within = sum(_kernel(rows, rows)[~np.eye(len(rows), dtype=bool)].mean() for rows in (first, second))
    return float(within - 2 * _kernel(first, second).mean())


def _kernel(first: NDArray[np.float64], second: NDArray[np.float64]) -> NDArray[np.float64]:
    return (first @ second.T / first.shape[1] + 1) ** 3
