"""Impulses between parts of the mesh. Flat cells alone let layers cross wherever they are not level."""

from foldline.sim1.mpm import laws, pairs
from foldline.sim1.mpm.state import vec3
from foldline.sim1.runtime import ti

THICKNESS = 2e-3  # m
FRICTION = 0.3
PASSES = 2


@ti.func
def least_parting_speed(gap: ti.f32, dt: ti.f32) -> ti.f32:
    """An open gap may just close in one step. An overlap is undone a tenth at a time, and gently."""
    return ti.select(gap > 0, -gap / dt, ti.min(-0.1 * gap / dt, 0.2))


@ti.func
def separate(s: ti.template(), w: ti.i32, k: ti.i32, dt: ti.f32) -> None:
    """Keep pair k a thickness apart through the coming step (Bridson, Fedkiw and Anderson 2002)."""
    ids = s.pair[w, k].ids
    between, weights = pairs.separation(s, w, ids, s.pair[w, k].edge_edge)
    distance = between.norm()
    s.pair[w, k].clearance = distance
    relative, mobility = vec3(0.0), 0.0
    for corner in ti.static(range(4)):
        relative += weights[corner] * s.particle[w, ids[corner]].v
        mobility += weights[corner] ** 2 / s.particle[w, ids[corner]].mass
    least = least_parting_speed(distance - THICKNESS, dt)
    if distance > 1e-7 and relative.dot(between) < least * distance:
        impulse = laws.coulomb(relative, between / distance, least, FRICTION) / mobility
        for corner in ti.static(range(4)):
            s.particle[w, ids[corner]].v += weights[corner] / s.particle[w, ids[corner]].mass * impulse
