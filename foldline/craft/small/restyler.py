"""Giving rendered video the look of the reference, frame for frame."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from foldline.craft.clip import Clip
from foldline.craft.compute import limited_threads, torch_device
from foldline.craft.small.checkpoint import Example, Model, load_model
from foldline.craft.small.control import colour_sample, control_frame, guide_tone
from foldline.craft.small.network import clip_noise, standardise
from foldline.craft.small.sampling import View, sample
from foldline.errors import BadInput, unknown_name

_LEAST_SHARE = 0.7
_GRAIN = 3.0  # Grey levels. Fainter detail is not an outline, and the model may drop it.


_PAINTING = 2  # The stream of a seed that the noise is drawn from


def keep_outlines(restyled: NDArray[np.float32], render: NDArray[np.float32]) -> NDArray[np.float32]:
    """`restyled`, with the render's local contrast put back wherever too little of it is left.

    Both are [H, W, 3] in grey levels. Anywhere else, the frame is returned as it came.
    """
    wanted, kept = render - _blurred(render), restyled - _blurred(restyled)
    share = (_energy(kept) + _GRAIN**2) / (_energy(wanted) + _GRAIN**2)
    return restyled + np.sqrt(np.maximum(_LEAST_SHARE**2 - share, 0))[..., None] * wanted


def _blurred(picture: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(cv2.blur(picture, (7, 7)), np.float32)


def _energy(detail: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.maximum(_blurred(np.square(detail) @ np.ones(3, np.float32)), 0)


class Restyler:
    """A trained `small` model."""

    def __init__(self, model: Model, device: str = "cpu") -> None:
        self._card, self._device = model.card, torch_device(device)
        self._network = model.network.to(self._device).eval()

    @classmethod
    def load(cls, folder: Path, device: str = "cpu") -> Self:
        """Read a folder that `train` wrote."""
        return cls(load_model(Path(folder)), device)

    @property
    def cameras(self) -> tuple[str, ...]:
        """The keys that `restyle` takes."""
        return tuple(self._card.cameras)

    def restyle(
        self,
        frames: NDArray[np.uint8],
        camera: str,
        *,
        seed: int,
        threads: int = 1,
        sampling_steps: int | None = None,
    ) -> NDArray[np.uint8]:
        """`restyle_views` for one video."""
        clips = {camera: Clip(rgb=frames)}
        return self.restyle_views(clips, seed=seed, threads=threads, sampling_steps=sampling_steps)[camera]

    def restyle_views(
        self,
        clips: Mapping[str, Clip],
        *,
        seed: int,
        threads: int = 1,
        sampling_steps: int | None = None,
    ) -> dict[str, NDArray[np.uint8]]:
        """[T, H, W, 3] RGB for each camera's view of a rollout. Frame n out belongs to frame n in.

        The seed picks the reference episode to take after, and the noise. A surface gets the same colour in
        every view. `sampling_steps` overrides the number that the model was trained with.
        """
        steps = self._card.settings.sampling_steps if sampling_steps is None else sampling_steps
        if steps < 1:
            raise ValueError(f"sampling_steps must be at least 1, but is {steps}")
        if not clips:
            return {}
        chosen = self._choose(clips, seed)
        with limited_threads(threads), torch.inference_mode():
            videos = self._paint(
                [clips[key].rgb for key in chosen],
                list(chosen.values()),
                steps,
                np.random.default_rng([seed, _PAINTING]),
            )
        return {key: videos[list(chosen).index(key)] for key in clips}

    def _choose(self, clips: Mapping[str, Clip], seed: int) -> dict[str, tuple[str, Example]]:
        """For each view, a camera and one of its videos, from one episode where that can be."""
        known, rng, chosen = self._card.cameras, np.random.default_rng(seed), dict[str, tuple[str, Example]]()
        if strangers := [key for key in clips if key not in known]:
            raise BadInput(f"the restyling model has an {unknown_name('camera', strangers[0], known)}")
        for key in filter(clips.__contains__, known):
            # A camera that had no usable video takes after the others.
            offered = [(source, one) for source in ([key] if known[key] else known) for one in known[source]]
            episodes = {example.video for _, example in chosen.values()}
            offered = [pair for pair in offered if pair[1].video in episodes] or offered
            chosen[key] = offered[rng.integers(len(offered))]
        return chosen

    def _paint(
        self,
        renders: Sequence[NDArray[np.uint8]],
        chosen: Sequence[tuple[str, Example]],
        steps: int,
        rng: np.random.Generator,
    ) -> list[NDArray[np.uint8]]:
        """The views share their tones as well as their palette, or a cloth would differ between them."""
        resolution = self._card.settings.resolution
        controls = [np.stack([control_frame(frame, resolution) for frame in each]) for each in renders]
        wanted = np.array([example.tone for _, example in chosen], np.float32).mean(axis=0)
        own = self._tensor(guide_tone(np.concatenate([colour_sample(each) for each in controls]), wanted))
        new, views = self._tensor(wanted), []
        for control, (camera, _) in zip(controls, chosen, strict=True):
            pixels = self._tensor(control) / 255
            guide = standardise(pixels[:, :3], own)
            views.append(View(guide=guide, edges=pixels[:, 3:], camera=self.cameras.index(camera), tone=new))
        noise = clip_noise(1, resolution, torch.Generator().manual_seed(int(rng.integers(2**63))))[0]
        # Exposure and white balance drift a little, so seeds differ even if the reference has one look.
        gain = self._tensor(255 * (1 + rng.normal(0, 0.025) + rng.normal(0, 0.012, (3, 1, 1))))
        corrections, palette = sample(self._network, views, noise.to(self._device), steps)
        videos = [np.empty(render.shape, np.uint8) for render in renders]
        for video, render, fixes in zip(videos, renders, corrections, strict=True):
            for row, fix in enumerate(fixes):
                guide = standardise(self._tensor(render[row].transpose(2, 0, 1)) / 255, own)
                clean = palette.steady(guide, fix.apply(guide[None])[0])
                rgb = (clean * new[3] + new[:3, None, None]) * gain
                painted = rgb.clamp(0, 255).permute(1, 2, 0).contiguous().cpu().numpy()
                video[row] = keep_outlines(painted, render[row].astype(np.float32)).round().clip(0, 255)
        return videos

    def _tensor(self, array: NDArray[np.generic]) -> Tensor:
        return torch.from_numpy(array.astype(np.float32, order="C")).to(self._device)
