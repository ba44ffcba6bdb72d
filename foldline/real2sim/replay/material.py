"""System identification from video: the materials whose replays match the object's real silhouette.

The last frame says little about a material, so frames are taken from the whole of the handling. Motion shows
only force over mass, so the density is kept, and bending is tried in proportion to it.
"""

import itertools
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from foldline.alignment.wording import counted
from foldline.datasets import CameraFormat, Episode
from foldline.datasets.cameras import feature_key
from foldline.real2sim.replay.masks import Mask, Region, is_blank, overlap
from foldline.real2sim.replay.motion import (
    Motion,
    middle_material,
    replay_motion,
    untouched_rows,
    with_material,
)
from foldline.real2sim.replay.views import View, spread_rows
from foldline.real2sim.twin.record import EpisodeFit
from foldline.settings import Progress
from foldline.sim1.arrays import Floats
from foldline.sim1.objects.material import Material
from foldline.sim1.objects.settings import ClothSettings, RopeSettings
from foldline.sim1.render import LookSettings, draw_look
from foldline.sim1.rigs import Rig
from foldline.sim1.tabletop import Tabletop
from foldline.sim1.tasks import load_task, task_names

_HANDLING = 18.0  # s of handling, over all the episodes that each material is tried on
_SETTLING = 1.5  # s that each episode costs beyond that
_MOST_EPISODES = 4
_TOWEL_VERTICES = 17
_FRAMES = 10  # Of each camera in each episode
_LEAST_OVERLAP = 0.4  # Below this the replay is wrong for some other reason than its material.
_NOISE, _MISFIT_SHARE = (
    0.004,
    0.08,
)  # Overlaps that differ by less than this, and this of 1 - overlap, are alike.


@dataclass(frozen=True, kw_only=True)
class Unknown:
    """A property, and the values that are tried."""

    key: str
    levels: tuple[float, ...]
    usual: tuple[float, float]
    """Its range where the video does not decide."""
    origin: str
    unit: str = ""


@dataclass(frozen=True, kw_only=True)
class MaterialFit:
    """What `fit_material` found."""

    settings: ClothSettings | RopeSettings
    """Those given, with a range for each property that was not fixed."""
    notes: dict[str, str]
    """By key, a sentence on how well it is known."""
    verdicts: dict[str, dict[str, str]]
    """By replayed episode, and then by built-in task for its kind of object: `success`, or a reason."""
    overlap: float | None
    """The best material's mean overlap with the object's silhouette. None if the video does not show it."""


def unknowns(material: Material) -> list[Unknown]:
    """In the order in which they are fitted."""
    friction = Unknown(
        key="table_friction", levels=(0.25, 0.5, 1.0), usual=(0.3, 0.8), origin="a usual range"
    )
    levels: tuple[float, ...]
    if material.kind == "rope":
        levels, usual, origin = (1e-4, 6e-4, 4e-3, 2.5e-2), (1e-4, 4e-3), "from limp cord to soft cable"
    else:
        # The 5th and 95th percentiles of bending over density in 618 fabrics (Feng, Huang, Xu and Wang 2022)
        levels, usual, origin = (
            (1e-5, 3e-5, 9e-5, 2.7e-4, 8e-4),
            (1.2e-5, 3.5e-4),
            "as in 9 of 10 measured fabrics",
        )
    bending = Unknown(
        key="bending",
        levels=tuple(material.density * level for level in levels),
        usual=(material.density * usual[0], material.density * usual[1]),
        origin=origin,
        unit=" N·m²" if material.kind == "rope" else " N·m",
    )
    return [bending, friction]


def plausible(unknown: Unknown, overlaps: Floats) -> tuple[float, float] | None:
    """The range that `overlaps` [levels, episodes] leave, or None if they rule nothing out.

    A level is ruled out if it is worse than the best by more than the episodes disagree, and by more than a
    share of what the best leaves unexplained. The range runs to the nearest levels that are ruled out, less a
    quarter of the way back. It leaves the usual range only on a side where the best level does.
    """
    means, levels = overlaps.mean(axis=1), np.log(unknown.levels)
    behind = overlaps[means.argmax()] - overlaps
    doubt = _NOISE + _MISFIT_SHARE * (1 - means.max()) + behind.std(axis=1) / math.sqrt(overlaps.shape[1])
    kept = np.flatnonzero(behind.mean(axis=1) <= doubt)
    if means.max() < _LEAST_OVERLAP or (kept[0], kept[-1]) == (0, len(levels) - 1):
        return None
    low, high = np.exp(np.interp([kept[0] - 0.75, kept[-1] + 0.75], range(len(levels)), levels))
    best, (least, most) = unknown.levels[means.argmax()], unknown.usual
    bounds = float(low if best < least else max(low, least)), float(high if best > most else min(high, most))
    return None if bounds == unknown.usual else bounds


