"""Write the manual's generated pages: the recipe's keys from its models, and the commands from the app.

python -m scripts.write_reference
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import typer.main
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from foldline.cli import app
from foldline.jobs.recipes.recipe import Recipe
from foldline.settings import Limits

ROOT = Path(__file__).parents[1]
_NOTICE = "<!-- Written by `python -m scripts.write_reference`. Edit the source, and run that again. -->"
_BOUNDS = {"ge": "at least", "gt": "above", "le": "at most", "lt": "below"}


def pages() -> dict[str, str]:
    """The text of each page, by its path in the repository."""
    return {"docs/recipe-keys.md": _recipe_page(), "docs/commands.md": _commands_page()}


def _recipe_page() -> str:
    lines = [
        _NOTICE,
        "# Recipe keys",
        "",
        "[Recipes](recipes.md) explains the syntax. A *range* is `[low, high]`, or one number that fixes it.",
        "A key with no default is off, or comes from the reference, the rig, the task or the material.",
        "A run's own `recipe.toml` shows the values that it used.",
        *_section(Recipe, "", "Top level", {}),
    ]
    return "\n".join(lines) + "\n"


def _section(model: type[BaseModel], prefix: str, title: str, seen: dict[type, str]) -> Iterator[str]:
    yield from ("", f"## {title}", "")
    if model in seen:
        yield f"It has the keys of {seen[model]}."
        return
    seen[model] = title
    yield from (_line(model.__doc__), "", "| Key | Default | Values | Meaning |", "|---|---|---|---|")
    below = []
    for key, field in model.model_fields.items():
        parts = list(_parts(field.annotation))
        inner = next((part for part in parts if isinstance(part, type) and issubclass(part, BaseModel)), None)
        if inner is None:
            yield _row(f"`{key}`", _default(field), _values(field), field.description)
            continue
        containers = {get_origin(part) for part in parts}
        path = prefix + key + (".NAME" if dict in containers else "")
        heading = f"`[[{path}]]`" if tuple in containers else f"`[{path}]`"
        yield _row(f"`{key}`", "", heading, field.description)
        below.append((inner, f"{path}.", heading))
    for inner, path, heading in below:
        yield from _section(inner, path, heading, seen)


def _parts(annotation: Any) -> Iterator[Any]:
    """A type and all that it is made of, its validators included."""
    yield annotation
    for argument in get_args(annotation):
        yield from _parts(argument)


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    if value is None:
        return ""
    if isinstance(value, tuple) and len(value) == 2 and value[0] == value[1]:
        value = value[0]
    text = json.dumps(value, ensure_ascii=False)
    return f"`{text}`" if len(text) < 80 else "see a run's `recipe.toml`"


def _values(field: FieldInfo) -> str:
    parts = [*_parts(field.annotation), *field.metadata]
    parts += [each for part in parts if isinstance(part, FieldInfo) for each in part.metadata]
    found = [f"`{name}`" for part in parts if get_origin(part) is Literal for name in get_args(part)]
    for part in parts:
        if isinstance(limits := getattr(part, "func", None), Limits):
            found.append(f"range within {limits.low:g} to {limits.high:g} {limits.unit}".rstrip())
        found += [
            f"{words} {getattr(part, name):,}" for name, words in _BOUNDS.items() if hasattr(part, name)
        ]
    return ", ".join(dict.fromkeys(found))


def _commands_page() -> str:
    lines = [
        _NOTICE,
        "# Commands",
        "",
        "Each command also answers `--help`. On its own, `--version` prints the release.",
        "[Generating](generate.md#exit-status) lists the exit statuses.",
        *_command(typer.main.get_command(app), "foldline"),
    ]
    return "\n".join(lines) + "\n"


def _command(command: Any, name: str) -> Iterator[str]:
    if hasattr(command, "commands"):
        for word, each in command.commands.items():
            yield from _command(each, f"{name} {word}")
        return
    context = typer.Context(command)
    usage = " ".join([name, *command.collect_usage_pieces(context)])
    yield from ("", f"## {name.removeprefix('foldline ')}", "", _line(command.help), "")
    yield from ("```", usage, "```", "", "| Argument or option | Meaning |", "|---|---|")
    for parameter in command.params:
        if record := parameter.get_help_record(context):
            yield _row(f"`{record[0]}`", record[1])


def _line(text: str | None) -> str:
    return " ".join((text or "").split())


def _row(*cells: str | None) -> str:
    return "| " + " | ".join(_line(cell).replace("|", "\\|") for cell in cells) + " |"


def main() -> None:
    """Replace the committed pages."""
    for page, text in pages().items():
        (ROOT / page).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
