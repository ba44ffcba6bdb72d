"""Copying between NumPy and the solver's fields. A struct travels as a row of floats, member by member."""

# Taichi refuses `-> None` on a kernel.
# ruff: noqa: ANN201, ANN202

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from foldline.sim1.kernels import bound
from foldline.sim1.mpm import integration
from foldline.sim1.mpm.controls import MAX_COLLIDERS, MAX_PINS
from foldline.sim1.mpm.state import Collider, Pin, State
from foldline.sim1.runtime import ti

Rows = ti.types.ndarray(ti.f32, 2)
Results = ti.types.ndarray(ti.f32, 4)  # [worlds, 3, vertices, 3]: positions, velocities, status and crossings
KEEP = -1  # In place of a count of pins or colliders: leave them as they are.

Tables = Mapping[tuple[str, int], NDArray[np.float32]]
"""Rows for one world, by the name of their field and the place in it at which they start."""


@functools.cache
def record_type(struct: Any) -> np.dtype[np.void]:
    """The NumPy record with this struct's members, all as floats."""
    shapes = {name: kind.get_shape() if hasattr(kind, "n") else () for name, kind in struct.members.items()}
    return np.dtype([(name, np.float32, shape) for name, shape in shapes.items()])


def as_rows(records: NDArray[np.void]) -> NDArray[np.float32]:
    """A view of any number of records, one a row."""
    return records.view(np.float32).reshape(records.size, -1)


def packed(struct: Any, count: int, members: dict[str, Any]) -> NDArray[np.float32]:
    """`count` rows, with zero for the members that are not given."""
    records = np.zeros(count, record_type(struct))
    for name, values in members.items():
        records[name] = values
    return as_rows(records)


def column(values: ArrayLike) -> NDArray[np.float32]:
    """Scalars or vectors, one a row."""
    rows = np.ascontiguousarray(values, np.float32)
    return rows.reshape(len(rows), -1)


def launcher(state: State, kernel: Any, *arguments: Any) -> Callable[[], None]:
    """`kernel`, for arrays that are refilled in place. A GPU is given a new copy of them each time."""
    return functools.partial(kernel, *arguments) if state.parallel else bound(kernel, *arguments)


def _entries(field: Any, struct: Any) -> list[tuple[Any, tuple[int, ...], int]]:
    """For each number in a struct: its member's field, its index in the member, and its column."""
    record = record_type(struct)
    places = [(name, index) for name in record.names or () for index in np.ndindex(record[name].shape)]
    return [(field.get_member_field(name), index, column) for column, (name, index) in enumerate(places)]


@ti.func
def fill(
    field: ti.template(), struct: ti.template(), at: ti.template(), rows: ti.template(), row: ti.i32
) -> None:
    """Copy one of `rows` into a field's struct."""
    for member, index, place in ti.static(_entries(field, struct)):
        if ti.static(index):
            member[at][index] = ti.cast(rows[row, place], member.dtype)
        else:
            member[at] = ti.cast(rows[row, place], member.dtype)


@ti.kernel
def _put_structs(field: ti.template(), struct: ti.template(), w: ti.i32, first: ti.i32, rows: Rows):
    for k in range(rows.shape[0]):
        at = ti.Vector([w, first + k])[: ti.static(len(field.shape))]
        fill(field, struct, at, rows, k)


@ti.kernel
def _put_row(field: ti.template(), w: ti.i32, first: ti.i32, rows: Rows):
    for i in range(rows.shape[0]):
        if ti.static(hasattr(field, "n")):
            for k in ti.static(range(field.n)):
                field[w, first + i][k] = ti.cast(rows[i, k], field.dtype)
        else:
            field[w, first + i] = ti.cast(rows[i, 0], field.dtype)


