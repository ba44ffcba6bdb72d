"""Filming runs' attempts again, small and in any look, for a network to learn from."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from foldline.craft.learning.frames import Frames, View, shrink, view_of
from foldline.datasets import Episode
from foldline.datasets.cameras import camera_name, feature_key
from foldline.errors import BadInput, unknown_name
from foldline.jobs.attempts.render import shots
from foldline.jobs.job import Job
from foldline.jobs.runs.access import job_of
from foldline.jobs.runs.attempt import Attempt, load_attempt, load_rollout, motion_episode
from foldline.jobs.runs.run import Run
from foldline.sim1.cameras import group_count, mounted
from foldline.sim1.render import LookSettings, draw_look
from foldline.sim1.rigs import Rig
from foldline.sim1.rollout import Rollout
from foldline.sim1.video import Shot, film


@dataclass(frozen=True, kw_only=True, eq=False)
class StoredAttempt:
    """One attempt that ran to its end, and what it takes to film it."""

    folder: Path
    attempt: Attempt
    job: Job
    rig: Rig
    shots: Mapping[str, Shot]

    @property
    def identity(self) -> tuple[int, int]:
        """Shared by attempts that drew the same random numbers, which are alike even in different runs."""
        return self.attempt.plan.seed, self.attempt.plan.index

    def rollout(self) -> Rollout:
        """Its states, read from disk."""
        return load_rollout(self.folder)

    def motion(self) -> Episode:
        """Its states and actions, in its dataset's columns and units."""
        episode = motion_episode(self.attempt.plan, self.rollout(), self.job.schema.fps)
        return self.job.joint_map(self.rig).to_dataset(episode)


@dataclass(frozen=True, kw_only=True, eq=False)
class ClipRenderer:
    """The attempts of runs that have cameras in common."""

    stored_attempts: tuple[StoredAttempt, ...]
    views: dict[str, View]
    cut_short: dict[str, int]
    """By reason, the attempts left out because the simulator may have ended them early."""
    looks: LookSettings | None = None
    """Replaces each run's own `[look]`."""

    def film(
        self,
        stored: StoredAttempt,
        rng: np.random.Generator,
        rows: list[int] | None = None,
        rollout: Rollout | None = None,
    ) -> Frames:
        """Labelled frames of `stored`, or of a `rollout` in its scene, in a look drawn from `rng`."""
        recipe, small = stored.job.recipe, {}
        look = draw_look(
            self.looks or recipe.look,
            rng,
            stored.job.photo_set,
            mounted(recipe.cameras, recipe.rig, stored.attempt.plan.camera_group),
        )
        for key, view in self.views.items():
            shot = stored.shots[key]
            # Twice the view's size smooths edges much as shrinking a full-sized frame does.
            scale = min(2 * view.height / shot.camera.height, 1)
            height, width = round(scale * shot.camera.height), round(scale * shot.camera.width)
            small[key] = replace(shot, camera=replace(shot.camera, height=height, width=width, supersample=1))
        frames: dict[str, list[NDArray[np.uint8]]] = {key: [] for key in small}
        tabletop = stored.attempt.plan.tabletop
        for pictures in film(
            stored.rig, tabletop, look, rollout or stored.rollout(), small, rows or slice(None)
        ):
            for key, view in self.views.items():
                size = view.width, view.height
                labels = cv2.resize(pictures[key].mask, size, interpolation=cv2.INTER_NEAREST_EXACT)
                frames[key].append(np.dstack([shrink([pictures[key].rgb], view)[0], labels]))
        return {key: np.stack(each) for key, each in frames.items()}


def open_clip_renderer(folders: Sequence[Path], cameras: Collection[str] = ()) -> ClipRenderer:
    """Read the runs in `folders`. `cameras` names some of the first one's, and by default all are used."""
    stored_attempts, cut_short = [], Counter[str]()
    views: dict[str, View] = {}
    for folder in {folder.resolve(): folder for folder in folders}.values():
        run = Run(folder)
        if not run.exists():
            raise BadInput(
                f"{folder}: this is not a run. Training needs the states that a run keeps, "
                "so give the --out of `foldline generate`."
            )
        job = job_of(run)
        rig = Rig(job.recipe.rig, job.recipe.setup)
        groups = [shots(job, rig, group) for group in range(group_count(job.recipe.cameras))]
        own = groups[0]
        found = _views(folder, own, list(views) or [feature_key(name) for name in cameras] or list(own))
        if views and found != views:
            raise BadInput(
                f"{folder}: its cameras have other mounts or sizes than those of {folders[0]}. "
                "Train on each apart."
            )
        views = found
        for path in sorted(run.attempts.glob("[0-9]*/")):
            attempt = load_attempt(path)
            if attempt.rejected == "crashed" or attempt.stopped or attempt.crossings:
                cut_short[attempt.rejected or "crossed"] += 1
            else:
                stored_attempts.append(
                    StoredAttempt(
                        folder=path,
                        attempt=attempt,
                        job=job,
                        rig=rig,
                        shots=groups[attempt.plan.camera_group],
                    )
                )
    return ClipRenderer(stored_attempts=tuple(stored_attempts), views=views, cut_short=dict(cut_short))


def _views(folder: Path, own: Mapping[str, Shot], keys: Sequence[str]) -> dict[str, View]:
    if not own:
        raise BadInput(f"{folder}: this run has no cameras. Generate one whose recipe has some.")
    for key in keys:
        if key not in own:
            raise BadInput(f"{folder}: {unknown_name('camera', camera_name(key), map(camera_name, own))}")
    return {
        key: view_of(own[key].camera.height, own[key].camera.width, own[key].mount is None) for key in keys
    }


def hold_out(
    stored_attempts: Sequence[StoredAttempt], share: float, seed: int
) -> tuple[list[StoredAttempt], list[StoredAttempt]]:
    """Those to learn from, and a `share` of each verdict to score on. Alike attempts stay together."""
    verdicts = {stored.identity: stored.attempt.rejected or "" for stored in stored_attempts}
    alike, rng = sorted(verdicts), np.random.default_rng(seed)
    order = sorted((alike[k] for k in rng.permutation(len(alike))), key=verdicts.__getitem__)
    held = {each for k, each in enumerate(order) if int((k + 1) * share + 0.5) > int(k * share + 0.5)}
    return [t for t in stored_attempts if t.identity not in held], [
        t for t in stored_attempts if t.identity in held
    ]
