"""A rope's forces: a discrete elastic rod (Bergou et al. 2008), with friction between its fibres."""

from foldline.sim1.mpm import laws
from foldline.sim1.mpm.state import add, vec2, vec3, vec4
from foldline.sim1.runtime import ti

# A rope's true inertia about its own axis would need far shorter steps. Each segment is given the least that
# is stable, and loses this share of its spin a step, so twist spreads quickly and does not ring.
SPIN_LOSS = 0.05
_LEAST_COSINE_SUM = 0.2  # 1 + cos(bend). Transport is undefined where a rope doubles straight back.


@ti.func
def transported(m: vec3, t: vec3, u: vec3) -> vec3:
    """`m`, which is normal to the unit vector t, turned as little as takes t to u."""
    return m - m.dot(u) / ti.max(1 + t.dot(u), 1e-3) * (t + u)


@ti.func
def load_segment(s: ti.template(), w: ti.i32, e: ti.i32, dt: ti.f32) -> None:
    """Turn segment e's director with it, and add its drag as a cylinder to its ends."""
    rest, was, m = s.element[w, e].size, s.segment[w, e], s.element[w, e].director
    along = s.particle[w, e + 1].x - s.particle[w, e].x
    per_length = ti.rsqrt(along.norm_sqr() + 1e-20)
    t = along * per_length
    inertia = 2 * (s.world[w].twist + s.world[w].bending + s.world[w].stuck_bending) / rest * dt * dt
    spin = was.spin + dt * was.torque / (inertia + 1e-30)
    m = transported(m + dt * spin * was.tangent.cross(m), was.tangent, t)
    s.element[w, e].director = (m - m.dot(t) * t).normalized(1e-20)
    s.segment[w, e].tangent, s.segment[w, e].per_length = t, per_length
    s.segment[w, e].spin, s.segment[w, e].torque = (1 - SPIN_LOSS) * spin, 0.0

    v, u = s.particle[w, e].v, s.particle[w, e + 1].v
    across = (v + u - (v + u).dot(t) * t) / 2
    drag = (
        -0.25 * laws.AIR_DENSITY * s.world[w].air_drag * s.world[w].thickness * rest * across.norm() * across
    )
    add(s, s.particle[w, e].force, vec4(drag, 0))
    add(s, s.particle[w, e + 1].force, vec4(drag, 0))


@ti.func
def _stuck_curvature(s: ti.template(), w: ti.i32, e: ti.i32, curvature: vec2, dt: ti.f32) -> vec2:
    """The part of a bend that the fibres hold by friction. They slip past a limit, and creep below it."""
    stuck = curvature - s.segment[w, e].unstuck
    stuck *= ti.min(1.0, s.world[w].slip_curvature * ti.rsqrt(stuck.norm_sqr() + 1e-20))
    stuck *= 1 - dt * s.world[w].creep_rate
    s.segment[w, e].unstuck = curvature - stuck
    return stuck


@ti.func
def load_joint(s: ti.template(), w: ti.i32, e: ti.i32, dt: ti.f32) -> None:
    """Add the bending and twist between segments e and e + 1.

    The energy is l/2 (B |κ - κ₀|² + C τ²). κ l is 2 sin(φ/2) for a bend of φ, where Bergou's 2 tan(φ/2)
    would stiffen without limit in a knot. The twist is measured in the same way.
    """
    a, b = s.segment[w, e].tangent, s.segment[w, e + 1].tangent
    a1, b1 = s.element[w, e].director, s.element[w, e + 1].director
    a2, b2 = a.cross(a1), b.cross(b1)
    per_length = s.segment[w, e].per_joint_length
    chi = ti.max(1 + a.dot(b), _LEAST_COSINE_SUM)
    scale = ti.sqrt(2 / chi)
    bend = scale * a.cross(b)

    stuck = _stuck_curvature(s, w, e, 0.5 * per_length * vec2(bend.dot(a1 + b1), bend.dot(a2 + b2)), dt)
    preload = s.world[w].bending * s.segment[w, e].rest_curvature - s.world[w].stuck_bending * stuck
    on_a, on_b = 0.5 * (preload.x * a1 + preload.y * a2), 0.5 * (preload.x * b1 + preload.y * b2)
    moment = s.world[w].bending * per_length * bend - on_a - on_b
    carried = transported(a1, a, b)
    turn = carried.cross(b1).dot(b) * ti.sqrt(2 / ti.max(1 + carried.dot(b1), _LEAST_COSINE_SUM))
    twisting = s.world[w].twist * per_length * turn
    s.segment[w, e].torque += bend.dot(a.cross(on_a)) + twisting
    s.segment[w, e + 1].torque += bend.dot(b.cross(on_b)) - twisting

    # The energy's gradient by each tangent, then by each segment.
    shrink, writhe = moment.dot(bend) / (2 * chi), twisting / chi * a.cross(b)
    by_a, by_b = scale * b.cross(moment) - shrink * b, scale * moment.cross(a) - shrink * a
    by_a = s.segment[w, e].per_length * (by_a - by_a.dot(a) * a + writhe)
    by_b = s.segment[w, e + 1].per_length * (by_b - by_b.dot(b) * b + writhe)
    add(s, s.particle[w, e].force, vec4(by_a, 0))
    add(s, s.particle[w, e + 1].force, vec4(by_b - by_a, 0))
    add(s, s.particle[w, e + 2].force, vec4(-by_b, 0))
