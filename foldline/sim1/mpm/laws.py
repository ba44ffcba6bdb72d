"""The forces within a cloth, on it, and at a contact. A rope's own are in `rope.py`."""

from foldline.sim1.mpm.state import vec3
from foldline.sim1.runtime import ti

AIR_DENSITY = 1.2  # kg/m³
# A face stands for cloth that wrinkles finer than the mesh, and keeps this share of its stiffness as it does.
# If it kept all of it, folds could only follow the mesh's lines, and a fold across a fold would stand up.
WRINKLED_STIFFNESS = 0.03
STIFFENING_SPAN = 0.005  # The strain over which straightened threads gain their stiffness at rest once more
_STIFFEST = 25.0  # Times the stiffness at rest
_GROWTH = 1.15  # In a substep. Stiffening at once would multiply the energy of a contact's passing jolt.
_STRAIN_AHEAD = 0.005  # That a face may gain within a substep


@ti.func
def stiffening_allowed(before: ti.f32, strain: ti.f32, world: ti.template()) -> ti.f32:
    """The most by which a face may multiply its stiffness in this substep, from that in the last."""
    beyond = ti.max(strain + _STRAIN_AHEAD - world.stiffening_strain, 0.0)
    return ti.min(1 + beyond * (1 / STIFFENING_SPAN), _GROWTH * ti.max(before, 1.0), _STIFFEST)


@ti.func
def stiffened(strain: ti.f32, stiffest: ti.f32, world: ti.template()) -> ti.f32:
    """Tension over the stiffness at rest. Past `stiffening_strain` its slope rises evenly to `stiffest`."""
    beyond = ti.max(strain - world.stiffening_strain, 0.0)
    rising = ti.min(beyond, (stiffest - 1) * STIFFENING_SPAN)
    return strain + rising * (beyond - rising / 2) * (1 / STIFFENING_SPAN)


@ti.func
def thread_tension(thread: vec3, stiffness: ti.f32, stiffest: ti.f32, world: ti.template()) -> vec3:
    """Force per width, for the image `thread` of a unit length of weft or warp."""
    per_length = ti.rsqrt(thread.norm_sqr() + 1e-12)
    tension = stiffness * stiffened(thread.norm_sqr() * per_length - 1, stiffest, world)
    return ti.max(tension, WRINKLED_STIFFNESS * tension - world.buckling) * per_length * thread


@ti.func
def membrane_stress(weft: vec3, warp: vec3, stiffest: ti.f32, world: ti.template()) -> tuple[vec3, vec3]:
    """dψ/dF by columns. At small strain ψ = K₁/2 (|weft| - 1)² + K₂/2 (|warp| - 1)² + K₃/2 (weft·warp)².

    Baraff and Witkin 1998, section 4.
    """
    skew = world.stiffness[2] * weft.dot(warp)
    along_weft = thread_tension(weft, world.stiffness[0], stiffest, world) + skew * warp
    along_warp = thread_tension(warp, world.stiffness[1], stiffest, world) + skew * weft
    return along_weft, along_warp


@ti.func
def hinge_bend(n: vec3, m: vec3) -> tuple[ti.f32, ti.f32]:
    """How far faces with these normals are bent, and its slope by their angle θ. See `bending.bend_of`."""
    chord, cochord = (n - m).norm(), (n + m).norm()
    sharp = ti.sqrt(2 + 2**0.5 * ti.max(chord - cochord, 0.0))
    return [
        ti.select(chord < cochord, chord, sharp),
        ti.select(chord < cochord, 0.5 * cochord, 8**-0.5 * (chord + cochord) / sharp),
    ]


@ti.func
def yielded(rest: vec3, bend: vec3, limit: vec3) -> vec3:
    """A rest bend that follows `bend` at a distance of at most `limit`: ideal plasticity."""
    return ti.min(ti.max(rest, bend - limit), bend + limit)


@ti.func
def air_pressure(v: vec3, n: vec3, drag: ti.f32) -> vec3:
    """Quadratic drag on a flat plate, per area."""
    speed = v.dot(n)
    return -0.5 * AIR_DENSITY * drag * ti.abs(speed) * speed * n


@ti.func
def warm_start(change: vec3, most: ti.f32) -> vec3:
    """How much of a contact's `change` of velocity to apply in advance, in the next substep.

    An impact must be left out: the stages would soften it, and the contact would then take all of it back.
    With all of the rest, friction between redundant contacts could lock in a stress.
    """
    return ti.min(0.95, most * ti.rsqrt(change.norm_sqr() + 1e-20)) * change


@ti.func
def coulomb(v: vec3, n: vec3, least: ti.f32, friction: ti.f32) -> vec3:
    """The change in `v` that brings its part along `n` up to `least`, with friction in proportion."""
    change = vec3(0.0)
    push = least - v.dot(n)
    if push > 0:
        sliding = v - v.dot(n) * n
        change = push * n - ti.min(1.0, friction * push * ti.rsqrt(sliding.norm_sqr() + 1e-20)) * sliding
    return change
