"""The replays that a task is taken from."""

from functools import partial
from pathlib import Path

import numpy as np

from foldline.datasets import Episode, JointMap
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.twin_fit import Fitted
from foldline.real2sim.reference import Reference
from foldline.real2sim.replay.motion import made_of
from foldline.real2sim.task import (
    MOST,
    Lesson,
    Replay,
    learn_task,
    replayed,
    steadier_bending,
    stiffest_rope,
    tidier_bending,
)
from foldline.real2sim.twin.record import EpisodeFit, Twin
from foldline.real2sim.twin.shapes import is_another
from foldline.real2sim.twin.summary import commonest
from foldline.settings import Progress
from foldline.sim1.objects.settings import USUAL_VERTICES
from foldline.sim1.rigs import Rig
from foldline.sim1.tasks.goal import FEWEST_FOR_A_SPREAD, Demonstrated

MOST_REPLAYS = 12
_MOST_ROPES = 5
_STEPS_IN = 3
_OTHER_BENDINGS = (0.5, 2, 4)  # Times the first, which are tried if its replays disagree
_EITHER_SIDE = 1.4  # Times a bending that was singled out
_ROUNDING = 1.1  # Bounds are written to two figures.


def fitted_episodes(
    twin: Twin, recipe: Recipe, reference: Reference, rig: Rig, folder: Path
) -> list[tuple[Episode, EpisodeFit]]:
    """In the rig's joints, with absolute paths, and without the cameras that could not be fitted."""
    joint_map, pairs = JointMap.build(recipe.reference.joints, reference.dataset.schema, rig.joints), []
    for episode in reference.fitting.episodes:
        if fit := twin.fit_of(episode):
            cameras = {
                name: one.model_copy(update={"background": one.background and str(folder / one.background)})
                for name, one in fit.cameras.items()
                if name not in twin.unfitted
            }
            pairs.append((joint_map.to_rig(episode), fit.model_copy(update={"cameras": cameras})))
    return pairs


