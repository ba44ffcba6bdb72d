"""A model with two arms: finding the other arm, and how the pair stands at the table."""

import difflib
import itertools
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from foldline.errors import BadInput
from foldline.sim1.arrays import Floats
from foldline.sim1.rigs.adapting.anatomy import HINGE, Anatomy, find_anatomy
from foldline.sim1.rigs.adapting.layout import SET_BACK
from foldline.sim1.rigs.adapting.posture import Posture
from foldline.sim1.rigs.arm import VisualMesh
from foldline.sim1.rigs.description import Base
from foldline.sim1.rigs.frames import matrix, moved, seen_from, unit
from foldline.sim1.rigs.rig_file import RigFile
from foldline.sim1.rigs.sources import Source

_MIRROR = np.array([1.0, -1, 1])
_SAME_PLACE = 0.005  # m
_SAME_AXIS = 0.99  # A cosine
_SAME_LIMIT = 0.01  # rad


_HIGHEST = 0.5  # Of the reach, from the table to the arms' bases. A taller torso stands on the floor.
_OUT = 0.02  # m by which hands at rest must be out from their shoulders to show the way that they face


@dataclass(frozen=True, kw_only=True, eq=False)
class Pair:
    """The arm that the rig file names and the other, each without what they both hang from."""

    given: tuple[RigFile, RigFile]
    """The rig file, and what it would say of the other arm."""
    anatomies: tuple[Anatomy, Anatomy]
    torso: list[int]
    """The bodies of neither arm. There are none if the arms stand apart in the world."""


def arms_differ(cause: str, source: Source, mount: int) -> BadInput:
    """The refusal of a model whose two arms cannot make one rig. `mount` is the named arm's first body."""
    return BadInput(
        f"the model's two arms differ: {cause}. To use two copies of the arm that fingers names, add "
        f'root = "{source.model.body(mount).name}".'
    )


def find_pair(given: RigFile, whole: Anatomy) -> Pair | None:
    """None if the model, or what hangs from `root`, has one arm. `whole` is the hand and all above it."""
    source = whole.source
    path = source.lineage(whole.hand)[::-1]
    highest = path.index(whole.bodies[0]) if given.root else 0
    for fork, mount in list(itertools.pairwise(path))[highest:]:
        joints = _hinges(source, fork, whole.hand)
        if joints < 3:
            break
        own = source.subtree(mount)
        others = [body for body in source.subtree(fork) if body not in own and body != fork]
        if max((_hinges(source, fork, body) for body in others), default=0) < max(joints - 1, 3):
            continue
        if fingers := _other_fingers(whole, fork, others):
            return _pair(given, whole, fork, mount, fingers)
        if fork:
            cause = f"no other has {joints} joints and a hand like '{source.model.body(whole.hand).name}'"
            raise arms_differ(cause, source, mount)
    return None


def correspondence(anatomies: Iterable[Anatomy], bases: Iterable[Floats]) -> tuple[Floats | None, bool]:
    """[joints] of 1 or -1 that give the second arm the first's pose or its mirror image, if any do.

    Also whether the arms are copies of each other. `bases` are theirs, [4, 4] in the model.
    """
    (places, axes, limits), (other_places, other_axes, other_limits) = map(_at_rest, anatomies, bases)
    fitting = []
    for flip in (np.ones(3), _MIRROR):
        # A mirror also reverses the sense of a turn.
        cosines = np.vecdot(flip.prod() * flip * axes, other_axes)
        off_axis = np.cross(flip * places - other_places, other_axes)
        if np.abs(cosines).min() > _SAME_AXIS and np.linalg.norm(off_axis, axis=1).max() < _SAME_PLACE:
            signs = np.sign(cosines)
            alike = np.allclose(np.sort(signs[:, None] * limits), other_limits, atol=_SAME_LIMIT)
            fitting.append((alike, bool(alike and flip.min() > 0 and signs.min() > 0), signs))
    if not fitting:
        return None, False
    _, copies, signs = max(fitting, key=lambda found: found[0])
    return signs, copies


def _at_rest(anatomy: Anatomy, base: Floats) -> tuple[Floats, Floats, Floats]:
    """A point on each joint's axis and that axis, in the base's frame, and its limits."""
    data, joints = anatomy.source.posed(anatomy.source.model.qpos0), anatomy.joints
    places = moved(np.linalg.inv(base), data.xanchor[joints])
    return places, data.xaxis[joints] @ base[:3, :3], np.array([anatomy.limits(j) for j in joints])


def _hinges(source: Source, fork: int, body: int) -> int:
    """How many joints turn between `fork` and a body that hangs from it."""
    lineage, model = source.lineage(body), source.model
    return int((np.isin(model.jnt_bodyid, lineage[: lineage.index(fork)]) & (model.jnt_type == HINGE)).sum())


def _other_fingers(whole: Anatomy, fork: int, others: list[int]) -> list[str]:
    """Those of `others` that are as far out as the fingers, and have the likeliest names."""
    source, model, found = whole.source, whole.source.model, list[int]()

    def moves(body: int) -> list[int]:
        lineage = source.lineage(body)
        return list(model.jnt_type[np.isin(model.jnt_bodyid, lineage[: lineage.index(fork)])])

    for finger in whole.fingers:
        alike = {
            model.body(body).name: body
            for body in others
            if body not in found and model.body(body).name and moves(body) == moves(finger)
        }
        if not alike:
            return []
        found.append(alike[_closest(model.body(finger).name, alike)])
    return [model.body(body).name for body in found]


