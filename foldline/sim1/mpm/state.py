"""Everything the solver keeps, in SI units. The world index leads every array."""

from foldline.sim1.kernels import in_columns
from foldline.sim1.mpm.controls import MAX_COLLIDERS, MAX_PINS
from foldline.sim1.mpm.time_step import MAX_STAGES
from foldline.sim1.runtime import ti

vec2, vec3, vec4, mat2, mat3 = ti.math.vec2, ti.math.vec3, ti.math.vec4, ti.math.mat2, ti.math.mat3
ivec2, ivec3, ivec4 = ti.math.ivec2, ti.math.ivec3, ti.math.ivec4

BRANCH_SHIFT = 3
BRANCHES = 1 << BRANCH_SHIFT  # Of each node in the tree of edges' boxes
BLOCK = 32  # Vertices whose near neighbours are counted together
LANES = 32  # Threads that share a world's minima and maxima on a GPU
ROPE_PATCH_SHIFT = 3

World = ti.types.struct(
    status=ti.i32,
    rope=ti.i32,
    on_grid=ti.i32,  # 0 for the mesh solver
    vertices=ti.i32,
    elements=ti.i32,  # Faces, or a rope's segments
    particles=ti.i32,
    edges=ti.i32,
    pins=ti.i32,
    colliders=ti.i32,
    # What threads count together is a float: an integer atomic ends its loop early on Mesa 22's Vulkan.
    pairs=ti.f32,
    touches=ti.f32,
    contacts=ti.f32,
    crossings=ti.f32,
    steps_left=ti.i32,
    dt=ti.f32,
    stages=ti.i32,
    look_ahead=ti.f32,
    gravity=vec3,
    table=vec4,  # x_min, x_max, y_min, y_max of its top, which is at z = 0
    has_table=ti.i32,
    workspace_low=vec3,
    workspace_high=vec3,
    stiffness=vec3,  # Weft, warp and shear, or a rope's stretch
    bending=ti.f32,
    twist=ti.f32,
    stuck_bending=ti.f32,
    slip_curvature=ti.f32,
    creep_rate=ti.f32,
    air_drag=ti.f32,
    density=ti.f32,
    layer_inertia=ti.f32,  # The greatest stable viscosity of a director, times the step
    damping=ti.f32,
    table_friction=ti.f32,
    self_friction=ti.f32,
    thickness=ti.f32,  # Kept between two parts of the object
    clearance=ti.f32,  # Kept between it and anything rigid
    parting_speed=ti.f32,  # The fastest that an overlap is undone
    neighbours=ti.i32,  # A rope's segments that are no more than this far apart do not collide.
    # The grid. Particle p is in patch p >> patch_shift.
    cell=vec3,
    per_cell=vec3,
    patch_shift=ti.i32,
    columns=ti.i32,
    column_height=ti.i32,
    # The lists of near things hold all gaps under `margin`. x is for pairs, and y for touches.
    margin=ti.f32,
    crowd_reach=ti.f32,
    approach=vec2,  # The most by which any gap can close in this step
    closed=vec2,  # The same since the list was made, this step included
    liveliness=ti.f32,  # m/s that the step has had to suit since the host last gave controls
    good_until=vec2,  # The value of `closed` up to which the list is known to miss nothing
    stale=ivec2,
)

# A box of nodes, laid afresh at every substep around the particles that use it.
Patch = ti.types.struct(origin=ivec3, size=ivec3, first=ti.i32)

# The vertices come first. On the grid, a cloth then has one particle at the centre of each face.
# What goes through the grid is four wide: the compiler then moves it in whole vector registers.
# A fourth entry of 1 in a velocity makes the fourth entry of its momentum the mass.
Particle = ti.types.struct(
    x=vec3,
    mass=ti.f32,
    v=vec3,
    v_fourth=ti.f32,
    force=vec4,
)

# A particle's 27 nodes start at `first`. Their weights are products, by [axis, node].
Stencil = ti.types.struct(first=ti.i32, offset=vec3, weights=mat3)

# A vertex as the stages of a substep move it about, and the stretch force on it there.
Trial = ti.types.struct(start=vec4, x=vec4, shift=vec4, last_shift=vec4, force=vec4)

# A segment's last two corners are the same, and its size is a length.
Element = ti.types.struct(corners=ivec3, size=ti.f32, rest_inverse=mat2, director=vec3)

# A face's sides and velocity, copied from its corners so that a CPU can apply the laws to eight faces at
# once. The laws leave forces in their place.
Face = ti.types.struct(ab=vec3, ac=vec3, v=vec3, gradient=mat3)

# What a segment has besides. Its director is a line painted on the rope, which `spin` turns about `tangent`.
# The last three are of the joint at its far end, with curvatures about the director and then across it.
Segment = ti.types.struct(
    tangent=vec3,
    per_length=ti.f32,
    spin=ti.f32,
    torque=ti.f32,
    per_joint_length=ti.f32,
    rest_curvature=vec2,
    unstuck=vec2,  # The curvature at which the fibres would carry no load by friction
)

