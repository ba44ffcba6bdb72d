"""`foldline discriminator`."""

import typer

app = typer.Typer(
    name="discriminator", help="Tell from video alone whether an attempt succeeded.", no_args_is_help=True
)
