"""The spelling of a recipe's keys and keywords, and the message for each mistake in one."""

import difflib
import re
import typing
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from foldline.errors import BadInput, unknown_name
from foldline.jobs.recipes.recipe import FORMAT_VERSION, Recipe
from foldline.settings import COMMA_REMEDY, DECIMAL_COMMA, parse_toml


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
