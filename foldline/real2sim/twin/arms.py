"""The fitted arms as a recipe has them: a joint map, bases, limits and a table."""

from collections.abc import Sequence

import numpy as np

from foldline.datasets import Episode, JointColumn
from foldline.real2sim.joints.units import TICKS
from foldline.real2sim.twin.adjustment import Adjustment
from foldline.real2sim.twin.contacts import fingertip_paths
from foldline.real2sim.twin.fit import SetupFit
from foldline.real2sim.twin.model import Model, Motion
from foldline.sim1.rigs import Rig, Setup
from foldline.sim1.rigs.description import MOST_GIVE, Base, JointLimit

_TABLE_MARGIN = 0.25  # m beyond the object and the hands
_PAST_LIMITS = np.radians(2)  # Beyond the recorded joints, where those pass the model's limits


def arm_names(rig: Rig, fit: SetupFit) -> tuple[str, ...]:
    """What each of the fit's arms turned out to be."""
    return rig.arms[::-1] if fit.exchanged else rig.arms


def renamed(name: str, rig: Rig, fit: SetupFit) -> str:
    """A joint's or a mount's name, with the arm that it is really on."""
    arm, _, rest = name.partition("_")
    return f"{arm_names(rig, fit)[rig.arms.index(arm)]}_{rest}" if arm in rig.arms else name


def corrected(entry: JointColumn, gain: float, offset: float) -> JointColumn:
    """The entry that gives `gain` times this one's joint value, plus `offset`."""
    if gain == 1 and not offset:
        return entry
    change = {"scale": entry.scale / gain, "offset": entry.offset - offset * entry.scale / gain}
    if entry.action_offset is not None or entry.action_scale is not None:
        scale = (entry.action_scale or entry.scale) / gain
        zero = entry.offset if entry.action_offset is None else entry.action_offset
        change |= {"action_scale": scale, "action_offset": zero - offset * scale}
    return entry.model_copy(
        update={key: round(float(value), 6 if "scale" in key else 4) + 0.0 for key, value in change.items()}
    )


def normalised(joints: Sequence[JointColumn], rig: Rig) -> list[int]:
    """The arm joints that are not in radians, degrees or ticks."""
    scales = {rig.joints.index(entry.joint): abs(entry.scale) for entry in joints}
    return [
        int(k)
        for k in rig.arm_joints
        if not np.isclose(scales[int(k)], (1, 180 / np.pi, TICKS), rtol=1e-3).any()
    ]


def within_a_turn(adjustment: Adjustment) -> None:
    """Move each zero by whole turns, until the recorded joints are about the middle of the rig's range."""
    model, joints = adjustment.model, adjustment.model.kinematics.rig.arm_joints
    usual = np.median(
        model.joints(np.concatenate([motion.at(motion.time) for motion in adjustment.motions])), axis=0
    )
    turns = np.round((usual - model.kinematics.rig.limits.mean(axis=0)) / (2 * np.pi))
    model.parameters.values[model.offsets[joints]] -= (
        2 * np.pi * turns[joints] * (model.guess.offsets[joints] != 0)
    )


def fitted_joints(
    given: Sequence[JointColumn], adjustment: Adjustment, fit: SetupFit
) -> tuple[JointColumn, ...]:
    """The `given` map, with the fitted directions, zeros and sides."""
    model, rig, entries = adjustment.model, adjustment.model.kinematics.rig, []
    gains, offsets = model.signs * (1 + model.parameters.values[model.scales]), model.guess.offsets
    for entry in given:
        joint = rig.joints.index(entry.joint)
        own = corrected(entry, gains[joint], offsets[joint])
        entries.append(own.model_copy(update={"joint": renamed(entry.joint, rig, fit)}))
    return tuple(entries)


