"""Writing a recipe as TOML that explains itself: each key has its description above it."""

import json
import textwrap
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import BaseModel

from foldline.jobs.recipes.recipe import Recipe


def recipe_text(recipe: Recipe, header: Iterable[str] = ()) -> str:
    """The whole recipe, below a comment for each paragraph of `header`."""
    comments = [line for paragraph in header for line in (*_comment(paragraph), "")]
    return "\n".join([*comments, *_table(recipe, "", explain=True)]) + "\n"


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
    """A long list of texts has a line for each."""
    if isinstance(value, tuple) and len(_value(value)) > 100 and isinstance(value[0], str):
        yield from (f"{key} = [", *(f"    {_value(entry)}," for entry in value), "]")
    else:
        yield f"{key} = {_value(value)}"


def _key(name: str) -> str:
    return name if name.isascii() and name.replace("-", "_").isidentifier() else _value(name)


def _value(value: Any) -> str:
    """JSON's numbers, strings and lists are TOML's too, but for one control character."""
    if isinstance(value, dict) and value:
        return "{ " + ", ".join(f"{_key(name)} = {_value(entry)}" for name, entry in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
