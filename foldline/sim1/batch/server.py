"""One process drives a GPU's batch, and others plan for it.

Scripts, inverse kinematics, choosing holds and judging all stay in the processes that run the courses. They
send orders and get replies, a few times an attempt, and simulate on their own cores while they wait.
"""

import time
from collections import deque
from collections.abc import Callable, Collection, Generator, Iterator, Mapping, Sequence
from concurrent.futures import Future
from typing import Any, Generic

from foldline.sim1.batch.batch import Course, Order, Reply, Result, batch_of, run_together
from foldline.sim1.mpm.solver import Solver

_TURN = 0.02  # s for which one caller may keep the others waiting, beyond a round
_ANSWER_TIME = 400.0  # s. A device that takes longer has hung. A pool gives any call longer than this.

Exchange = Callable[[Mapping[int, Order | None], Collection[int]], Future[dict[int, Reply]]]
"""`Server.exchange`, called from wherever the courses are. A failure there is a `RuntimeError` here."""


class Server:
    """It lends a solver's worlds to courses, by their numbers. A world that is given up goes to the next."""

    def __init__(self, solver: Solver) -> None:
        self._batch, self._free = batch_of(solver), list(range(solver.worlds))[::-1]
        self._worlds: dict[int, int] = {}
        self._waiting: dict[int, Order] = {}
        self._replies: dict[int, Reply] = {}

    def exchange(self, orders: Mapping[int, Order | None], awaited: Collection[int]) -> dict[int, Reply]:
        """Take each course's order, or None at its end. Advance, and give any `awaited` replies."""
        for number, order in orders.items():
            self._replies.pop(number, None)  # Its caller may have died, and have started it again.
            self._waiting.pop(number, None)
            if order and number in self._worlds:
                self._batch.give(self._worlds[number], order)
            elif order:
                self._waiting[number] = order
            elif number in self._worlds:
                self._free.append(self._worlds.pop(number))
                self._batch.cancel(self._free[-1])
        for number in list(self._waiting)[: len(self._free)]:
            self._worlds[number] = self._free.pop()
            self._batch.give(self._worlds[number], self._waiting.pop(number))

        numbers = {world: number for number, world in self._worlds.items()}
        deadline = time.monotonic() + _TURN
        while awaited and self._batch.busy:
            self._replies |= {numbers[world]: reply for world, reply in self._batch.advance().items()}
            if time.monotonic() > deadline or not self._replies.keys().isdisjoint(awaited):
                break
        return {number: self._replies.pop(number) for number in self._replies.keys() & set(awaited)}


def run_in_turn(solver: Solver, courses: Sequence[Course[Result]]) -> list[Result]:
    """Run any number of courses in this process. Each starts as soon as a world is free."""
    unstarted, results = enumerate(courses), dict[int, Result]()

    def one_after_another() -> Course[None]:
        for number, course in unstarted:
            results[number] = yield from course

    run_together(solver, {world: one_after_another() for world in range(solver.worlds)})
    return [results[number] for number in range(len(courses))]


class Client(Generic[Result]):
    """It keeps up to `window` courses on a server, and takes one itself whenever it would only wait.

    A GPU takes far longer than a core over any one course. So when none is left to start, the core also
    runs the one that was served last, and the first to end counts. `solver` gives this process's own for a
    course's number.
    """

    def __init__(self, exchange: Exchange, window: int, solver: Callable[[int], Solver]) -> None:
        self._exchange, self._window, self._solver = exchange, window, solver
        self.fault = ""
        """How the server failed, if it did."""

    def run(
        self, numbers: Collection[int], course: Callable[[int], Course[Result]]
    ) -> Iterator[tuple[int, Result]]:
        """Each number with the result of its course, as they end. If the server fails, some are left out."""
        unstarted, served = deque(numbers), dict[int, Course[Result]]()
        replies = deque[tuple[int, Any]]()
        orders: dict[int, Order | None] = dict.fromkeys(numbers)  # A try that died may have left some there.
        asked: Future[dict[int, Reply]] | None = None
        own: Iterator[None] | None = None
        own_number = -1
        try:
            while unstarted or served or own:
                if asked and asked.done():
                    replies.extend(self._answer(asked).items())
                    asked = None
                if self.fault:
                    for unfinished in (unstarted, served, replies):
                        unfinished.clear()
                elif not asked and (awaited := served.keys() - dict(replies).keys()):
                    asked, orders = self._exchange(orders, awaited), {}
                try:
                    if replies:
                        number, reply = replies.popleft()
                        orders[number] = served[number].send(reply) if number in served else None
                    elif unstarted and len(served) < self._window:
                        served[number] = course(number := unstarted.popleft())
                        replies.append((number, None))
                    elif own:
                        number = own_number
                        next(own)
                    elif asked and not asked.done():
                        own_number = unstarted.popleft() if unstarted else list(served)[-1]
                        own = self._alone(own_number, course(own_number))
                except StopIteration as end:
                    orders[number], own = None, None if number == own_number else own
                    served.pop(number, None)
                    yield number, end.value
            if asked:  # Or a GPU that has hung would never be noticed.
                self._answer(asked)
        finally:
            if not self.fault:
                self._exchange(dict.fromkeys(numbers), ())

    def _answer(self, asked: Future[dict[int, Reply]]) -> dict[int, Reply]:
        try:
            return asked.result(_ANSWER_TIME)
        except (RuntimeError, TimeoutError) as error:
            self.fault = str(error) or "it hung"
            return {}

    def _alone(self, number: int, course: Course[Result]) -> Generator[None, None, Any]:
        """Take a course through this process's first world, and pause after each tick."""
        batch, replies = batch_of(self._solver(number)), dict[int, Any]({0: None})
        try:
            while True:
                if replies:
                    batch.give(0, course.send(replies[0]))
                replies = batch.advance()
                yield
        except StopIteration as end:
            return end.value
        finally:
            batch.cancel(0)
