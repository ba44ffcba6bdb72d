"""System identification from video: the materials whose replays match the object's real silhouette.

The last frame says little about a material, so frames are taken from the whole of the handling. Motion shows
only force over mass, so the density is kept, and bending is tried in proportion to it.
"""

import itertools
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.stats import t as student

from foldline.alignment.wording import counted
from foldline.datasets import Episode
from foldline.datasets.cameras import feature_key
from foldline.real2sim.replay.masks import Mask, Region, overlap
from foldline.real2sim.replay.motion import (
    Motion,
    made_of,
    middle_material,
    replay_motion,
    untouched_rows,
)
from foldline.real2sim.replay.views import View, any_look, spread_rows
from foldline.real2sim.twin.record import EpisodeFit
from foldline.settings import Progress
from foldline.sim1.arrays import Floats
from foldline.sim1.objects.material import Material, beyond_limits
from foldline.sim1.objects.settings import ClothSettings, RopeSettings
from foldline.sim1.rigs import Rig
from foldline.sim1.tabletop import Tabletop

_HANDLING = 16.0  # s of handling and settling, over all the episodes that each material is tried on
_SETTLING = 1.0  # s
_MOST_EPISODES, _MOST_OBJECTS = 4, 3
_SAME_SIZE = 0.1  # Objects whose sides differ by more than this share are different ones.
_FREEDOM = 4  # Of the prior. Its tails let the video find a cloth that is folded double.
_LEAST_NEWS = 0.1  # Of the usual range, by which an end must move for the video to have said something
_MUCH_THE_SAME = 0.6  # A range that keeps this share of the usual one is not the video's finding.
_PLEAT = 0.04  # m, which is tried against none
_PLEAT_GAIN = 0.02  # Of overlap. Any change of grasp moves a replay's by up to this.
_TOWEL_VERTICES = 17
_FRAMES = 10  # Of each camera in each episode
_LEAST_OVERLAP = 0.4  # Below this the replay is wrong for some other reason than its material.
_NOISE, _MISFIT_SHARE = (
    0.004,
    0.08,
)  # Overlaps that differ by less than this, and this of 1 - overlap, are alike.


Stuff = ClothSettings | RopeSettings
Fitted = tuple[Episode, EpisodeFit, Tabletop]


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

    settings: Stuff
    """Those given, with a range for each property that was not fixed."""
    notes: dict[str, str]
    """By key, a sentence on how well it is known."""
    own: dict[str, dict[str, float]]
    """By episode, the values for an object that is not the commonest, which `settings` are for."""
    overlap: float | None
    """The best material's mean overlap with the object's silhouette. None if the video does not show it."""


def unknowns(material: Material) -> list[Unknown]:
    """In the order in which they are fitted."""
    friction = Unknown(
        key="table_friction", levels=(0.2, 0.45, 1.0), usual=(0.3, 0.8), origin="a usual range"
    )
    levels: tuple[float, ...]
    if material.kind == "rope":
        levels, usual, origin = (1e-4, 6e-4, 4e-3, 2.5e-2), (1e-4, 4e-3), "from limp cord to soft cable"
    else:
        # The 5th and 95th percentiles of bending over density in 618 fabrics (Feng, Huang, Xu and Wang 2022)
        levels = (1e-5, 4e-5, 1.6e-4, 6.4e-4, 2.5e-3, 1e-2)
        usual = (1.2e-5, 3.5e-4)
        origin = "as in 9 of 10 measured fabrics"
    scaled = [material.density * level for level in levels]
    bending = Unknown(
        key="bending",
        levels=tuple(v for v in scaled if not beyond_limits(type(material), "bending", (v, v))),
        usual=(material.density * usual[0], material.density * usual[1]),
        origin=origin,
        unit=" N·m²" if material.kind == "rope" else " N·m",
    )
    return [bending, friction]


