"""Pairs of a twin's render and the real frame, from replays of the fitting episodes."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from foldline.craft.backend import RealPair
from foldline.craft.clip import Clip
from foldline.datasets.cameras import feature_key
from foldline.datasets.episode import spaced_episodes
from foldline.jobs.job import Job
from foldline.jobs.replaying.replayer import Replayer
from foldline.real2sim.look.pairs import Replayed
from foldline.real2sim.reference import Reference
from foldline.real2sim.replay.masks import is_blank

MOST_EPISODES, _MOST_PAIRS = 8, 480  # The pairs then take up to 600 MB.


def replayed_pairs(job: Job, reference: Reference) -> Iterator[RealPair]:
    """Of the cameras that the job has, and at the size that it gives them if that has the video's shape."""
    replayer = Replayer.of(job.recipe.reference.path, reference.dataset, job.recipe)[0]
    episodes = spaced_episodes(reference.fitting, MOST_EPISODES)
    count = _MOST_PAIRS // (len(episodes) * len(job.schema.cameras))
    for episode in episodes:
        with tempfile.TemporaryDirectory(prefix="foldline-") as scratch:
            views = replayer.views(episode, Path(scratch))
            if any(fit.tabletop for fit in replayer.twin.episodes) and not any(
                v.motion.tabletop for v in views
            ):
                continue  # Its object was not found, and the model would learn to paint one on a bare table.
            for view in views:
                if size := job.schema.cameras.get(feature_key(view.view.name)):
                    alike = size.width * view.view.size.height == size.height * view.view.size.width
                    sized = replace(view, view=replace(view.view, size=size)) if alike else view
                    yield from real_pairs(
                        sized, np.unique(np.linspace(0, len(episode) - 1, count).astype(int)).tolist()
                    )


def real_pairs(view: Replayed, rows: Sequence[int]) -> Iterator[RealPair]:
    """Of those `rows`, unless the real frame is blank."""
    drawn = view.frames(np.add.outer(rows, (-1, 0, 1)).clip(0, len(view.video) - 1).ravel().tolist())
    reals = (picture for row, picture in enumerate(view.video.frames()) if row in rows)
    for real, *frames in zip(reals, drawn, drawn, drawn, strict=False):
        if not is_blank(real):
            clip = Clip(
                **{part: np.array([getattr(f, part) for f in frames]) for part in ("rgb", "depth", "mask")}
            )
            yield RealPair(
                camera=feature_key(view.view.name),
                episode=view.episode,
                fixed=view.shot.background is not None,
                render=clip,
                real=np.asarray(
                    cv2.resize(real, clip.rgb.shape[2:0:-1], interpolation=cv2.INTER_AREA), np.uint8
                ),
            )
