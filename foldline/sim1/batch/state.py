"""What a tick keeps beside the solver's state, in SI units. The world index leads every array."""

from typing import ClassVar

from foldline.sim1.mpm.controls import MAX_HANDS
from foldline.sim1.mpm.state import Collider, ivec2, ivec3, mat3, vec2, vec3
from foldline.sim1.runtime import ti

ARM_JOINTS = 24  # The most in one arm, with its gripper's
MAX_JOINTS = MAX_HANDS * ARM_JOINTS
MAX_SHAPES = 512  # Of the arms and the props
MAX_HOLDS = 12  # In one hand: one in each layer, and two beside the first
MAX_PUSHED = 8
HISTORY = 128  # Ticks of commands: the longest delay at the highest frame rate
CONSTRAINTS = ARM_JOINTS + 4  # A limit for each joint, and both ends of two fingers

# A world's part in a tick
IDLE, MOVING, SOLVING, DONE, HALTED = range(5)
# What a hand has. A recording gives a GRASP, and a PRESS drags what a fingertip bears on.
NOTHING, PINCH, GRASP, PRESS = range(4)

# One tick's instructions. Its joint targets follow it in its row.
Tick = ti.types.struct(
    duration=ti.f32,  # 0 if there is none
    placed=ti.i32,  # Whether the joints are put at their targets, and not driven there
    crumpling=ti.i32,  # Whether the pushed vertex starts at `push_from`, and meets nothing but the table
    pushed=ti.i32,  # How many of `Arms.pushed` are dragged at `push`
    push=vec3,
    push_from=vec3,
    failing=ti.i32,  # The bit of a hand that drops what it holds, or misses its next grasp
    settling=ti.i32,  # Whether its order ends here if the object is at rest
    last=ti.i32,  # Whether its order ends here anyway, and crossings are to be counted
    recorded=ti.i32,  # Whether the host keeps what it leaves
)

# What a tick has left. The joints' values follow it in its row.
Facts = ti.types.struct(
    phase=ti.i32,
    status=ti.i32,
    at_rest=ti.i32,
    crossings=ti.f32,
    substeps=ti.i32,  # That it has left or, once it is done, that it took
    slipped=ti.i32,
    clearance=ti.f32,  # From the object to the nearer hand's pinch
    held=ivec2,  # By each hand, such as PINCH
    wanted=ivec2,  # What each would take. The world is HALTED until the host has chosen its holds.
)

Control = ti.types.struct(
    phase=ti.i32,
    ticks=ti.i32,  # Since the reset. The first only puts the arms in place.
    arms=ti.i32,
    values=ti.i32,  # How many joint values the rig has
    shapes=ti.i32,
    delay=ti.f32,
    give=ti.f32,  # By which fingers may sink into the table
    playback=ti.i32,  # Whether the host says what each hand holds
    presses=ti.i32,  # Whether fingertips drag what they bear on
    spacing=ti.f32,  # Of the object's vertices
    cord=ti.f32,  # A rope's radius
    speed=ti.f32,  # Of its fastest vertex
    rested=ti.f32,
    uncounted=ti.f32,
    crossings=ti.f32,  # The most so far
    slipped=ti.i32,
    substeps=ti.i32,
)

# A joint, and the bodies that move with it, as they are when every joint is at `zero`. Places are taken from
# the arm's `origin`, which keeps the digits of a wrist's inertia. It is at `offset + scale *` its value.
Joint = ti.types.struct(
    parent=ti.i32,  # -1 for the base
    slides=ti.i32,
    axis=vec3,
    anchor=vec3,
    zero=ti.f32,
    mass=ti.f32,
    centre=vec3,
    inertia=mat3,
    armature=ti.f32,
    damping=ti.f32,
    gains=vec2,  # On position and on speed
    servo_force=vec2,
    joint_force=vec2,
    range=vec2,
    mobility=ti.f32,  # MuJoCo's estimate of the inverse of its inertia
    value=ti.i32,
    share=ti.f32,  # That it has in its value, since a gripper reads the mean of its joints
    offset=ti.f32,
    scale=ti.f32,
    play=ti.f32,  # Half of its backlash
    set_point=ti.f32,
    q=ti.f32,
    v=ti.f32,
)

# The motion that has taken a joint's bodies from zero, and their spatial quantities about the origin.
Link = ti.types.struct(
    at=ti.f32,  # The joint's position, for `servos.pose`
    turn=mat3,
    shift=vec3,
    about=vec3,  # With `along`, its twist at unit speed
    along=vec3,
    spin=vec3,
    velocity=vec3,
    spin_rate=vec3,
    acceleration=vec3,
    mass=ti.f32,  # From here on they include the links beyond it.
    moment=vec3,
    inertia=mat3,
    torque=vec3,
    force=vec3,
    damping=ti.f32,
)

