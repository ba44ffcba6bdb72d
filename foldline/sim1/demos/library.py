"""All of a job's demonstrations, and the demonstrator that follows one of them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
from scipy.interpolate import PchipInterpolator

from foldline.settings import draw
from foldline.sim1.arrays import Floats
from foldline.sim1.demos.moves import MoveModel, train
from foldline.sim1.demos.segments import RATE
from foldline.sim1.demos.source import Source
from foldline.sim1.demos.styles import restyled
from foldline.sim1.demos.warping import Anchor, Warp
from foldline.sim1.motion.poses import POSITION
from foldline.sim1.motion.situation import Situation
from foldline.sim1.rigs import Rig

_USUAL_SPEED = 0.15  # m/s, at which a move that has become longer makes up the difference
_OFF = 0.035  # m: the most of `Anchor.off`
_PACES = 5  # Over an episode, between which its pace wanders


@dataclass(frozen=True, kw_only=True, eq=False)
class Library:
    """Sources, and a model of the moves between their segments."""

    sources: tuple[Source, ...]
    others: tuple[Source, ...] = ()
    """They are not followed, and only show how the operator varies."""
    model: MoveModel
    own_rig: bool
    """Whether they were recorded on the rig that performs them, so that their joints suit it."""

    @classmethod
    def learn(cls, sources: Sequence[Source], own_rig: bool, seed: int) -> Self:
        """Train the model, in a few seconds."""
        followed, others = (tuple(one for one in sources if one.teaches == each) for each in (True, False))
        moves = [source.poses[move] for source in followed for move in source.moves]
        return cls(sources=followed, others=others, model=train(moves, seed), own_rig=own_rig)

    def named(self, name: str) -> Source:
        """One of the sources."""
        return next(source for source in self.sources if source.name == name)

    def varied(
        self, source: Source, anchors: Sequence[Anchor], amount: float, rig: Rig, rng: np.random.Generator
    ) -> tuple[Source, list[Anchor]]:
        """The arguments of `follow`, in another of the operator's styles. See `motion.demos.variety`."""
        other = restyled(source, self.sources + self.others, amount, rig if self.own_rig else None, rng)
        holds = dict(zip(source.holds, other.holds, strict=True))
        anchors = [replace(anchor, hold=holds[anchor.hold]) for anchor in anchors]
        if source.tabletop.shape == "rope" and amount:
            anchors = [replace(one, off=min(amount, 1) * rng.uniform(-_OFF, _OFF)) for one in anchors]
        return other, anchors

    def follow(self, source: Source, anchors: Sequence[Anchor], now: Situation) -> Iterator[Floats]:
        """A `Demonstrator`, given its first two arguments. The operator's joints go with the poses."""
        poses = source.poses.copy()
        for move in source.moves:
            poses[move] = self.model.varied(poses[move], now.rng)
        end = source.poses[-1] + now.home - source.poses[0] if self.own_rig else now.home
        warp, ends = (
            Warp(source, anchors, poses, end if self.own_rig else None, now),
            (source.segments[0].begin, source.segments[-1].end),
        )
        ways = [
            np.array([now.poses, end]) - warp.path[list(ends)],
            source.poses[[0, -1]] - source.poses[list(ends)],
        ]
        new, old = np.linalg.norm(np.array(ways)[..., POSITION], axis=3).max(axis=2)
        frames = retimed(source, now, np.maximum(new - old, 0) / _USUAL_SPEED)
        posture = source.joints.reshape(*poses.shape[:2], -1)[..., : None if self.own_rig else 0]
        stops = sorted({0, *(anchor.frame for anchor in anchors), len(poses) - 1})
        for first, last in pairwise(stops):
            warp.aim(first)
            path = PchipInterpolator(np.arange(len(poses)), np.concatenate([warp.path, posture], axis=2))
            if len(due := frames[((frames > first) | (first == 0)) & (frames <= last)]):
                yield path(due)
                # Unless a recovery has moved them, the hands are at `last` or on their way to it.
                now.poses = now.poses + (path(last) - path(due[-1]))[:, : poses.shape[2]]
            else:
                now.poses = warp.path[last].copy()


def retimed(source: Source, now: Situation, longer: Iterable[float] = (0, 0)) -> Floats:
    """The source's frame for each of the job's, at a pace that wanders. Both hands share it.

    The first move and the last take `longer`, in s.
    """
    demos, count = now.motion.demos, len(source.poses)
    paces = [draw(now.rng, demos.slowness) for _ in range(_PACES)]
    steps, rests = np.interp(np.linspace(0, _PACES - 1, count - 1), range(_PACES), paces) / RATE, []
    for move, more in zip((source.moves[0], source.moves[-1]), longer, strict=True):
        share, own = draw(now.rng, demos.waiting), steps[move.start : move.stop - 1]
        # The time is saved in the middle of the move, so that it joins its segment at the same speed.
        saved = np.sin(np.linspace(0, np.pi, len(own))) ** 0.5
        own += more * saved / max(saved.sum(), 1)
        saved *= share * own / max(saved.mean() if len(own) else 0, 0.75)
        own -= saved
        rests.append(saved.sum())
    clock = rests[0] + np.append(0, np.cumsum(steps))
    times = np.arange(1, np.ceil((clock[-1] + rests[1]) * now.fps - 1e-6) + 1) / now.fps
    return np.interp(times, clock, np.arange(count))
