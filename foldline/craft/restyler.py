"""Giving rendered video the look of the reference, frame for frame."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from foldline.craft.checkpoint import ModelCard, load_model
from foldline.craft.clip import Clip
from foldline.craft.compute import best_device, limited_threads
from foldline.craft.control import colour_sample, control_frame, guide_tone
from foldline.craft.network import (
    REACH,
    Condition,
    Correction,
    Denoiser,
    clip_noise,
    flow_schedule,
    standardise,
)
from foldline.craft.outlines import keep_outlines
from foldline.craft.palette import Palette
from foldline.errors import BadInput, unknown_name

CHUNK_FRAMES = 28
"""Frames that the network takes at once, besides their neighbours. It bounds the network's memory."""


@dataclass(frozen=True, kw_only=True, eq=False)
class _Job:
    """One video to restyle, and the look it is to take."""

    guide: Tensor
    """[T, 3, R, R] standardised by `own_tone`."""
    edges: Tensor
    """[T, 1, R, R] from 0 to 1."""
    own_tone: Tensor
    new_tone: Tensor
    camera: int


class Restyler:
    """A trained `small` model."""

    def __init__(self, card: ModelCard, network: Denoiser) -> None:
        self._card, self._device = card, best_device()
        self._network = network.to(self._device).eval()

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read a folder that `train` wrote."""
        return cls(*load_model(Path(folder)))

    @property
    def cameras(self) -> tuple[str, ...]:
        """The keys that `restyle` takes."""
        return tuple(self._card.tones)

    def restyle_views(
        self, clips: Mapping[str, Clip], *, seed: int, threads: int = 1
    ) -> dict[str, NDArray[np.uint8]]:
        """Several cameras' views of one rollout, by camera, each [T, H, W, 3] RGB."""
        return {key: self.restyle(clip.rgb, key, seed=seed, threads=threads) for key, clip in clips.items()}

    def restyle(
        self,
        frames: NDArray[np.uint8],
        camera: str,
        *,
        seed: int,
        threads: int = 1,
        sampling_steps: int | None = None,
    ) -> NDArray[np.uint8]:
        """[T, H, W, 3] RGB, as `camera` might have recorded `frames`. Frame n out belongs to frame n in.

        The seed picks the reference video to take after, and the noise. `sampling_steps` overrides the number
        in the settings that the model was trained with.
        """
        if camera not in self.cameras:
            raise BadInput(f"the restyling model has an {unknown_name('camera', camera, self.cameras)}")
        if frames.dtype != np.uint8 or frames.ndim != 4 or frames.shape[3] != 3 or frames.size == 0:
            raise ValueError(
                f"frames must be uint8 [T, H, W, 3], but are {frames.dtype} {list(frames.shape)}"
            )
        rng, settings = np.random.default_rng(seed), self._card.settings
        steps = settings.sampling_steps if sampling_steps is None else sampling_steps
        if steps < 1:
            raise ValueError(f"sampling_steps must be at least 1, but is {steps}")
        restyled = np.empty(frames.shape, np.uint8)
        with limited_threads(threads), torch.inference_mode():
            job = self._job(frames, camera, rng)
            generator = torch.Generator().manual_seed(int(rng.integers(2**63)))
            noise = clip_noise(1, settings.resolution, generator).to(self._device)
            # Exposure and white balance drift a little, so seeds differ even if the reference has one look.
            drift = 255 * (1 + rng.normal(0, 0.025) + rng.normal(0, 0.012, (3, 1, 1)))
            gain = torch.from_numpy(drift).float().to(self._device)
            corrections, palette = self._sample(job, noise, steps)
            for index, correction in enumerate(corrections):
                full = torch.from_numpy(frames[index].transpose(2, 0, 1).astype(np.float32, order="C") / 255)
                guide = standardise(full.to(self._device), job.own_tone)
                clean = palette.steady(guide, correction.apply(guide[None])[0])
                rgb = (clean * job.new_tone[3] + job.new_tone[:3, None, None]) * gain
                painted = rgb.clamp(0, 255).permute(1, 2, 0).contiguous().cpu().numpy()
                restyled[index] = (
                    keep_outlines(painted, frames[index].astype(np.float32)).round().clip(0, 255)
                )
        return restyled

    def _job(self, frames: NDArray[np.uint8], camera: str, rng: np.random.Generator) -> _Job:
        controls = np.stack([control_frame(frame, self._card.settings.resolution) for frame in frames])
        # A camera that had no usable video takes after the others.
        sources = [camera] if self._card.tones[camera] else self.cameras
        looks = [(key, look) for key in sources for look in self._card.tones[key]]
        source, new_tone = looks[int(rng.random() * len(looks))]
        own_tone = guide_tone(colour_sample(controls), np.array(new_tone, np.float32))
        pixels, own = (
            torch.from_numpy(controls).to(self._device) / 255,
            torch.from_numpy(own_tone).to(self._device),
        )
        return _Job(
            guide=standardise(pixels[:, :3], own),
            edges=pixels[:, 3:],
            own_tone=own,
            new_tone=torch.tensor(new_tone, device=self._device),
            camera=self.cameras.index(source),
        )

    def _sample(self, job: _Job, noise: Tensor, steps: int) -> tuple[list[Correction], Palette]:
        """Follow the flow from noise, the whole video a step at a time, to each frame's correction."""
        schedule = flow_schedule()
        schedule.set_timesteps(sigmas=np.linspace(1, 1 / steps, steps).tolist(), device=self._device)
        noisy = noise[0].expand_as(job.guide)
        for timestep, sigma in zip(schedule.timesteps, schedule.sigmas, strict=False):
            corrections = list(self._denoise(job, noisy, sigma))
            clean = torch.cat([fix.apply(job.guide[n : n + 1]) for n, fix in enumerate(corrections)])
            palette = Palette.fit(job.guide, clean)
            clean = torch.stack([palette.steady(*pair) for pair in zip(job.guide, clean, strict=True)])
            noisy = schedule.step((noisy - clean) / sigma, timestep, noisy).prev_sample
        # The last step lands on the prediction itself, which the caller makes again at full size.
        return corrections, palette

    def _denoise(self, job: _Job, noisy: Tensor, sigma: Tensor) -> Iterator[Correction]:
        """Each frame's correction. A chunk is read with all the neighbours that bear on it."""
        for start in range(0, len(noisy), CHUNK_FRAMES):
            stop = min(start + CHUNK_FRAMES, len(noisy))
            read = slice(max(start - REACH, 0), stop + REACH)
            condition = Condition(
                guide=job.guide[None, read],
                edges=job.edges[None, read],
                camera=torch.tensor([job.camera], device=self._device),
                tone=job.new_tone[None],
            )
            chunk = self._network(noisy[None, read], sigma[None], condition)
            yield from (chunk[n : n + 1] for n in range(start - read.start, stop - read.start))
