"""Courses that share a batch's worlds, in one process or from others."""

import pickle
from concurrent.futures import Future

import numpy as np
import pytest

from foldline.sim1.batch.batch import batch_of
from foldline.sim1.batch.server import Client, Server, run_in_turn
from foldline.sim1.mpm.solver import shared_solver
from foldline.sim1.rigs import Rig
from foldline.sim1.simulator import run_together
from scripts.physics.arms import following, swinging

RIG = Rig("so101")
SECONDS = (2, 0.2, 0.3, 0.4, 0.5)


def course(number):
    return following(RIG, swinging(RIG, 0.1 + number / 20, seconds=SECONDS[number]), 30)


@pytest.fixture(scope="module")
def alone(solver):
    return [run_together(solver, {0: course(number)})[0] for number in range(len(SECONDS))]


class Link:
    """To a server as if it were elsewhere. An answer is `late` for so many looks, and it `lasts` so many."""

    def __init__(self, server, late=0, lasts=np.inf):
        self.server, self.late, self.lasts, self.loads = server, late, lasts, 0

    def __call__(self, orders, awaited):
        future, looks = Future(), iter(range(self.late))
        future.done = lambda: next(looks, None) is None
        self.lasts, self.loads = self.lasts - 1, self.loads + sum(bool(o and o.load) for o in orders.values())
        if self.lasts < 0:
            future.set_exception(RuntimeError("illegal address"))
        else:
            future.set_result(self.server.exchange(pickle.loads(pickle.dumps(orders)), awaited))
        return future


def test_a_finished_world_is_refilled_while_a_slow_one_goes_on(solver, alone, monkeypatch):
    batch, rounds = batch_of(solver), []
    monkeypatch.setattr(
        batch, "launch", lambda *a, launch=batch.launch: rounds.append(batch.busy) or launch(*a)
    )
    found = run_in_turn(solver, [course(number) for number in range(len(SECONDS))])

    for one, expected in zip(found, alone, strict=True):
        np.testing.assert_array_equal(one, expected)
    assert len(rounds) < 0.55 * sum(rounds)


@pytest.mark.parametrize(("late", "window", "served"), [(0, 5, {5}), (3, 3, {3, 4}), (10**6, 5, {1})])
def test_a_client_gets_the_same_results_and_its_core_never_waits_for_a_slow_server(
    solver, alone, late, window, served
):
    link = Link(server := Server(solver), late)
    found = list(Client(link, window, lambda number: shared_solver(1024)).run(range(5), course))

    assert link.loads in served and not server._worlds
    assert sorted(number for number, _ in found) == list(range(5))
    for number, result in found:
        np.testing.assert_array_equal(result, alone[number])


def test_a_server_that_hangs_is_noticed_though_the_core_did_all_the_work(alone, monkeypatch):
    monkeypatch.setattr("foldline.sim1.batch.server._ANSWER_TIME", 0)
    client = Client(lambda *_: Future(), 2, lambda number: shared_solver(1024))

    assert dict(client.run([1, 2], course)).keys() == {1, 2} and client.fault == "it hung"


def test_a_server_that_fails_costs_only_the_courses_that_had_not_ended(solver, alone):
    def run(lasts):
        client = Client(link := Link(Server(solver), lasts=lasts), 5, None)
        return dict(client.run([1, 2, 0], course)), client.fault, lasts - link.lasts

    found, fault, _ = run(run(1e6)[2] - 3)
    batch_of(solver).cancel(0), batch_of(solver).cancel(1)
    assert fault == "illegal address" and found.keys() == {1, 2}
    np.testing.assert_array_equal(found[2], alone[2])


def test_a_course_that_is_started_again_gets_nothing_left_from_its_first_try(solver, alone):
    server = Server(solver)
    server.exchange({1: next(course(4))}, ())
    while not server._replies:
        server.exchange({}, [99])

    np.testing.assert_array_equal(dict(Client(Link(server), 5, None).run([1], course))[1], alone[1])


def test_the_worlds_that_a_dead_try_held_are_freed_for_the_next(solver, alone):
    server = Server(solver)
    server.exchange({number: next(course(number)) for number in (3, 4)}, ())
    client = Client(Link(server, late=1000, lasts=5000), 2, lambda number: shared_solver(1024))

    assert dict(client.run([1, 2, 3, 4], course)).keys() == {1, 2, 3, 4} and not client.fault
