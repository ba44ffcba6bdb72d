"""Finding the other arm of a model that has two, and how the two correspond."""

import difflib
import itertools
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from foldline.errors import BadInput
from foldline.sim1.arrays import Floats
from foldline.sim1.rigs.adapting.anatomy import HINGE, Anatomy, find_anatomy
from foldline.sim1.rigs.frames import moved
from foldline.sim1.rigs.rig_file import RigFile
from foldline.sim1.rigs.sources import Source

_MIRROR = np.array([1.0, -1, 1])
_SAME_PLACE = 0.005  # m
_SAME_AXIS = 0.99  # A cosine
_SAME_LIMIT = 0.01  # rad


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
