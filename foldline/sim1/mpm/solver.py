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
    MAX_PINS,
    Colliders,
    Pins,
    Status,
    Surroundings,
)
from foldline.sim1.mpm.loading import world_tables
from foldline.sim1.mpm.time_step import TIME_STEP_INTERVAL
from foldline.sim1.objects.body import Body
from foldline.sim1.runtime import start_taichi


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
        self.worlds, self.schedule = worlds, cpu if device == "cpu" else gpu
        self.state = layout.State(worlds, capacity(max_vertices), parallel=device != "cpu")
        self.sizes = np.zeros(worlds, int)
        """How many vertices each world has."""
        self._plans = np.full((worlds, 4), transfer.KEEP, np.float32)
        self._pins = np.zeros((worlds, MAX_PINS), transfer.record_type(layout.Pin))
        self._pins["hand"] = -1  # No hand holds them, so they never slip.
        self._colliders = np.zeros((worlds, MAX_COLLIDERS), transfer.record_type(layout.Collider))
        self._results = np.zeros((worlds, 3, self.state.max_vertices, 3), np.float32)
        self._fetched = self._counted = False
        self.substeps = np.zeros(worlds)
        """How many `advance` has given each world, ever."""
        if device != "cpu":
            self._check_that_it_fits(device)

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
        self.put(world, world_tables(body, positions, surroundings, velocities, method))

    def put(self, world: int, tables: transfer.Tables) -> None:
        """`load`, from what `world_tables` gave."""
        state, vertices = self.state, len(tables["particle", 0])
        if vertices > state.max_vertices or any(
            len(rows) > getattr(state, name).shape[-1] for (name, _), rows in tables.items()
        ):
            raise ValueError(f"{vertices} vertices do not fit a solver for {state.max_vertices}")
        self.sizes[self._checked(world)], self._plans[world] = vertices, transfer.KEEP
        self._fetched = self._counted = False
        transfer.put(state, world, tables)
        transfer.begin(state, world)

    def set_pins(self, world: int | slice, pins: Pins | None) -> None:
        """Replace the points that are carried. A pin that stays on its element keeps its force."""
        count = len(pins) if pins else 0
        if pins and count and not 0 <= pins.ids.min() <= pins.ids.max() < self.sizes[world].min():
            raise ValueError("a pin's corners must be among its world's vertices")
        self._plans[world, 1] = _stage(self._pins[world], count, pins, "pins")

    def set_colliders(self, world: int, colliders: Colliders | None) -> None:
        """Replace the rigid shapes."""
        count = len(colliders) if colliders else 0
        self._plans[self._checked(world), 2] = _stage(self._colliders[world], count, colliders, "colliders")

    def advance(self, duration: ArrayLike) -> None:
        """Move on by `duration` s, or by one for each world, in substeps that it can take stably."""
        durations = np.asarray(duration, np.float64)
        if not (durations >= 0).all():
            raise ValueError(f"a duration cannot be {durations}")
        pieces = np.maximum(np.ceil(durations / TIME_STEP_INTERVAL), 1)
        for piece in range(int(pieces.max())):
            self._plans[:, 0] = (piece < pieces) * durations / pieces * (self.sizes > 0)
            self._take_controls()
            self.take_substeps(int(self._plans[:, 3].max()))
            self.substeps += self._plans[:, 3]
            self._plans[:] = transfer.KEEP

    def take_substeps(self, most: int) -> None:
        """Give each world the substeps that it has been scheduled. A GPU stops after `most`."""
        self._fetched = self._counted = False
        self._stepper(most)

    def vertices(self, world: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Positions [V, 3] m, and velocities [V, 3] m/s."""
        x, v = self._fetch()[self._checked(world), :2, : self.sizes[world]]
        return x.copy(), v.copy()

    def positions(self) -> NDArray[np.float32]:
        """[worlds, V, 3] m, for the most vertices that any world has."""
        return self._fetch()[:, 0, : self.sizes.max()].copy()

    def status(self, world: int) -> Status:
        """Whether the world still runs."""
        return Status(int(self._fetch()[self._checked(world), 2, 0, 0]))

    def crossings(self, world: int) -> int:
        """How many times the object passes through itself. A cloth's crossing stays once it has formed."""
        if not self._counted:
            transfer.ask_for_counts(self.state)
            self.schedule.count_crossings(self.state)
            self._fetched, self._counted = False, True
        return int(self._fetch()[self._checked(world), 2, 0, 1])

    def dump(self, world: int) -> dict[str, NDArray[Any]]:
        """What is needed to see why a world stopped: its state then, and the controls that it had."""
        state, (x, v) = self.state, self.vertices(world)
        step = state.world.longest_step[world]
        facts = {"status": self.status(world).name.lower(), "step": step, "x": x, "v": v}
        for name, records, count in (
            ("pins", transfer.get(state.pin, layout.Pin, world), state.world.pins[world]),
            ("colliders", transfer.get(state.collider, layout.Collider, world), state.world.colliders[world]),
        ):
            facts |= {f"{name}.{key}": records[key][:count] for key in records.dtype.names or ()}
        return {name: np.array(value) for name, value in facts.items()}

    @functools.cached_property
    def _stepper(self) -> Callable[[int], None]:
        return self.schedule.stepper(self.state)

    @functools.cached_property
    def _take_controls(self) -> Callable[[], None]:
        controls = self._plans, transfer.as_rows(self._pins), transfer.as_rows(self._colliders)
        return transfer.launcher(self.state, transfer.take_controls, self.state, *controls)

    @functools.cached_property
    def _get_vertices(self) -> Callable[[], None]:
        return transfer.launcher(self.state, transfer.get_vertices, self.state, self._results)

    def _fetch(self) -> NDArray[np.float32]:
        if not self._fetched:
            self._get_vertices()
            self._fetched = True
        return self._results

    def _checked(self, world: int) -> int:
        if not 0 <= world < self.worlds:
            raise IndexError(f"there is no world {world} among {self.worlds}")
        return world

    def _check_that_it_fits(self, device: Device) -> None:
        """Past the largest buffer that it can bind, a driver may drop writes without a word."""
        field, last = self.state.node_velocity, (self.worlds - 1, self.state.max_nodes - 1)
        field[last] = (1, 2, 3, 4)
        if field[last].to_list() != [1, 2, 3, 4]:
            raise BadInput(f"The {device} device lost what was written to it. It may have too little memory.")


def _stage(records: NDArray[np.void], count: int, given: Pins | Colliders | None, name: str) -> int:
    if count > records.shape[-1]:
        raise ValueError(f"a world takes at most {records.shape[-1]} {name}, not {count}")
    for member, values in vars(given).items() if given and count else ():
        records[..., :count][member] = values
    return count


@functools.cache
def _solver_for(vertices: int, worlds: int, device: Device, number: int) -> Solver:
    return Solver(vertices, worlds, device)


_owners: WeakValueDictionary[tuple[int, int, Device, int], object] = WeakValueDictionary()


def shared_solver(max_vertices: int, worlds: int = 1, device: Device = "cpu") -> Solver:
    """This process's solver for objects of about this size, for work that is done with it in one go."""
    return _solver_for(*_first_free(max_vertices, worlds, device))


def solver_for(owner: object, max_vertices: int, worlds: int = 1, device: Device = "cpu") -> Solver:
    """A solver that nobody else is given for as long as `owner` exists."""
    _owners[(key := _first_free(max_vertices, worlds, device))] = owner
    return _solver_for(*key)


def _first_free(max_vertices: int, worlds: int, device: Device) -> tuple[int, int, Device, int]:
    start_taichi(device)
    keys = ((capacity(max_vertices), worlds, device, number) for number in itertools.count())
    return next(key for key in keys if key not in _owners)
