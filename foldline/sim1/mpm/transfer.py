"""Copying between NumPy and the solver's fields. A struct travels as a row of floats, member by member."""

# Taichi refuses `-> None` on a kernel.
# ruff: noqa: ANN201

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldline.sim1.mpm.controls import MAX_COLLIDERS, MAX_HANDS, MAX_PINS
from foldline.sim1.mpm.state import Collider, Pin
from foldline.sim1.runtime import ti

Rows = ti.types.ndarray(ti.f32, 2)
Results = ti.types.ndarray(
    ti.f32, 4
)  # [worlds, 3, vertices, 3]: positions, velocities, and `give_vertex`'s facts
Controls = tuple[NDArray[np.float32], NDArray[np.float32], NDArray[np.float32]]
KEEP = -1  # In place of a count of pins or colliders: leave them as they are.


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


def _entries(field: Any, struct: Any) -> list[tuple[Any, tuple[int, ...], int]]:
    """For each number in a struct: its member's field, its index in the member, and its column."""
    record = record_type(struct)
    places = [(name, index) for name in record.names or () for index in np.ndindex(record[name].shape)]
    return [(field.get_member_field(name), index, column) for column, (name, index) in enumerate(places)]


@ti.func
def _fill(
    field: ti.template(), struct: ti.template(), at: ti.template(), rows: ti.template(), row: ti.i32
) -> None:
    for member, index, column in ti.static(_entries(field, struct)):
        if ti.static(index):
            member[at][index] = ti.cast(rows[row, column], member.dtype)
        else:
            member[at] = ti.cast(rows[row, column], member.dtype)


@ti.kernel
def put_structs(field: ti.template(), struct: ti.template(), w: ti.i32, rows: Rows):
    """Fill the start of world w's row of structs, or its one struct."""
    for k in range(rows.shape[0]):
        at = ti.Vector([w, k])[: ti.static(len(field.shape))]
        _fill(field, struct, at, rows, k)


@ti.kernel
def put_row(field: ti.template(), w: ti.i32, rows: Rows):
    """Fill the start of world w's row of scalars, or of vectors."""
    for i in range(rows.shape[0]):
        if ti.static(hasattr(field, "n")):
            for k in ti.static(range(field.n)):
                field[w, i][k] = ti.cast(rows[i, k], field.dtype)
        else:
            field[w, i] = ti.cast(rows[i, 0], field.dtype)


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
def take_controls(
    s: ti.template(), w: ti.i32, plans: ti.template(), pins: ti.template(), colliders: ti.template()
) -> None:
    """A row of `plans` is a world's substeps, their length, its counts of pins and colliders, and stages."""
    s.world[w].steps_left, s.world[w].dt = ti.cast(plans[w, 0], ti.i32), plans[w, 1]
    if plans[w, 0] > 0:
        s.world[w].liveliness, s.world[w].stages_used = 0, 0
        s.world[w].most_stages = ti.cast(plans[w, 4], ti.i32)
        for hand in range(MAX_HANDS):
            s.slip[w, hand] = 0.0
    for k in range(ti.cast(plans[w, 2], ti.i32)):
        before, at = s.pin[w, k], ti.Vector([w, k])
        _fill(s.pin, Pin, at, pins, w * MAX_PINS + k)
        if k < s.world[w].pins and (before.ids == s.pin[w, k].ids).all():
            s.pin[w, k].force = before.force
    for k in range(ti.cast(plans[w, 3], ti.i32)):
        at = ti.Vector([w, k])
        _fill(s.collider, Collider, at, colliders, w * MAX_COLLIDERS + k)
    if plans[w, 2] != KEEP:
        s.world[w].pins = ti.cast(plans[w, 2], ti.i32)
    if plans[w, 3] != KEEP:
        s.world[w].colliders = ti.cast(plans[w, 3], ti.i32)
        s.world[w].good_until[1] = -1


@ti.func
def give_vertex(s: ti.template(), w: ti.i32, i: ti.i32, out: ti.template()) -> None:
    """Write a vertex into `Results`. The first also writes the world's facts, and each hand's slip."""
    for axis in ti.static(range(3)):
        out[w, 0, i, axis], out[w, 1, i, axis] = s.particle[w, i].x[axis], s.particle[w, i].v[axis]
    if i == 0:
        out[w, 2, 0, 2] = s.world[w].crossings
        out[w, 2, 0, 0], out[w, 2, 0, 1] = ti.cast(s.world[w].status, ti.f32), s.world[w].liveliness
        out[w, 2, 1, 0] = ti.cast(s.world[w].stages_used, ti.f32)
        for hand, axis in ti.static(ti.ndrange(MAX_HANDS, 3)):
            out[w, 2, 2 + hand, axis] = s.slip[w, hand][axis]


@ti.kernel
def get_vertices(s: ti.template(), out: Results):
    for w, i in ti.ndrange(s.worlds, out.shape[2]):
        give_vertex(s, w, i, out)
