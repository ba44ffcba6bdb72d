"""Features that an export may add to real and synthetic episodes alike: end-effector poses, and segments."""

from collections import ChainMap
from collections.abc import MutableMapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from foldline.datasets import Episode, Form, JointMap, Schema
from foldline.datasets.lerobot.features import Feature, vector
from foldline.errors import BadInput
from foldline.jobs.exporting.source import Source
from foldline.jobs.runs.attempt import load_rollout
from foldline.real2sim.joints.guess import own_columns
from foldline.real2sim.reference import Reference
from foldline.real2sim.twin.contacts import find_closings
from foldline.real2sim.twin.model import Motion
from foldline.real2sim.twin.record import Contact, Twin
from foldline.sim1.arrays import Floats
from foldline.sim1.rigs import Rig
from foldline.sim1.rigs.frames import matrix, seen_from

# LeRobot feeds a policy every key that starts with `observation` or `action`, so none of these does.
POSE, POSE_ACTION = "end_effector.state", "end_effector.action"
SEGMENT, HOLDING = "segment_index", "holding"

POSE_COLUMNS = ("x", "y", "z", "r11", "r21", "r31", "r12", "r22", "r32", "gripper")
"""m, the first two columns of the rotation matrix, and 0 closed to 1 open."""

Mask = NDArray[np.bool_]


def end_effector_poses(rig: Rig, joints: NDArray[np.floating]) -> Floats:
    """[T, arms * 10] each hand's `POSE_COLUMNS` in the frame of its arm's base, for joint values [T, J]."""
    poses, parts = rig.pinch_poses(joints), []
    for arm, base in enumerate(rig.bases.values()):
        turn = Rotation.from_euler("z", base.yaw_deg, degrees=True).as_matrix()
        in_base = seen_from(matrix(np.array([base.x, base.y, base.z]), turn), poses[:, arm])
        parts += [in_base[:, :3, 3], in_base[:, :3, 0], in_base[:, :3, 1], joints[:, [rig.grippers[arm]]]]
    return np.hstack(parts)


def segment_indices(holding: Mask) -> NDArray[np.int64]:
    """[T] for `holding` [T, arms]. They count from 0, and are odd while any hand has the object."""
    return np.cumsum(np.diff(holding.any(axis=1), prepend=False), dtype=np.int64)


def holding_by_grippers(rig: Rig, episode: Episode) -> Mask:
    """[T, arms] for an episode in the rig's joints. A hand that has let go may then be parked closed."""
    holding = np.zeros((len(episode), len(rig.arms)), bool)
    for closing in find_closings(Motion(episode), rig.grippers):
        if closing.last < len(episode) - 1 or not holding[:, closing.arm].any():
            holding[closing.first : closing.last + 1, closing.arm] = True
    return holding


def _holding_by_contacts(contacts: Sequence[Contact], recorded: Episode, rows: int, arms: int) -> Mask:
    """[rows, arms]. A mix may have resampled the `recorded` episode to so many."""
    holding = np.zeros((len(recorded), arms), bool)
    for contact in contacts:
        holding[contact.first : contact.last + 1, contact.arm] = True
    if rows == len(recorded):
        return holding
    nearest = np.interp(np.linspace(0, recorded.time[-1], rows), recorded.time, np.arange(len(recorded)))
    return holding[np.rint(nearest).astype(np.intp)]


@dataclass(frozen=True, kw_only=True, eq=False)
class Annotator:
    """Adds the features that were asked for to a form, and their values to each episode."""

    end_effector: bool
    segments: bool
    source: Source
    rig: Rig
    joint_map: JointMap
    reference: Reference | None
    twin: Twin

    @classmethod
    def of(
        cls,
        source: Source,
        schema: Schema,
        reference: Reference | None,
        *,
        end_effector: bool,
        segments: bool,
    ) -> Self:
        """For episodes in the export's `schema`."""
        given, rig = source.recipe.reference, source.recipe.bare_rig()
        # A run may be exported far from its twin. The grippers then say when each hand holds.
        seen = segments and reference and given.twin and Path(given.twin).is_dir()
        return cls(
            end_effector=end_effector,
            segments=segments,
            source=source,
            rig=rig,
            joint_map=JointMap.build(given.joints or own_columns(rig), schema, rig.joints, given.derived),
            reference=reference,
            twin=Twin.load(Path(given.twin)) if seen else Twin(),
        )

    @property
    def features(self) -> dict[str, Feature]:
        """Their declarations."""
        features, arms = dict[str, Feature](), self.rig.arms
        if self.end_effector:
            names = [f"{arm}_{column}".removeprefix("arm_") for arm in arms for column in POSE_COLUMNS]
            features |= dict.fromkeys((POSE, POSE_ACTION), vector(names))
        if self.segments:
            features[SEGMENT] = {"dtype": "int64", "shape": [1], "names": None}
            features[HOLDING] = {"dtype": "int64", "shape": [len(arms)], "names": list(arms)}
        return features

    def extended(self, form: Form) -> Form:
        """With these features last, which the reference does not have."""
        return replace(form, features={**form.features, **self.features}, exact=False)

    def __call__(self, episode: Episode) -> Episode:
        on_rig, added = self.joint_map.to_rig(episode), dict[str, NDArray[Any]]()
        if self.end_effector:
            added[POSE] = end_effector_poses(self.rig, on_rig.state)
            added[POSE_ACTION] = end_effector_poses(self.rig, on_rig.action)
        if self.segments:
            added[HOLDING] = holding = self._holding(on_rig)
            added[SEGMENT] = segment_indices(holding)
        # A chain leaves the recording's own features unread. Nothing is written to them.
        return replace(episode, extras=ChainMap(added, cast(MutableMapping[str, Any], episode.extras)))

    def _holding(self, episode: Episode) -> Mask:
        """From the simulator or the twin where they know it."""
        origin = episode.provenance
        if self.reference and origin.get("origin") == "reference":
            recorded = next(
                one for one in self.reference.dataset.episodes if one.name == origin["reference_episode"]
            )
            if (fit := self.twin.fit_of(recorded)) and fit.contacts:
                return _holding_by_contacts(fit.contacts, recorded, len(episode), len(self.rig.arms))
        elif isinstance(index := origin.get("attempt"), int):
            if not (folder := self.source.run.attempt(index)).is_dir():
                raise BadInput(
                    f"{self.source.run.name}: attempts/{folder.name} is gone, and only it shows when the "
                    "hands held the object. Run the same `foldline generate` again, or leave out --segments."
                )
            return load_rollout(folder).holding
        return holding_by_grippers(self.rig, episode)