def plausible(unknown: Unknown, overlaps: Floats) -> tuple[float, float] | None:
    """The central 90% of a posterior, from `overlaps` [levels, episodes]. None if it is much like the prior.

    The prior is Student's t in the value's logarithm, with the usual range as its central 90%. A level's
    likelihood falls with how far it is behind the best, in units of what could be chance: how much the
    episodes disagree, and a share of what even the best leaves unexplained.
    """
    means, levels, usual = overlaps.mean(axis=1), np.log(unknown.levels), np.log(unknown.usual)
    if means.max() < _LEAST_OVERLAP:
        return None
    behind = overlaps[means.argmax()] - overlaps
    doubt = _NOISE + _MISFIT_SHARE * (1 - means.max()) + behind.std(axis=1) / math.sqrt(overlaps.shape[1])
    grid = np.linspace(min(levels[0], usual[0] - np.ptp(usual) / 2), levels[-1], 400)
    prior = student.pdf((grid - usual.mean()) / (np.ptp(usual) / 2) * student.ppf(0.95, _FREEDOM), _FREEDOM)
    likelihood = np.exp(-(np.interp(grid, levels, behind.mean(axis=1) / doubt) ** 2) / 2)
    before, after = (
        np.interp((0.05, 0.95), np.cumsum(w) / w.sum(), grid) for w in (prior, prior * likelihood)
    )
    if np.abs(after - before).max() < _LEAST_NEWS * np.ptp(usual):
        return None
    return math.exp(after[0]), math.exp(after[1])


class _Trial:
    """One episode, with the real masks that its replays are scored against."""

    def __init__(self, rig: Rig, fitted: Fitted, folder: Path) -> None:
        self._rig, (self.episode, self._fit, self._tabletop) = rig, fitted
        self._motions: dict[Stuff, Motion] = {}
        self._touch, time = untouched_rows(self._fit, len(self.episode)), self.episode.time
        self._end = int(np.searchsorted(time, time[self._touch] + _HANDLING, "right"))
        self._rows = spread_rows(self._touch, self._end, _FRAMES + 1)[1:] or [self._touch]
        self._views = []
        for name, camera in self._fit.cameras.items():
            if video := self.episode.videos.get(feature_key(name)):
                background = camera.background and str(folder / camera.background)
                own = camera.model_copy(update={"background": background})
                self._views.append(View.of_video(name, own, video, self._fit.lags.get(name, 0)))
        self._masks: dict[str, dict[int, Mask]] = {}

    def overlaps(self, candidates: Sequence[Stuff]) -> list[float]:
        """Each one's mean over cameras and frames. NaN if no camera shows the object."""
        motions, found = [self._motion(candidate) for candidate in candidates], []
        for view in self._views:
            if masks := self._real_masks(view, motions[0]):
                instants = (instant for motion in motions for instant in motion.seen(list(masks), view.lag))
                drawn = view.draw(self._rig, motions[0], any_look(), instants)
                pairs = zip(itertools.cycle(masks.values()), map(view.mask, drawn))
                scores = np.array([overlap(real, twin, Region.OBJECT) for real, twin in pairs], float)
                found.append(scores.reshape(len(motions), -1))
        table = np.hstack(found) if found else np.zeros((len(motions), 0))
        table = table[:, ~np.isnan(table).all(axis=0)]
        # Where only some replays leave nothing in view, the real frame is empty too, and they are right.
        return np.nan_to_num(table, nan=1).mean(axis=1).tolist() if table.size else [math.nan] * len(motions)

    def _real_masks(self, view: View, motion: Motion) -> dict[int, Mask]:
        """By row. All that they take from `motion` is the same for any material."""
        if view.name not in self._masks:
            video = self.episode.videos[feature_key(view.name)]
            both = view.masks(self._rig, motion, video, self._touch, self._rows)
            self._masks[view.name] = {row: real for row, (real, _) in both.items()}
        return self._masks[view.name]

    def _motion(self, stuff: Stuff) -> Motion:
        """As far as is scored."""
        if stuff not in self._motions:
            time, state = self.episode.time[: self._end], self.episode.state[: self._end]
            self._motions[stuff] = self._replayed(replace(self.episode, time=time, state=state), stuff)
        return self._motions[stuff]

    def _replayed(self, episode: Episode, stuff: Stuff) -> Motion:
        own = self._tabletop
        vertices = min(own.vertices, _TOWEL_VERTICES) if own.shape == "towel" else None
        return replay_motion(self._rig, episode, made_of(own, stuff, vertices), self._fit.contacts)