# Two near things. Their gap cannot be shut until the world's `closed` passes their entry in `due`.
# A pair's `other` is 1 for two edges, and 0 for a vertex and a face. A touch's is its collider.
# A pair's `axis` is the direction in which it was last found apart.
Near = ti.types.struct(ids=ivec4, axis=vec3, other=ti.i32)

# The weighted sum of four vertices' velocities, less `against`, must be at least `least` along `normal`.
Contact = ti.types.struct(
    ids=ivec4,
    weights=vec4,
    normal=vec3,
    least=ti.f32,
    against=vec3,
    friction=ti.f32,
    mobility=ti.f32,
    given=vec3,  # The impulse so far in this step
)

Pin = ti.types.struct(ids=ivec3, weights=vec3, x=vec3, v=vec3, spin=vec3, grips=ti.i32, force=vec3)

# Every point within `radius` of a box. The columns of `axes` are the box's.
Collider = ti.types.struct(
    centre=vec3, axes=mat3, half=vec3, radius=ti.f32, v=vec3, spin=vec3, friction=ti.f32, hand=ti.i32
)

Box = ti.types.struct(low=vec4, high=vec4)


@ti.func
def add(s: ti.template(), total: ti.template(), value: vec4) -> None:
    """Add to a field's entry, which on a GPU other threads may be adding to."""
    if ti.static(s.parallel):
        ti.atomic_add(total, value)
    else:  # Written so, it is one vector instruction.
        total = total + value


@ti.data_oriented
class State:
    """Fields for `worlds` objects of up to `vertices` vertices each. `parallel` is for the GPU schedule."""

    def __init__(self, worlds: int, vertices: int, parallel: bool) -> None:
        self.worlds, self.parallel = worlds, parallel
        self.max_vertices = vertices
        self.max_elements = 2 * vertices
        self.max_particles = self.max_edges = 3 * vertices
        self.max_pairs = 64 * vertices
        self.max_touches = 8 * vertices
        self.max_contacts = 48 * vertices
        self.max_nodes = 32768 + 128 * vertices
        self.max_couplings = 32 * vertices
        self.max_leaves = -(-self.max_edges // BRANCHES)

        def rows(kind: ti.template(), *shape: int) -> ti.template():
            return ti.field(kind, (worlds, *shape))

        self.world = World.field(shape=worlds)
        self.particle = Particle.field(shape=(worlds, self.max_particles))
        # The change in a particle's velocity over one cell along each axis. Stored side by side, the three
        # would be vectorised together, at half the speed.
        self.gradient = rows(vec4, 3, self.max_particles)
        self.trial = Trial.field(shape=(worlds, vertices))
        self.stage = rows(vec3, MAX_STAGES**2)
        self.stencil = Stencil.field(shape=(worlds, self.max_particles))
        self.element = in_columns(Element, worlds, self.max_elements)
        self.face = in_columns(Face, worlds, self.max_elements)
        self.segment = Segment.field(shape=(worlds, vertices))
        self.pinched = rows(ti.i32, vertices)  # A bit for each hand that passes through this vertex
        self.pin = Pin.field(shape=(worlds, MAX_PINS))
        self.collider = Collider.field(shape=(worlds, MAX_COLLIDERS))

        # A cloth's bending stiffness matrix, by compressed rows.
        self.bend_start = rows(ti.i32, vertices + 1)
        self.bend_vertex = rows(ti.i32, self.max_couplings)
        self.bend_stiffness = rows(ti.f32, self.max_couplings)

        # Each edge, each run of `BRANCHES` edges, and so on up, has a bounding box.
        self.edge = rows(ivec2, self.max_edges)
        self.vertex_edge = rows(ti.i32, vertices)  # The one edge that speaks for a vertex
        self.edge_box = Box.field(shape=(worlds, self.max_edges))
        self.run_box = Box.field(shape=(worlds, 3, self.max_leaves))

        # The vertices again, in blocks that lie close together.
        self.clustered = rows(ti.i32, vertices)
        self.block_x = rows(ti.f32, 6, vertices + 16)  # Positions, and then shifts from `listed_at`
        self.block_drift = rows(ti.f32, vertices // BLOCK)
        self.listed_at = rows(vec3, vertices)
        self.block_box = Box.field(shape=(worlds, vertices // BLOCK))
        self.crowd = rows(ti.f32, vertices)

        # The pairs come first, and the touches from `max_pairs` on.
        self.near = Near.field(shape=(worlds, self.max_pairs + self.max_touches))
        self.due = rows(ti.f32, self.max_pairs + self.max_touches)
        self.contact = Contact.field(shape=(worlds, self.max_contacts))
        if parallel:
            self.impulse = rows(vec3, self.max_contacts)
            self.sharers = rows(ti.f32, 2, vertices)
            self.lane_box = Box.field(shape=(worlds, LANES))

        self.patch = Patch.field(shape=(worlds, (vertices >> ROPE_PATCH_SHIFT) + 1))
        self.node_momentum = rows(vec4, self.max_nodes)
        self.node_velocity = rows(vec4, self.max_nodes)
