"""The reference's episodes, rewritten in the export's form and split for training and validation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from foldline.datasets import CameraFormat, Episode, Schema, Video
from foldline.datasets.episode import SAME_RATE, recorded_rate
from foldline.datasets.other_columns import with_columns
from foldline.datasets.video.decoding import frame_numbers
from foldline.errors import BadInput
from foldline.real2sim.instructions import in_turn
from foldline.real2sim.reference import Reference, groups_of

VALIDATION_SHARE = 0.1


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
