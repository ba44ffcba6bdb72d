"""`foldline actions`."""

import typer

app = typer.Typer(name="actions", help="Infer joint actions from video.", no_args_is_help=True)
