"""Everything the solver keeps, in SI units. The world index leads every array."""

import enum

from foldline.sim1.runtime import ti

vec2, vec3, vec4, mat2, mat3 = ti.math.vec2, ti.math.vec3, ti.math.vec4, ti.math.mat2, ti.math.mat3
ivec2, ivec3, ivec4 = ti.math.ivec2, ti.math.ivec3, ti.math.ivec4
mat34 = ti.types.matrix(3, 4, ti.f32)

MAX_PINS = 16
MAX_FINGERS = 8
BINS_A_SIDE = 32


class Status(enum.IntEnum):
    """Why a world stopped. A stopped world keeps its last state, and the others go on."""

    RUNNING = 0
    UNSTABLE = 1
    FELL = 2
    TANGLED = 3


World = ti.types.struct(
    status=ti.i32,
    vertices=ti.i32,
    faces=ti.i32,
    edges=ti.i32,
    pairs=ti.i32,
    pins=ti.i32,
    fingers=ti.i32,
    touches=ti.i32,
    stable_step=ti.f32,
    gravity=vec3,
    table=vec4,  # x_min, x_max, y_min, y_max of its top, which is at z = 0
    stretch=ti.f32,
    shear=ti.f32,
    air_drag=ti.f32,
    table_friction=ti.f32,
    cell=vec3,
    per_cell=vec3,
    grid_origin=ivec3,  # The grid is laid afresh around the cloth at every substep.
    grid_shape=ivec3,
    reach=ti.f32,  # Features closer than this are in the pair list.
    slack=ti.f32,  # How much nearer any two features may come before the list is out of date.
    longest_edge=ti.f32,
)

# The mesh's vertices come first, then one particle at the centre of each face.
# What goes through the grid is four wide: the compiler then moves it in whole vector registers.
# A fourth entry of 1 in a velocity makes the fourth entry of its momentum the mass.
Particle = ti.types.struct(
    x=vec3,
    mass=ti.f32,
    v=vec3,
    v_fourth=ti.f32,
    force=vec3,
    force_fourth=ti.f32,
    stress=mat34,  # Row a is column a of the Kirchhoff stress times the volume, N·m.
)

Face = ti.types.struct(
    corners=ivec3,
    rest_inverse=mat2,
    area=ti.f32,
    director=vec3,
    pinched=ti.i32,  # A bit for each finger that passes through this face, because it holds it.
)

# A vertex and a face, or two edges. `clearance` is a lower bound on their distance.
Pair = ti.types.struct(ids=ivec4, edge_edge=ti.i32, clearance=ti.f32)

Pin = ti.types.struct(face=ti.i32, weights=vec3, x=vec3, v=vec3, force=vec3)

Finger = ti.types.struct(root=vec3, tip=vec3, root_v=vec3, tip_v=vec3, radius=ti.f32, holding=ti.i32)


@ti.data_oriented
class State:
    """Fields for `worlds` cloths of up to `vertices` vertices each."""

    def __init__(self, worlds: int, vertices: int) -> None:
        self.worlds = worlds
        self.max_vertices = vertices
        self.max_pairs = 64 * vertices
        self.max_nodes = 65536 + 256 * vertices
        self.max_couplings = 32 * vertices

        self.world = World.field(shape=worlds)
        self.particle = Particle.field(shape=(worlds, 3 * vertices))
        # The change in a particle's velocity over one cell along each axis. Stored side by side, the three
        # would be vectorised together, at half the speed.
        self.gradient = vec4.field(shape=(worlds, 3, 3 * vertices))
        self.face = Face.field(shape=(worlds, 2 * vertices))
        self.edge = ivec2.field(shape=(worlds, 3 * vertices))
        self.pair = Pair.field(shape=(worlds, self.max_pairs))
        self.touch = ivec2.field(shape=(worlds, MAX_FINGERS * 2 * vertices))  # A finger, and a face near it
        self.pin = Pin.field(shape=(worlds, MAX_PINS))
        self.finger = Finger.field(shape=(worlds, MAX_FINGERS))

        # The bending stiffness matrix, by compressed rows.
        self.bend_start = ti.field(ti.i32, shape=(worlds, vertices + 1))
        self.bend_vertex = ti.field(ti.i32, shape=(worlds, self.max_couplings))
        self.bend_stiffness = ti.field(ti.f32, shape=(worlds, self.max_couplings))

        self.node_momentum = vec4.field(shape=(worlds, self.max_nodes))
        self.node_velocity = vec4.field(shape=(worlds, self.max_nodes))

        # Edges by the bin of their middle, as linked lists.
        self.bin_head = ti.field(ti.i32, shape=(worlds, BINS_A_SIDE**3))
        self.bin_next = ti.field(ti.i32, shape=(worlds, 3 * vertices))
        self.vertex_edge = ti.field(ti.i32, shape=(worlds, vertices))  # The one edge that speaks for a vertex
