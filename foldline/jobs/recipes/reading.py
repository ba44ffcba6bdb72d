"""Reading a recipe from TOML and from `--set`, so that each mistake gets one message that names its key."""

import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from foldline import limits
from foldline.datasets import is_hub_id, read_text
from foldline.datasets.uris import is_uri, local_path
from foldline.errors import BadInput
from foldline.jobs.recipes.mistakes import explain, parse_recipe, respelled, respelled_key
from foldline.jobs.recipes.recipe import Recipe
from foldline.settings import load_toml

_PATH_KEYS = (
    "task",
    "rig",
    "reference.path",
    "setup.meshes",
    "motion.demos.path",
    "motion.demos.rig",
    "cloth.material",
    "cloth.mesh",
    "rope.material",
    "craft.vace.weights",
    "craft.vace.reference",
    "craft.model",
    "craft.actions",
    "alignment.steering",
    "alignment.descriptors",
    "alignment.embeddings",
)
_PHOTO_KEYS = ("look.fabric_photos", "look.table_photos", "look.background_photos")  # A path, or a list
_UNESCAPED = str.maketrans({"\b": "\\b", "\t": "\\t", "\n": "\\n", "\f": "\\f", "\r": "\\r"})


def read_recipe(path: Path, changes: Iterable[str] = ()) -> Recipe:
    """Read a recipe file, with each `KEY=VALUE` of `changes` applied over it."""
    fields = parse_recipe(read_text(path, limits.TOML), path)
    for key in (*_PATH_KEYS, *_PHOTO_KEYS):
        *sections, last = key.split(".")
        table: Any = fields
        for section in sections:
            table = table.get(section) if isinstance(table, dict) else None
        if isinstance(table, dict) and last in table:
            table[last] = _each_located(key, table[last], path.parent)
    return build_recipe(fields, changes, str(path))


def changed(recipe: Recipe, changes: Iterable[str], origin: str) -> Recipe:
    """`recipe` with each `KEY=VALUE` applied. `origin` names them in an error."""
    return build_recipe(recipe.model_dump(mode="json", exclude_none=True), changes, origin, origin)


def as_changes(flags: Mapping[str, object]) -> list[str]:
    """`KEY=VALUE` for each of these keys whose value is not None."""
    return [f"{key}={value}" for key, value in flags.items() if value is not None]


def build_recipe(
    fields: dict[str, Any], changes: Iterable[str], origin: str, setter: str = "--set"
) -> Recipe:
    """Apply `changes` to `fields`, and check them. Errors name `origin`, or `setter` for a changed key."""
    keys = [_apply(fields, change, setter) for change in changes]
    try:
        return Recipe.model_validate(fields)
    except ValidationError as error:
        # A misspelt key also leaves the right one missing, and is the better thing to be told.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        key = ".".join(map(str, fault["loc"]))
        was_set = any(f"{key}.".startswith(f"{k}.") or k.startswith(f"{key}.") for k in keys)
        raise BadInput(f"{setter if was_set else origin}: {explain(key, fault)}") from error


def locate(source: str, folder: Path) -> str:
    """A dataset's absolute path, given relative to `folder`. A Hub id, a URI or nothing stays as it is."""
    source = source.strip()
    if not source:
        return source
    if source.translate(_UNESCAPED) != source and not (folder / source).exists():
        source = source.translate(_UNESCAPED)  # TOML read the backslash of `data\towels` as an escape.
    if is_uri(source):
        if not (named := local_path(source)):
            return source
        source = str(named)
    path = folder / Path(source).expanduser()
    if not path.exists() and (forward := folder / source.replace("\\", "/")).exists():
        path = forward
    return source if not path.exists() and is_hub_id(source) else str(path.resolve())


def located(key: str, source: str, folder: Path) -> str:
    """The value of a key that may be a path, with any path made absolute."""
    if key.endswith(".path"):
        return locate(source, folder)
    if not source.strip() or _is_name(key, source, folder):
        return source if key == "craft.vace.weights" else source.lower()
    if is_uri(source) and not local_path(source):
        raise BadInput(
            f"{key}: {source} is remote, as only a dataset may be. Copy it here, and give its path."
        )
    return str(folder.resolve() / locate(source, folder))


def _is_name(key: str, source: str, folder: Path) -> bool:
    """Whether it stands for something built in, or on the Hub."""
    if key in ("craft.vace.weights", "alignment.embeddings"):
        return not (source.startswith((".", "~")) or (folder / source).is_dir())
    if key == "setup.meshes":
        return source.lower() == "menagerie"
    always_a_path = key in (
        "cloth.mesh",
        "craft.vace.reference",
        "craft.model",
        "craft.actions",
        "alignment.descriptors",
        "alignment.steering",
        *_PHOTO_KEYS,
    )
    return not always_a_path and not Path(source).suffix


def _each_located(key: str, value: Any, folder: Path) -> Any:
    if isinstance(value, list) and key in _PHOTO_KEYS:
        return [_each_located(key, entry, folder) for entry in value]
    return located(key, value, folder) if isinstance(value, str) else value


def _apply(fields: dict[str, Any], change: str, setter: str) -> str:
    key, equals, text = (part.strip() for part in change.partition("="))
    if not equals or not all(key.split(".")):
        raise BadInput(f"{setter}: '{change}' is not KEY=VALUE. Write it like motion.duration=[6,9].")
    limits.TOML_DEPTH.check(key.count(".") + 1, setter)
    *sections, last = parts = respelled_key(key.split("."))
    key = ".".join(parts)
    table: Any = fields
    try:
        for section in sections:
            table = table[int(section)] if isinstance(table, list) else table.setdefault(section, {})
        is_path = key in _PATH_KEYS or (key in _PHOTO_KEYS and not text.startswith("["))
        value = text.strip("\"'") if is_path else _value(text, f"{setter} {key}")
        value = _each_located(key, value, Path.cwd()) if is_path or key in _PHOTO_KEYS else value
        table[int(last) if isinstance(table, list) else last] = respelled(value, parts, setter)
    except BadInput:
        raise
    except (AttributeError, IndexError, TypeError, ValueError) as error:
        raise BadInput(f"{setter}: the recipe has no place for '{key}'. Check the key.") from error
    return key


def _value(text: str, where: str) -> Any:
    """TOML if it is that, and otherwise plain text: a shell takes the quotes away."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        return load_toml(f"value = {text}", where)["value"]
    except tomllib.TOMLDecodeError:
        if text.startswith("[") and text.endswith("]"):
            return [_value(item.strip(), where) for item in text[1:-1].split(",")]
        return text
