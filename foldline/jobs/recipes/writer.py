"""Writing a recipe as TOML that explains itself: each key has its description above it."""

import json
import os
import textwrap
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from foldline.jobs.recipes.recipe import Recipe
from foldline.sim1.rigs.description import Base


def recipe_text(recipe: Recipe, header: Iterable[str] = ()) -> str:
    """The whole recipe, below a comment for each paragraph of `header`."""
    comments = [line for paragraph in header for line in (*_comment(paragraph), "")]
    return "\n".join([*comments, *_table(recipe, "", explain=True)]) + "\n"


def short_recipe_text(
    recipe: Recipe, header: Iterable[str], remarks: Mapping[str, str], kept: Collection[str] = ()
) -> str:
    """The keys that are `kept` or not at their defaults. `remarks` go above what they name."""
    comments = [line for paragraph in header for line in _comment(paragraph)]
    tables = _short_table(recipe, (), remarks, {"format_version", "rig", *kept})
    return "\n".join([*comments, "", *tables]) + "\n"


def _short_table(
    model: BaseModel, path: tuple[str, ...], remarks: Mapping[str, str], kept: Collection[str]
) -> list[str]:
    lines, sections = [], []
    for key, field in type(model).model_fields.items():
        value = getattr(model, key)
        if isinstance(value, BaseModel) and not isinstance(value, Base):
            sections += _short_table(value, (*path, key), remarks, kept)
        elif isinstance(value, dict) and isinstance(next(iter(value.values()), None), BaseModel):
            for name, entry in value.items():
                sections += _short_table(entry, (*path, key, name), remarks, kept) or [
                    "",
                    f"[{'.'.join(map(_key, (*path, key, name)))}]",
                ]
        elif value is not None and (
            value != field.get_default(call_default_factory=True) or ".".join((*path, key)) in kept
        ):
            lines += [*_comment(remarks.get(".".join((*path, key)), "")), *_assignment(key, value)]
    heading = ["", *_comment(remarks.get(".".join(path), "")), f"[{'.'.join(map(_key, path))}]"]
    return [*heading * bool(path and lines), *lines, *sections]


def with_paths_from(recipe: Recipe, folder: Path) -> Recipe:
    """With the paths of what is in or beside `folder` given from there, so that all can be moved together."""

    def near(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(near, value))
        if isinstance(value, BaseModel):
            return section(value, "background")
        if Path(value).is_absolute() and Path(value).is_relative_to(folder.resolve().parent):
            return Path(os.path.relpath(value, folder.resolve())).as_posix()
        return value

    def section(model: Any, *keys: str) -> Any:
        return model.model_copy(update={key: near(getattr(model, key)) for key in keys})

    cameras = recipe.cameras and {
        name: section(one, "background", "fingers", "moved") for name, one in recipe.cameras.items()
    }
    sections = {
        "reference": section(recipe.reference, "path", "twin"),
        "look": section(recipe.look, "fabric_photos", "back_photos", "table_photos", "surround_photos"),
        "cloth": section(recipe.cloth, "mesh"),
        "cameras": cameras,
    }
    return recipe.model_copy(update=sections | {key: near(getattr(recipe, key)) for key in ("task", "rig")})


def _comment(text: str) -> list[str]:
    printable = "".join(character if character.isprintable() else " " for character in text)
    return textwrap.wrap(printable, 108, initial_indent="# ", subsequent_indent="# ", break_on_hyphens=False)


def _table(model: BaseModel, prefix: str, explain: bool) -> Iterator[str]:
    sections: list[tuple[str, str, BaseModel, bool]] = []
    for key, field in type(model).model_fields.items():
        value, path = getattr(model, key), prefix + key
        if isinstance(value, BaseModel):
            sections.append((f"[{path}]", path, value, explain))
        elif isinstance(value, dict) and any(isinstance(entry, BaseModel) for entry in value.values()):
            for number, (name, entry) in enumerate(value.items()):
                sections.append((f"[{path}.{_key(name)}]", f"{path}.{_key(name)}", entry, number == 0))
        elif isinstance(value, tuple) and value and isinstance(value[0], BaseModel):
            sections += [(f"[[{path}]]", path, entry, number == 0) for number, entry in enumerate(value)]
        elif value is not None:
            yield from _comment(field.description or "") if explain else ()
            yield from _assignment(key, value)
        elif explain and field.description:
            yield from (*_comment(field.description), f"# {key} =")
    for heading, path, section, first in sections:
        yield from ("", heading, *_table(section, f"{path}.", first))


def _assignment(key: str, value: Any) -> Iterator[str]:
    """A long list of texts or tables has a line for each."""
    if isinstance(value, tuple) and len(_value(value)) > 100 and isinstance(value[0], str | BaseModel):
        yield from (f"{key} = [", *(f"    {_value(entry)}," for entry in value), "]")
    else:
        yield f"{key} = {_value(value)}"


def _key(name: str) -> str:
    return name if name.isascii() and name.replace("-", "_").isidentifier() else _value(name)


def _value(value: Any) -> str:
    """JSON's numbers, strings and lists are TOML's too, but for one control character."""
    if isinstance(value, BaseModel):
        value = value.model_dump(exclude_defaults=not isinstance(value, Base))
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{_key(key)} = {_value(entry)}' for key, entry in value.items())} }}"
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(_value, value))}]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