class _Trial:
    """One episode, with the real masks that its replays are scored against."""

    def __init__(self, rig: Rig, episode: Episode, fit: EpisodeFit, tabletop: Tabletop, folder: Path) -> None:
        self._rig, self.episode, self._fit, self._tabletop = rig, episode, fit, tabletop
        self._look = draw_look(LookSettings(), np.random.default_rng(0))
        self._motions: dict[Material, Motion] = {}
        self._touch = untouched_rows(fit, len(episode))
        self._end = int(np.searchsorted(episode.time, episode.time[self._touch] + _HANDLING, "right"))
        self._rows = spread_rows(self._touch, self._end, _FRAMES + 1)[1:]
        self._views = []
        for name, camera in fit.cameras.items():
            if video := episode.videos.get(feature_key(name)):
                height, width = video.read([0]).shape[1:3]
                empty = camera.background and str(folder / camera.background)
                own, size = (
                    camera.model_copy(update={"background": empty}),
                    CameraFormat(height=height, width=width),
                )
                self._views.append(
                    View(name=name, settings=own, size=size, lag=fit.lags.get(name, 0)).small()
                )
        self._masks: dict[str, dict[int, Mask]] = {}

    def motion(self, material: Material) -> Motion:
        """As far as is scored."""
        if material not in self._motions:
            start = replace(
                self.episode, time=self.episode.time[: self._end], state=self.episode.state[: self._end]
            )
            self._motions[material] = self._replayed(start, material)
        return self._motions[material]

    def overlaps(self, materials: Sequence[Material]) -> list[float]:
        """Each material's mean over cameras and frames. NaN if no camera shows the object."""
        motions, found = [self.motion(material) for material in materials], []
        for view in self._views:
            learnt = [] if view.name in self._masks else spread_rows(0, self._touch)
            instants = [motions[0].seen(learnt, view.lag), *(m.seen(self._rows, view.lag) for m in motions)]
            drawn = view.draw(self._rig, motions[0], self._look, itertools.chain(*instants))
            if learnt:
                video = self.episode.videos[feature_key(view.name)]
                segmenter = view.segmenter(motions[0], video, learnt, [next(drawn) for _ in learnt])
                real = zip(self._rows, map(view.picture, video.read(self._rows)), strict=True)
                known = segmenter.knows(Region.OBJECT)
                self._masks[view.name] = {
                    row: segmenter(rgb) for row, rgb in real if known and not is_blank(rgb)
                }
            masks = self._masks[view.name]
            if masks:
                scores = [
                    overlap(masks[row], view.mask(frame), Region.OBJECT) if row in masks else None
                    for row, frame in zip(itertools.cycle(self._rows), drawn)
                ]
                found.append(np.array(scores, float).reshape(len(materials), -1))
        table = np.hstack(found) if found else np.zeros((len(materials), 0))
        table = table[:, ~np.isnan(table).all(axis=0)]
        # Where only some replays leave nothing in view, the real frame is empty too, and they are right.
        return (
            np.nan_to_num(table, nan=1).mean(axis=1).tolist() if table.size else [math.nan] * len(materials)
        )

    def verdicts(self, material: Material) -> dict[str, str]:
        """By built-in task, at the episode's very end."""
        whole = self._end >= len(self.episode)
        motion = self.motion(material) if whole else self._replayed(self.episode, material)
        tasks = {name: load_task(name) for name in task_names()}
        return {name: verdict for name, task in tasks.items() if (verdict := motion.verdict(task))}

    def _replayed(self, episode: Episode, material: Material) -> Motion:
        own = self._tabletop
        vertices = min(own.vertices, _TOWEL_VERTICES) if own.shape == "towel" else None
        return replay_motion(self._rig, episode, with_material(own, material, vertices), self._fit.contacts)


