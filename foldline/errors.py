"""The failures that a user is told about in one message, with no traceback."""

import difflib
import shlex
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class BadInput(ValueError):
    """Something the user gave cannot be used. The message names the file, the cause and the remedy."""


class FellShort(RuntimeError):
    """The input was sound, but the job did not reach what was asked of it."""


def how_to_install(extra: str) -> str:
    """The command that adds an extra to this very environment, however Foldline came into it."""
    return f'Run: {shlex.quote(sys.executable)} -m pip install "foldline[{extra}]"'


def unknown_name(kind: str, name: str, valid: Iterable[str]) -> str:
    """Say that `name` is no `kind`, suggesting the closest valid name and listing them all."""
    choices = list(valid)
    closest = difflib.get_close_matches(name.lower(), choices, n=1)
    hint = f" Did you mean '{closest[0]}'?" if closest else ""
    return f"unknown {kind} '{name}'.{hint} Choose from: {', '.join(choices) or '(none)'}."


@contextmanager
def errors_in_users_file(name: str) -> Iterator[None]:
    """Turn an error that passed through the user's Python file `name` into one message with its line."""
    try:
        yield
    except Exception as error:
        lines = [at.lineno for at in traceback.extract_tb(error.__traceback__) if at.filename == name]
        if isinstance(error, SyntaxError) and error.filename == name:
            lines.append(error.lineno)
        if not lines:
            raise
        raise BadInput(f"{name}, line {lines[-1]}: {type(error).__name__}: {error}. Correct it.") from error
