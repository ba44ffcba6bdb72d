"""`foldline view` and `foldline teleop`: the simulation in a browser."""

import socket
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from foldline.cli.options import ChangesOption
from foldline.cli.terminal import TerminalReporter, interruptible, say, say_next
from foldline.errors import BadInput, FellShort, how_to_install

HostOption = Annotated[
    str,
    typer.Option(
        help="Listen on this address. Anyone who can reach it can use the page: it has no password."
    ),
]
PortOption = Annotated[int, typer.Option(min=0, max=65535, help="0 takes any that is free.")]
_LOOPBACK, _PORT = "127.0.0.1", 8080


def _listen(host: str, port: int) -> socket.socket:
    if not find_spec("viser"):
        raise BadInput(f"This command needs the viewer extra. {how_to_install('viewer')}")
    if not host.strip():
        raise BadInput("--host is empty. Give an address, or leave it out.")
    from foldline.viewer.server import listen

    return listen(host, port)


def view(
    source: Annotated[str, typer.Argument(help="A run, a replay or a recipe.")],
    host: HostOption = _LOOPBACK,
    port: PortOption = _PORT,
) -> None:
    """Look at a run, a replay or a recipe in 3D, and drag a recipe's parts into place."""
    with _listen(host, port) as listener, interruptible("The viewer is closed."):
        from foldline.viewer.server import serving
        from foldline.viewer.view import Viewer, open_source

        opened = open_source(source)
        with serving(listener) as page, suppress(KeyboardInterrupt):
            viewer = Viewer(page, opened, Path(source).expanduser())
            say(f"Open {page.address} in a browser. Ctrl-C stops it.")
            viewer.run()
    if (path := Path(source)).suffix == ".toml":
        say_next("generate", path, "--out", Path("runs", path.stem))


def teleop(
    recipe: Annotated[
        Path, typer.Argument(help="A TOML file, which gives the robot, the object and the cameras.")
    ],
    out: Annotated[
        str, typer.Option(metavar="DATASET", help="The LeRobot dataset. Give it again to add to it.")
    ],
    host: HostOption = _LOOPBACK,
    port: PortOption = _PORT,
    changes: ChangesOption = None,
) -> None:
    """Steer the simulated hands in a browser, and record demonstrations."""
    again = "No kept episode is lost. Run the same command to finish the dataset."
    with _listen(host, port) as listener, interruptible(again):
        from foldline.alignment.wording import counted
        from foldline.jobs.recipes.reader import read_recipe
        from foldline.jobs.teleop.recordings import Writer, open_recordings
        from foldline.jobs.teleop.session import Session
        from foldline.viewer.server import serving
        from foldline.viewer.teleop import Teleop

        reporter = TerminalReporter()
        recordings = open_recordings(read_recipe(recipe, changes or []), out, reporter)
        with recordings.held():
            (writer := Writer(recordings)).poll()
            reporter.note("Starting the simulator. The first time, it compiles for about a minute.")
            session = Session(recordings.job, max(recordings.kept(), default=-1) + 1)
            with serving(listener) as page, suppress(KeyboardInterrupt):
                controls = Teleop(page, session, recordings, writer)
                say(f"Open {page.address} in a browser. Ctrl-C stops it.")
                controls.run()
            if len(recordings.kept()) > writer.written:
                reporter.note("Filming the last episodes.")
            writer.poll(wait=True)
        if writer.fault:
            raise FellShort(f"{writer.fault} {again}")
        say(f"{counted(writer.written, 'simulated episode')} in {out}. {writer.advice}".strip())
