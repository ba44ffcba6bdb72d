"""A small diffusion model, trained on the reference's own video."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from foldline import craft
from foldline.craft.backend import Backend, Painter, Painting, RestyleRequest, TrainingSet
from foldline.craft.cameras import match_cameras
from foldline.craft.clip import Clip
from foldline.settings import Progress

_NOT_THE_MODELS = {
    "model",
    "keep_plain",
    "episodes",
    "copies",
    "retries",
    "actions",
    "max_disagreement",
    "gate",
    "vace",
}
_MOST_THREADS = 8  # The network is too small to use more.


class Small(Backend):
    card = "model.json"

    def prepare(self, training_set: TrainingSet, out: Path, progress: Progress) -> list[str]:
        videos = {
            key: [e.videos[key] for e in training_set.episodes if key in e.videos]
            for key in training_set.cameras
        }
        # A model's card keeps its settings, and has no use for the rest of the job's, or for its paths.
        own = craft.CraftSettings(**self.settings.model_dump(exclude=_NOT_THE_MODELS))
        threads = min(training_set.threads, _MOST_THREADS)
        training = craft.train(
            videos,
            own,
            out,
            seed=training_set.seed,
            threads=threads,
            progress=progress,
            device=training_set.device,
        )
        notes = [f"Restyling does not learn from one of the fitting episodes: {s}." for s in training.skipped]
        return notes + [f"Training went on from step {training.resumed_from}."] * bool(training.resumed_from)

    def cameras(self, model: Path) -> Sequence[str]:
        return craft.Restyler.load(model).cameras

    def load(self, model: Path) -> Painter:
        restyler = craft.Restyler.load(model)

        def paint(clips: Mapping[str, Clip], request: RestyleRequest) -> Painting:
            waiting = match_cameras(list(clips), restyler.cameras)
            videos: dict[str, NDArray[np.uint8]] = {}
            while waiting:  # Two views that take after one of the model's cameras go in turn.
                turn = {like: key for key, like in waiting.items()}
                views = {like: clips[key] for like, key in turn.items()}
                made = restyler.restyle_views(
                    views,
                    seed=request.seed,
                    threads=request.threads,
                    sampling_steps=self.settings.sampling_steps,
                )
                videos |= {key: made[like] for like, key in turn.items()}
                waiting = {key: like for key, like in waiting.items() if key not in videos}
            return Painting(videos={key: videos[key] for key in clips}, provenance={"scenery": False})

        return paint


BACKEND = Small
