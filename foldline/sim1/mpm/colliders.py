"""Rigid things that push the object: fingers, links and props. Each is a box with rounded edges."""

from foldline.sim1.mpm import geometry
from foldline.sim1.mpm.state import Contact, Near, ivec3, ivec4, vec3, vec4
from foldline.sim1.mpm.status import Status
from foldline.sim1.runtime import ti


@ti.func
def outside(half: vec3, x: vec3) -> tuple[ti.f32, vec3]:
    """How far `x` is outside a box about the origin (negative within), and the way out."""
    out = x - ti.math.clamp(x, -half, half)
    distance = out.norm()
    n = out / ti.max(distance, 1e-20)
    if distance < 1e-7:
        beyond = ti.abs(x) - half
        distance = beyond.max()
        n = ti.select(beyond == distance, ti.select(x < 0, -1.0, 1.0), 0.0).normalized(1e-20)
    return [distance, n]


@ti.func
def _nearest(s: ti.template(), w: ti.i32, ids: ivec4, k: ti.i32) -> tuple[ti.f32, vec3, vec3, vec3]:
    """Collider k's gap to a vertex or an element, the latter's weights, and their normal and place by k."""
    collider = s.collider[w, k]
    a, b, c = [(s.particle[w, ids[n]].x - collider.centre) @ collider.axes for n in ti.static(range(3))]
    weights, x = vec3(1, 0, 0), a
    if ids[0] != ids[1]:
        x = (a + b + c) / 3
        for _ in range(
            3
        ):  # Alternating projections between two convex shapes close in on their nearest points.
            target = ti.math.clamp(x, -collider.half, collider.half)
            if ids[1] == ids[2]:
                along = geometry.along_segment(target, a, b)
                weights = vec3(1 - along, along, 0)
            else:
                weights = geometry.on_triangle(target, a, b, c)
            x = weights[0] * a + weights[1] * b + weights[2] * c
    distance, n = outside(collider.half, x)
    return [distance - collider.radius - s.world[w].clearance, weights, n, x]


@ti.func
def measure(s: ti.template(), w: ti.i32, near: Near) -> tuple[ti.f32, Contact]:
    """A touch's gap, and the contact that it would be. A hand passes through what it has pinched."""
    collider, ids = s.collider[w, near.other], near.ids
    gap, weights, n, x = _nearest(s, w, ids, near.other)
    if (s.pinched[w, ids[0]] | s.pinched[w, ids[1]] | s.pinched[w, ids[2]]) & collider.hand:
        gap = s.world[w].margin
    against = collider.v + collider.spin.cross(collider.axes @ x)
    normal, friction = collider.axes @ n, collider.friction
    return [
        gap,
        Contact(ids=ids, weights=vec4(weights, 0), normal=normal, against=against, friction=friction),
    ]


@ti.func
def _list_touches(s: ti.template(), w: ti.i32, corners: ivec3) -> None:
    a, b, c = [s.particle[w, corners[n]].x for n in ti.static(range(3))]
    x = (a + b + c) / 3
    size = ti.sqrt(ti.max((a - x).norm_sqr(), (b - x).norm_sqr(), (c - x).norm_sqr()))
    for k in range(s.world[w].colliders):
        collider = s.collider[w, k]
        out = ti.max(ti.abs((x - collider.centre) @ collider.axes) - collider.half, 0.0)
        reach = collider.radius + s.world[w].clearance + size
        if out.norm_sqr() < (reach + s.world[w].margin) ** 2 and (
            corners[0] != corners[1] or (collider.half > 0).sum() > 1
        ):
            slot = int(ti.atomic_add(s.world[w].touches, 1.0))
            if slot < s.max_touches:
                s.near[w, s.max_pairs + slot] = Near(ids=ivec4(corners, corners[0]), other=k)
                s.due[w, s.max_pairs + slot] = out.norm() - reach
            else:
                s.world[w].status = Status.TANGLED.value


@ti.func
def find_touches(s: ti.template(), w: ti.i32, item: ti.i32) -> None:
    """List the colliders near an element or, for an item past the elements, near a vertex.

    Only a box with flat sides needs vertices: a face that lies on one has no single nearest point.
    """
    corners = ivec3(item - s.world[w].elements)
    if item < s.world[w].elements:
        corners = s.element[w, item].corners
    _list_touches(s, w, corners)


@ti.func
def move(s: ti.template(), w: ti.i32, k: ti.i32, dt: ti.f32) -> None:
    """Advance collider k at its steady speed and spin."""
    collider = s.collider[w, k]
    x, y, z = dt * collider.spin
    turn = ti.Matrix([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    s.collider[w, k].centre = collider.centre + dt * collider.v
    s.collider[w, k].axes = collider.axes + turn @ (collider.axes + turn @ collider.axes / 2)
