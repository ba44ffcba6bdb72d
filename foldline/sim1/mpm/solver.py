"""The solver as Python sees it."""

import functools
import itertools
from collections.abc import Callable
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import ArrayLike, NDArray

from foldline.errors import BadInput
from foldline.sim1.devices import Device, Method
from foldline.sim1.mpm import cpu, gpu, transfer
from foldline.sim1.mpm import state as layout
from foldline.sim1.mpm.controls import (
    MAX_COLLIDERS,
    MAX_HANDS,
    MAX_PINS,
    Colliders,
    Pins,
    Status,
    Surroundings,
)
from foldline.sim1.mpm.loading import loaded
from foldline.sim1.mpm.time_step import LONGEST_STRIDE, MAX_STAGES, TIME_STEP_INTERVAL, choose_time_step
from foldline.sim1.objects.body import Body
from foldline.sim1.runtime import start_taichi
from foldline.stopwatch import timed


def capacity(vertices: int) -> int:
    """Rounding up lets objects of similar size share compiled kernels."""
    return 128 if vertices <= 128 else max(1024, 1 << (vertices - 1).bit_length())


class Solver:
    """Independent worlds of one cloth or rope each.

    Taichi compiles for each solver and can allocate only a few hundred in a process, so keep one and `load`
    it again. Controls wait on the host until `advance`, and results come back once after it, for all worlds.
    """

    def __init__(self, max_vertices: int, worlds: int = 1, device: Device = "cpu") -> None:
        start_taichi(device)
        self.worlds, self._schedule = worlds, cpu if device == "cpu" else gpu
        self._state = layout.State(worlds, capacity(max_vertices), parallel=device != "cpu")
        self._vertices, self._steps = np.zeros(worlds, int), np.ones(worlds)
        self._stages, self._shortest = np.zeros(worlds, int), self._steps.copy()
        self._plans = np.full((worlds, 5), transfer.KEEP, np.float32)
        self._pins = np.zeros((worlds, MAX_PINS), transfer.record_type(layout.Pin))
        self._colliders = np.zeros((worlds, MAX_COLLIDERS), transfer.record_type(layout.Collider))
        self._results, self._fetched = np.zeros((worlds, 3, self._state.max_vertices, 3), np.float32), False
        self._controls = self._plans, transfer.as_rows(self._pins), transfer.as_rows(self._colliders)
        self._crossings, self._counted = np.zeros(worlds, np.float32), False
        self.substeps = np.zeros(worlds)
        """How many each world has been given, ever."""
        if device != "cpu":
            self._check_that_it_fits(device)

    @timed("solver")
    def load(
        self,
        world: int,
        body: Body,
        positions: ArrayLike,
        surroundings: Surroundings,
        *,
        velocities: ArrayLike = 0.0,
        method: Method = "mpm",
    ) -> None:
        """Start a world afresh, with its vertices at `positions` [V, 3] and nothing holding them."""
        state, x = self._state, np.asarray(positions, np.float64)
        if x.shape != (body.vertices, 3) or not np.isfinite(x).all():
            raise ValueError(f"positions must be {body.vertices} finite points")
        one = loaded(
            body,
            x,
            np.broadcast_to(np.asarray(velocities, np.float64), x.shape),
            method,
            stepping := choose_time_step(body, method),
        )
        if body.vertices > state.max_vertices or any(
            len(rows) > getattr(state, name).shape[1] for name, rows in one.rows.items()
        ):
            raise ValueError(f"{body.vertices} vertices do not fit a solver for {state.max_vertices}")
        self._vertices[self._checked(world)], self._steps[world] = body.vertices, stepping.step
        self._stages[world], self._shortest[world] = stepping.stages, stepping.shortest
        self._plans[world], self._fetched, self._counted = transfer.KEEP, False, False

        low, high = surroundings.limits()
        around: dict[str, Any] = {
            "gravity": surroundings.gravity,
            "workspace_low": low,
            "workspace_high": high,
        }
        around |= {"table": surroundings.table or 0, "has_table": bool(surroundings.table)}
        for field, struct, count, members in (
            (state.world, layout.World, 1, one.world | around),
            (state.particle, layout.Particle, body.vertices, one.particle),
            (state.element, layout.Element, one.world["elements"], one.element),
            (state.hinges, layout.Hinges, one.world["elements"], one.hinges),
            (state.patch, layout.Patch, one.world["patches"], one.patch),
            (state.segment, layout.Segment, one.world["elements"], one.segment),
        ):
            if members:
                transfer.put_structs(field, struct, world, transfer.packed(struct, count, members))
        for name, rows in one.rows.items():
            transfer.put_row(getattr(state, name), world, _column(rows))
        transfer.begin(state, world)

    def set_pins(self, world: int | slice, pins: Pins | None) -> None:
        """Replace the points that are carried. A pin that stays on its element keeps its force."""
        count = len(pins) if pins else 0
        if pins and count and not 0 <= pins.ids.min() <= pins.ids.max() < self._vertices[world].min():
            raise ValueError("a pin's corners must be among its world's vertices")
        self._plans[world, 2] = _stage(self._pins[world], count, pins, "pins")

    def set_colliders(self, world: int, colliders: Colliders | None) -> None:
        """Replace the rigid shapes."""
        count = len(colliders) if colliders else 0
        self._plans[self._checked(world), 3] = _stage(self._colliders[world], count, colliders, "colliders")

    def let_through(self, world: int, hands: NDArray[np.integer]) -> None:
        """Give each vertex [V] the bits of the hands that do not push it or its elements.

        Cloth bunches between real fingers in wrinkles finer than the mesh.
        """
        rows = _column(np.broadcast_to(hands, self._vertices[self._checked(world)]))
        transfer.put_row(self._state.pinched, world, rows)

    @timed("solver")
    def advance(self, duration: ArrayLike) -> None:
        """Move on by `duration` s, or by one for each world, in substeps that it can take stably."""
        durations = np.asarray(duration, np.float64)
        if not (durations >= 0).all():
            raise ValueError(f"a duration cannot be {durations}")
        pieces = np.maximum(np.ceil(durations / TIME_STEP_INTERVAL), 1)
        for piece in range(int(pieces.max())):
            seconds, speeds = (piece < pieces) * durations / pieces, self._fetch()[:, 2, 0, 1]
            steps = np.fmax(np.minimum(LONGEST_STRIDE / (speeds + 1e-9), self._steps), self._shortest)
            substeps = np.ceil(seconds / steps - 1e-6) * (self._vertices > 0)
            self._plans[:, 0], self._plans[:, 1] = substeps, seconds / np.maximum(substeps, 1)
            # A GPU launches every stage that a world may take, so it is offered only so many.
            stages = 2 * np.maximum(self._stages, self._results[:, 2, 1, 0]) + 2
            self._plans[:, 4] = stages = np.minimum(
                stages if self._schedule is gpu else MAX_STAGES, MAX_STAGES
            )
            self._advance(int(substeps.max()), int(stages.max()))
            self.substeps += substeps
            self._plans[:], self._crossings = transfer.KEEP, self._results[:, 2, 0, 2]
            self._counted = self._schedule is gpu

    def vertices(self, world: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Positions [V, 3] m, and velocities [V, 3] m/s."""
        x, v = self._fetch()[self._checked(world), :2, : self._vertices[world]]
        return x.copy(), v.copy()

    def positions(self) -> NDArray[np.float32]:
        """[worlds, V, 3] m, for the most vertices that any world has."""
        return self._fetch()[:, 0, : self._vertices.max()].copy()

    def slips(self, world: int) -> NDArray[np.float32]:
        """[hands, 3] m by which each hand's pins gave way in the last `advance`."""
        return self._fetch()[self._checked(world), 2, 2 : 2 + MAX_HANDS].copy()

    def status(self, world: int) -> Status:
        """Whether the world still runs."""
        return Status(int(self._fetch()[self._checked(world), 2, 0, 0]))

    @timed("solver")
    def crossings(self, world: int) -> int:
        """How many times the object passes through itself. A cloth's crossing stays once it has formed."""
        if not self._counted:
            self._schedule.count_crossings(self._state)
            self._crossings, self._counted = self._state.world.crossings.to_numpy(), True
        return int(self._crossings[self._checked(world)])

    def dump(self, world: int) -> dict[str, NDArray[Any]]:
        """What is needed to see why a world stopped: its state then, and the controls last given to it."""
        x, v = self.vertices(world)
        facts = {"status": self.status(world).name.lower(), "step": self._steps[world], "x": x, "v": v}
        for name, records, count in (
            ("pins", self._pins, self._state.world.pins[world]),
            ("colliders", self._colliders, self._state.world.colliders[world]),
        ):
            facts |= {f"{name}.{key}": records[key][world, :count] for key in records.dtype.names or ()}
        return {name: np.array(value) for name, value in facts.items()}

    @functools.cached_property
    def _advance(self) -> Callable[[int, int], None]:
        return self._schedule.advancer(self._state, self._controls, self._results)

    def _fetch(self) -> NDArray[np.float32]:
        if not self._fetched:
            transfer.get_vertices(self._state, self._results)
            self._fetched = True
        return self._results

    def _checked(self, world: int) -> int:
        if not 0 <= world < self.worlds:
            raise IndexError(f"there is no world {world} among {self.worlds}")
        return world

    def _check_that_it_fits(self, device: Device) -> None:
        """Past the largest buffer that it can bind, a driver may drop writes without a word."""
        field, last = self._state.node_velocity, (self.worlds - 1, self._state.max_nodes - 1)
        field[last] = (1, 2, 3, 4)
        if field[last].to_list() != [1, 2, 3, 4]:
            raise BadInput(
                f"The {device} device cannot hold {self.worlds} worlds. Ask for fewer with --worlds."
            )


def _column(values: ArrayLike) -> NDArray[np.float32]:
    rows = np.ascontiguousarray(values, np.float32)
    return rows.reshape(len(rows), -1)


def _stage(records: NDArray[np.void], count: int, given: Pins | Colliders | None, name: str) -> int:
    if count > records.shape[-1]:
        raise ValueError(f"a world takes at most {records.shape[-1]} {name}, not {count}")
    for member, values in vars(given).items() if given and count else ():
        records[..., :count][member] = values
    return count


@functools.cache
def _solver_for(vertices: int, worlds: int, device: Device, number: int) -> Solver:
    return Solver(vertices, worlds, device)


_owners: WeakValueDictionary[tuple[int, int], object] = WeakValueDictionary()


def shared_solver(max_vertices: int, worlds: int = 1, device: Device = "cpu") -> Solver:
    """This process's solver for objects of about this size, for work that is done with it in one go."""
    size = capacity(max_vertices)
    return _solver_for(size, worlds, device, _first_free(size))


def solver_for(owner: object, max_vertices: int) -> Solver:
    """A CPU solver that nobody else is given for as long as `owner` exists."""
    size = capacity(max_vertices)
    _owners[size, (number := _first_free(size))] = owner
    return _solver_for(size, 1, "cpu", number)


def _first_free(size: int) -> int:
    return next(number for number in itertools.count() if (size, number) not in _owners)
