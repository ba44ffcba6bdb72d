# mypy: disable-error-code="valid-type, index, attr-defined, no-untyped-def"
# ruff: noqa: ANN001, ANN201
"""Tables with a record of numbers for each face, laid out so that lanes can work on several faces at once.

Each group of `lane_count()` records has all their first numbers, then all their second ones, and so on.
"""

import numpy as np
from numpy.typing import NDArray

from foldline.sim1.render.buffers import Buffer
from foldline.sim1.render.lanes import (
    BLOCK,
    any_lane,
    full,
    gather,
    is_vector,
    lane_count,
    store,
)
from foldline.sim1.runtime import ti


def padded(count: int) -> int:
    """Records in a table of `count` faces. At least one is spare, and the last stands for no face."""
    return (count // BLOCK + 1) * BLOCK


def table(rows: NDArray[np.number], spare: float = 0) -> Buffer:
    """Of `rows` [faces, size], `padded` with records that are all `spare`."""
    whole = np.full((padded(len(rows)), rows.shape[1]), spare, rows.dtype)
    whole[: len(rows)] = rows
    return Buffer.of(whole.reshape(-1, lane_count(), rows.shape[1]).mT.ravel())


@ti.func
def read(records: ti.template(), size: ti.template(), first):
    """From an array of `Lanes`, a list of every number of the group that starts at the record `first`."""
    start = (first >> ti.static(lane_count().bit_length() - 1)) * size
    return [records[start + k] for k in ti.static(range(size))]


@ti.func
def write(records: ti.template(), size: ti.template(), first, field: ti.template(), values: ti.template()):
    """Likewise store a list of `values`, from `field` on."""
    for k in ti.static(range(len(values))):
        store(records, first * size + (field + k) * ti.static(lane_count()), values[k])


@ti.func
def place_of(record, size: ti.template()):
    """Where a record's first number is."""
    within = record & ti.static(lane_count() - 1)
    return (record - within) * size + within


@ti.func
def fetch(records: ti.template(), places, fields: ti.template()):
    """A list of these `fields` of each lane's own record, whose `place_of` is known."""
    offsets = ti.static([k * lane_count() for k in fields])
    if ti.static(is_vector(places)):
        values = [full(0.0) for _ in ti.static(fields)]
        if any_lane(places != places[0]):
            each = gather(records, places, offsets)
            for k in ti.static(range(len(fields))):
                values[k] = each[k]
        else:
            shared = gather(records, places[0], offsets)
            for k in ti.static(range(len(fields))):
                values[k] = full(shared[k])
        return values
    return gather(records, places, offsets)
