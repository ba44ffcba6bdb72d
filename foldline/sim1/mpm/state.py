"""Everything the solver keeps, in SI units. The world index leads every array."""

from typing import ClassVar

from foldline.sim1.kernels import in_columns
from foldline.sim1.mpm.controls import MAX_COLLIDERS, MAX_HANDS, MAX_PINS
from foldline.sim1.mpm.time_step import MAX_STAGES
from foldline.sim1.runtime import ti

vec2, vec3, vec4, mat2, mat3 = ti.math.vec2, ti.math.vec3, ti.math.vec4, ti.math.mat2, ti.math.mat3
ivec2, ivec3, ivec4 = ti.math.ivec2, ti.math.ivec3, ti.math.ivec4

BRANCH_SHIFT = 3
BRANCHES = 1 << BRANCH_SHIFT  # Of each node in the tree of edges' boxes
BLOCK = 32  # Vertices whose near neighbours are counted together
LANES = 32  # Threads that share a world's minima and maxima on a GPU

World = ti.types.struct(
    status=ti.i32,
    rope=ti.i32,
    on_grid=ti.i32,  # 0 for the mesh solver
    vertices=ti.i32,
    elements=ti.i32,  # Faces, or a rope's segments
    patches=ti.i32,
    edges=ti.i32,
    pins=ti.i32,
    colliders=ti.i32,
    # What threads count together is a float: an integer atomic ends its loop early on Mesa 22's Vulkan.
    pairs=ti.f32,
    touches=ti.f32,
    contacts=ti.f32,
    crossings=ti.f32,
    nodes=ti.f32,
    steps_left=ti.i32,
    dt=ti.f32,
    stages=ti.i32,
    longest_step=ti.f32,
    shortest_step=ti.f32,
    counting=ti.i32,  # Whether crossings are to be counted once it has taken its substeps
    fastest_wave=ti.f32,  # Its squared frequency at rest
    stiffest=ti.f32,  # The most of any face's that the stages bear
    gravity=vec3,
    table=vec4,  # x_min, x_max, y_min, y_max of its top, which is at z = 0
    has_table=ti.i32,
    workspace_low=vec3,
    workspace_high=vec3,
    stiffness=vec3,  # Weft, warp and shear, or a rope's stretch
    stiffening_strain=ti.f32,
    buckling=ti.f32,  # N/m of compression under which a face wrinkles within itself
    hysteresis=ti.f32,
    yield_bend=ti.f32,  # Beyond which a hinge creases
    bending=ti.f32,
    twist=ti.f32,
    stuck_bending=ti.f32,
    slip_curvature=ti.f32,
    creep_rate=ti.f32,
    air_drag=ti.f32,
    damping=ti.f32,
    table_friction=ti.f32,
    self_friction=ti.f32,
    thickness=ti.f32,  # Kept between two parts of the object
    edge_thickness=ti.f32,  # The same between two edges
    warm_start=ti.f32,  # m/s²: the most of a contact's effect that the next substep starts with
    clearance=ti.f32,  # Kept between it and anything rigid
    parting_speed=ti.f32,  # The fastest that an overlap is undone
    neighbours=ti.i32,  # A rope's segments that are no more than this far apart do not collide.
    per_cell=ti.f32,
    # The lists of near things hold all gaps under `margin`. x is for pairs, and y for touches.
    margin=ti.f32,
    crowd_reach=ti.f32,
    approach=vec2,  # The most by which any gap can close in this step
    closed=vec2,  # The same since the list was made, this step included
    liveliness=ti.f32,  # m/s that the step has had to suit since `integration.schedule`
    good_until=vec2,  # The value of `closed` up to which the list is known to miss nothing
    stale=ivec2,
    flat_cosine=ti.f32,  # The least between the normals on either side of a flat edge
    newly_bent=ti.i32,  # Whether any edge is, so that it has pairs to be listed
)

# A run of `members` that share a grid, and the nodes from `first` to `end` that it has in this substep.
Patch = ti.types.struct(start=ti.i32, stop=ti.i32, first=ti.i32, end=ti.i32)

# What goes through the grid is four wide: the compiler then moves it in whole vector registers.
# A fourth entry of 1 in a velocity makes the fourth entry of its momentum the mass.
Particle = ti.types.struct(
    x=vec3,
    mass=ti.f32,
    v=vec3,
    v_fourth=ti.f32,
    force=vec4,
)

# A particle's 27 nodes start at `first`, and `strides` apart along x and y. Their weights are products, by
# [axis, node]. `side` is which of its patch's two velocity fields it is in.
Stencil = ti.types.struct(first=ti.i32, strides=ivec2, side=ti.i32, offset=vec3, weights=mat3)

# A vertex as the stages of a substep move it about, and the stretch force on it there.
Trial = ti.types.struct(start=vec4, x=vec4, shift=vec4, last_shift=vec4, force=vec4)

# A segment's last two corners are the same, and its size is a length. A face's director is its normal.
# Take a side or a corner as the number with a bit for each of its corners. That bit of `shared` is set if
# another face speaks for it. `stiffest` is the most by which stretch may now multiply its stiffness.
Element = ti.types.struct(
    corners=ivec3, size=ti.f32, rest_inverse=mat2, director=vec3, shared=ti.i32, stiffest=ti.f32
)