class _Search:
    """One object's properties. Each is tried with the best so far of the others."""

    def __init__(self, trials: Sequence[_Trial], start: Stuff, step: Callable[[], None]) -> None:
        self.trials, self.best, self._step = trials, start, step
        self.ranges: dict[str, float | tuple[float, float]] = {}
        self.notes: dict[str, str] = {}
        self.overlap: float | None = None

    def fit(self, unknown: Unknown) -> None:
        """Find its range, and keep the level nearest to the middle of that."""
        overlaps = self._overlaps([_with(self.best, unknown.key, level) for level in unknown.levels])
        found = plausible(unknown, overlaps) if overlaps.size else None
        low, high = (float(f"{end:.2g}") for end in found or unknown.usual)
        self.ranges[unknown.key] = low, high
        self.notes[unknown.key] = _sentence(unknown, (low, high), bool(found), overlaps)
        merit = -np.abs(np.log(np.divide(unknown.levels, math.sqrt(low * high))))
        self.best = _with(self.best, unknown.key, unknown.levels[merit.argmax()])

    def fit_pleat(self) -> None:
        """It has no range, since generation holds the cloth in one way."""
        overlaps = self._overlaps([_with(self.best, "pleat", length) for length in (0.0, _PLEAT)])
        if overlaps.size and overlaps.mean(axis=1).max() >= _LEAST_OVERLAP:
            (without, held), gain = overlaps.mean(axis=1), overlaps[1] - overlaps[0]
            if gain.mean() > _PLEAT_GAIN + gain.std() / math.sqrt(len(gain)):
                self.best, self.ranges["pleat"] = _with(self.best, "pleat", _PLEAT), _PLEAT
                self.notes["pleat"] = (
                    f"With a pleat held straight, replays overlap the object by {held:.3f}. "
                    f"With one point held, by {without:.3f}."
                )

    def pick(self, free: Sequence[Unknown]) -> None:
        """Keep the best of every combination of levels. Stiff cloth slides only if the table is slick."""
        candidates = [self.best]
        for unknown in free:
            candidates = [_with(one, unknown.key, level) for one in candidates for level in unknown.levels]
        if (overlaps := self._overlaps(candidates)).size:
            self.best = candidates[overlaps.mean(axis=1).argmax()]

    def _overlaps(self, candidates: Sequence[Stuff]) -> Floats:
        """[candidates, episodes that show the object]."""
        columns = []
        for trial in self.trials:
            columns.append(trial.overlaps(candidates))
            self._step()
        overlaps = np.reshape([one for one in columns if not math.isnan(one[0])], (-1, len(candidates))).T
        if overlaps.size:
            self.overlap = round(float(overlaps.mean(axis=1).max()), 3)
        return overlaps


