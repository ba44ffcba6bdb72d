"""The stiff force, in the stages of `time_step.py`. Every other force is already on the vertices."""

from foldline.sim1.mpm import laws
from foldline.sim1.mpm.state import Trial, add, vec3, vec4
from foldline.sim1.mpm.time_step import LOOK_AHEAD, MAX_STAGES
from foldline.sim1.runtime import ti


@ti.func
def _ahead(s: ti.template(), w: ti.i32, i: ti.i32, dt: ti.f32) -> vec4:
    return vec4(s.particle[w, i].x + LOOK_AHEAD * dt * s.particle[w, i].v, 0)


@ti.func
def most_stiffening(s: ti.template(), w: ti.i32, first: ti.i32, stride: ti.template()) -> ti.f32:
    """Over every `stride`th face from `first`. A rope has none."""
    greatest, faces = 1.0, ti.select(s.world[w].rope, 0, s.world[w].elements)
    for k in range(ti.raw_div(faces - first + stride - 1, stride)):
        own = s.element[w, first + k * stride].stiffest
        greatest = ti.select(own > greatest, own, greatest)
    return greatest


@ti.func
def plan(s: ti.template(), w: ti.i32, wanted: ti.f32, dt: ti.f32) -> None:
    """Take as many stages as the most stretched face needs, and allow the stiffening that they bear."""
    at_rest = s.world[w].fastest_wave * dt * dt
    stages = 1
    while stages < MAX_STAGES and s.reach[w, stages - 1] < wanted * at_rest:
        stages += 1
    s.world[w].stages = stages
    s.world[w].stiffest = ti.max(ti.min(s.reach[w, stages - 1] / at_rest, wanted), 1.0)


@ti.func
def begin(s: ti.template(), w: ti.i32, i: ti.i32, dt: ti.f32) -> None:
    """Put vertex i where the first stage measures it."""
    x = _ahead(s, w, i, dt)
    s.trial[w, i] = Trial(start=x, x=x)


@ti.func
def read_face(s: ti.template(), w: ti.i32, f: ti.i32) -> None:
    """Copy face f's sides as they stand at this stage."""
    a, b, c = [s.trial[w, s.element[w, f].corners[k]].x for k in ti.static(range(3))]
    s.face[w, f].ab, s.face[w, f].ac = (b - a).xyz, (c - a).xyz


@ti.func
def strain_face(s: ti.template(), w: ti.i32, world: ti.template(), f: ti.i32) -> None:
    """Replace each of face f's sides by the membrane's force on its far end."""
    inverse, ab, ac = s.element[w, f].rest_inverse, s.face[w, f].ab, s.face[w, f].ac
    weft, warp = ab * inverse[0, 0] + ac * inverse[1, 0], ab * inverse[0, 1] + ac * inverse[1, 1]
    stiffest = ti.min(s.element[w, f].stiffest, world.stiffest)
    along_weft, along_warp = laws.membrane_stress(weft, warp, stiffest, world)
    levers = -s.element[w, f].size * inverse
    s.face[w, f].ab = along_weft * levers[0, 0] + along_warp * levers[0, 1]
    s.face[w, f].ac = along_weft * levers[1, 0] + along_warp * levers[1, 1]


@ti.func
def pull_face(s: ti.template(), w: ti.i32, f: ti.i32) -> None:
    """Add face f's membrane force to its corners."""
    a, b, c = s.element[w, f].corners
    on_b, on_c = vec4(s.face[w, f].ab, 0), vec4(s.face[w, f].ac, 0)
    add(s, s.trial[w, a].force, -on_b - on_c)
    add(s, s.trial[w, b].force, on_b)
    add(s, s.trial[w, c].force, on_c)


@ti.func
def pull_segment(s: ti.template(), w: ti.i32, e: ti.i32) -> None:
    """Add segment e's tension to its ends."""
    along = s.trial[w, e + 1].x - s.trial[w, e].x
    pull = (
        s.world[w].stiffness[0] * (1 / s.element[w, e].size - ti.rsqrt(along.xyz.norm_sqr() + 1e-20)) * along
    )
    add(s, s.trial[w, e].force, pull)
    add(s, s.trial[w, e + 1].force, -pull)


@ti.func
def _weights(s: ti.template(), w: ti.i32, stage: ti.i32) -> vec3:
    return s.stage[w, (s.world[w].stages - 1) * MAX_STAGES + stage]


@ti.func
def shift(s: ti.template(), w: ti.i32, i: ti.i32, stage: ti.i32, dt: ti.f32) -> None:
    """End a stage at vertex i."""
    trial, mass, weights = s.trial[w, i], s.particle[w, i].mass, _weights(s, w, stage)
    force = trial.force + s.particle[w, i].force
    moved = weights[0] * trial.shift + weights[1] * trial.last_shift + (weights[2] * dt * dt / mass) * force
    s.trial[w, i] = Trial(trial.start, trial.start + moved, moved, trial.shift, vec4(0.0))


@ti.func
def hold(s: ti.template(), w: ti.i32, k: ti.i32, stage: ti.i32, dt: ti.f32) -> None:
    """Take back the shift of pin k's point. A reaction a substep late would feed the fastest waves."""
    pin = s.pin[w, k]
    moved, mobility = vec4(0.0), 0.0
    for corner in ti.static(range(3)):
        moved += pin.weights[corner] * s.trial[w, pin.ids[corner]].shift
        mobility += pin.weights[corner] ** 2 / s.particle[w, pin.ids[corner]].mass
    moved *= ti.select(pin.couple, 0.0, 1.0)  # A couple is too weak to stretch anything.
    s.pin[w, k].pull = moved.xyz / (mobility * _weights(s, w, stage)[2] * dt * dt)
    for corner in ti.static(range(3)):
        i = pin.ids[corner]
        back = pin.weights[corner] / (s.particle[w, i].mass * mobility) * moved
        s.trial[w, i].shift, s.trial[w, i].x = s.trial[w, i].shift - back, s.trial[w, i].x - back


@ti.func
def end(s: ti.template(), w: ti.i32, i: ti.i32, dt: ti.f32) -> None:
    """Give vertex i the force that would shift it as the stages have."""
    s.particle[w, i].force = (2 * s.particle[w, i].mass / (dt * dt)) * s.trial[w, i].shift
