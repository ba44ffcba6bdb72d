"""From a clip's shapes to a chance of acceptance, by kernel ridge regression on the verdicts.

A run gives hundreds of verdicts, too few to train a deep classifier. Here only a weight for each thing in
each camera is learned, by the attempts' leave-one-out predictions, which come in closed form.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from foldline.craft.discriminator.shapes import MEASURES

_STEPS = 80


def _describe(shapes: Tensor) -> tuple[Tensor, Tensor]:
    """From [N, T, things, MEASURES], two [things, N, F]: how each began and ended, and its whole course."""
    change = shapes[:, 1:] - shapes[:, :1]
    ends = torch.stack([shapes[:, 0], shapes[:, -1], change[:, -1]], dim=1)
    return ends.permute(2, 0, 1, 3).flatten(2), torch.cat([shapes, change], dim=1).permute(
        2, 0, 1, 3
    ).flatten(2)


class Judge(nn.Module):
    """It keeps the shapes of the attempts that it learned from."""

    known: Tensor
    votes: Tensor

    def __init__(self, attempts: int, frames: int, things: int) -> None:
        super().__init__()
        self.register_buffer("known", torch.zeros(attempts, frames, things, MEASURES))
        self.register_buffer("votes", torch.zeros(attempts))
        self.log_weights = nn.Parameter(torch.full((2 * things,), -1.0))
        self.slope, self.offset = nn.Parameter(torch.tensor(3.0)), nn.Parameter(torch.tensor(0.0))

    def forward(self, shapes: Tensor) -> Tensor:
        """[N] the logit of acceptance."""
        return self.slope * (self._kernel(self._likeness(shapes)) @ self.votes) + self.offset

    def fit(self, shapes: Tensor, accepted: Tensor) -> None:
        """Learn from the attempts' `shapes`, and whether each was `accepted`."""
        self.known.copy_(shapes)
        likeness, truth = self._likeness(shapes), accepted.float()
        signs, ridge = 2 * truth - 1, torch.eye(len(truth), device=truth.device)
        optimiser = torch.optim.Adam(self.parameters(), lr=0.1)
        for _ in range(_STEPS):
            inverse = torch.cholesky_inverse(torch.linalg.cholesky(self._kernel(likeness) + ridge))
            left_out = signs - inverse @ signs / inverse.diagonal()
            logits = self.slope * left_out + self.offset
            loss = functional.binary_cross_entropy_with_logits(logits, truth, reduction="sum")
            prior = ((self.log_weights + 2) ** 2).sum() / 18 + (self.slope - 3) ** 2 / 4
            optimiser.zero_grad()
            (loss + prior).backward()
            optimiser.step()
            # Leaving one out tilts the rest against it. A negative slope could learn that from noise.
            self.slope.data.clamp_(min=0.1)
        with torch.no_grad():
            self.votes.copy_(torch.linalg.solve(self._kernel(likeness) + ridge, signs))

    def _likeness(self, shapes: Tensor) -> Tensor:
        """[2 things, N, known] from 0 to 1."""
        found = []
        for given, known in zip(_describe(shapes), _describe(self.known), strict=True):
            spread, middle = torch.std_mean(known, dim=1, keepdim=True)
            ours, theirs = (((each - middle) / (spread + 1e-3)).clamp(-4, 4) for each in (given, known))
            found.append((-torch.cdist(ours, theirs).square() / (4 * known.shape[2])).exp())
        return torch.cat(found)

    def _kernel(self, likeness: Tensor) -> Tensor:
        return 1 + torch.tensordot(self.log_weights.exp(), likeness, dims=1)
