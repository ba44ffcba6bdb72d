"""An episode as the small models learn from it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foldline.datasets import Dataset, Episode
from foldline.errors import BadInput
from foldline.jobs.runs.attempt import load_attempt, load_rollout
from foldline.jobs.runs.run import Run
from foldline.sim1.sensors.keypoints import COUNT, POINTS, keypoint_weights, last_seen

Array = NDArray[np.float32]
LENGTHS = 3


@dataclass(frozen=True, kw_only=True, eq=False)
class Experience:
    """T rows. Joints are in the dataset's columns and units."""

    state: Array
    """[T, J] as read."""
    action: Array
    """[T, J]."""
    points: Array
    """[T, COUNT, 3] m: where each keypoint was last seen."""
    seen: NDArray[np.bool_]
    """[T, COUNT]."""
    truth: Array | None = None
    """[T, J + 3 COUNT] the true joints, in the rig's units, and the true keypoints. Only a run has them."""

    def __len__(self) -> int:
        return len(self.state)


def lengths_of(points: Array) -> Array:
    """[T, LENGTHS] m along the keypoints, along every other one, and along the curve that those two imply.

    The last is a rope's length, which a network does not learn from a few hundred episodes' points.
    """
    fine, coarse = (np.linalg.norm(np.diff(points[:, ::n], axis=1), axis=2).sum(axis=1) for n in (1, 2))
    return np.column_stack([fine, coarse, fine + (fine - coarse) / 3])


def experience_of(episode: Episode, known_as: str, truth: Array | None = None) -> Experience:
    """What a dataset holds of an episode."""
    points, where = np.asarray(episode.side.get(POINTS, ())), f"{known_as}: episode {episode.name}"
    if points.shape != (len(episode), COUNT, 3) or points.dtype.kind != "f":
        raise BadInput(
            f"{where} has no {POINTS} of [{len(episode)}, {COUNT}, 3] m. "
            "Generate with export.keypoints = true, or store your tracker's readings in its side file."
        )
    held = last_seen(points)
    if not all(np.isfinite(values).all() for values in (held, episode.state, episode.action)):
        raise BadInput(f"{where} has a keypoint that is never seen, or joints that are blank. Leave it out.")
    seen = np.asarray(np.isfinite(points).all(axis=2))
    return Experience(state=episode.state, action=episode.action, points=held, seen=seen, truth=truth)


def experiences(dataset: Dataset, known_as: str, run: Run | None = None) -> list[Experience]:
    """Each rollout once. With the `run` that made the dataset, they have their true states."""
    found: dict[str, Experience] = {}
    for episode in dataset.episodes:
        if (group := episode.group or episode.name) not in found:
            found[group] = experience_of(episode, known_as, _truth(run, episode) if run else None)
    return list(found.values())


def _truth(run: Run, episode: Episode) -> Array:
    folder = run.attempt(int(episode.provenance["attempt"]))
    rollout, weights = load_rollout(folder), keypoint_weights(load_attempt(folder).plan.tabletop)
    return np.hstack([rollout.state, (weights @ rollout.vertices).reshape(len(rollout.state), -1)])
