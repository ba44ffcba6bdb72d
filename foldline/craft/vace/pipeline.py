"""Loading diffusers' pipeline, and one checked call of it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from safetensors import SafetensorError

from foldline.craft.vace.canvas import Picture
from foldline.craft.vace.weights import check_installed, find_weights, networks
from foldline.craft.vace_settings import Offload, VaceSettings
from foldline.errors import BadInput, FellShort

_TIED = "encoder.embed_tokens.weight"
_FLOW_SHIFT = 16.0  # VACE's own code samples with this at every size, where plain Wan has 3 or 5.
_SMALLER = (
    "Set craft.vace.offload to 'model' or 'sequential', or craft.vace.tile_vae to true, and run the same "
    "command again. In a new run, lower craft.vace.chunk_frames or craft.vace.resolution."
)


def load_pipeline(settings: VaceSettings) -> Any:
    """A `WanVACEPipeline`, ready on its device."""
    check_installed()
    if settings.device == "cuda" and not torch.cuda.is_available():
        raise BadInput(
            f"The vace back end needs a GPU, and torch {torch.__version__} finds none. "
            "Check the driver, and that torch was built with CUDA."
        )
    folder = find_weights(settings)
    parts = networks(folder)
    import diffusers
    import transformers

    from foldline.craft.vace.schedule import PartialSchedule

    for library in (diffusers, transformers):
        library.utils.logging.disable_progress_bar()
    # Each part is loaded by a class named here, so nothing in the folder chooses what code runs.
    try:
        pipeline = diffusers.WanVACEPipeline(
            tokenizer=transformers.AutoTokenizer.from_pretrained(
                folder / "tokenizer", local_files_only=True, trust_remote_code=False
            ),
            scheduler=PartialSchedule(
                prediction_type="flow_prediction",
                use_flow_sigmas=True,
                flow_shift=_FLOW_SHIFT,
            ),
            **{part: _network(folder / part, getattr(torch, settings.precision)) for part in parts},
            **_second_stage(folder, parts),
        )
    except BadInput:
        raise
    except (OSError, ValueError, RuntimeError, KeyError, SafetensorError) as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise BadInput(f"{folder}: the weights cannot be loaded ({cause}). Download them again.") from error
    pipeline.scheduler.strength = settings.strength
    pipeline.set_progress_bar_config(disable=True)
    if settings.tile_vae:
        pipeline.vae.enable_tiling()
    try:
        _place(pipeline, settings.device, settings.offload if settings.device == "cuda" else "none")
    except torch.cuda.OutOfMemoryError as error:
        raise BadInput(f"{settings.weights}: these weights do not fit on the GPU. {_SMALLER}") from error
    return pipeline


def _place(pipeline: Any, device: str, offload: Offload) -> None:
    """Put the networks on `device`, or arrange for them to go there as they are needed."""
    if offload == "model":
        pipeline.enable_model_cpu_offload(device=device)
    elif offload == "sequential":
        pipeline.enable_sequential_cpu_offload(device=device)
    else:
        pipeline.to(device)


def _second_stage(folder: Path, parts: Sequence[str]) -> dict[str, Any]:
    """Wan 2.2 hands over to a second transformer at some level of noise."""
    from diffusers import WanVACEPipeline

    if "transformer_2" not in parts:
        return {}
    return {"boundary_ratio": WanVACEPipeline.load_config(folder)["boundary_ratio"]}


def _network(folder: Path, dtype: torch.dtype) -> Any:
    from diffusers import AutoencoderKLWan, WanVACETransformer3DModel
    from transformers import UMT5EncoderModel

    kinds = {"vae": AutoencoderKLWan, "text_encoder": UMT5EncoderModel}
    network, found = kinds.get(folder.name, WanVACETransformer3DModel).from_pretrained(
        folder,
        torch_dtype=torch.float32 if folder.name == "vae" else dtype,
        use_safetensors=True,
        local_files_only=True,
        output_loading_info=True,
    )
    missing = set(found["missing_keys"])
    if _TIED in missing:  # A checkpoint holds this table once, and not every transformers shares it out.
        network.encoder.embed_tokens.weight = network.shared.weight
    if missing := missing - {_TIED}:  # The libraries would fill them with noise, and only warn.
        raise BadInput(f"{folder}: the weights lack {min(missing)}. Download them again.")
    return network


def generate(
    pipeline: Any,
    settings: VaceSettings,
    *,
    control: Sequence[Picture],
    masks: Sequence[Picture],
    references: Sequence[Picture],
    start: Sequence[Picture] | None,
    prompt: str,
    seed: int,
) -> Picture:
    """[T, H, W, 3], one frame for each of `control`. Where a mask is black, the control frame is kept.

    Denoising begins from `start`, which has a frame for each of `control`, or else from pure noise.
    """
    height, width = control[0].shape[:2]
    generator = torch.Generator().manual_seed(seed)  # On the CPU, so any device gets the same noise.
    try:
        latents = None if start is None else _noised(pipeline, settings, references, start, generator)
        (frames,) = pipeline(
            prompt=prompt,
            negative_prompt=settings.negative_prompt,
            video=[Image.fromarray(frame) for frame in control],
            mask=[Image.fromarray(mask) for mask in masks],
            reference_images=[Image.fromarray(picture) for picture in references] or None,
            latents=latents,
            conditioning_scale=settings.control_strength,
            height=height,
            width=width,
            num_frames=len(control),
            num_inference_steps=settings.steps,
            guidance_scale=settings.guidance,
            generator=generator,
            output_type="np",
        ).frames
    except torch.cuda.OutOfMemoryError as error:
        size = f"{len(control)} frames of {width}x{height}"
        raise BadInput(f"The GPU ran out of memory for {size}. {_SMALLER}") from error
    if frames.shape != (len(control), height, width, 3):
        raise FellShort(
            f"{settings.weights} gave {len(frames)} frames of {frames.shape[2]}x{frames.shape[1]} for "
            f"{len(control)} of {width}x{height}, which would shift the video against its actions."
        )
    if not np.isfinite(frames).all():
        raise FellShort(f"{settings.weights} gave pixels that are not numbers.")
    return np.stack([(frame * 255).round().clip(0, 255).astype(np.uint8) for frame in frames])


def _noised(
    pipeline: Any,
    settings: VaceSettings,
    references: Sequence[Picture],
    video: Sequence[Picture],
    generator: torch.Generator,
) -> torch.Tensor:
    """Latents at the first step's noise level, on flow matching's straight line from data to noise."""
    # The pipeline puts each reference in turn at the front, as a latent frame, so the last comes first.
    clips = [*([picture] for picture in reversed(references)), video]
    clean = torch.cat([_encoded(pipeline.vae, frames, settings.device) for frames in clips], dim=2)
    pipeline.scheduler.set_timesteps(settings.steps)
    sigma = float(pipeline.scheduler.sigmas[0])
    return (1 - sigma) * clean + sigma * torch.randn(clean.shape, generator=generator)


@torch.no_grad()
def _encoded(vae: Any, frames: Sequence[Picture], device: str) -> torch.Tensor:
    """[1, C, t, h, w] on the CPU, standardised as the transformer takes them."""
    pixels = torch.from_numpy(np.stack(frames)).to(device).permute(3, 0, 1, 2)[None] / 127.5 - 1
    mean, deviation = (
        torch.tensor(values).view(1, -1, 1, 1, 1)
        for values in (vae.config.latents_mean, vae.config.latents_std)
    )
    latents: torch.Tensor = vae.encode(pixels).latent_dist.mode().cpu()
    return (latents - mean) / deviation
