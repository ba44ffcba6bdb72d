"""Moving a camera until the drawn arms cover what looks like arm. Edges can be matched only from nearby."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from foldline.real2sim.twin.adjustment import Adjustment
from foldline.real2sim.twin.clips import Mask
from foldline.real2sim.twin.model import Model, Placement, Posed, View
from foldline.real2sim.twin.pictures import Map
from foldline.real2sim.twin.search import usual_wrist
from foldline.real2sim.twin.silhouettes import ArmOdds, Rasteriser
from foldline.sim1.arrays import Floats
from foldline.sim1.rigs.frames import matrix

# Overlaps of the drawn fingers with a wrist camera's. By moving the camera, almost any two wedges reach 0.8.
_STOCK_FINGERS, _SIMILAR_FINGERS = 0.9, 0.5
_CLEARLY = 0.02  # The share by which another zero must cover the arms better
_RESTARTS = 3
_SCALE = 0.5
_GENERATIONS, _POPULATION = 32, 10
# Turns about the arms' middle, then shifts in shares of the distance to it
_STEPS = np.array([0.08, 0.08, 0.04, 0.04, 0.04, 0.06])


def _search(model: Model, rasteriser: Rasteriser, seen: Sequence[tuple[Posed, ArmOdds]]) -> float:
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

    def drawn(genes: Floats) -> Iterator[tuple[Map, Mask]]:
        pose = moved(genes)
        for points, soft in frames:
            canvas = rasteriser.draw(points, pose, first.focal, first.middle, first.view.clip.size, _SCALE)
            yield soft, canvas.nearest >= 0

    area = max(sum(int(mask.sum()) for _, mask in drawn(np.zeros(6))), 1)

    def score(genes: Floats) -> float:
        """Fingers are scored by overlap, or drawing none would beat drawing them astray."""
        if not placement.link:
            return sum(float(soft[mask].sum()) for soft, mask in drawn(genes)) / area
        shared, either = np.sum([(np.sum((s > 0) & m), np.sum((s > 0) | m)) for s, m in drawn(genes)], axis=0)
        return 2 * float(shared / max(either, 1))

    before = score(np.zeros(6))
    from cmaes import CMA  # It loads `scipy.stats`, which a job's start does without.

    search = CMA(
        np.zeros(6), 2.0 if placement.link and before < 1 else 1.0, seed=0, population_size=_POPULATION
    )
    for _ in range(_GENERATIONS):
        tried = [search.ask() for _ in range(_POPULATION)]
        search.tell([(genes, 0.002 * genes @ genes - score(genes)) for genes in tried])
    if (gain := score(search.mean) - before) > 0:
        pose = moved(search.mean)
        in_link = placement.in_link(parameters.values) @ np.linalg.inv(pose)
        parameters.values[placement.pose[:3]] = in_link[:3, 3]
        parameters.values[placement.pose[3:]] = Rotation.from_matrix(
            placement.turn.T @ in_link[:3, :3]
        ).as_rotvec()
    return gain


def _cover(model: Model, rasteriser: Rasteriser, seen: Sequence[tuple[View, ArmOdds]]) -> float:
    """The pixels that look like arm, less those that do not, among those on which the arms are now drawn."""
    return sum(
        float(np.tanh(own.odds[rasteriser.parts(model.posed(view), own.frames) >= 0] / 2).sum())
        for view, own in seen
    )


def align_fixed(adjustment: Adjustment, placement: Placement) -> None:
    """Move a fixed camera until the drawn arms cover the real ones."""
    for margin in (10, 5) if adjustment.model.parameters.deviation[placement.pose].any() else ():
        if _align(adjustment, placement, margin) < 0.1:
            break
    adjustment.outlined.add(placement)


def align_wrist(adjustment: Adjustment, placement: Placement) -> None:
    """Likewise for its own fingers, unless they are nothing like the model's.

    Tracks say little of where on the hand a camera is, so it is tried from the rig's mount too.
    """
    parameters, tried = adjustment.model.parameters, []
    if placement.camera.name not in adjustment.grippers or not parameters.deviation[placement.pose].any():
        return
    before = parameters.values.copy()
    views = [view for view in adjustment.views if view.placement is placement][:3]
    for start in (before[placement.pose[:3]], _on_the_mount(adjustment.model, placement)):
        parameters.values = before.copy()
        parameters.values[placement.pose[:3]] = start
        for _ in range(_RESTARTS):
            if _align(adjustment, placement, 0) < 0.1:
                break
        tried.append(
            (
                float(np.mean([adjustment.arms_seen(view, 4, 0).agreement for view in views])),
                parameters.values,
            )
        )
        if tried[-1][0] > _STOCK_FINGERS:
            break
    agreement, values = max(tried, key=lambda pair: pair[0])
    # Of fingers that are only roughly the model's, the tips are the better guide.
    if agreement > (_STOCK_FINGERS if placement in adjustment.fingertip_terms else _SIMILAR_FINGERS):
        parameters.values = values
        adjustment.outlined.add(placement)
    else:
        parameters.values = before


def _on_the_mount(model: Model, placement: Placement) -> Floats:
    """[3] m: the rig's own camera's place, on whichever side of the hand it would look as this one does."""
    rig, arm = model.kinematics.rig, int(model.kinematics.arm_of[placement.link])
    joint = rig.model.joint(rig.joints[rig.grippers[arm] - 1])
    usual = usual_wrist(model.kinematics, model.guess, arm).pose
    turns = Rotation.from_rotvec(np.outer(np.arange(4) * np.pi / 2, joint.axis)).as_matrix()
    alike = (turns @ usual[:3, :3] * placement.in_link(model.parameters.values)[:3, :3]).sum(axis=(1, 2))
    return np.asarray(joint.pos + turns[alike.argmax()] @ (usual[:3, 3] - joint.pos))


def _align(adjustment: Adjustment, placement: Placement, margin: float) -> float:
    views = [view for view in adjustment.views if view.placement is placement][:3]
    seen = [
        (adjustment.model.posed(view.rigid), adjustment.arms_seen(view, 6 // len(views), margin))
        for view in views
    ]
    return _search(adjustment.model, adjustment.rasteriser, seen)


def find_roll(adjustment: Adjustment, arm: int) -> None:
    """Try the last joint's zero all the way round, against the hand's outline in the fixed cameras."""
    model, parameters, rig = adjustment.model, adjustment.model.parameters, adjustment.model.kinematics.rig
    roll = rig.grippers[arm] - 1
    seen = [
        (view, adjustment.arms_seen(view, 5, 12))
        for view in [view for view in adjustment.views if view.fixed][:4]
    ]
    before, turns, covers = parameters.values[model.offsets[roll]], np.radians(np.arange(0, 360, 30)), []
    for turn in turns:
        parameters.values[model.offsets[roll]] = before + turn
        covers.append(_cover(model, adjustment.rasteriser, seen))
    parameters.values[model.offsets[roll]] = before
    if max(covers) > covers[0] + _CLEARLY * abs(covers[0]):
        _turn_hand(adjustment, arm, float(turns[np.argmax(covers)]))


def square_up_hand(adjustment: Adjustment, placement: Placement) -> None:
    """Move the last joint's zero until a wrist camera is level with the fingers, as the rig's is."""
    model, arm = adjustment.model, int(adjustment.model.kinematics.arm_of[placement.link])
    roll = model.kinematics.rig.grippers[arm] - 1
    axis = model.kinematics.rig.model.joint(model.kinematics.rig.joints[roll]).axis
    usual = usual_wrist(model.kinematics, model.guess, arm)
    across = [
        np.cross(axis, pose[:3, 0]) for pose in (usual.pose, placement.in_link(model.parameters.values))
    ]
    turn = np.arctan2(axis @ np.cross(across[0], across[1]), across[0] @ across[1])
    _turn_hand(adjustment, arm, float((turn + np.pi / 4) % (np.pi / 2) - np.pi / 4))
    model.parameters.mean[placement.pose[3:]] = model.parameters.values[placement.pose[3:]]


def _turn_hand(adjustment: Adjustment, arm: int, turn: float) -> None:
    """Move the last joint's zero by `turn` rad. A camera on that hand stays where its tracks put it."""
    model, parameters, rig = adjustment.model, adjustment.model.parameters, adjustment.model.kinematics.rig
    roll = rig.grippers[arm] - 1
    parameters.mean[model.offsets[roll]] = parameters.values[model.offsets[roll]] = (
        parameters.values[model.offsets[roll]] + turn
    )
    joint = rig.model.joint(rig.joints[roll])
    back = Rotation.from_rotvec(-turn * joint.axis).as_matrix()
    for placement in {
        view.placement for view in adjustment.views if model.kinematics.arm_of[view.placement.link] == arm
    }:
        placement.turn = back @ placement.turn
        for values in (parameters.values, parameters.mean):
            values[placement.pose[:3]] = joint.pos + back @ (values[placement.pose[:3]] - joint.pos)
