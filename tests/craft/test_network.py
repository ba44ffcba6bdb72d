import pytest
import torch

from foldline.craft.small.checkpoint import load_model
from foldline.craft.small.network import REACH, Condition


@pytest.mark.parametrize("changed", ["noisy", "guide", "edges"])
def test_each_input_bears_on_the_frames_within_reach_and_on_no_others(trained, changed):
    network = load_model(trained[0]).network
    generator = torch.Generator().manual_seed(0)
    noisy, guide, edges = torch.rand(1, 9, 7, 32, 32, generator=generator).split(3, dim=2)
    condition = Condition(guide=guide, edges=edges, camera=torch.tensor([0]), tone=torch.full((1, 4), 0.3))
    with torch.no_grad():
        before = network(noisy, torch.tensor([0.5]), condition).matrices
        {"noisy": noisy, "guide": guide, "edges": edges}[changed][0, 4, :, :16] = 0
        after = network(noisy, torch.tensor([0.5]), condition).matrices
    moved = (after - before).abs().amax(dim=(1, 2, 3)) > 1e-6
    assert moved.tolist() == [abs(frame - 4) <= REACH for frame in range(9)]
