import numpy as np
import pytest

from foldline.sim1.render import Camera, LookSettings, draw_look, look_at
from foldline.sim1.rigs import Rig
from foldline.sim1.tabletop import Tabletop
from foldline.sim1.video import Shot, stills


@pytest.mark.parametrize(("shape", "faded"), [("towel", True), ("t_shirt", False)])
def test_a_towels_underside_is_faded_and_a_shirts_back_is_not(shape, faded):
    rig, cloth = Rig("aloha"), Tabletop(shape=shape, width=0.3, length=0.3, vertices=15)
    shots = {
        "top": Shot(
            mount=None,
            camera=Camera(height=48, width=64, fovy_deg=40),
            pose=look_at((0, -0.1, 0.6), (0, 0, 0)),
        )
    }
    turned_over = cloth.positions() * (-1, 1, -1) + (0, 0, 0.02)
    usual, same = (
        next(
            stills(rig, cloth, draw_look(look, np.random.default_rng(0)), [(rig.start, turned_over)], shots)
        )["top"].rgb
        for look in (LookSettings(), LookSettings(fabric_back=("same",)))
    )
    assert np.array_equal(usual, same) != faded
