"""Reading an MJCF file, and the geoms of any MuJoCo model."""

import os
from pathlib import Path

import mujoco
import numpy as np

from foldline.errors import BadInput, unknown_name
from foldline.sim1.render.primitives import Mesh, primitive_mesh
from foldline.sim1.render.scene import Part
from foldline.sim1.rigs.frames import from_wxyz
from foldline.sim1.rigs.sources.source import Shape, Source, Surface

_KINDS = ("mesh", "box", "cylinder", "capsule", "sphere", "ellipsoid")
_HIDDEN_GROUP = 3  # MuJoCo's viewer shows the groups below this.
_UNSET_RGBA = (0.5, 0.5, 0.5, 1)


def read_mjcf(file: Path) -> Source:
    """With its includes and meshes."""
    try:
        spec = mujoco.MjSpec.from_file(str(file))
        colliding = [geom for geom in spec.geoms if geom.contype or geom.conaffinity]
        for geom in colliding:
            geom.contype = geom.conaffinity = 0  # Or each mesh's convex hull would be found, slowly.
        model = spec.compile()
    except ValueError as error:
        raise refusal(file, error) from error
    collides = np.isin(np.arange(model.ngeom), [geom.id for geom in colliding])
    shown = model.geom_group < _HIDDEN_GROUP
    # Models converted from URDF have collision geoms in group 0, beneath visual ones in another.
    covered = np.isin(model.geom_bodyid, model.geom_bodyid[shown & ~collides & (model.geom_group > 0)])
    shown &= ~(covered & collides & (model.geom_group == 0))

    surfaces: dict[int, Surface] = {}
    shapes = []
    for number in range(model.ngeom):
        geom, kind, rgba = model.geom(number), geom_kind(model, number), geom_colour(model, number)
        if kind not in _KINDS:
            continue
        key = int(geom.dataid[0]) if kind == "mesh" else -1 - number
        if key not in surfaces:
            surfaces[key] = Surface(geom_mesh(model, number))
        shapes.append(
            Shape(
                body=int(geom.bodyid[0]),
                in_body=from_wxyz(geom.pos, geom.quat),
                kind=kind,
                size=geom.size.copy(),
                surface=surfaces[key],
                colour=rgba[:3],
                visual=bool(shown[number] and rgba[3] > 0),
                gloss=geom_gloss(model, number),
            )
        )
    return Source(file=file, model=model, shapes=tuple(shapes))


def refusal(file: Path, error: ValueError) -> BadInput:
    """MuJoCo's reason for not reading `file`, on one line."""
    cause = " ".join(str(error).split()).removeprefix("Error: ").rstrip(".")
    return BadInput(f"{file}: MuJoCo cannot read it: {cause}. Correct it, or copy its whole folder again.")


def geom_kind(model: mujoco.MjModel, number: int) -> str:
    """As MJCF spells it, such as `capsule`."""
    return str(mujoco.mjtGeom(model.geom_type[number]).name).removeprefix("mjGEOM_").lower()


def geom_colour(model: mujoco.MjModel, number: int) -> tuple[float, float, float, float]:
    """RGBA: its own if it has one, and otherwise its material's."""
    own, material = model.geom_rgba[number], model.geom_matid[number]
    rgba = model.mat_rgba[material] if material >= 0 and tuple(own) == _UNSET_RGBA else own
    red, green, blue, alpha = rgba.tolist()
    return red, green, blue, alpha


def geom_gloss(model: mujoco.MjModel, number: int) -> float:
    """From 0 to 1: by its material's roughness if that is given, and otherwise by its highlight."""
    material = model.geom_matid[number]
    if material < 0:
        return Part.gloss
    if (roughness := model.mat_roughness[material]) >= 0:
        return float(np.clip(1 - roughness, 0, 1))
    # The root puts MuJoCo's default material, with a half of each, at a part's default gloss.
    specular, shininess = np.clip([model.mat_specular[material], model.mat_shininess[material]], 0, 1)
    return float(np.sqrt(specular) * shininess)


def geom_mesh(model: mujoco.MjModel, number: int) -> Mesh:
    """All its triangles, in its own frame."""
    kind, mesh = geom_kind(model, number), model.geom_dataid[number]
    if kind != "mesh":
        return primitive_mesh(kind, model.geom_size[number])
    return (
        model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]].astype(np.float64),
        model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]].astype(np.int32),
    )


def in_checkout(robot: str, file: str) -> Path | None:
    """One of a robot's files, if the folder that `MENAGERIE_ROOT` names has it."""
    root = os.environ.get("MENAGERIE_ROOT")
    path = Path(root or "").expanduser().absolute() / robot / file
    return path if root and path.is_file() else None


def fetch(robot: str, file: str, key: str) -> Path:
    """One of a robot's files, or its usual model if `file` is empty. `key` is what asked for it."""
    if path := in_checkout(robot, file):
        return path
    try:
        import mujoco_menagerie
    except ImportError as error:
        raise BadInput(
            f"{key}: MuJoCo Menagerie's package is not installed. Run `pip install mujoco-menagerie`, "
            f"set MENAGERIE_ROOT to a checkout that has {robot}, or give the path of the model."
        ) from error
    if robot not in mujoco_menagerie.names():
        raise BadInput(f"{key}: {unknown_name('Menagerie robot', robot, mujoco_menagerie.names())}")
    found = mujoco_menagerie.get(robot)
    entry = file.removesuffix(".xml") or found.default_model
    if entry not in found.entry_names:
        raise BadInput(f"{key}: {unknown_name(f'model of {robot}', entry, found.entry_names)}")
    try:
        path = Path(found.xml(entry))
    except (mujoco_menagerie.MenagerieError, OSError) as error:
        raise BadInput(
            f"{key}: Menagerie's {robot} could not be fetched ({error}). Check the connection, "
            "or give the path of the model."
        ) from error
    if not path.is_file():
        raise BadInput(f"{key}: Menagerie's {path} is missing. Check MENAGERIE_ROOT, or clear its cache.")
    return path