# A face's sides, velocity and neighbours' normals, copied so that a CPU can apply the laws to eight faces at
# once. The laws leave forces in their place.
Face = ti.types.struct(ab=vec3, ac=vec3, v=vec3, normals=mat3, moment=vec3, push=vec3)

# A face's three edges, each opposite the corner of its number. Bends are measured as `bend_of` does.
Hinges = ti.types.struct(
    faces=ivec3,
    sides=ivec3,  # Each edge's number in the face across it
    form=mat3,
    slip=vec3,  # The change of bend at which the threads slip
    unstuck=vec3,  # The bend at which they would carry no load by friction
    crease=vec3,
    relaxed=vec3,  # The bend at which the fibres would carry no load by viscosity
)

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
Near = ti.types.struct(ids=ivec4, axis=vec3, other=ti.i32, shared=ti.i32)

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
    traction=ti.f32,  # N. If it is not 0, the contact is a press: friction up to this, and no push.
    pair=ti.i32,  # Its place in the list of near things
)

# `pull` is the load that the stages put on it, and `force` what it adds against the grid's.
Pin = ti.types.struct(
    ids=ivec3,
    weights=vec3,
    x=vec3,
    v=vec3,
    spin=vec3,
    grips=ti.i32,
    hand=ti.i32,
    limit=ti.f32,
    couple=ti.i32,
    force=vec3,
    pull=vec3,
)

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

    STRUCTS: ClassVar = {
        "world": World,
        "particle": Particle,
        "element": Element,
        "hinges": Hinges,
        "patch": Patch,
        "segment": Segment,
    }

    def __init__(self, worlds: int, vertices: int, parallel: bool) -> None:
        self.worlds, self.parallel = worlds, parallel
        self.threads = min(vertices // 4, 256)  # A world's on a GPU. With more, each has too few registers.
        self.max_vertices = vertices
        self.max_elements = 2 * vertices
        self.max_edges = 3 * vertices
        self.max_pairs = 64 * vertices
        self.max_touches = 8 * vertices
        self.max_contacts = 48 * vertices
        self.max_nodes = 4096 + 96 * vertices if parallel else 32768  # A CPU takes one patch at a time.
        self.max_leaves = -(-self.max_edges // BRANCHES)

        def rows(kind: ti.template(), *shape: int) -> ti.template():
            return ti.field(kind, (worlds, *shape))

        self.world = World.field(shape=worlds)
        self.particle = Particle.field(shape=(worlds, vertices))
        # The change in a particle's velocity over one cell along each axis. Stored side by side, the three
        # would be vectorised together, at half the speed.
        self.gradient = rows(vec4, 3, vertices)
        self.trial = Trial.field(shape=(worlds, vertices))
        self.stage = rows(vec3, MAX_STAGES**2)
        self.reach = rows(ti.f32, MAX_STAGES)
        self.stencil = Stencil.field(shape=(worlds, vertices))
        self.element = in_columns(Element, worlds, self.max_elements)
        self.face = in_columns(Face, worlds, self.max_elements)
        self.hinges = in_columns(Hinges, worlds, self.max_elements)
        self.segment = Segment.field(shape=(worlds, vertices))
        self.pinched = rows(ti.i32, vertices)  # A bit for each hand that passes through this vertex
        self.pin = Pin.field(shape=(worlds, MAX_PINS))
        self.collider = Collider.field(shape=(worlds, MAX_COLLIDERS))
        self.slip = rows(vec3, MAX_HANDS)  # How far each hand's pins have slipped since they were given

        # Each edge, each run of `BRANCHES` edges, and so on up, has a bounding box.
        self.edge = rows(ivec2, self.max_edges)
        self.edge_faces = rows(ivec2, self.max_edges)  # The same twice, for a free edge or a segment
        self.edge_shape = rows(ti.i32, self.max_edges)  # See `pairs.mark_edge`.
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
        self.bearing = rows(vec3, self.max_pairs)  # The force that a pair was started with
        self.support = rows(vec3, vertices)  # What the table has added to a vertex's velocity in this step
        self.stirred = rows(ti.i32, vertices)  # The last pass over the contacts that must look at it
        self.before = rows(vec3, vertices)  # Where it was one step ago
        self.ahead = rows(vec4, vertices)  # Where it would be after this step
        if not parallel:
            self.chosen = rows(ti.i32, self.max_pairs + 1)
        self.contact = Contact.field(shape=(worlds, self.max_contacts))
        if parallel:
            self.impulse = rows(vec3, self.max_contacts)
            self.sharers = rows(ti.f32, vertices)
            self.lane_box = Box.field(shape=(worlds, LANES))

        self.patch = Patch.field(shape=(worlds, vertices))
        self.members = rows(ti.i32, vertices)
        self.vertex_face = rows(ti.i32, vertices)  # The one face whose normal stands for a vertex's
        self.node_momentum = rows(vec4, self.max_nodes)
        self.node_velocity = rows(vec4, self.max_nodes)
        ti.sync()  # This allocates them. Taichi cannot allocate the fields of several solvers at once.
