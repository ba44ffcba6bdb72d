"""The training loop. It uses Muon, which needs fewer steps than Adam, and steps are all that a CPU lacks.

Jordan and others, "Muon: an optimizer for hidden layers in neural networks", 2024. torch's own takes no
convolutions, and works in bfloat16, which is slow on most CPUs.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from foldline.craft.compute import limited_threads
from foldline.errors import FellShort
from foldline.settings import Progress

_MOMENTUM = 0.9
_WARM_UP_STEPS = 20


@contextmanager
def seeded(seed: int, threads: int) -> Iterator[None]:
    """Make and train networks repeatably, and leave torch's own random numbers and threads as they were."""
    with limited_threads(threads), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def descend(
    network: nn.Module,
    loss_of_a_batch: Callable[[], Tensor],
    steps: int,
    *,
    rate: float,
    decay: float = 0.02,
    progress: Progress | None = None,
) -> None:
    """Train `network`, at a rate that falls to nothing, and leave it ready for use."""
    matrices = {weight: torch.zeros_like(weight) for weight in network.parameters() if weight.ndim > 1}
    adam = torch.optim.Adam([weight for weight in network.parameters() if weight.ndim == 1], fused=True)
    network.train()
    for step in range(steps):
        now = adam.param_groups[0]["lr"] = rate * min((step + 1) / _WARM_UP_STEPS, 1 - step / steps)
        network.zero_grad()
        loss = loss_of_a_batch()
        if not loss.isfinite():
            raise FellShort(f"Training diverged at step {step}. Try another seed.")
        loss.backward()
        adam.step()
        with torch.no_grad():
            for weight, velocity in matrices.items():
                if weight.grad is not None:
                    ahead = weight.grad.lerp(velocity.lerp_(weight.grad, 1 - _MOMENTUM), _MOMENTUM)
                    move = _orthogonal(ahead.flatten(1))
                    # This scale gives the step the size of Adam's.
                    weight.mul_(1 - now * decay).sub_(
                        move.view_as(weight), alpha=0.2 * now * max(move.shape) ** 0.5
                    )
        if progress:
            progress(step + 1, steps)
    network.eval()


def _orthogonal(matrix: Tensor) -> Tensor:
    """With every singular value near 1, by Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonal(matrix.T).T.contiguous()
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = torch.addmm(
            matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445
        )
    return matrix