def fit_material(
    rig: Rig,
    episodes: Sequence[tuple[Episode, EpisodeFit]],
    settings: ClothSettings | RopeSettings,
    fixed: Collection[str],
    folder: Path,
    progress: Progress = lambda done, total: None,
) -> MaterialFit:
    """Fit the keys of `settings` that are not `fixed`, on a few of `episodes`, which are in the rig's joints.

    Every camera of a fit is used, so leave out those that were not fitted. A background's path may be
    given from `folder`. The cost does not grow with the number of episodes.
    """
    best = middle_material(settings)
    trials = _trials(rig, episodes, best, folder)
    free = [unknown for unknown in unknowns(best) if unknown.key not in fixed]
    done, total = itertools.count(1), max(sum(len(unknown.levels) for unknown in free) * len(trials), 1)
    ranges, notes, score = {}, {}, None
    for unknown in free:
        materials, columns = [best.model_copy(update={unknown.key: level}) for level in unknown.levels], []
        for trial in trials:
            for material in materials:
                trial.motion(material)
                progress(next(done), total)
            columns.append(trial.overlaps(materials))
        overlaps = np.array([one for one in columns if not math.isnan(one[0])]).reshape(-1, len(materials)).T
        found = plausible(unknown, overlaps) if overlaps.size else None
        ranges[unknown.key] = low, high = [float(f"{end:.2g}") for end in found or unknown.usual]
        notes[unknown.key] = _sentence(unknown, (low, high), bool(found), overlaps)
        if overlaps.size:
            score = round(float(overlaps.mean(axis=1).max()), 3)
        middle = np.abs(np.log(np.divide(unknown.levels, math.sqrt(low * high)))).argmin()
        best = materials[int(overlaps.mean(axis=1).argmax() if found else middle)]
    verdicts = {trial.episode.name: trial.verdicts(best) for trial in trials}
    progress(total, total)
    fitted = type(settings).model_validate(settings.model_dump(exclude_unset=True) | ranges)
    return MaterialFit(settings=fitted, notes=notes, verdicts=verdicts, overlap=score)


def _trials(
    rig: Rig, episodes: Sequence[tuple[Episode, EpisodeFit]], material: Material, folder: Path
) -> list[_Trial]:
    """The episodes with the fewest faults, spread through the dataset, for as long as the budget lasts."""
    usable = [
        (episode, fit, fit.tabletop)
        for episode, fit in episodes
        if fit.tabletop and fit.contacts and fit.tabletop.material.kind == material.kind
    ]
    stride = max(len(usable) // _MOST_EPISODES, 1)
    order = sorted(range(len(usable)), key=lambda k: (len(usable[k][1].notes), k % stride))
    trials, spent = list[_Trial](), 0.0
    for episode, fit, tabletop in (usable[k] for k in order[:_MOST_EPISODES]):
        rows = untouched_rows(fit, len(episode)), min(max(c.last for c in fit.contacts), len(episode) - 1)
        spent += float(np.ptp(episode.time[list(rows)])) + _SETTLING
        if not trials or spent <= _HANDLING + _SETTLING * len(trials):
            trials.append(_Trial(rig, episode, fit, tabletop, folder))
    return trials


def _sentence(unknown: Unknown, bounds: tuple[float, float], decided: bool, overlaps: Floats) -> str:
    name, span = unknown.key.replace("_", " "), f"{bounds[0]:g} to {bounds[1]:g}{unknown.unit}"
    if not overlaps.size:
        return (
            f"No video shows the object being handled, so its {name} is not fitted: {span}, {unknown.origin}."
        )
    means = overlaps.mean(axis=1)
    tried = (
        f"From {unknown.levels[0]:.2g} to {unknown.levels[-1]:.2g}, replays of "
        f"{counted(overlaps.shape[1], 'episode')} overlap the object "
        f"by {means.min():.2f} to {means.max():.2f}."
    )
    if decided:
        return f"The video narrows the {name} to {span}. {tried}"
    return f"The video does not decide the {name}, so it stays {span}, {unknown.origin}. {tried}"
