"""A small diffusion model, trained on the reference's own video: paired with replays, if there is a twin."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from foldline import craft
from foldline.craft.backend import Backend, Painter, Painting, RestyleRequest, TrainingSet
from foldline.craft.cameras import match_cameras
from foldline.craft.clip import Clip
from foldline.datasets.cameras import camera_name
from foldline.settings import Progress

if TYPE_CHECKING:
    from foldline.craft.paired.model import Card, PairedModel

_THE_MODELS = {"backend", "train_steps", "sampling_steps", "resolution"}
_MOST_THREADS = 8  # The network is too small to use more.


class Small(Backend):
    card = "model.json"

    def prepare(self, training_set: TrainingSet, out: Path, progress: Progress) -> list[str]:
        threads = min(training_set.threads, _MOST_THREADS)
        if training_set.pairs:
            from foldline.craft.paired.training import train

            card, resumed_from = train(
                training_set.pairs(),
                self.settings,
                out,
                seed=training_set.seed,
                threads=threads,
                progress=progress,
                device=training_set.device,
            )
            return _account(card) + _resumed(resumed_from)
        videos = {
            key: [e.videos[key] for e in training_set.episodes if key in e.videos]
            for key in training_set.cameras
        }
        # A model's card keeps its settings, and has no use for the rest of the job's, or for its paths.
        own = craft.CraftSettings(**self.settings.model_dump(include=_THE_MODELS))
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
        return notes + _resumed(training.resumed_from)

    def cameras(self, model: Path) -> Sequence[str]:
        return () if self._paired(model) else craft.Restyler.load(model).cameras

    def left_alone(self, model: Path, cameras: Sequence[str]) -> list[str]:
        paired = self._paired(model)
        return [key for key in cameras if paired and key not in paired.card.painted]

    def _paired(self, model: Path) -> "PairedModel | None":
        from foldline.craft.paired.model import PairedModel, is_paired

        return PairedModel.load(model, self.settings.sampling_steps) if is_paired(model) else None

    def load(self, model: Path) -> Painter:
        if paired := self._paired(model):
            return paired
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


def _resumed(step: int) -> list[str]:
    return [f"Training went on from step {step}."] * bool(step)


def _account(card: "Card") -> list[str]:
    return [
        f"On frames of {camera_name(key)} that it did not learn from, the model's error is "
        f"{scores.error:.0%} of the render's, and its patch distance {scores.patches:.0%}."
        + " That is no better."
        * (not scores.improves)
        for key, scores in card.scores.items()
    ]


BACKEND = Small
