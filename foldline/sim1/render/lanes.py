# mypy: disable-error-code="valid-type, index, attr-defined, no-untyped-def"
# ruff: noqa: ANN001, ANN201
"""Writing a pixel's arithmetic once, for a CPU and for a GPU.

A value is in lanes when it has a number for each of several neighbouring pixels. On a CPU it is a vector of
eight, which `buffers.launcher` keeps whole in a vector register. On a GPU each thread has one pixel, and it
is a scalar. A direction or a colour in lanes is a list of three such values.

Taichi cannot negate a whole vector of floats, convert one, take its root or its absolute value, or index a
vector of booleans. So kernels use the functions here, and write `0 - x`. It takes a vector of integers for
true by their lowest bits, so they write `x != 0`.
"""

from typing import Any

from foldline.sim1.runtime import running_device, ti

BLOCK = 8
"""A CPU's lanes."""

_INDEX = 2**30 - 1  # Once it knows that an index cannot overflow, LLVM joins loads from neighbouring places.


def on_cpu() -> bool:
    """Whether kernels are being compiled for it."""
    return running_device() == "cpu"


def lane_count() -> int:
    """Pixels that a thread works on at once."""
    return BLOCK if on_cpu() else 1


def is_vector(value: Any) -> bool:
    """Whether an expression has several lanes."""
    return bool(value.is_tensor())


class Lanes(ti.types.ndarray):
    """Annotates a flat array whose elements are whole lanes, as `store` needs."""

    def __init__(self, number: Any) -> None:
        super().__init__(number, 1)

    @property
    def dtype(self) -> Any:
        """Of one element, on the running device."""
        return ti.types.vector(BLOCK, self._number) if on_cpu() else self._number

    @dtype.setter
    def dtype(self, number: Any) -> None:
        self._number = number


@ti.func
def in_parallel():
    """Put before each outer loop. On a CPU it runs on the calling thread, and its sums need no atomics."""
    ti.loop_config(serialize=ti.static(on_cpu()))


@ti.func
def stretch(length):
    """How much of a row or a column one turn of an outer loop takes: all of it on a CPU, and 1 on a GPU."""
    if ti.static(on_cpu()):
        # This is `length`. LLVM aligns the stack only for a vector that is indexed at run time. Otherwise
        # spilled registers straddle cache lines and pages, which costs up to a tenth of the time.
        return counting(length)[length & 7] - (length & 7)
    return 1


@ti.func
def counting(first):
    """Lanes that count up from `first`."""
    if ti.static(on_cpu()):
        return first + ti.Vector(ti.static(list(range(BLOCK))))
    return first


@ti.func
def full(value):
    """The same in every lane."""
    if ti.static(on_cpu()):
        return ti.Vector(ti.static([value] * BLOCK))
    return value


@ti.func
def load(array: ti.template(), first, offsets: ti.template()):
    """From a flat array, with a constant offset for each of a CPU's lanes. The first must be 0."""
    if ti.static(on_cpu()):
        start = first & _INDEX
        return ti.Vector([array[start + offset] for offset in ti.static(offsets)])
    return array[first]


IN_A_ROW = range(BLOCK)
"""The `offsets` of neighbouring pixels."""


@ti.func
def store(array: ti.template(), first, value):
    """Into an array of `Lanes`, where `first` is a multiple of their count."""
    array[first >> ti.static(lane_count().bit_length() - 1)] = value


@ti.func
def gather(array: ti.template(), places, offsets: ti.template()):
    """A list of the items at these `offsets` from each lane's own place in a flat array."""
    masked = places & _INDEX
    if ti.static(is_vector(places)):
        starts = [masked[k] for k in ti.static(IN_A_ROW)]
        return [ti.Vector([array[start + n] for start in ti.static(starts)]) for n in ti.static(offsets)]
    return [array[masked + n] for n in ti.static(offsets)]


@ti.func
def gather_vectors(array: ti.template(), row, places):
    """A list of the first three components of each lane's own vector in a row."""
    if ti.static(is_vector(places)):
        vectors = [array[row, places[k]] for k in ti.static(IN_A_ROW)]
        return [ti.Vector([vector[n] for vector in ti.static(vectors)]) for n in ti.static(range(3))]
    return [array[row, places][n] for n in ti.static(range(3))]


@ti.func
def any_lane(condition):
    """Whether it holds in any."""
    bits = ti.select(condition, 1, 0)
    if ti.static(is_vector(bits)):
        found = 0
        for k in ti.static(range(bits.n)):
            found |= bits[k]
        return found != 0
    return bits != 0


@ti.func
def truncated(value):
    """As integers."""
    if ti.static(is_vector(value)):
        return ti.Vector([ti.cast(value[k], ti.i32) for k in ti.static(range(value.n))])
    return ti.cast(value, ti.i32)


@ti.func
def logarithm(value):
    """To base 2 within 0.09, in units of 2 ** -23. A float's bits are nearly that."""
    if ti.static(is_vector(value)):
        return ti.Vector([ti.bit_cast(value[k], ti.i32) for k in ti.static(range(value.n))]) - (127 << 23)
    return ti.bit_cast(value, ti.i32) - (127 << 23)


@ti.func
def root(value):
    """The square root."""
    if ti.static(is_vector(value)):
        return ti.Vector([ti.sqrt(value[k]) for k in ti.static(range(value.n))])
    return ti.sqrt(value)


@ti.func
def most(a, b):
    """One instruction, where `ti.max` takes three to deal with NaN."""
    return ti.select(a > b, a, b)


@ti.func
def least(a, b):
    """Likewise for `ti.min`."""
    return ti.select(a < b, a, b)


@ti.func
def magnitude(value):
    """The absolute value."""
    return ti.select(value > 0, value, 0 - value)


@ti.func
def assign(targets: ti.template(), values: ti.template()):
    """From one list to another. Taichi has no such assignment."""
    for k in ti.static(range(len(targets))):
        targets[k] = values[k]


@ti.func
def dot(a: ti.template(), b: ti.template()):
    """Of two lists of three."""
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@ti.func
def minus(a: ti.template(), b: ti.template()):
    """Likewise their difference."""
    return [a[0] - b[0], a[1] - b[1], a[2] - b[2]]


@ti.func
def cross(a: ti.template(), b: ti.template()):
    """And their cross product."""
    return [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]


@ti.func
def unit(way: ti.template()):
    """A list of three, scaled to length 1."""
    scale = 1 / root(dot(way, way) + 1e-20)
    return [way[0] * scale, way[1] * scale, way[2] * scale]