def fit_material(
    rig: Rig,
    episodes: Sequence[tuple[Episode, EpisodeFit]],
    settings: Stuff,
    fixed: Collection[str],
    folder: Path,
    progress: Progress = lambda done, total: None,
) -> MaterialFit:
    """Fit the keys of `settings` that are not `fixed`, on a few of `episodes`, which are in the rig's joints.

    Every camera of a fit is used, so leave out those that were not fitted. A background's path may be
    given from `folder`. The cost does not grow with the number of episodes.
    """
    material = middle_material(settings)
    free = [unknown for unknown in unknowns(material) if unknown.key not in fixed]
    grasped = any(contact.kind == "grasp" for _, fit in episodes for contact in fit.contacts)
    pleated = isinstance(settings, ClothSettings) and "pleat" not in fixed and grasped
    objects = _by_object(
        [(e, fit, fit.tabletop) for e, fit in episodes if fit.tabletop and fit.contacts], material
    )
    chosen = _within_budget(objects) or [[]]
    done = itertools.count(1)
    total = max(sum(len(some) * ((1 if k else len(free)) + pleated) for k, some in enumerate(chosen)), 1)
    progress(0, total)
    searches, own = [], dict[str, dict[str, float]]()
    for number, some in enumerate(chosen):
        trials = [_Trial(rig, one, folder) for one in some]
        searches.append(search := _Search(trials, settings, lambda: progress(next(done), total)))
        if number:
            search.pick(free)
        else:
            for unknown in free:
                search.fit(unknown)
        if pleated:
            search.fit_pleat()
        if number and (search.overlap or 0) >= _LEAST_OVERLAP:
            keys = [unknown.key for unknown in free] + ["pleat"] * pleated
            values = {key: float(f"{np.mean(getattr(search.best, key)):.3g}") for key in keys}
            own |= {episode.name: values for episode, _, _ in objects[number] if values}
    progress(total, total)
    notes = searches[0].notes
    if own and notes:
        first = next(iter(notes))
        notes[first] += (
            f" The twin keeps other values for {counted(len(own), 'episode')} with another object."
        )
    fitted = type(settings).model_validate(settings.model_dump(exclude_unset=True) | searches[0].ranges)
    return MaterialFit(settings=fitted, notes=notes, own=own, overlap=searches[0].overlap)


def _with(stuff: Stuff, key: str, value: float) -> Stuff:
    return stuff.model_copy(update={key: value if key == "pleat" else (value, value)})


def _by_object(episodes: Sequence[Fitted], material: Material) -> list[list[Fitted]]:
    """Those whose object is of the material's kind, grouped by its size. The commonest comes first."""
    groups: list[list[Fitted]] = []
    for one in (one for one in episodes if one[2].material.kind == material.kind):
        alike = (g for g in groups if np.allclose(sorted(g[0][2].size), sorted(one[2].size), rtol=_SAME_SIZE))
        if group := next(alike, None):
            group.append(one)
        else:
            groups.append([one])
    return sorted(groups, key=len, reverse=True)


def _within_budget(objects: Sequence[Sequence[Fitted]]) -> list[list[Fitted]]:
    """For the commonest objects, episodes that are spread through the dataset and have the fewest faults."""
    queues = []
    for episodes in objects[:_MOST_OBJECTS]:
        stride = max(len(episodes) // _MOST_EPISODES, 1)
        order = sorted(enumerate(episodes), key=lambda entry: (len(entry[1][1].notes), entry[0] % stride))
        queues.append([one for _, one in order[:_MOST_EPISODES]])
    chosen, spent = [list[Fitted]() for _ in queues], 0.0
    for number, queue in enumerate(queues):
        for episode, fit, tabletop in queue:
            rows = untouched_rows(fit, len(episode)), min(max(c.last for c in fit.contacts), len(episode) - 1)
            spent += (float(np.ptp(episode.time[list(rows)])) + _SETTLING) * (1 + bool(number))
            if spent > _HANDLING and chosen[0]:
                return [some for some in chosen if some]
            chosen[number].append((episode, fit, tabletop))
    return chosen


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
    own, usual = np.log(bounds), np.log(unknown.usual)
    shared = min(own[1], usual[1]) - max(own[0], usual[0])
    if decided and shared < _MUCH_THE_SAME * np.ptp(usual):
        return f"The video puts the {name} at {span}. {tried}"
    if decided:
        before = f"{unknown.usual[0]:.2g} to {unknown.usual[1]:.2g}"
        return f"The video says little of the {name}. It is {span}, where {before} is usual. {tried}"
    return f"The video does not decide the {name}, so it stays {span}, {unknown.origin}. {tried}"
