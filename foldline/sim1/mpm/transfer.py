"""Copying one world's arrays between NumPy and the solver's fields."""

# Taichi refuses `-> None` on a kernel.
# ruff: noqa: ANN201

from foldline.sim1.mpm import pairs
from foldline.sim1.mpm.state import Face, Finger, Particle, Pin, ivec3, mat2, vec3
from foldline.sim1.runtime import ti

Floats = ti.types.ndarray(ti.f32, 1)
Integers = ti.types.ndarray(ti.i32, 1)
Points = ti.types.ndarray(vec3, 1)


@ti.kernel
def put_particles(s: ti.template(), w: ti.i32, x: Points, v: Points, mass: Floats):
    for p in x:
        s.particle[w, p] = Particle(x=x[p], v=v[p], v_fourth=1.0, mass=mass[p])
        for axis in ti.static(range(3)):
            s.gradient[w, axis, p] = 0.0


@ti.kernel
def put_faces(
    s: ti.template(),
    w: ti.i32,
    corners: ti.types.ndarray(ivec3, 1),
    rest_inverse: ti.types.ndarray(mat2, 1),
    area: Floats,
    normal: Points,
):
    for f in corners:
        s.face[w, f] = Face(corners[f], rest_inverse[f], area[f], normal[f], 0)


@ti.kernel
def put_row(field: ti.template(), w: ti.i32, values: ti.types.ndarray()):
    """Fill the start of a world's row of scalars, or of vectors."""
    for i in range(values.shape[0]):
        if ti.static(len(values.shape) == 1):
            field[w, i] = values[i]
        else:
            for k in ti.static(range(field.n)):
                field[w, i][k] = values[i, k]


@ti.kernel
def put_fingers(s: ti.template(), w: ti.i32, x: Points, v: Points, radius: Floats, holding: Integers):
    """`x` and `v` hold each finger's root, then its tip."""
    if s.world[w].fingers != radius.shape[0]:
        s.world[w].slack = -1.0
    s.world[w].fingers = radius.shape[0]
    for k in radius:
        # A finger that jumps uses up the margin of the list of faces near it.
        jump = ti.max((x[2 * k] - s.finger[w, k].root).norm(), (x[2 * k + 1] - s.finger[w, k].tip).norm())
        s.world[w].slack -= jump
        s.finger[w, k] = Finger(x[2 * k], x[2 * k + 1], v[2 * k], v[2 * k + 1], radius[k], holding[k])


@ti.kernel
def put_pins(s: ti.template(), w: ti.i32, face: Integers, weights: Points, x: Points, v: Points):
    """A pin that is on the same face as the one it replaces keeps that one's force."""
    for k in face:
        kept = k < s.world[w].pins and s.pin[w, k].face == face[k]
        s.pin[w, k] = Pin(face[k], weights[k], x[k], v[k], s.pin[w, k].force * ti.select(kept, 1.0, 0.0))
    s.world[w].pins = face.shape[0]


@ti.kernel
def mark_pinched(s: ti.template(), w: ti.i32, faces: Integers, finger_bits: ti.i32):
    for k in faces:
        s.face[w, faces[k]].pinched |= finger_bits


@ti.kernel
def get_vertices(s: ti.template(), w: ti.i32, x: Points, v: Points):
    for i in x:
        x[i], v[i] = s.particle[w, i].x, s.particle[w, i].v


@ti.kernel
def get_crossings(s: ti.template(), w: ti.i32) -> ti.i32:
    total = 0
    for _ in range(1):  # The loops within must not be the outermost, which Taichi would run in parallel.
        total += pairs.count_crossings(s, w)
    return total
