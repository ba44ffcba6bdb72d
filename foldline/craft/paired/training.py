"""Training on pairs, and finding out on some that were kept back whether the result beats the render.

A replay is never quite in line with its video. So each pixel is compared with the real frame warped onto the
render, and only as far as that warp can be trusted. That alone would blur, so the local contrast must match
too. An adversarial loss paints things that are often in the video, and a ResNet's features do no better than
this.
"""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from foldline.craft.backend import RealPair
from foldline.craft.compute import limited_threads, torch_device
from foldline.craft.learning.folder import write_model
from foldline.craft.paired.examples import Batch, Example, draw_batch, gather
from foldline.craft.paired.model import Card, Scores, sample
from foldline.craft.paired.network import SCALE, Denoiser, blurred
from foldline.craft.settings import CraftSettings
from foldline.craft.small.checkpoint import check_replaceable
from foldline.craft.small.training import TrainingState, descend, snapshot_path, take_steps, untrained
from foldline.errors import BadInput
from foldline.settings import Progress

# The network's width, and the number and the side of the patches in a step. Cores paint with it wherever it
# was trained, and one of width 64 is six times the work for 4 to 8% less error.
SIZES = {"cpu": (24, 8, 64), "cuda": (24, 16, 128)}

_LEARNING_RATE = 2.5e-3
_PURE_NOISE_SHARE = 0.85  # The first sampling step decides the look.
_SLOPES, _KEPT, _CONTRAST, _UNCHANGED = 0.5, 0.15, 0.7, 0.1  # Weights in the loss, beside 1 for the colours
# Times the render's. Asked for all of the real frame's, it adds noise in place of cables.
_MORE_CONTRAST = 1.3
_FEWEST_EPISODES, _BLOCKS = 4, 12  # With fewer episodes, every sixth stretch of each is kept back.
_MOST_SCORED = 40  # Frames of a camera


