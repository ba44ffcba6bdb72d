"""Moving a recipe's cameras, bases and object, and saving that as a new recipe."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from foldline.errors import BadInput
from foldline.jobs.recipes.keys import flattened, with_values
from foldline.jobs.recipes.reader import read_recipe
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.recipes.writer import short_recipe_text, with_paths_from
from foldline.sim1.arrays import Floats
from foldline.sim1.cameras import own_pose
from foldline.sim1.rigs import Rig
from foldline.sim1.rigs.description import base_key
from foldline.sim1.rigs.frames import matrix
from foldline.storage import atomic

OBJECT = "scene"


def movable(recipe: Recipe, rig: Rig) -> dict[str, Floats]:
    """By section of a resolved recipe, a place in m. A wrist camera's is from its mount."""
    cameras = {
        f"cameras.{name}": own_pose(name, one, rig)[:3, 3] for name, one in (recipe.cameras or {}).items()
    }
    bases = {f"setup.{base_key(arm)}": np.array([one.x, one.y, one.z]) for arm, one in rig.bases.items()}
    return cameras | bases | {OBJECT: np.append(np.array([recipe.scene.x, recipe.scene.y]).mean(axis=1), 0)}


def moved_values(recipe: Recipe, rig: Rig, section: str, place: Floats, turn: Rotation) -> dict[str, Any]:
    """The keys that put one of `movable` at `place`, turned by `turn` from how `recipe` has it.

    A base and the object turn only about the vertical. The object's ranges keep their widths.
    """
    kind, _, name = section.partition(".")
    yaw = turn.as_euler("xyz", degrees=True)[2]
    values: dict[str, Any]
    if kind == "cameras":
        camera = (recipe.cameras or {})[name]
        placed = camera.placed(matrix(place, turn.as_matrix() @ own_pose(name, camera, rig)[:3, :3]))
        values = {key: getattr(placed, key) for key in ("eye", "target", "up")}
    elif kind == "setup":
        values = dict(zip("xyz", place, strict=True)) | {"yaw_deg": getattr(rig.setup, name).yaw_deg + yaw}
    else:
        shifts = zip(("x", "y", "yaw_deg"), (*(place - movable(recipe, rig)[OBJECT])[:2], yaw), strict=True)
        values = {key: np.add(getattr(recipe.scene, key), shift) for key, shift in shifts}
    return {f"{section}.{key}": (np.round(value, 4) + 0.0).tolist() for key, value in values.items()}


def save_moved(original: Path, resolved: Recipe, values: Mapping[str, Any], name: str) -> Path:
    """Write the recipe at `original` with these `values`, under another `name` in the same folder."""
    name = name.strip()
    if not name or Path(name).name != name or not name.isprintable() or name.startswith("."):
        raise BadInput("Give a file name, such as moved.toml. It is saved beside the recipe.")
    if (path := original.with_name(f"{name.removesuffix('.toml')}.toml")).exists():
        raise BadInput(f"{path.name} already exists. Choose another name.")
    recipe, whole = read_recipe(original), {}
    stated = flattened(recipe, defaults="stated").keys()
    if any(
        key.startswith("cameras.") for key in values
    ):  # One that is named needs its mount, and the others.
        whole = {key: value for key, value in flattened(resolved).items() if key.endswith(".mount")}
    held = sorted({*(recipe.reference.held or ()), *values})
    recipe = with_values(recipe, {**whole, **values, "reference.held": held})
    header = [f"{original.name}, with the keys of reference.held placed in `foldline view`."]
    atomic.write_text(
        path, short_recipe_text(with_paths_from(recipe, path.parent), header, {}, {*stated, *held})
    )
    return path
