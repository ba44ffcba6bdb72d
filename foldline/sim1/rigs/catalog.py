"""Finding a rig by name or path. Each arm is prepared once in a process, and again if its file changes."""

import tomllib
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import mujoco
import numpy as np

from foldline import limits
from foldline.datasets import read_text
from foldline.errors import BadInput, unknown_name
from foldline.sim1.rigs.adapting import adapt
from foldline.sim1.rigs.arm import Arm, Shell, reaches_pinch
from foldline.sim1.rigs.description import Published, RigDescription
from foldline.sim1.rigs.frames import matrix, moved, seen_from
from foldline.sim1.rigs.rig_file import find_arm, parse_rig_file
from foldline.sim1.rigs.sources import Source, mjcf, read_source

_SAME_AXIS = 0.002  # m apart, and rad


MODELS = Path(__file__).with_name("models")

Stamp = tuple[int, int]

_carried: dict[tuple[str, str | None], Arm] = {}


def find_published(published: Published, meshes: str) -> Path:
    """The file that `setup.meshes` means: Menagerie's, one that it names, or the one in a folder."""
    if meshes == "menagerie":
        return mjcf.fetch(published.menagerie, published.files[0], "setup.meshes")
    path = Path(meshes).expanduser().absolute()
    within = [folder / file for folder in (path, path / published.menagerie) for file in published.files]
    if found := next((file for file in (path, *within) if file.is_file()), None):
        return found
    cause = f"has no {' or '.join(published.files)}" if path.is_dir() else "does not exist"
    raise BadInput(
        f'setup.meshes: {path} {cause}. Give the published model\'s file or folder, or "menagerie".'
    )


def published_shells(arm: Arm, source: Source) -> tuple[Shell, ...]:
    """Each shape of `source`, on the built-in body that moves with the same joint."""
    published, angles = arm.description.published, arm.description.joints
    assert published is not None
    remedy = f"Set setup.meshes to the published {' or '.join(published.files)}."
    model = mujoco.MjModel.from_xml_string(arm.mjcf)  # It is drawn with its gripper closed.
    ours = mujoco.MjData(model)
    mujoco.mj_kinematics(model, ours)

    names, qpos, pairs = source.names("joint"), source.model.qpos0.copy(), {}
    for own, name in zip(
        (*angles, *arm.description.gripper_joints), (*angles, *published.gripper_joints), strict=True
    ):
        joint = names.get(published.prefix + name, names.get(name))
        if joint is None:
            listed = ", ".join(names) or "none"
            raise BadInput(f"{source.file}: it has no joint '{name}', but has {listed}. {remedy}")
        qpos[source.model.jnt_qposadr[joint]] = 0 if own in angles else published.closed
        pairs[joint] = model.joint(own)

    theirs = source.posed(qpos)
    their_bodies, our_bodies = matrix(theirs.xpos, theirs.xmat), matrix(ours.xpos, ours.xmat)
    first = source.model.jnt_bodyid[next(iter(pairs))]
    base = source.model.body_parentid[first]
    to_ours = np.linalg.inv(their_bodies[base])
    for joint, own in pairs.items():
        turned = np.linalg.norm(to_ours[:3, :3] @ theirs.xaxis[joint] - ours.xaxis[own.id])
        apart = np.cross(moved(to_ours, theirs.xanchor[joint]) - ours.xanchor[own.id], ours.xaxis[own.id])
        if max(turned, np.linalg.norm(apart) * (own.type[0] == mujoco.mjtJoint.mjJNT_HINGE)) > _SAME_AXIS:
            raise BadInput(f"{source.file}: its joint '{own.name}' is not where this rig's is. {remedy}")

    carriers = {base: 1} | {source.model.jnt_bodyid[joint]: own.bodyid[0] for joint, own in pairs.items()}
    moving = {model.joint(name).bodyid[0] for name in arm.description.gripper_joints}
    pinch, shells = matrix(ours.site("pinch").xpos, ours.site("pinch").xmat), []
    for shape in source.drawn(source.subtree(base)):
        if source.model.body(shape.body).name in published.leave_out:
            continue
        body = next(carriers[body] for body in source.lineage(shape.body) if body in carriers)
        pose = to_ours @ their_bodies[shape.body] @ shape.in_body
        finger = body in moving or reaches_pinch(shape, seen_from(pinch, pose))
        in_body = seen_from(our_bodies[body], pose)
        shells.append(Shell(shape=shape, body=model.body(body).name, in_body=in_body, finger=finger))
    if not shells:
        raise BadInput(f"{source.file}: its arm has no shapes. {remedy}")
    return tuple(shells)


def carry(arms: Mapping[tuple[str, str | None], Arm]) -> None:
    """Have `load_arm` give these for its arguments, on a machine that lacks their files."""
    _carried.update(arms)


def rig_names() -> list[str]:
    """The built-in rigs."""
    return sorted(path.stem for path in MODELS.glob("*.toml"))


def describe_rig(name: str | Path) -> RigDescription:
    """A built-in rig, or a rig file with all that it leaves out filled in."""
    return load_arm(name).description


def load_arm(name: str | Path, meshes: str | None = None) -> Arm:
    """The arm of a built-in rig or a rig file. `meshes` is `Setup.meshes`."""
    if carried := _carried.get((str(name), meshes)):
        return carried
    path = Path(name).expanduser()
    if str(name) in rig_names():
        arm = _built_in(str(name))
        if not meshes or not arm.description.published:
            return arm
        file = find_published(arm.description.published, meshes)
        return _with_meshes(str(name), file, _stamp(file))
    if not path.suffix and len(path.parts) < 2 and not path.is_file():
        raise BadInput(f"{unknown_name('rig', str(name), rig_names())} Or give the path of a rig file.")
    if path.suffix.lower() in (".xml", ".urdf", ".mjcf", ".xacro"):
        raise BadInput(f"{path}: this is a model, not a rig file. Give a TOML file that names it as `arm`.")
    if meshes:
        raise BadInput(f"{path}: this rig is drawn with its own model's meshes. Remove setup.meshes.")
    text = read_text(path, limits.TOML)
    file = find_arm(parse_rig_file(text, path), path)
    return _adapted(path.absolute(), text, file, _stamp(file))


def _stamp(file: Path) -> Stamp:
    status = file.stat()
    return status.st_mtime_ns, status.st_size


@lru_cache
def _built_in(name: str) -> Arm:
    description = RigDescription.model_validate(tomllib.loads(read_text(MODELS / f"{name}.toml")))
    return Arm(description=description, mjcf=read_text(MODELS / description.arm))


@lru_cache(maxsize=4)
def _with_meshes(name: str, file: Path, stamp: Stamp) -> Arm:
    arm = _built_in(name)
    return replace(arm, shells=published_shells(arm, read_source(file, {})))


@lru_cache(maxsize=4)
def _adapted(path: Path, text: str, file: Path, stamp: Stamp) -> Arm:
    given = parse_rig_file(text, path)
    packages = {name: path.parent / Path(folder).expanduser() for name, folder in given.packages.items()}
    source = read_source(file, packages)
    try:
        return adapt(given, source, path.stem)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from error