def _pair(given: RigFile, whole: Anatomy, fork: int, mount: int, fingers: list[str]) -> Pair:
    source, model = whole.source, whole.source.model
    lineage = source.lineage(source.names("body")[fingers[0]])
    other_mount = lineage[lineage.index(fork) - 1]
    bodies, other_bodies = source.subtree(mount), source.subtree(other_mount)

    def renamed(name: str, **owners: Floats) -> str:
        """The other arm's name for a thing of these kinds, each with the body that it is on."""
        names = [
            n for kind, on in owners.items() for n, k in source.names(kind).items() if on[k] in other_bodies
        ]
        return _closest(whole.prefix + name.removeprefix(whole.prefix), names) if names else name

    changes: dict[str, object] = {"fingers": fingers, "prefix": "", "root": None, "joints": None}
    for key in ("pinch", "tip"):
        if isinstance(name := getattr(given, key), str):
            changes[key] = renamed(name, site=model.site_bodyid, body=np.arange(model.nbody))
    if isinstance(given.wrist_camera, str):
        changes["wrist_camera"] = renamed(given.wrist_camera, camera=model.cam_bodyid)
    if isinstance(given.gripper, str):
        changes["gripper"] = renamed(given.gripper, joint=model.jnt_bodyid)
    elif given.gripper:
        changes["gripper"] = {renamed(n, joint=model.jnt_bodyid): ends for n, ends in given.gripper.items()}
    other_given = given.model_copy(update=changes)
    other = find_anatomy(other_given, source)

    def hinges(anatomy: Anatomy, within: list[int]) -> list[int]:
        chain = [body for body in source.lineage(anatomy.hand) if body in within]
        return np.flatnonzero(np.isin(model.jnt_bodyid, chain) & (model.jnt_type == HINGE)).tolist()

    own, theirs = hinges(whole, bodies), hinges(other, other_bodies)
    if len(own) != len(theirs):
        raise arms_differ(f"one has {len(own)} joints, and the other {len(theirs)}", source, mount)
    kept = {joint: twin for joint, twin in zip(own, theirs, strict=True) if joint in whole.joints}
    aliases = {twin: whole.joint_name(joint) for joint, twin in kept.items()}
    return Pair(
        given=(given, other_given),
        anatomies=(
            replace(whole, bodies=bodies, joints=list(kept)),
            replace(other, bodies=other_bodies, joints=list(kept.values()), aliases=aliases),
        ),
        torso=[body for body in whole.bodies if body not in (*bodies, *other_bodies)],
    )


def _closest(name: str, names: Iterable[str]) -> str:
    return difflib.get_close_matches(name, list(names), n=1, cutoff=0)[0]


def arm_bases(pair: Pair, own: list[Floats]) -> tuple[list[Floats], int]:
    """Each arm's base, [4, 4] in the model, and which arm is left. `own` is how each would face alone."""
    source, (first, second) = pair.anatomies[0].source, own
    data = source.posed(source.model.qpos0)
    across = (second - first)[:3, 3] * (1, 1, 0)
    across = unit(across) if across.any() else -first[:3, 1]
    if min(first[:3, 0] @ across, -second[:3, 0] @ across) > 0.7:  # They face each other, as on ALOHA.
        return own, int("right" in source.model.body(pair.anatomies[0].bodies[0]).name.lower())
    ahead = np.cross((0, 0, 1), across)
    out = np.mean([data.xpos[arm.hand] - data.xanchor[arm.joints[0]] for arm in pair.anatomies], axis=0)
    # Upright or hanging arms face the model's +x, or its +y if they are in line with x.
    sense = np.sign(out @ ahead if abs(out @ ahead) > _OUT else ahead @ (1, 1e-3, 0))
    turn = Rotation.from_euler("z", np.arctan2(*(sense * ahead)[1::-1])).as_matrix()
    bases = [base if sense * base[:3, 0] @ ahead > 0.5 else matrix(base[:3, 3], turn) for base in own]
    return bases, int(sense < 0)


def stand(pair: Pair, left: Posture, right: Posture) -> tuple[Base, Base]:
    """The arms as the model has them, with the place that both reach to at the table's origin."""
    arm, postures = pair.anatomies[0], (left, right)
    data = arm.source.posed(arm.source.model.qpos0)
    heights = [posture.base_in_model[2, 3] for posture in postures]
    feet = [height - posture.depth for height, posture in zip(heights, postures, strict=True)]
    lowest = np.min(arm.points(pair.torso, matrix(data.xpos, data.xmat))[:, 2], initial=min(feet))
    middle = np.mean(
        [moved(p.base_in_model, p.first_axis + np.array([SET_BACK * p.reach, 0, 0])) for p in postures],
        axis=0,
    )
    middle[2] = min(min(feet), max(lowest, max(heights) - min(_HIGHEST * left.reach, 1)))
    x, y, _ = (right.base_in_model - left.base_in_model)[:3, 3]
    table = matrix(middle, Rotation.from_euler("z", np.arctan2(y, x)).as_matrix())

    def base(posture: Posture) -> Base:
        pose = seen_from(table, posture.base_in_model)
        x, y, z = pose[:3, 3].round(4).tolist()
        return Base(x=x, y=y, z=z, yaw_deg=round(float(np.degrees(np.arctan2(pose[1, 0], pose[0, 0]))), 2))

    return base(left), base(right)


def torso_shells(pair: Pair, left: Posture) -> tuple[VisualMesh, ...]:
    """The torso's shapes, in the frame of the left arm's base."""
    source = pair.anatomies[0].source
    data = source.posed(source.model.qpos0)
    in_base = seen_from(left.base_in_model, matrix(data.xpos, data.xmat))
    return tuple(
        VisualMesh(
            shape=shape, body=None, in_body=in_base[shape.body] @ shape.in_body, finger=False, arm="left"
        )
        for shape in source.drawn(pair.torso)
    )
