"""Reading a recipe from TOML and from `--set`, so that each mistake gets one message that names its key."""

import difflib
import re
import tomllib
import typing
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from foldline import limits
from foldline.datasets import is_hub_id, read_text
from foldline.errors import BadInput, unknown_name
from foldline.jobs.recipes.recipe import FORMAT_VERSION, Recipe
from foldline.settings import COMMA_REMEDY, DECIMAL_COMMA, load_toml, parse_toml
from foldline.sim1.render import LookSettings
from foldline.storage.uris import is_uri, local_path

_PATH_KEYS = (
    "task",
    "rig",
    "reference.path",
    "reference.twin",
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
_PHOTO_KEYS = tuple(f"look.{key}" for key in LookSettings.model_fields if key.endswith("_photos"))  # Or lists
_UNESCAPED = str.maketrans({"\b": "\\b", "\t": "\\t", "\n": "\\n", "\f": "\\f", "\r": "\\r"})


def parse_recipe(text: str, path: Path) -> dict[str, Any]:
    """A recipe file's fields, with its keys and keywords spelled as `Recipe` spells them."""
    return dict(respelled(parse_toml(text, path, "recipe", FORMAT_VERSION), [], path))


def respelled_key(parts: Sequence[str]) -> list[str]:
    """The parts of a dotted key, whatever their letter case, and with hyphens or spaces for underscores."""
    found: list[str] = []
    for part in parts:
        plain = re.sub(r"[\s-]+", "_", part.strip().lower())
        model = _model_at(found, exactly=True)
        found.append(plain if model and plain in model.model_fields else part)
    return found


def respelled(value: Any, place: list[str], path: object) -> Any:
    """The value of the key at `place`, with any keys and keywords in it in their own letter case."""
    if isinstance(value, list):
        return [respelled(v, place if isinstance(v, str) else [*place, "0"], path) for v in value]
    if isinstance(value, str) and (model := _model_at(place[:-1], exactly=True)):
        field, word = model.model_fields.get(place[-1]), value.strip().lower()
        is_keyword = place == ["craft", "backend"] or (field and word in _keywords(field.annotation))
        return word if is_keyword else value
    if not isinstance(value, dict):
        return value
    table: dict[str, Any] = {}
    for key, entry in value.items():
        inner = respelled_key([*place, key])
        if inner[-1] in table:
            raise BadInput(f"{path}: {'.'.join(inner)} is given twice, in two spellings. Keep one.")
        table[inner[-1]] = respelled(entry, inner, path)
    return table


def _keywords(annotation: Any) -> set[str]:
    """The words that a field, or each entry of it, is chosen from."""
    arguments = typing.get_args(annotation)
    if typing.get_origin(annotation) is typing.Literal:
        return set(arguments)
    return {word for argument in arguments for word in _keywords(argument)}


def explain(key: str, fault: Mapping[str, Any]) -> str:
    """One of pydantic's errors, as a sentence with a remedy."""
    *sections, last = fault["loc"]
    if fault["type"] == "extra_forbidden":
        homes = [path for path in _all_keys(Recipe) if path.rpartition(".")[2] == last]
        where = f"in [{'.'.join(map(str, sections))}]" if sections else "at the top level"
        if homes:
            return f"there is no key '{last}' {where}. Did you mean {' or '.join(homes)}?"
        keys = (_model_at(sections) or Recipe).model_fields
        if not difflib.get_close_matches(last.lower(), keys, n=1):
            elsewhere = {path.rpartition(".")[2]: path for path in _all_keys(Recipe)}
            for close in difflib.get_close_matches(last.lower(), elsewhere, n=1, cutoff=0.8):
                homes = [path for path in _all_keys(Recipe) if path.rpartition(".")[2] == close]
                return f"there is no key '{last}' {where}. Did you mean {' or '.join(homes)}?"
        return f"{where}, {unknown_name('key', last, keys)}"
    if isinstance(fault["input"], str) and re.fullmatch(DECIMAL_COMMA, fault["input"]):
        return f"{key} cannot be {fault['input']!r}. {COMMA_REMEDY}."
    if fault["type"] == "missing" and isinstance(last, str):
        return f"{key} is missing. Add it."
    if fault["type"] == "value_error":
        return f"{key}: {str(fault['ctx']['error']).rstrip('.')}."
    cause = {
        "model_type": "it is a section, such as [" + key + "], with keys of its own",
        "tuple_type": "write a list in square brackets; a range is a number or [low, high]",
        "too_short": "the list has too few values",
        "missing": "a value is missing from the list; a range is a number or [low, high]",
    }.get(fault["type"], fault["msg"][0].lower() + fault["msg"][1:])
    return f"{key} cannot be {fault['input']!r}: {cause}."


def _section(annotation: Any) -> type[BaseModel] | None:
    """The model that a field holds one of, or a list or table of."""
    if (
        isinstance(annotation, type)
        and typing.get_origin(annotation) is None
        and issubclass(annotation, BaseModel)
    ):
        return annotation
    return next(filter(None, map(_section, typing.get_args(annotation))), None)


def _model_at(sections: Sequence[str | int], *, exactly: bool = False) -> type[BaseModel] | None:
    """The model whose keys belong at this place. If `exactly`, None where users choose the names."""
    model: type[BaseModel] = Recipe
    named_by_users = False
    for name in sections:
        if named_by_users:  # This is a camera's name or a place in a list.
            named_by_users = False
        elif name in model.model_fields:
            annotation = model.model_fields[str(name)].annotation
            if exactly and not _section(annotation):
                return None
            model, named_by_users = _section(annotation) or model, _holds_many(annotation)
    return None if exactly and named_by_users else model


def _holds_many(annotation: Any) -> bool:
    origin = typing.get_origin(annotation)
    many = isinstance(origin, type) and issubclass(origin, Mapping | Sequence)
    return many or any(map(_holds_many, typing.get_args(annotation)))


def _all_keys(model: type[BaseModel]) -> Iterator[str]:
    for name, field in model.model_fields.items():
        yield name
        if section := _section(field.annotation):
            inner = f"{name}.NAME" if name == "cameras" else name
            yield from (f"{inner}.{key}" for key in _all_keys(section))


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
    if "cameras" in fields:
        fields["cameras"] = _camera_photos_located("cameras", fields["cameras"], path.parent)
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
    always_a_path = _is_camera_photo(key) or key in (
        "reference.twin",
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


def _is_camera_photo(key: str) -> bool:
    return key.startswith("cameras.") and key.endswith((".background", ".fingers")) and key.count(".") > 1


def _camera_photos_located(key: str, value: Any, folder: Path) -> Any:
    """The value of `cameras`, or of any key within it."""
    if isinstance(value, dict):
        return {name: _camera_photos_located(f"{key}.{name}", one, folder) for name, one in value.items()}
    if isinstance(value, list):
        return [_camera_photos_located(f"{key}.{k}", one, folder) for k, one in enumerate(value)]
    return located(key, value, folder) if isinstance(value, str) and _is_camera_photo(key) else value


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
        is_path = (
            key in _PATH_KEYS or _is_camera_photo(key) or (key in _PHOTO_KEYS and not text.startswith("["))
        )
        value = text.strip("\"'") if is_path else _value(text, f"{setter} {key}")
        value = _each_located(key, value, Path.cwd()) if is_path or key in _PHOTO_KEYS else value
        value = _camera_photos_located(key, respelled(value, parts, setter), Path.cwd())
        table[int(last) if isinstance(table, list) else last] = value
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