# Its joints are from `first` to `end`. Its pinch frame is as at zero.
Arm = ti.types.struct(
    first=ti.i32,
    end=ti.i32,
    origin=vec3,
    gripper=ti.i32,  # Its place among the joint values
    wrist=ti.i32,  # The joint that the pinch frame moves with
    pinch_turn=mat3,
    pinch=vec3,
    finger_joints=ivec2,
    finger_mobility=vec2,
    radius=ti.f32,
    closed_gap=ti.f32,
    closed=ti.i32,
    missing=ti.i32,
    pressing=ti.i32,
    passing=ti.i32,  # Whether any vertex is pinched
    wanted=ti.i32,
    steps_left=ti.i32,  # Of its servos
)

# As `rigs.Hand`. `given` is how far its fingers have given way to the table.
Hand = ti.types.struct(turn=mat3, pinch=vec3, gap=ti.f32, given=ti.f32)

# A collider of an arm, or with a `joint` of -1 one that never moves. A prop's `arm` is -1.
Shape = ti.types.struct(
    arm=ti.i32, joint=ti.i32, centre=vec3, axes=mat3, half=vec3, radius=ti.f32, friction=ti.f32, hand=ti.i32
)
Placed = ti.types.struct(centre=vec3, axes=mat3, room=ti.f32)

Grip = ti.types.struct(
    kind=ti.i32,
    holds=ti.i32,
    fresh=ti.i32,  # Until its first tick
    least_gap=ti.f32,  # At which what it holds stops the fingers
    least_opening=ti.f32,  # The gripper's value there
    bite=ti.f32,  # How far the object can yet slip
    drawn_in=vec3,  # How far the holds have yet to move in the pinch frame
    error=vec3,  # From a recorded hand to what it took
    first_turn=mat3,  # Of a pressing hand
)

# A point of the object, and its place in the hand's frame. For a couple that is the line between two.
Hold = ti.types.struct(corners=ivec3, weights=vec3, place=vec3, couple=ti.i32, limit=ti.f32)


@ti.data_oriented
class Arms:
    """Fields for the rigs of `worlds` worlds."""

    STRUCTS: ClassVar = {
        "control": Control,
        "joint": Joint,
        "arm": Arm,
        "shape": Shape,
        "grip": Grip,
        "hold": Hold,
    }

    def __init__(self, worlds: int, vertices: int) -> None:
        def rows(kind: ti.template(), *shape: int) -> ti.template():
            return kind.field(shape=(worlds, *shape))

        def floats(*shape: int) -> ti.template():
            return ti.field(ti.f32, (worlds, *shape))

        self.control, self.tick, self.facts = rows(Control), rows(Tick), rows(Facts)
        self.arm, self.joint, self.link = (
            rows(Arm, MAX_HANDS),
            rows(Joint, MAX_JOINTS),
            rows(Link, MAX_JOINTS),
        )
        self.values = floats(MAX_JOINTS)
        self.sent, self.sent_for = floats(HISTORY, MAX_JOINTS), floats(HISTORY)

        self.mass_matrix, self.factor = floats(MAX_JOINTS, ARM_JOINTS), floats(MAX_JOINTS, ARM_JOINTS)
        # Row 0 is the force on each joint, and the others are constraints. `response` is each over the mass.
        self.row, self.response = floats(1 + CONSTRAINTS, MAX_JOINTS), floats(1 + CONSTRAINTS, MAX_JOINTS)
        self.constraint = rows(vec3, MAX_HANDS, 1 + CONSTRAINTS)  # Its aim, its softness and its force

        self.finger = rows(vec3, 4 * MAX_HANDS)  # The root and the tip of each, at zero
        self.finger_now = rows(vec3, 4 * MAX_HANDS)
        self.hand, self.hand_before = rows(Hand, MAX_HANDS), rows(Hand, MAX_HANDS)
        self.shape, self.placed = rows(Shape, MAX_SHAPES), rows(Placed, MAX_SHAPES)
        self.collider = rows(Collider, MAX_SHAPES)

        self.grip, self.hold = rows(Grip, MAX_HANDS), rows(Hold, MAX_HANDS * MAX_HOLDS)
        # The length of the object between two recorded hands, and the farthest that they may draw apart.
        self.apart = floats(2)
        self.pushed = ti.field(ti.i32, (worlds, MAX_PUSHED))
        self.resting_at = rows(vec3, vertices)  # Where the object was when it had last `rested` for no time
        ti.sync()  # See `State`.