class TaskReplays:
    """Of episodes with the usual object, spread through the dataset. What they show is added to the fit."""

    def __init__(
        self, fitted: Fitted, recipe: Recipe, reference: Reference, folder: Path, progress: Progress
    ) -> None:
        self._fitted, self._rig, self._progress = fitted, Rig(recipe.rig, recipe.setup), progress
        found = [fit.tabletop for fit in fitted.twin.episodes if fit.tabletop]
        self._usual = commonest([one for one in found if not is_another(one, fitted.twin.size)] or found)
        pairs = fitted_episodes(fitted.twin, recipe, reference, self._rig, folder)
        pairs = [(episode, fit) for episode, fit in pairs if fit.tabletop in self._usual and fit.contacts]
        chosen = set(np.linspace(0, len(pairs) - 1, min(len(pairs), MOST_REPLAYS)).round().tolist())
        self._pairs = [pairs[int(number)] for number in sorted(chosen)]
        self.others = [fit.signature for number, (_, fit) in enumerate(pairs) if number not in chosen]
        """Those that are not replayed, to save time."""

        self._section = "rope" if self._usual[0].shape == "rope" else "cloth"
        self._stuff = getattr(recipe, self._section)
        self._from_silhouettes = self._stuff.bending

    def best(self) -> tuple[list[Replay], Lesson]:
        """With the bending narrowed as far as the demonstrations call for. Also what they teach."""
        if "rope.bending" in self._fitted.remarks:
            low, high = self._stuff.bending
            if (most := stiffest_rope(self._rig, self._usual[:_MOST_ROPES], self._stuff)) < high:
                self._narrow(low, most, f"Above {most:g}, it would not lie in the curves that it does.")
        replays = self._all()
        usual = [number for number, one in enumerate(replays) if not one.fit.material]
        if not usual or "cloth.bending" not in self._fitted.remarks:
            return replays, learn_task(replays)
        number = max(usual, key=lambda number: replays[number].overlap or 0)
        few, again = len(usual) < FEWEST_FOR_A_SPREAD, partial(self._one, number)
        if few and (bending := steadier_bending(replays[number], again)):
            self._narrow_to(bending, "a replay ends as like the video and more steadily")
            replays = self._all()
        elif bending := tidier_bending(replays[number], again):
            self._narrow_to(bending, "a replay ends as like the video and less creased")
            replays = self._all()
        lesson, known = learn_task(replays), replays[number].tabletop.material.bending
        if not few and len(lesson.faults) > (1 - MOST) * len(replays):
            replays, lesson = self._most_alike(replays, lesson, known)
        if lesson.task and (teaching := [k for k in usual if replays[k].fit.name not in lesson.faults]):
            self._keep_to_the_goal(lesson.task, teaching[0], replays[teaching[0]].tabletop.material.bending)
        return replays, lesson

    def _most_alike(self, replays: list[Replay], lesson: Lesson, known: float) -> tuple[list[Replay], Lesson]:
        """How a hanging cloth lands turns on its bending, which a few silhouettes show only roughly."""

        def merit(some: list[Replay], taught: Lesson) -> tuple[bool, int, float]:
            return bool(taught.task), -len(taught.faults), sum(one.overlap or 0 for one in some)

        found = None
        for bending in (known * times for times in _OTHER_BENDINGS):
            others = self._all(bending)
            if merit(others, taught := learn_task(others)) > merit(replays, lesson):
                replays, lesson, found = others, taught, bending
        if found:
            self._narrow_to(found, "the most replays end alike, and as their video does")
        return replays, lesson

    def _keep_to_the_goal(self, task: Demonstrated, number: int, known: float) -> None:
        """A fold springs open in stiff cloth and flops in limp, and the real one did neither at `known`."""
        bounds = self._stuff.bending
        low, high = (self._furthest(task, number, known, end) for end in bounds)
        if (low, high) != bounds:
            self._narrow(low, high, f"Much beyond {low:.2g} to {high:.2g}, a replay misses the goal.")

    def _furthest(self, task: Demonstrated, number: int, known: float, end: float) -> float:
        """The bending nearest to `end` at which a replay reaches the goal, with a margin."""
        margin = _EITHER_SIDE ** np.sign(end - known)
        for bending in np.geomspace(end, known, _STEPS_IN, endpoint=False).tolist():
            near = max(bending / known, known / bending) < _EITHER_SIDE * _ROUNDING
            if near or self._one(number, margin * bending).reaches(task):
                return float(bending)
        return float(margin * known)

    def _one(self, number: int, bending: float | None = None) -> Replay:
        (episode, fit), stuff = self._pairs[number], self._stuff
        assert fit.tabletop
        own = stuff.model_dump(exclude_unset=True) | fit.material | ({"bending": bending} if bending else {})
        made = made_of(fit.tabletop, stuff.model_validate(own), stuff.vertices or USUAL_VERTICES)
        return replayed(self._fitted.twin, self._rig, episode, fit, made)

    def _all(self, bending: float | None = None) -> list[Replay]:
        replays = list[Replay]()
        for number, (_, fit) in enumerate(self._pairs):
            replays.append(self._one(number, None if fit.material else bending))
            self._progress(len(replays), len(self._pairs))
        return replays

    def _narrow_to(self, bending: float, why: str) -> None:
        self._narrow(
            bending / _EITHER_SIDE, bending * _EITHER_SIDE, f"It is kept near {bending:.2g}, at which {why}."
        )

    def _narrow(self, low: float, high: float, why: str) -> None:
        key, bounds = f"{self._section}.bending", (float(f"{low:.2g}"), float(f"{high:.2g}"))
        self._fitted.values[key], self._stuff = bounds, self._stuff.model_copy(update={"bending": bounds})
        before = "Silhouettes alone leave {:g} to {:g}.".format(*self._from_silhouettes)
        self._fitted.remarks[key] = f"{before} {why}"
