"""Episodes in a rig's joints, measured in physical units."""

from collections import ChainMap
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from foldline.alignment import Descriptors, Layout, describe
from foldline.datasets import Episode
from foldline.settings import Progress
from foldline.sim1.rigs import ARMS, Rig


def describe_on_rig(episodes: Iterable[Episode], rig: Rig, progress: Progress | None = None) -> Descriptors:
    """Descriptors in physical units, of episodes whose joints are the rig's."""
    is_gripper = np.isin(np.arange(len(rig.joints)), rig.grippers)
    scale = np.where(is_gripper, 100, np.degrees(1)).astype(np.float32)
    units = tuple("%" if gripper else "deg" for gripper in is_gripper)
    measured = (
        replace(
            e,
            state=e.state * scale,
            action=e.action * scale,
            side=ChainMap({"tip_position": rig.tip_positions(e.state)}, e.side),
        )
        for e in episodes
    )
    return describe(
        measured, Layout(joints=rig.joints, units=units, grippers=rig.grippers, arms=ARMS), progress
    )
