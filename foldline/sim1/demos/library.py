"""All of a job's demonstrations, and the demonstrator that follows one of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.interpolate import CubicSpline

from foldline.settings import draw
from foldline.sim1.arrays import Floats
from foldline.sim1.demos.moves import Ends, MoveModel, train
from foldline.sim1.demos.segments import RATE
from foldline.sim1.demos.source import Source
from foldline.sim1.demos.warping import warp
from foldline.sim1.motion.poses import GAP, HEIGHT, POSITION
from foldline.sim1.motion.situation import Situation

_USUAL_SPEED = 0.25  # m/s, at which a move that has become longer than the source's makes up the difference
_SHORTEST_MOVE = 0.4  # s
_LOWEST = 0.03  # m: a move goes no lower than this, or than its ends


@dataclass(frozen=True, kw_only=True, eq=False)
class Library:
    """Sources, and a model of the moves between their pieces."""

    sources: tuple[Source, ...]
    model: MoveModel
    own_rig: bool
    """Whether they were recorded on the rig that performs them, so that their end poses suit it."""

    @classmethod
    def learn(cls, sources: Sequence[Source], own_rig: bool, seed: int) -> Self:
        """Train the model, in a few seconds."""
        moves = [move for source in sources for move in _moves(source)]
        return cls(sources=tuple(sources), model=train(moves, seed), own_rig=own_rig)

    def named(self, name: str) -> Source:
        """One of the sources."""
        return next(source for source in self.sources if source.name == name)

    def follow(self, source: Source, shapes: Sequence[Floats | None], now: Situation) -> Iterator[Floats]:
        """A `Demonstrator`, given its first two arguments. `shapes` are `warp`'s `then` for each piece."""
        moves, velocity = _moves(source), np.zeros_like(now.poses)
        for number, then in enumerate(shapes):
            piece = _retimed(warp(source, number, then, now), now)
            arriving = (piece[1] - piece[0]) * now.fps
            move = self._move(moves[number], now, piece[0], [velocity, arriving], waits=(not number, False))
            yield np.concatenate([move, piece[1:]])
            velocity = (piece[-1] - piece[-2]) * now.fps
        rest = now.home
        if self.own_rig:
            rest = source.poses[-1] + now.home - source.poses[0]
        yield self._move(moves[-1], now, rest, [velocity, 0 * velocity], waits=(False, True))

    def _move(
        self, like: Floats, now: Situation, goal: Floats, velocities: list[Floats], waits: tuple[bool, bool]
    ) -> Floats:
        """`waits` says whether the hands rest before it, and after it."""
        poses = np.array([now.poses, goal])
        distances = [np.linalg.norm((way[-1] - way[0])[:, POSITION], axis=1).max() for way in (poses, like)]
        seconds = (len(like) - 1) / RATE * draw(now.rng, now.motion.demos.slowness)
        seconds = max(seconds + max(0, distances[0] - distances[1]) / _USUAL_SPEED, _SHORTEST_MOVE)
        count = max(2, round(seconds * now.fps))
        waiting = now.motion.demos.waiting
        share = draw(now.rng, waiting) if any(waits) and any(waiting) else 0
        still = max(0, min(round(share * count), count - round(_SHORTEST_MOVE * now.fps)))
        count -= still
        ends = Ends(poses=poses, velocities=np.array(velocities), duration=count / now.fps)
        move = ends.sample(self.model.draw(ends, now.rng), count)
        move[..., HEIGHT] = np.maximum(move[..., HEIGHT], np.minimum(poses[..., HEIGHT].min(axis=0), _LOWEST))
        move[..., GAP] = np.maximum(move[..., GAP], 0)
        return np.concatenate([poses[[0] * still * waits[0]], move, move[[-1] * still * waits[1]]])


def _moves(source: Source) -> list[Floats]:
    """What comes before each piece, and after the last."""
    cuts = [
        0,
        *(frame for piece in source.pieces for frame in (piece.begin, piece.end)),
        len(source.poses) - 1,
    ]
    return [source.poses[first : last + 1] for first, last in zip(cuts[::2], cuts[1::2], strict=True)]


def _retimed(piece: Floats, now: Situation) -> Floats:
    """At the job's rate, and at a pace that wanders. Both hands share it."""
    slowness = [draw(now.rng, now.motion.demos.slowness) for _ in range(3)]
    steps = np.interp(np.linspace(0, 2, len(piece) - 1), range(3), slowness) / RATE
    clock = np.append(0, np.cumsum(steps))
    return np.asarray(
        CubicSpline(clock, piece)(np.linspace(0, clock[-1], max(3, round(clock[-1] * now.fps) + 1)))
    )
