"""`foldline craft`."""

import typer

app = typer.Typer(
    name="craft", help="Train a restyling model, and restyle a run or a dataset.", no_args_is_help=True
)
