"""Finding and opening the meshes that a URDF file names, with no ROS workspace."""

import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from foldline.errors import BadInput
from foldline.sim1.render.primitives import Mesh

_PACKAGE = "package://"


def find_mesh(name: str, urdf: Path, packages: Mapping[str, Path]) -> Path:
    """A package is where `packages` says, or around the URDF file, or on `ROS_PACKAGE_PATH`."""
    name, remedy = name.replace("\\", "/"), "Copy the model's whole folder."
    places = [urdf.parent / name.removeprefix("file://")]
    if name.startswith(_PACKAGE):
        package, _, rest = name.removeprefix(_PACKAGE).partition("/")
        on_path = [
            Path(folder) for folder in os.environ.get("ROS_PACKAGE_PATH", "").split(os.pathsep) if folder
        ]
        # A package's folder is often renamed, so the folders just above the file are tried under any name.
        folders = [*(folder / package for folder in (*urdf.parents, *on_path)), *urdf.parents[:3]]
        places = [folder / rest for folder in ([packages[package]] if package in packages else folders)]
        remedy = f'Give its package\'s folder in the rig file: packages.{package} = "FOLDER".'
    if found := next((place for place in places if place.is_file()), None):
        return found
    raise BadInput(f"its mesh {name} cannot be found. {remedy}")


def read_mesh(file: Path) -> Mesh:
    """Any format that trimesh reads, as one mesh."""
    import trimesh  # It is slow to import, and only a URDF file needs it.

    try:
        mesh = trimesh.load_scene(file, skip_materials=True).to_mesh()
    except ImportError as error:
        remedy = "Run `pip install pycollada`." if file.suffix.lower() == ".dae" else "Convert it to STL."
        raise BadInput(f"its mesh {file} needs a reader that is not installed. {remedy}") from error
    except Exception as error:  # trimesh's readers raise whatever a damaged file happens to cause.
        raise BadInput(f"its mesh {file} cannot be read ({error}). Copy it again, or convert it.") from error
    if not len(mesh.faces) or not np.isfinite(mesh.vertices).all():
        raise BadInput(f"its mesh {file} has no triangles. Copy it again, with `git lfs pull` if need be.")
    return np.asarray(mesh.vertices, np.float64), np.asarray(mesh.faces, np.int32)
