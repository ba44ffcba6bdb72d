"""The `foldline` command. Each subcommand has a module, and imports its work only when it runs."""

import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from foldline import __version__
from foldline.cli import actions, craft, discriminator, policy, state
from foldline.cli.demo import demo
from foldline.cli.evaluate import evaluate
from foldline.cli.export import export
from foldline.cli.generate import generate
from foldline.cli.init import examples, init
from foldline.cli.inspect import inspect
from foldline.cli.materials import calibrate
from foldline.cli.preview import preview
from foldline.cli.replay import replay
from foldline.cli.reports import align, check, coverage
from foldline.cli.steer import steer
from foldline.cli.stress import stress
from foldline.cli.terminal import say
from foldline.cli.view import teleop, view
from foldline.errors import BadInput, FellShort
from foldline.threads import sharing_cores

_MAIN_PATH = ("init", "replay", "generate", "export", "view")


class _Commands(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """The main path stands apart from the rest."""
        others = [name for name in self.commands if name not in _MAIN_PATH]
        for title, names in (
            ("From your demonstrations to a dataset", _MAIN_PATH),
            ("Other commands", others),
        ):
            with formatter.section(title):
                formatter.write_dl([(name, self.commands[name].get_short_help_str(999)) for name in names])


app = typer.Typer(
    cls=_Commands,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    demo,
    examples,
    init,
    replay,
    preview,
    steer,
    generate,
    export,
    view,
    teleop,
    inspect,
    coverage,
    align,
    check,
    stress,
    evaluate,
    calibrate,
):
    app.command(short_help=command.__doc__)(command)  # Otherwise the list of commands cuts it short.
for group in (craft, discriminator, actions, policy, state):
    app.add_typer(group.app)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"foldline {__version__}")
        raise typer.Exit


@app.callback()
def _foldline(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Synthetic cloth and rope demonstrations from a digital twin of yours, with a coverage report."""


@sharing_cores()
def main(arguments: list[str] | None = None) -> None:
    """Exit with 0 when done, 1 if a gate failed or the job fell short, and 2 for bad input."""
    try:
        app(arguments, prog_name="foldline")
    except (BadInput, FellShort) as error:
        say(f"Error: {error}", err=True)
        sys.exit(2 if isinstance(error, BadInput) else 1)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        say(f"Error: {where}{error.strerror or error}. Mend that, and run the same command again.", err=True)
        sys.exit(2 if isinstance(error, PermissionError | NotADirectoryError | FileExistsError) else 1)
