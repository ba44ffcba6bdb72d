"""Ending a long command in good order, on Ctrl-C or when a scheduler asks."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import typer

from foldline.cli.terminal import say


@contextmanager
def interruptible(advice: str) -> Iterator[None]:
    """Take SIGTERM as Ctrl-C, and exit as a shell expects: with 130, or 143."""
    received = [signal.SIGINT.value]

    def terminate(number: int, frame: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, terminate))
        try:
            yield
        except KeyboardInterrupt:
            say(f"Interrupted. {advice}", err=True)
            raise typer.Exit(128 + received[-1]) from None
