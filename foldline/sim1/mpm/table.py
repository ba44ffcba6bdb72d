"""The table: a slab with edges to fall from, felt by grid nodes and again by vertices."""

from foldline.sim1.mpm import laws
from foldline.sim1.mpm.state import vec3
from foldline.sim1.runtime import ti

THICKNESS = 0.04  # m


@ti.func
def surface(s: ti.template(), w: ti.i32, x: vec3) -> tuple[ti.f32, vec3]:
    """How far `x` is outside the slab's nearest face (negative within), and that face's normal."""
    bounds = s.world[w].table
    distance, n = x.z, vec3(0, 0, 1)
    for axis, sign in ti.static([(0, -1), (0, 1), (1, -1), (1, 1)]):
        beyond = sign * (x[axis] - bounds[2 * axis + (sign + 1) // 2])
        if beyond > distance:
            distance, n = beyond, sign * ti.Vector.unit(3, axis, ti.f32)
    if distance < -THICKNESS - x.z:
        distance, n = -THICKNESS - x.z, vec3(0, 0, -1)
    return [distance, n]


@ti.func
def stop_node(s: ti.template(), w: ti.i32, x: vec3, v: vec3) -> vec3:
    """A node's velocity after contact. A table that acted on vertices alone would let a stack collapse."""
    distance, n = surface(s, w, x)
    stopped = v
    if distance <= 0:
        stopped += laws.coulomb(v, n, 0.0, s.world[w].table_friction)
    return stopped


@ti.func
def stop_vertex(s: ti.template(), w: ti.i32, i: ti.i32, dt: ti.f32) -> None:
    """Keep vertex i above the table, which the grid alone would let it sink into."""
    x, v = s.particle[w, i].x, s.particle[w, i].v
    if x.z + dt * v.z < s.world[w].clearance and s.world[w].has_table:
        distance, n = surface(s, w, x)
        least = ti.min((s.world[w].clearance - distance) / dt, 0.2)
        s.particle[w, i].v = v + laws.coulomb(v, n, least, s.world[w].table_friction)
