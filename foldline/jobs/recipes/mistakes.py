"""Forgiving what is plain in a recipe as people type it, and explaining what is not."""

import difflib
import re
import typing
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from foldline.errors import BadInput, unknown_name
from foldline.jobs.recipes.recipe import FORMAT_VERSION, Recipe
from foldline.limits import TooLarge
from foldline.settings import parse_toml

# What word processors, web pages and chat windows put in place of spaces, quotes and minus signs
_PASTED = str.maketrans("\xa0\u202f\u3000\u201c\u201d\u201e\u2018\u2019\u2212", '   """\'\'-')
_WITH_A_COMMA = r"-?[0-9]+,[0-9]+"
_COMMA_REMEDY = "Write a number with a decimal point and no separators, and a range in square brackets"


def parse_recipe(text: str, path: Path) -> dict[str, Any]:
    """A recipe file's fields, with its keys spelled as `Recipe` spells them."""
    try:
        fields = parse_toml(text, path, "recipe", FORMAT_VERSION)
    except TooLarge:
        raise
    except BadInput as error:
        if number := re.search(rf"(?m)^[ \t]*[\w.]+ *= *{_WITH_A_COMMA}", text):
            line = text.count("\n", 0, number.start()) + 1
            raise BadInput(
                f"{path}, line {line}: '{number[0].strip()}' is unclear. {_COMMA_REMEDY}."
            ) from error
        fields = parse_toml(
            re.sub(r"(?m)^```\w*$", "", text.translate(_PASTED)), path, "recipe", FORMAT_VERSION
        )
    return dict(_respelled(fields, [], path))


def respelled_key(parts: Sequence[str]) -> list[str]:
    """The parts of a dotted key, whatever their letter case, and with hyphens or spaces for underscores."""
    found: list[str] = []
    for part in parts:
        plain = re.sub(r"[\s-]+", "_", part.strip().lower())
        model = _model_at(found, exactly=True)
        found.append(plain if model and plain in model.model_fields else part)
    return found


def _respelled(value: Any, place: list[str], path: Path) -> Any:
    if isinstance(value, list):
        return [_respelled(entry, [*place, "0"], path) for entry in value]
    if not isinstance(value, dict):
        return value
    table: dict[str, Any] = {}
    for key, entry in value.items():
        inner = respelled_key([*place, key])
        if inner[-1] in table:
            raise BadInput(f"{path}: {'.'.join(inner)} is given twice, in two spellings. Keep one.")
        table[inner[-1]] = _respelled(entry, inner, path)
    return table


def with_keywords_in_lower_case(fields: dict[str, Any], error: ValidationError) -> Recipe | None:
    """The recipe, if `error` found only words such as "Script" for "script". This changes `fields`."""
    for fault in error.errors():
        if fault["type"] in ("literal_error", "enum", "value_error"):
            table: Any = fields
            for key in fault["loc"]:  # It may go on into a list that was given as one word.
                with suppress(KeyError, IndexError, TypeError):
                    if isinstance(table[key], str):
                        table[key] = table[key].strip().lower()
                    table = table[key]
    with suppress(ValidationError):
        return Recipe.model_validate(fields)
    return None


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
    if isinstance(fault["input"], str) and re.fullmatch(_WITH_A_COMMA, fault["input"]):
        return f"{key} cannot be {fault['input']!r}. {_COMMA_REMEDY}."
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