def put(state: Any, world: int, tables: Tables) -> None:
    """Copy `tables` to one world of `state`, whose `STRUCTS` gives the type of each field of structs."""
    for (name, first), given in tables.items():
        rows = given.copy()  # A GPU's launch writes them back, and what Ray delivers is read-only.
        if struct := state.STRUCTS.get(name):
            _put_structs(getattr(state, name), struct, world, first, rows)
        else:
            _put_row(getattr(state, name), world, first, rows)


@ti.func
def read(
    field: ti.template(), struct: ti.template(), at: ti.template(), rows: ti.template(), row: ti.i32
) -> None:
    """Copy a field's struct into one of `rows`."""
    for member, index, place in ti.static(_entries(field, struct)):
        if ti.static(index):
            rows[row, place] = ti.cast(member[at][index], ti.f32)
        else:
            rows[row, place] = ti.cast(member[at], ti.f32)


@ti.kernel
def _get_structs(field: ti.template(), struct: ti.template(), w: ti.i32, rows: Rows):
    for k in range(rows.shape[0]):
        at = ti.Vector([w, k])
        read(field, struct, at, rows, k)


def get(field: Any, struct: Any, world: int) -> NDArray[np.void]:
    """A world's whole row of structs."""
    records = np.zeros(field.shape[1], record_type(struct))
    _get_structs(field, struct, world, as_rows(records))
    return records


@ti.kernel
def begin(s: ti.template(), w: ti.i32):
    """Clear what the world's last object left behind."""
    for axis, p in ti.ndrange(3, s.max_vertices):
        s.gradient[w, axis, p] = 0.0
    for i in range(s.max_vertices):
        s.pinched[w, i], s.crowd[w, i], s.listed_at[w, i] = 0, 1, 1e3 * i
        s.support[w, i], s.before[w, i] = 0.0, s.particle[w, i].x
    for n in range(s.max_nodes):
        s.node_momentum[w, n] = 0.0


@ti.func
def keep_force(s: ti.template(), w: ti.i32, k: ti.i32, before: Pin) -> None:
    """Pin k has replaced `before`. If it is on the same element, it keeps the force that was found."""
    if k < s.world[w].pins and (before.ids == s.pin[w, k].ids).all():
        s.pin[w, k].force = before.force


@ti.kernel
def take_controls(s: ti.template(), plans: Rows, pins: Rows, colliders: Rows):
    """A row of `plans` is a world's seconds and its counts of pins and colliders. Its substeps are added."""
    for w in range(s.worlds):
        if plans[w, 0] > 0:
            integration.schedule(s, w, plans[w, 0])
        plans[w, 3] = ti.select(integration.running(s, w), s.world[w].steps_left, 0)
        for k in range(ti.cast(plans[w, 1], ti.i32)):
            before, at = s.pin[w, k], ti.Vector([w, k])
            fill(s.pin, Pin, at, pins, w * MAX_PINS + k)
            keep_force(s, w, k, before)
        for k in range(ti.cast(plans[w, 2], ti.i32)):
            at = ti.Vector([w, k])
            fill(s.collider, Collider, at, colliders, w * MAX_COLLIDERS + k)
        if plans[w, 1] != KEEP:
            s.world[w].pins = ti.cast(plans[w, 1], ti.i32)
        if plans[w, 2] != KEEP:
            s.world[w].colliders = ti.cast(plans[w, 2], ti.i32)
            s.world[w].good_until[1] = -1


@ti.kernel
def get_vertices(s: ti.template(), out: Results):
    for w, i in ti.ndrange(s.worlds, out.shape[2]):
        for axis in ti.static(range(3)):
            out[w, 0, i, axis], out[w, 1, i, axis] = s.particle[w, i].x[axis], s.particle[w, i].v[axis]
        if i == 0:
            out[w, 2, 0, 0], out[w, 2, 0, 1] = ti.cast(s.world[w].status, ti.f32), s.world[w].crossings


@ti.kernel
def ask_for_counts(s: ti.template()):
    for w in range(s.worlds):
        s.world[w].counting = 1
