"""The forces within a cloth, on it, and at a contact. A rope's own are in `rope.py`."""

from foldline.sim1.mpm.state import vec3
from foldline.sim1.runtime import ti

AIR_DENSITY = 1.2  # kg/m³

# Contact between layers, as the grid carries it. A softer director lets layers weld; a stiffer one leaves a
# cushion between them.
DIRECTOR_STIFFNESS = 150.0  # Pa
DIRECTOR_SHEAR = 0.1 * DIRECTOR_STIFFNESS
DIRECTOR_DAMPING = 0.02  # s
DIRECTOR_THICKNESS = 1.25e-3  # m, which times a face's area is its particle's volume
# The table is felt through directors too, so theirs must be the higher friction, or it would cap the table's.
DIRECTOR_EXTRA_FRICTION = 0.1


@ti.func
def membrane_stress(weft: vec3, warp: vec3, stiffness: vec3) -> tuple[vec3, vec3]:
    """dψ/dF by columns, for ψ = K₁/2 (|weft| - 1)² + K₂/2 (|warp| - 1)² + K₃/2 (weft·warp)².

    Baraff and Witkin 1998, section 4.
    """
    skew = stiffness[2] * weft.dot(warp)
    along_weft = stiffness[0] * (1 - ti.rsqrt(weft.norm_sqr() + 1e-12)) * weft + skew * warp
    along_warp = stiffness[1] * (1 - ti.rsqrt(warp.norm_sqr() + 1e-12)) * warp + skew * weft
    return along_weft, along_warp


@ti.func
def director_traction(
    d: vec3, n: vec3, opening_rate: ti.f32, friction: ti.f32, most_viscosity: ti.f32
) -> tuple[vec3, vec3]:
    """The director returned to its friction cone, and dψ/dd there (Jiang, Gast and Teran 2017).

    With r = d·n, layers part freely for r > 1, and otherwise press on each other with k (1 - r)².
    """
    r = d.dot(n)
    slide, r = d - r * n, ti.min(ti.max(r, 0.0), 1.0)
    pressure = DIRECTOR_STIFFNESS * (1 - r) ** 2
    slide *= ti.min(1.0, friction / DIRECTOR_SHEAR * pressure * ti.rsqrt(slide.norm_sqr() + 1e-20))
    viscous = ti.min(DIRECTOR_DAMPING * pressure, most_viscosity) * opening_rate
    return r * n + slide, DIRECTOR_SHEAR * slide - ti.min(ti.max(pressure - viscous, 0.0), 2 * pressure) * n


@ti.func
def air_pressure(v: vec3, n: vec3, drag: ti.f32) -> vec3:
    """Quadratic drag on a flat plate, per area."""
    speed = v.dot(n)
    return -0.5 * AIR_DENSITY * drag * ti.abs(speed) * speed * n


@ti.func
def coulomb(v: vec3, n: vec3, least: ti.f32, friction: ti.f32) -> vec3:
    """The change in `v` that brings its part along `n` up to `least`, with friction in proportion."""
    change = vec3(0.0)
    push = least - v.dot(n)
    if push > 0:
        sliding = v - v.dot(n) * n
        change = push * n - ti.min(1.0, friction * push * ti.rsqrt(sliding.norm_sqr() + 1e-20)) * sliding
    return change
