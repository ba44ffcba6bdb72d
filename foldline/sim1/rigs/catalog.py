"""Finding a rig by name or path. Each arm is prepared once in a process, and again if its file changes."""

import tomllib
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from foldline import limits
from foldline.datasets import read_text
from foldline.errors import BadInput, unknown_name
from foldline.sim1.rigs.adapting import adapt
from foldline.sim1.rigs.arm import Arm
from foldline.sim1.rigs.description import RigDescription
from foldline.sim1.rigs.published import find_published, published_meshes, published_models
from foldline.sim1.rigs.rig_file import find_arm, parse_rig_file
from foldline.sim1.rigs.sources import read_source
from foldline.sim1.rigs.sources.mjcf import in_checkout
from foldline.sim1.rigs.stand_ins import read_stand_ins

MODELS = Path(__file__).with_name("models")

Stamp = tuple[int, int]

_carried: dict[tuple[str, str | None], Arm] = {}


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
        files = tuple(find_published(model, meshes) for model in published_models(arm.description))
        return _with_meshes(str(name), files, tuple(map(_stamp, files)))
    if not path.suffix and len(path.parts) < 2 and not path.is_file():
        raise BadInput(f"{unknown_name('rig', str(name), rig_names())} Or give the path of a rig file.")
    if path.suffix.lower() in (".xml", ".urdf", ".mjcf", ".xacro"):
        raise BadInput(f"{path}: this is a model, not a rig file. Give a TOML file that names it as `arm`.")
    if meshes:
        raise BadInput(f"{path}: this rig is drawn with its own model's meshes. Remove setup.meshes.")
    text = read_text(path, limits.TOML)
    file = find_arm(parse_rig_file(text, path), path)
    return _adapted(path.absolute(), text, file, _stamp(file))


def published_meshes_at_hand(rig: str) -> str | None:
    """The `Setup.meshes` that draws a built-in rig with no download, if `MENAGERIE_ROOT` holds its models."""
    models = published_models(describe_rig(rig)) if rig in rig_names() else []
    return "menagerie" if models and all(in_checkout(one.menagerie, one.files[0]) for one in models) else None


def _stamp(file: Path) -> Stamp:
    status = file.stat()
    return status.st_mtime_ns, status.st_size


@lru_cache
def _built_in(name: str) -> Arm:
    description = RigDescription.model_validate(tomllib.loads(read_text(MODELS / f"{name}.toml")))
    return Arm(
        description=description,
        mjcf=read_text(MODELS / description.arm),
        stand_ins=read_stand_ins(MODELS / "stand_ins" / f"{name}.toml"),
    )


@lru_cache(maxsize=4)
def _with_meshes(name: str, files: tuple[Path, ...], stamps: tuple[Stamp, ...]) -> Arm:
    arm = _built_in(name)
    models = zip(published_models(arm.description), files, strict=True)
    shells = [
        shell for model, file in models for shell in published_meshes(arm, model, read_source(file, {}))
    ]
    return replace(arm, shells=tuple(shells))


@lru_cache(maxsize=4)
def _adapted(path: Path, text: str, file: Path, stamp: Stamp) -> Arm:
    given = parse_rig_file(text, path)
    packages = {name: path.parent / Path(folder).expanduser() for name, folder in given.packages.items()}
    source = read_source(file, packages)
    try:
        return adapt(given, source, path.stem)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from error
