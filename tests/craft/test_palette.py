import numpy as np
import torch

from foldline.craft.small.sampling import Palette
from tests.craft.scenes import cloth_masks, surface_colours

MASKS = cloth_masks(0)


def video(table, cloth):
    return torch.tensor([table, cloth])[torch.from_numpy(MASKS).long()].permute(0, 3, 1, 2)


def steadied(guide, clean):
    palette = Palette.fit(guide, clean)
    frames = [palette.steady(*pair) for pair in zip(guide, clean, strict=True)]
    return torch.stack(frames).permute(0, 2, 3, 1).numpy()


def test_a_hue_that_drifts_is_drawn_to_its_average():
    guide = video((0.0, 0.0, 0.0), (0.0, 0.0, 2.0))
    clean = video((0.0, 0.0, 0.0), (2.0, 0.0, 0.0))
    clean[:, 1] += torch.linspace(-1, 1, len(MASKS))[:, None, None] * torch.from_numpy(MASKS)
    cloth = steadied(guide, clean)[MASKS]
    assert np.allclose(cloth.mean(axis=0), (2, 0, 0), atol=0.05)
    assert np.ptp(cloth[:, 1]) < 2 / 3


def test_a_cloth_given_nearly_the_tables_colour_is_moved_away_from_it():
    guide = video((0.0, 0.0, 0.0), (0.0, 0.0, 2.0))
    table, cloth = surface_colours(steadied(guide, video((0.0, 0.0, 0.0), (0.1, 0.0, 0.0))), MASKS)
    assert np.linalg.norm(cloth - table) > 0.9
