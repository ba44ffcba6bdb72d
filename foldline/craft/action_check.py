"""The second check on a restyled copy: an inverse-dynamics model must read the same actions from it."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from foldline.craft.backend import Painting
from foldline.craft.clip import Clip
from foldline.datasets import Schema, VideoArray
from foldline.datasets.cameras import camera_name
from foldline.errors import BadInput

REASONS = {"other_actions": "the actions that are read from it are not those that were taken"}


class ActionCheck:
    """What `foldline actions train` wrote, loaded."""

    def __init__(self, folder: Path, limit: float | None = None) -> None:
        import torch

        from foldline.craft.actions import ActionModel

        # A GPU's memory is for the back end.
        self._folder, self._model = folder, ActionModel.load(folder, torch.device("cpu"))
        self._limit = limit or self._model.card.most_disagreement

    def refuse_other_robot(self, schema: Schema) -> None:
        """Its readings mean nothing unless it has its cameras, and the columns that it learned."""
        card, remedy = self._model.card, "Train it on a run like this one, or leave out craft.actions."
        if missing := [camera_name(key) for key in card.views if key not in schema.cameras]:
            raise BadInput(f"{self._folder}: this model needs video from {', '.join(missing)}. {remedy}")
        if card.action_names != schema.action_names:
            raise BadInput(f"{self._folder}: this model infers other action columns than these. {remedy}")

    def __call__(
        self, painting: Painting, *, clips: Mapping[str, Clip], actions: NDArray[np.float32], fps: float
    ) -> tuple[str | None, dict[str, float]]:
        """A reason to reject the painting or None, and its score. `actions` are in the dataset's columns."""
        from foldline.craft.compute import limited_threads

        card = self._model.card
        restyled = {key: VideoArray(painting.videos[key]) for key in card.views}
        plain = {key: VideoArray(clips[key].rgb) for key in card.views}
        with limited_threads(1):
            found = self._model.disagreement(restyled, plain, actions, fps)
        return None if found <= self._limit else "other_actions", {"disagreement": found}
