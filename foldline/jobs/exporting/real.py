"""The reference's episodes, rewritten in the export's form and split for training and validation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from foldline.datasets import CameraFormat, Episode, JointColumn, JointMap, Schema, Video
from foldline.datasets.episode import SAME_RATE, recorded_rate
from foldline.datasets.other_columns import with_columns
from foldline.datasets.video.decoding import frame_numbers
from foldline.errors import BadInput
from foldline.real2sim.instructions import in_turn
from foldline.real2sim.reference import Reference, groups_of

_FACTOR = 15
"""Between two columns' sizes. The nearest units, degrees and radians, are 57 apart."""
_MOST_ANGLE, _GRIPPER = 2.5 * np.pi, (-1.0, 2.5)
_APART, _FAR_APART = np.radians(30), np.radians(90)

Floats = NDArray[np.floating]


VALIDATION_SHARE = 0.1


def refuse_other_units(
    real: Sequence[Episode],
    synthetic: Sequence[Episode],
    schema: Schema,
    joints: Sequence[JointColumn],
    name: str,
) -> None:
    """`joints` is the map in which the synthetic episodes were written. Errors call the real ones `name`."""
    if not joints:
        return
    joint_map = JointMap.build(joints, schema, [entry.joint for entry in joints])
    is_gripper = np.array([entry.joint.endswith("gripper") for entry in joints])
    for kind, conversion in (("state", joint_map.state), ("action", joint_map.action)):
        places, scale, offset = conversion.position, conversion.scale, conversion.offset
        made = np.concatenate([getattr(episode, kind)[:, places] for episode in synthetic])
        recorded = [getattr(episode, kind)[:, places] for episode in real]
        whole = np.concatenate(recorded)
        suspects = [
            (f"episode {episode.name}", values, _foreign_angles(values, made, scale, offset, ~is_gripper))
            for episode, values in zip(real, recorded, strict=True)
        ]
        suspects.append(("its episodes", whole, _foreign_grippers(whole, made, scale, offset, is_gripper)))
        suspects.append(("its episodes", whole, _other_zeros(whole, made, scale, ~is_gripper)))
        for where, values, foreign in suspects:
            for n in np.flatnonzero(foreign)[:1]:
                raise BadInput(
                    f"{name}: its units or zeros are not the run's, so the two cannot be mixed. The {kind}'s "
                    f"column '{conversion.names[places[n]]}' is {_span(values[:, n])} in {where}, and "
                    f"{_span(made[:, n])} in the run. Give data in one set of units, and generate from a "
                    "recipe that `foldline init --reference` wrote for it."
                )


def _foreign_angles(real: Floats, made: Floats, scale: Floats, offset: Floats, is_angle: NDArray) -> NDArray:
    """Larger units show as turns that no joint makes. Smaller ones show only in all the joints together."""
    beyond = np.abs((real - offset) / scale).max(axis=0) > _MOST_ANGLE
    sizes = [np.abs(values / scale).max(axis=0) for values in (real, made)]
    small = is_angle & (_FACTOR * sizes[0] < sizes[1])
    return is_angle & beyond | small & (small.sum() >= 0.4 * is_angle.sum()) & (sizes[0] > 0)


def _foreign_grippers(
    real: Floats, made: Floats, scale: Floats, offset: Floats, is_gripper: NDArray
) -> NDArray:
    """One gripper may rest closed, so smaller units must show in all."""
    opening = (real - offset) / scale
    beyond = (opening.min(axis=0) < _GRIPPER[0]) | (opening.max(axis=0) > _GRIPPER[1])
    small = (_FACTOR * np.abs(real).max(axis=0) < np.abs(made).max(axis=0))[is_gripper].all()
    return is_gripper & (beyond | small)


def _other_zeros(real: Floats, made: Floats, scale: Floats, is_angle: NDArray) -> NDArray:
    """One joint may be posed differently, but not by a right angle, and not a third of them."""
    gap = np.maximum(real.min(axis=0) - made.max(axis=0), made.min(axis=0) - real.max(axis=0))
    apart = is_angle & (gap / np.abs(scale) > _APART)
    return apart & ((3 * apart.sum() >= is_angle.sum()) | (gap / np.abs(scale) > _FAR_APART))


def _span(values: Floats) -> str:
    return f"{values.min():.4g} to {values.max():.4g}"


@dataclass(frozen=True, kw_only=True, eq=False)
class RealEpisodes:
    """What a mix takes from the reference."""

    training: Sequence[Episode] = ()
    validation: Sequence[Episode] = ()
    repairs: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True, eq=False)
class _Refitted:
    """Some of a video's frames, perhaps at another size."""

    video: Video
    rows: NDArray[np.intp]
    """Never decreasing."""
    size: CameraFormat

    def __len__(self) -> int:
        return len(self.rows)

    def frames(self) -> Iterator[NDArray[np.uint8]]:
        for frame, times in zip(self.video.frames(), np.bincount(self.rows), strict=False):
            yield from [self._resized(frame)] * times if times else ()

    def read(self, indices: Sequence[int] | None = None) -> NDArray[np.uint8]:
        frames = self.video.read(self.rows[frame_numbers(indices, len(self))].tolist())
        return np.array(list(map(self._resized, frames)), np.uint8)

    def _resized(self, frame: NDArray[np.uint8]) -> NDArray[np.uint8]:
        import cv2  # Slow to import.

        resized = cv2.resize(frame, (self.size.width, self.size.height), interpolation=cv2.INTER_AREA)
        return np.asarray(resized, np.uint8)


