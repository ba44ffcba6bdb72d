"""Worlds that each work through an order of ticks. One that ends its order can be given the next at once."""

import functools
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from foldline.sim1.batch import tick
from foldline.sim1.batch.state import DONE, HALTED, MAX_JOINTS, Arms, Facts, Tick
from foldline.sim1.kernels import bound
from foldline.sim1.mpm import transfer
from foldline.sim1.mpm.solver import Solver
from foldline.sim1.mpm.transfer import Tables
from foldline.sim1.rigs.servos import LONGEST_STEP
from foldline.stopwatch import timed

TICK = np.dtype([*transfer.record_type(Tick).descr, ("targets", np.float32, MAX_JOINTS)])
FACTS = np.dtype([*transfer.record_type(Facts).descr, ("values", np.float32, MAX_JOINTS)])

_KEEPING_UP = 75  # Per cent of the worlds, which end a tick in each round. The others take two or more.


@dataclass(frozen=True, kw_only=True, eq=False)
class Order:
    """What a world does next. It is plain arrays, so that another process can give it."""

    ticks: NDArray[np.void]
    """[T] of `TICK`."""
    load: Tables | None = None
    """For `Solver.put`, first."""
    tables: Tables = field(default_factory=dict)
    """For `Arms`."""

    @property
    def vertices(self) -> int:
        """How many the object that it loads has, or 0."""
        return len(self.load["particle", 0]) if self.load else 0


@dataclass(frozen=True, kw_only=True, eq=False)
class Reply:
    """An order ends early if its object settles as asked, its world stops, or a hand would take hold."""

    done: int
    """How many of its ticks were taken."""
    facts: NDArray[np.void]
    """[R + 1] of `FACTS`: after each of those that was to be recorded, and then now."""
    vertices: NDArray[np.float32]
    """[R + 1, V, 3] m, likewise."""
    dump: dict[str, NDArray[Any]]
    """The solver's, if the world has stopped."""


Result = TypeVar("Result")
Course = Generator[Order, Reply, Result]
"""One world's work. It yields each order for that world, and is sent the reply."""


class Batch:
    """The arms in a solver's worlds. The host only hands each world its next tick, and keeps what it left."""

    def __init__(self, solver: Solver) -> None:
        self.solver, worlds = solver, solver.worlds
        self._arms = Arms(worlds, solver.state.max_vertices)
        self._ticks, self._facts = np.zeros(worlds, TICK), np.zeros(worlds, FACTS)
        self._vertices = np.zeros((worlds, solver.state.max_vertices, 3), np.float32)
        self._orders: dict[int, NDArray[np.void]] = {}
        self._done = np.zeros(worlds, int)
        self._records: dict[int, list[tuple[bytes, NDArray[np.float32]]]] = {}
        self._substeps = 1

    @property
    def busy(self) -> int:
        """How many worlds have an order."""
        return len(self._orders)

    @timed("solver")
    def give(self, world: int, order: Order) -> None:
        """Start `order`. One that loads the world takes the place of any that it has."""
        if order.load:
            self.solver.put(world, order.load)
        transfer.put(self._arms, world, order.tables)
        self._orders[world], self._records[world], self._done[world] = order.ticks, [], 0
        self._ticks[world] = order.ticks[0]

    def cancel(self, world: int) -> None:
        """Drop its order, if it has one."""
        self._orders.pop(world, None)
        self._records.pop(world, None)
        self._ticks["duration"][world] = 0

    @timed("solver")
    def advance(self) -> dict[int, Reply]:
        """One round of launches, and the replies of the worlds whose orders ended in it."""
        ticks, facts = self._ticks, self._facts
        self.launch(float(ticks["duration"].max()), self._substeps)
        given, phase = ticks["duration"] > 0, facts["phase"]
        done = given & (phase == DONE)
        ended = given & (phase == HALTED) | done & (
            facts["status"] + ticks["settling"] * facts["at_rest"] > 0
        )
        if self.solver.state.parallel and (wanted := facts["substeps"][given & (facts["substeps"] > 0)]).size:
            self._substeps = int(np.percentile(wanted, _KEEPING_UP, method="higher"))
        self._done += done
        replies = {}
        for world in np.flatnonzero(done | ended).tolist():
            if done[world] and ticks["recorded"][world]:
                self._record(world)
            if ended[world] or self._done[world] == len(self._orders[world]):
                replies[world] = self._reply(world)
            else:
                ticks[world] = self._orders[world][self._done[world]]
        return replies

    def launch(self, longest: float, substeps: int) -> None:
        """A round's kernels, for ticks of up to `longest` s."""
        begin, drive, engage, observe, count_crossings, report = self._launches
        begin()
        for _ in range(int(np.ceil(longest / LONGEST_STEP / tick.SERVO_STEPS))):
            drive()
        engage()
        self.solver.take_substeps(substeps)
        observe()
        count_crossings()
        report()

    @functools.cached_property
    def _launches(self) -> list[Callable[[], None]]:
        state = self.solver.state
        both, facts = (state, self._arms), transfer.as_rows(self._facts)
        return [
            transfer.launcher(state, tick.begin, *both, transfer.as_rows(self._ticks)),
            *(bound(kernel, *both) for kernel in (tick.drive, tick.engage, tick.observe)),
            bound(self.solver.schedule.count_crossings, state),
            transfer.launcher(state, tick.report, *both, facts, self._vertices),
        ]

    def _record(self, world: int) -> None:
        vertices = self._vertices[world, : self.solver.sizes[world]]
        self._records[world].append((self._facts[world : world + 1].tobytes(), vertices.copy()))

    def _reply(self, world: int) -> Reply:
        self._record(world)
        facts, vertices = zip(*self._records[world], strict=True)
        self.cancel(world)
        return Reply(
            done=int(self._done[world]),
            facts=np.frombuffer(b"".join(facts), FACTS),
            vertices=np.array(vertices),
            dump=self.solver.dump(world) if self._facts["status"][world] else {},
        )


@functools.cache
def batch_of(solver: Solver) -> Batch:
    """One for each solver, because each compiles its own kernels."""
    return Batch(solver)


def run_together(solver: Solver, courses: Mapping[int, Course[Result]]) -> dict[int, Result]:
    """Run each world's course to its end, advancing them all in the same launches."""
    batch, results = batch_of(solver), {}
    replies: Mapping[int, Any] = dict.fromkeys(courses)
    try:
        while True:
            for world, reply in replies.items():
                try:
                    batch.give(world, courses[world].send(reply))
                except StopIteration as end:
                    results[world] = end.value
            if len(results) == len(courses):
                return results
            replies = batch.advance()
    finally:
        for world in courses:
            batch.cancel(world)
