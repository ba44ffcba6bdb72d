"""Moving a camera until the drawn arms cover what looks like arm. Edges can be matched only from nearby."""

from collections.abc import Sequence

import cv2
import numpy as np
from cmaes import CMA
from scipy.spatial.transform import Rotation

from foldline.real2sim.twin.model import Model, Posed, View
from foldline.real2sim.twin.silhouettes import ArmOdds, Rasteriser
from foldline.sim1.arrays import Floats
from foldline.sim1.rigs.frames import matrix

_SCALE = 0.5
_GENERATIONS, _POPULATION = 32, 10
# Turns about the arms' middle, then shifts in shares of the distance to it
_STEPS = np.array([0.08, 0.08, 0.04, 0.04, 0.04, 0.06])


def align_camera(model: Model, rasteriser: Rasteriser, seen: Sequence[tuple[Posed, ArmOdds]]) -> float:
    """Of views from one place, which is changed. Gives the gain, in shares of the drawn arms' area."""
    first, parameters, frames = seen[0][0], model.parameters, []
    placement, size = first.view.placement, np.round(np.array(first.view.clip.size) * _SCALE).astype(int)
    for posed, own in seen:
        for frame, odds in zip(own.frames, own.odds, strict=True):
            soft = cv2.resize(np.tanh(odds / 2), size.tolist(), interpolation=cv2.INTER_AREA)
            frames.append((rasteriser.in_camera(posed, frame), soft))
    points = np.concatenate([points[::7, :3] for points, _ in frames])
    visible = (points[:, 2] > 0.02) & (np.abs(first.pixels(points) / first.view.clip.size - 0.5) < 0.5).all(
        axis=1
    )
    if not (visible.any() or placement.link):
        return 0.0
    pivot = np.median(points[visible], axis=0).astype(np.float64) if visible.any() else np.array([0, 0, 0.08])

    def moved(genes: Floats) -> Floats:
        """From the camera's frame to the new one's."""
        turn = Rotation.from_rotvec((genes * _STEPS)[:3]).as_matrix()
        return matrix(pivot + pivot[2] * (genes * _STEPS)[3:] - turn @ pivot, turn)

    def covered(genes: Floats) -> tuple[float, int]:
        pose = moved(genes)
        total, area = 0.0, 0
        for points, soft in frames:
            drawn = (
                rasteriser.draw(points, pose, first.focal, first.middle, first.view.clip.size, _SCALE).nearest
                >= 0
            )
            total, area = total + float(soft[drawn].sum()), area + np.count_nonzero(drawn)
        return total, area

    least = max(sum(int((soft > 0).sum()) for _, soft in frames) if placement.link else 0, 1)
    (before, area), search = covered(np.zeros(6)), CMA(np.zeros(6), 1.0, seed=0, population_size=_POPULATION)
    for _ in range(_GENERATIONS):
        tried = [search.ask() for _ in range(_POPULATION)]
        search.tell(
            [(genes, 0.002 * genes @ genes - covered(genes)[0] / max(area, least)) for genes in tried]
        )
    if (gain := (covered(search.mean)[0] - before) / max(area, least)) > 0:
        pose = moved(search.mean)
        in_link = placement.in_link(parameters.values) @ np.linalg.inv(pose)
        parameters.values[placement.pose[:3]] = in_link[:3, 3]
        parameters.values[placement.pose[3:]] = Rotation.from_matrix(
            placement.turn.T @ in_link[:3, :3]
        ).as_rotvec()
    return gain


def cover(model: Model, rasteriser: Rasteriser, seen: Sequence[tuple[View, ArmOdds]]) -> float:
    """The pixels that look like arm, less those that do not, among those on which the arms are now drawn."""
    return sum(
        float(np.tanh(own.odds[rasteriser.parts(model.posed(view), own.frames) >= 0] / 2).sum())
        for view, own in seen
    )