def real_episodes(
    reference: Reference,
    name: str,
    schema: Schema,
    instructions: Sequence[str],
    validation: int | None,
    seed: int,
) -> RealEpisodes:
    """Keep `validation` of the scoring episodes apart, or a tenth of all. Nothing was fitted to those.

    An episode that has no instruction is given one of the run's `instructions`. Errors call the reference
    `name`.
    """
    recorded = reference.dataset.schema
    if unknown := [key for key in schema.cameras if key not in recorded.cameras]:
        raise BadInput(
            f"{name}: it has no {unknown[0]}, which the run has, so the two cannot be mixed. "
            f"Generate with only its cameras: {', '.join(recorded.cameras) or 'none'}."
        )
    everything = [with_columns(episode, recorded, schema) for episode in reference.dataset.episodes]
    usable = [episode for episode in everything if schema.cameras.keys() <= episode.videos.keys()]
    scoring = set(reference.split.scoring)
    unfitted = [episode for episode in usable if episode.name in scoring]
    if validation is None:
        validation = min(max(round(VALIDATION_SHARE * len(usable)), 1), len(unfitted), len(usable) - 1)
    apart = _kept_apart(unfitted, name, max(validation, 0), seed)
    if len(apart) == len(usable):
        raise BadInput(
            f"{name}: none of its episodes for training has video for all of {', '.join(schema.cameras)}. "
            "Copy or download the videos, or generate with only the cameras that it has."
        )
    retime, repairs = _timing(usable, recorded.fps, schema.fps)
    if lacking := len(everything) - len(usable):
        repairs.append(
            f"Real episodes that lack a camera's video are left out: {lacking} of {len(everything)}."
        )
    if not all(episode.task for episode in usable):
        repairs.append("Real episodes with no instruction are given the synthetic episodes' instructions.")
    resized = [key for key, c in schema.cameras.items() if _size(c) != _size(recorded.cameras[key])]
    repairs += [f"Real frames of {key} are resized to {_size(schema.cameras[key])}." for key in resized]
    rewritten = {
        episode.name: replace(
            _refit(episode, schema, resized, retime) if retime or resized else episode,
            task=episode.task or in_turn(instructions, number),
            group=f"reference {episode.group or episode.name}",
            provenance={
                "simulated": False,
                **episode.provenance,
                "origin": "reference",
                "reference_episode": episode.name,
                "split": "scoring" if episode.name in scoring else "fitting",
            },
        )
        for number, episode in enumerate(usable)
    }
    return RealEpisodes(
        training=[episode for name, episode in rewritten.items() if name not in apart],
        validation=[episode for name, episode in rewritten.items() if name in apart],
        repairs=repairs,
    )


def _kept_apart(scoring: Sequence[Episode], name: str, count: int, seed: int) -> set[str]:
    """At least `count` episodes. Those that share a group stay together."""
    if count > len(scoring):
        raise BadInput(
            f"{name}: only {len(scoring)} of its usable episodes were kept out of fitting the run, "
            f"so {count} cannot be kept for validation. Ask for fewer."
        )
    groups: dict[str, list[str]] = {}
    for member, label in groups_of(scoring).items():
        groups.setdefault(label, []).append(member)
    members, apart = list(groups.values()), set[str]()
    for group in np.random.default_rng(seed).permutation(len(members)):
        if len(apart) < count:
            apart.update(members[group])
    return apart


def _timing(episodes: Sequence[Episode], declared: float, fps: float) -> tuple[bool, list[str]]:
    """Whether rows must be picked by time. At the rate that the reference declares, every row is kept."""
    rate = recorded_rate(episodes) or declared
    if abs(rate / fps - 1) <= SAME_RATE:
        return False, []
    if round(declared) == fps:
        return False, [
            f"Real episodes keep every row and are stamped at {fps:g} fps, but were recorded at {rate:.3g}. "
            f"For synthetic episodes that move as far in a step, generate with fps = {max(round(rate), 1)}."
        ]
    return True, [f"Real episodes are taken from {rate:.3g} to {fps:g} fps, by the row nearest in time."]


def _refit(episode: Episode, schema: Schema, resized: Sequence[str], retime: bool) -> Episode:
    """Whole rows are picked, and none is blended, so that each picture keeps its own state and action."""
    rows = np.arange(len(episode))
    if retime:
        times = np.arange(int(episode.time[-1] * schema.fps + 1e-3) + 1) / schema.fps
        rows = np.rint(np.interp(times, episode.time, rows)).astype(np.intp)
    return replace(
        episode,
        time=np.arange(len(rows)) / schema.fps,
        state=episode.state[rows],
        action=episode.action[rows],
        extras={key: values[rows] for key, values in episode.extras.items()},
        videos={
            key: _Refitted(video=episode.videos[key], rows=rows, size=size)
            if retime or key in resized
            else episode.videos[key]
            for key, size in schema.cameras.items()
        },
        side={},  # They would no longer match the pictures.
    )


def _size(camera: CameraFormat) -> str:
    return f"{camera.width}x{camera.height}"
