"""A small diffusion model, trained on the reference's own video."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from foldline import craft
from foldline.craft.backend import Backend, Brief, Lesson, Painter, Painting
from foldline.craft.clip import Clip
from foldline.craft.matching import match_cameras
from foldline.datasets.camera_names import camera_name
from foldline.settings import Progress

_NOT_THE_MODELS = {
    "model",
    "keep_plain",
    "episodes",
    "copies",
    "retries",
    "actions",
    "max_disagreement",
    "scenery",
    "gate",
    "vace",
}
_MOST_THREADS = 8  # The network is too small to use more.


def _without_scenery(model: Path) -> list[str]:
    from foldline.craft.small.checkpoint import load_model

    cameras = load_model(model).card.cameras
    return [camera_name(key) for key, videos in cameras.items() if not any(one.plates for one in videos)]


class Small(Backend):
    card = "model.json"

    def prepare(self, lesson: Lesson, out: Path, progress: Progress) -> list[str]:
        videos = {key: [e.videos[key] for e in lesson.episodes if key in e.videos] for key in lesson.cameras}
        # A model's card keeps its settings, and has no use for the rest of the job's, or for its paths.
        own = craft.CraftSettings(**self.settings.model_dump(exclude=_NOT_THE_MODELS))
        threads = min(lesson.threads, _MOST_THREADS)
        training = craft.train(videos, own, out, seed=lesson.seed, threads=threads, progress=progress)
        notes = [f"Restyling does not learn from one of the fitting episodes: {s}." for s in training.skipped]
        if self.settings.scenery and (bare := _without_scenery(out)):
            notes.append(
                f"There is no scenery for {', '.join(bare)}, which takes three videos that look alike. "
                "Restyling only changes colours there."
            )
        return notes + [f"Training went on from step {training.resumed_from}."] * bool(training.resumed_from)

    def cameras(self, model: Path) -> Sequence[str]:
        return craft.Restyler.load(model).cameras

    def load(self, model: Path) -> Painter:
        restyler = craft.Restyler.load(model)

        def paint(clips: Mapping[str, Clip], brief: Brief) -> Painting:
            waiting = match_cameras(list(clips), restyler.cameras)
            videos: dict[str, NDArray[np.uint8]] = {}
            while waiting:  # Two views that take after one of the model's cameras go in turn.
                turn = {like: key for key, like in waiting.items()}
                views = {like: clips[key] for like, key in turn.items()}
                made = restyler.restyle_views(
                    views,
                    seed=brief.seed,
                    threads=brief.threads,
                    sampling_steps=self.settings.sampling_steps,
                    scenery=self.settings.scenery,
                )
                videos |= {key: made[like] for like, key in turn.items()}
                waiting = {key: like for key, like in waiting.items() if key not in videos}
            return Painting(videos={key: videos[key] for key in clips})

        return paint


BACKEND = Small