def fitted_setup(adjustment: Adjustment, fit: SetupFit, episodes: Sequence[Episode]) -> Setup:
    """With the fitted bases, and with a table and joint limits that leave room for the `episodes`."""
    model, rig = adjustment.model, adjustment.model.kinematics.rig
    bases = {
        arm: Base(x=round(x, 4), y=round(y, 4), z=round(z, 4), yaw_deg=round(float(np.degrees(yaw)), 2))
        for arm, (x, y, z, yaw) in zip(arm_names(rig, fit), model.guess.bases.tolist(), strict=True)
    }
    used = [fingertip_paths(model, motion)[..., :2].reshape(-1, 2) for motion in adjustment.motions]
    used += [one.region.grid.points[one.region.mask, :2] for one in adjustment.sightings.values()]
    usual, points = np.reshape(rig.table, (2, 2)), np.concatenate(used)
    low = np.minimum(usual[:, 0], points.min(axis=0) - _TABLE_MARGIN)
    high = np.maximum(usual[:, 1], points.max(axis=0) + _TABLE_MARGIN)
    joints = model.joints(np.concatenate([episode.state for episode in episodes]).astype(np.float64))
    ends = np.array([np.nanmin(joints, axis=0) - _PAST_LIMITS, np.nanmax(joints, axis=0) + _PAST_LIMITS])
    wide = np.degrees([np.minimum(ends[0], rig.limits[0]), np.maximum(ends[1], rig.limits[1])]).round(1)
    limits = {limit.joint: limit for limit in rig.setup.limits}
    for joint in rig.arm_joints:
        if (
            ends[0, joint] + _PAST_LIMITS < rig.limits[0, joint]
            or ends[1, joint] - _PAST_LIMITS > rig.limits[1, joint]
        ):
            name = renamed(rig.joints[joint], rig, fit)
            limits.setdefault(name, JointLimit(joint=name, range_deg=tuple(wide[:, joint].tolist())))
    table = tuple(np.column_stack([low, high]).ravel().round(2).tolist())
    found = {"table": table, "limits": tuple(limits.values()), "finger_give": _finger_give(model, episodes)}
    return rig.setup.with_bases(bases).model_copy(update=found)


def _finger_give(model: Model, episodes: Sequence[Episode]) -> float:
    """m below the table that the model's fingers go. Real ones bent there, or sank into the object."""
    lowest = [
        model.kinematics.finger_ends(model.poses(motion.at(motion.time)))[..., 2].min()
        for motion in map(Motion, episodes)
    ]
    depth = model.kinematics.finger_radius - np.quantile(lowest, 0.1)
    return round(float(np.clip(depth, 0, MOST_GIVE)), 3)


def joints_account(adjustment: Adjustment, fit: SetupFit) -> str:
    """What was changed in the joint map, and how well that is known."""
    model, rig = adjustment.model, adjustment.model.kinematics.rig
    offsets, errors = np.degrees([model.guess.offsets, fit.deviations[model.offsets]])
    names = [renamed(joint, rig, fit) for joint in rig.joints]
    moved = [
        f"{names[k]} {offsets[k]:+.1f}{f' ± {errors[k]:.1f}' * bool(errors[k])}"
        for k in rig.arm_joints
        if abs(offsets[k]) >= 1
    ]
    parts = [f"Zeros are moved by these degrees, and others by under 1: {', '.join(moved)}."]
    if not moved:
        parts = ["The video shows no joint's zero to be a degree off."]
    if turned := [name for name, sign in zip(names, model.signs, strict=True) if sign < 0]:
        parts.append(f"These turn the other way: {', '.join(turned)}.")
    if scaled := [name for name, error in zip(names, fit.deviations[model.scales], strict=True) if error]:
        parts.append(f"These have their range fitted too: {', '.join(scaled)}.")
    if fit.exchanged:
        parts.append(
            "The video shows that the arm which the columns put first, or call left, is on the right."
        )
    return " ".join(parts)


def bases_account(adjustment: Adjustment, fit: SetupFit) -> str:
    """How well the bases and the table's height are known."""
    errors, bases = fit.deviations[adjustment.model.bases], adjustment.model.guess.bases
    parts = [f"The table's height is known to ± {1000 * errors[:, 2].max():.0f} mm."] * bool(
        errors[:, 2].any()
    )
    if len(bases) > 1 and errors[:, :2].any():
        apart = np.linalg.norm(bases[0, :2] - bases[1, :2])
        parts.append(
            f"The bases are {1000 * apart:.0f} ± {1000 * np.linalg.norm(errors[:, :2]):.0f} mm apart."
        )
    return " ".join(parts)