def train(
    pairs: Iterable[RealPair],
    settings: CraftSettings,
    out: Path,
    *,
    seed: int,
    threads: int,
    progress: Progress | None = None,
    device: str = "cpu",
) -> tuple[Card, int]:
    """Write the model to `out`. Gives its card, and the steps that an interrupted call had already taken."""
    check_replaceable(out)
    rng, where = np.random.default_rng(seed), torch_device(device)
    width, size, side = SIZES[where.type]
    with limited_threads(threads):
        examples, fixed = gather(pairs, rng)
        (learnt, kept), cameras = _split(examples), list(fixed)
        if not learnt:
            raise BadInput("The twin's cameras show nothing to learn from. Set craft.backend to 'none'.")
        network, state = untrained(lambda: Denoiser(len(cameras), width), (0.9, 0.99), rng, where)

        def step(rate: float) -> None:
            batch = draw_batch(learnt, cameras, size, side, rng, where)
            descend(state, _loss(network, batch, state), rate * _LEARNING_RATE)

        videos = hashlib.sha256(b"".join(one.layers[::8, ::8].tobytes() for one in learnt)).hexdigest()
        course = {
            "seed": str(seed),
            "train_steps": str(settings.train_steps),
            "device": where.type,
            "videos": videos,
        }
        resumed_from = take_steps(state, course, settings.train_steps, out, step, progress)
        scores = {
            key: _scores(
                network, own[:: 1 + len(own) // _MOST_SCORED], cameras, settings.sampling_steps, where
            )
            for key in cameras
            if (own := [one for one in kept if one.camera == key])
        }
    card = Card(seed=seed, train_steps=settings.train_steps, width=width, fixed=fixed, scores=scores)
    write_model(out, card, network)
    snapshot_path(out).unlink(missing_ok=True)
    return card, resumed_from


def _split(examples: Sequence[Example]) -> tuple[list[Example], list[Example]]:
    """Those to learn from, and those to score with."""
    learnt, kept = list[Example](), list[Example]()
    for camera in dict.fromkeys(one.camera for one in examples):
        own = [one for one in examples if one.camera == camera]
        episodes = list(dict.fromkeys(one.episode for one in own))
        for number, one in enumerate(own):
            back = one.episode == episodes[len(episodes) // 2]
            if len(episodes) < _FEWEST_EPISODES:
                back = number * _BLOCKS * len(episodes) // len(own) % 6 == 3
            (kept if back else learnt).append(one)
    return learnt, kept


def _loss(network: Denoiser, batch: Batch, state: TrainingState) -> Tensor:
    """Flow matching, scored on the clean frame that is predicted."""
    render, count, device = batch.conditions[:, :3], len(batch.camera), batch.real.device
    levels = np.where(state.rng.random(count) < _PURE_NOISE_SHARE, 1, state.rng.uniform(0.4, 1, count))
    sigma, noise = (
        torch.tensor(levels, dtype=torch.float32, device=device),
        torch.randn(render.shape, generator=state.generator),
    )
    noisy = torch.lerp(
        SCALE * (batch.aligned - render) * batch.trust, noise.to(device), sigma.view(-1, 1, 1, 1)
    )
    change = network(noisy, sigma, batch.conditions, batch.glimpse, batch.camera) * (batch.paintable / SCALE)
    made = render + change
    # Where nothing matches, or a person is in the way, it is held to the render.
    loss = (batch.trust * (made - batch.aligned).abs() + _UNCHANGED * (1 - batch.trust) * change.abs()).mean()
    greys, trust = torch.stack([made, batch.aligned, render]).mean(dim=2).contiguous(), batch.trust[:, 0]
    for _ in range(3):
        for axis in (2, 3):
            slopes = greys.diff(dim=axis, prepend=greys.narrow(axis, 0, 1))
            ours, real, drawn = (functional.avg_pool2d(slopes.square(), 8, 4) + 1e-5).sqrt()
            loss += _SLOPES * (trust * (slopes[0] - slopes[1]).abs()).mean()
            # An edge of the render's is kept, unless most frames agree that it is wrong.
            loss += _KEPT * (slopes[0] - slopes[2]).abs().mean()
            wanted = torch.minimum(real, _MORE_CONTRAST * drawn)
            loss += _CONTRAST * (functional.avg_pool2d(trust, 8, 4) * (wanted - ours).relu()).mean()
        greys, trust = functional.avg_pool2d(greys, 2), functional.avg_pool2d(trust, 2)
    return loss


@torch.no_grad()
def _scores(
    network: Denoiser, examples: Sequence[Example], cameras: Sequence[str], steps: int, device: torch.device
) -> Scores:
    generator, errors, patches = torch.Generator().manual_seed(0), torch.zeros(2), []
    ways = functional.normalize(torch.randn(48, 75, generator=generator), dim=1).view(48, 3, 5, 5).to(device)
    for one in examples:
        batch = Batch.of([one], [one.layers], cameras, device)
        render, noise = batch.conditions[:, :3], torch.randn(batch.real.shape, generator=generator).to(device)
        change = (
            sample(network, noise, steps, batch.conditions, batch.glimpse, batch.camera) * batch.paintable
        )
        pictures = torch.cat([(render + change).clamp(-1, 1), render, batch.real])
        errors += ((pictures[:2] - batch.aligned).abs() * batch.trust).sum(dim=(1, 2, 3)).cpu()
        bands = (
            pictures - blurred(pictures, 3),
            blurred(pictures, 3) - blurred(pictures, 9),
            blurred(pictures, 9) / 4,
        )
        seen = torch.cat(
            [functional.conv2d(b, ways, None, 4, 2 * n, n) for b, n in zip(bands, (1, 2, 4), strict=True)], 1
        )
        patches.append(seen[..., batch.paintable[0, 0, ::4, ::4] > 0.5])
    ordered = np.sort(torch.cat(patches, dim=2).cpu().numpy(), axis=2)  # Torch takes 16 times as long.
    distances = np.abs(ordered[:2] - ordered[2]).sum(axis=(1, 2))
    error, apart = (round(float((ours + 1e-6) / (render + 1e-6)), 3) for ours, render in (errors, distances))
    return Scores(error=error, patches=apart)
