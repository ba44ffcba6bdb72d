"""Wan VACE, on a GPU. Nothing is trained: its model folder holds reference frames."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from foldline.craft.backend import Backend, Painter, TrainingSet
from foldline.craft.vace.references import CARD, References, choose_references, picture_files
from foldline.craft.vace.weights import check_installed, own_folder, weights_fingerprint
from foldline.errors import BadInput
from foldline.settings import Progress


class Vace(Backend):
    card = CARD
    large = True

    @property
    def device(self) -> Literal["cpu", "cuda"]:
        return self.settings.vace.device

    @property
    def needs_video(self) -> bool:
        return self.settings.vace.use_reference and not self.settings.vace.reference

    def check(self) -> dict[str, str]:
        check_installed()
        vace, found = self.settings.vace, {}
        if folder := own_folder(vace):
            found["craft.vace.weights"] = weights_fingerprint(folder)
        if vace.reference and self.settings.model:
            raise BadInput(
                "craft.model holds reference frames, and craft.vace.reference is set too. Remove one."
            )
        if vace.reference:
            References.given(Path(vace.reference), ())
            pictures = b"".join(file.read_bytes() for file in picture_files(Path(vace.reference)))
            found["craft.vace.reference"] = hashlib.sha256(pictures).hexdigest()
        return found

    def prepare(self, training_set: TrainingSet, out: Path, progress: Progress) -> list[str]:
        if self.needs_video:
            references = choose_references(training_set, progress)
        else:
            given = self.settings.vace.reference
            references = References.given(Path(given), training_set.cameras) if given else References({})
            progress(1, 1)
        references.save(out)
        return [f"The reference frames are {'; '.join(references.moments)}."] if self.needs_video else []

    def cameras(self, model: Path) -> Sequence[str]:
        return list(next(iter(References.load(model).moments.values()), ()))

    def load(self, model: Path) -> Painter:
        from foldline.craft.vace.painter import VacePainter
        from foldline.craft.vace.pipeline import load_pipeline

        vace = self.settings.vace
        references = References.load(model) if vace.use_reference else References({})
        return VacePainter(references=references, settings=vace, pipeline=load_pipeline(vace))


BACKEND = Vace
