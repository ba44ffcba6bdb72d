"""The links' colours."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from foldline.real2sim.twin.adjustment import Adjustment
from foldline.real2sim.twin.pictures import grown, hex_colour, spaced
from foldline.sim1.rigs.shapes import link_name

_DRAWN = 0.88  # Of a link's colour: how bright the renderer shows its well-lit sides
_FEWEST = 30  # Pixels that give a link its colour
_WELL_LIT = (0.6, 0.9)  # Quantiles of a link's brightness, above its shaded sides and below its highlights


def link_colours(adjustment: Adjustment) -> dict[str, str]:
    """Of the links that fixed cameras show. Failing those, of the fingers as a wrist camera shows them."""
    rig, rasteriser, samples = adjustment.model.kinematics.rig, adjustment.rasteriser, defaultdict(list)
    parts, fingers = adjustment.model.kinematics.parts, list[NDArray[np.uint8]]()
    for view in adjustment.views:
        frames = spaced(len(view.clip.rows), 3)
        pictures = np.array([view.clip.picture(frame) for frame in frames])
        if view.fixed:
            drawn = rasteriser.parts(adjustment.model.posed(view), frames)
            core = grown(drawn >= 0, -2)
            for part in np.unique(drawn[core]):
                samples[link_name(rig, parts[part].link), tuple(parts[part].colour)].append(
                    pictures[core & (drawn == part)]
                )
        elif gripper := adjustment.grippers.get(view.placement.camera.name):
            fingers.append(np.array(gripper.colours, np.uint8))
    shown = {link for (link, _), own in samples.items() if sum(map(len, own)) > _FEWEST}
    for part in parts:
        if part.finger and (link := link_name(rig, part.link)) not in shown:
            samples[link, tuple(part.colour)] += fingers
    # Of a link's materials, the one that covers most of the whole rig is given its colour.
    amounts: dict[tuple[float, ...], int] = defaultdict(int)
    for (_, material), own in samples.items():
        amounts[material] += sum(map(len, own))
    ordered = sorted(samples.items(), key=lambda item: amounts[item[0][1]])
    return {link: _paint(np.concatenate(own)) for (link, _), own in ordered if sum(map(len, own)) > _FEWEST}


def _paint(samples: NDArray[np.uint8]) -> str:
    """The colour of the well-lit `samples` [N, 3]. The renderer adds shade of its own."""
    first, last = (round(share * len(samples)) for share in _WELL_LIT)
    lit = samples[np.argsort(samples.sum(axis=1), kind="stable")[first:last]]
    return hex_colour(np.minimum(lit / _DRAWN, 255))
