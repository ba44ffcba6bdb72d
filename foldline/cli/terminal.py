"""Printing text that may hold names from the user's files."""

import typer


def printable(text: str) -> str:
    """`text` with its control characters spelled out, so that it cannot steer the terminal."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def say(text: str, *, err: bool = False) -> None:
    """Print lines to stdout, which is for results, or to stderr."""
    typer.echo("\n".join(map(printable, text.split("\n"))), err=err)
