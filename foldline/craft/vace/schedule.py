"""Denoising that starts part of the way down, which `WanVACEPipeline` has no argument for."""

from typing import Any

import torch
from diffusers import UniPCMultistepScheduler


class PartialSchedule(UniPCMultistepScheduler):
    """UniPC without its noisiest steps. The pipeline runs whichever steps its scheduler lists."""

    timesteps: torch.Tensor
    sigmas: torch.Tensor
    strength = 1.0
    """The share of the steps that is kept. There is always at least one."""

    def set_timesteps(self, *arguments: Any, **keywords: Any) -> None:
        super().set_timesteps(*arguments, **keywords)
        self.num_inference_steps = max(1, round(self.strength * len(self.timesteps)))
        skipped = len(self.timesteps) - self.num_inference_steps
        self.timesteps, self.sigmas = self.timesteps[skipped:], self.sigmas[skipped:]
