"""Restyling until every view passes the gate, or the tries are spent."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import Field

from foldline.craft.backend import Painter, Painting, RestyleRequest
from foldline.craft.clip import Clip
from foldline.craft.gate import check_clip
from foldline.craft.settings import CraftSettings
from foldline.errors import FellShort
from foldline.settings import Settings
from foldline.storage.files import read_record

FORMAT_VERSION = 1

SecondCheck = Callable[[Painting], tuple[str | None, dict[str, float]]]
"""Gives a reason to reject all the views together, or None, and its scores."""


class SeedResult(Settings):
    """One seed's result."""

    seed: int
    reason: str | None
    """Why it failed, or None if it passed."""
    camera: str | None = None
    """The first view that failed, if one did."""
    scores: dict[str, dict[str, float]]
    """By camera, and under `actions` for the second check. What could not be measured is left out."""


class Verdict(Settings):
    """`gate.json`: every try at one copy. The last one decides."""

    format_version: int = FORMAT_VERSION
    tries: tuple[SeedResult, ...] = Field(min_length=1)

    @classmethod
    def read(cls, path: Path) -> Self:
        """From its file."""
        return read_record(cls, path, "verdict", FORMAT_VERSION, "Delete its folder, and run again.")


def paint_until_consistent(
    paint: Painter,
    clips: Mapping[str, Clip],
    request: RestyleRequest,
    settings: CraftSettings,
    second_check: SecondCheck | None = None,
) -> tuple[Painting, Verdict]:
    """The last try's painting, passed or not. One bad view fails them all, since they share a look."""
    tries: list[SeedResult] = []
    later_seeds, seed = np.random.default_rng(request.seed), request.seed
    while True:
        painting = paint(clips, replace(request, seed=seed))
        tries.append(_judge(clips, painting, seed, settings, second_check))
        if tries[-1].reason is None or len(tries) > settings.retries:
            return painting, Verdict(tries=tuple(tries))
        del painting  # It can be gigabytes.
        seed = int(later_seeds.integers(2**62))


def _judge(
    clips: Mapping[str, Clip],
    painting: Painting,
    seed: int,
    settings: CraftSettings,
    second: SecondCheck | None,
) -> SeedResult:
    reason, camera, scores = None, None, {}
    for key, clip in clips.items():
        video = painting.videos.get(key)
        if video is None or video.shape != clip.rgb.shape or video.dtype != np.uint8:
            raise FellShort(f"the {settings.backend} back end did not give {key} a frame for each of its own")
        measured = asdict(check_clip(clip, video, settings.gate))
        if (fault := measured.pop("reason")) and not reason:
            reason, camera = fault, key
        scores[key] = _rounded(measured)
    if second and not reason:
        reason, figures = second(painting)
        scores["actions"] = _rounded(figures)
    return SeedResult(seed=seed, reason=reason, camera=camera, scores=scores)


def _rounded(figures: Mapping[str, float | None]) -> dict[str, float]:
    return {name: round(float(x), 4) for name, x in figures.items() if x is not None and np.isfinite(x)}
