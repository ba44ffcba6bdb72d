"""A viser server that listens only where it is told, and answers only its own page."""

import html
import ipaddress
import queue
import socket
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from http import HTTPStatus
from io import StringIO
from typing import Any
from unittest import mock
from urllib.parse import urlsplit

import viser
from websockets.asyncio import server as websocket_server
from websockets.http11 import Request, Response

from foldline.errors import BadInput


def listen(host: str, port: int) -> socket.socket:
    """Viser would move to another port without a word, so the socket is opened for it."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise BadInput(
            f"Cannot listen on {host}, port {port}: {cause}. Give another --port or --host."
        ) from error


def is_loopback(host: str) -> bool:
    """Whether this name or address is the machine's own."""
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def is_own_page(request: Request, local: bool) -> bool:
    """Any site that the user has open could otherwise connect, see the recordings and press the buttons.

    It has another origin, or else a name of its own that it has pointed at this machine.
    """
    host = request.headers.get("Host", "")
    origin = request.headers.get("Origin", f"//{host}")
    return urlsplit(origin).netloc == host and (
        not local or is_loopback(urlsplit(f"//{host}").hostname or "")
    )


class _Unshared(viser.ViserServer):
    def request_share_url(self, verbose: bool = True) -> None:
        """Viser would publish the page through its makers' server."""


class Page:
    """Viser's page. What the user does there is queued, since Taichi must keep to one thread."""

    def __init__(self, server: viser.ViserServer, address: str) -> None:
        self.server, self.scene, self.gui, self.address = server, server.scene, server.gui, address
        self._events = queue.SimpleQueue[Callable[[], None]]()

    def queued(self, handler: Callable[[], None]) -> Callable[[Any], Awaitable[None]]:
        """A callback for viser. Changes that the program itself makes are passed over."""

        async def callback(event: Any) -> None:
            if event.client_id is not None:
                self._events.put(handler)

        return callback

    def button(
        self, label: str, handler: Callable[[], None], hint: str | None = None
    ) -> viser.GuiButtonHandle:
        """One that runs `handler`."""
        button = self.gui.add_button(label, hint=hint)
        button.on_click(self.queued(handler))
        return button

    def handle_events(self, wait: float) -> bool:
        """Run what is queued, waiting up to so many s for the first. It gives whether there was any."""
        handlers = []
        with suppress(queue.Empty):
            handlers.append(self._events.get(timeout=max(wait, 0)))
            while True:
                handlers.append(self._events.get_nowait())
        for handler in handlers:
            handler()
        return bool(handlers)


class Paragraphs:
    """Text that stays text. Viser's Markdown would run any script in it."""

    def __init__(self, page: Page) -> None:
        self._handle = page.gui.add_html("")

    def set(self, *texts: str) -> None:
        """A paragraph for each that is not empty."""
        style = "margin: 0 0.75em 0.5em; font-size: 0.85em; overflow-wrap: anywhere"
        self._handle.content = "".join(
            f'<p style="{style}">{html.escape(text)}</p>' for text in texts if text
        )


@contextmanager
def serving(listener: socket.socket) -> Iterator[Page]:
    """The page, on a socket from `listen`."""
    host, port = listener.getsockname()[:2]
    serve = websocket_server.serve

    def guarded(handler: Any, *_: object, process_request: Any, **options: Any) -> Any:
        def answer(connection: websocket_server.ServerConnection, request: Request) -> Response | None:
            if not is_own_page(request, is_loopback(host)):
                return connection.respond(HTTPStatus.FORBIDDEN, "Open the address that Foldline printed.\n")
            return process_request(connection, request)

        return serve(handler, sock=listener, process_request=answer, **options)

    # Viser takes neither a socket nor a list of origins, which is why its version is bounded.
    with mock.patch.object(websocket_server, "serve", guarded), redirect_stdout(StringIO()):
        server = _Unshared(host, port, label="Foldline", verbose=False)
    try:
        server.gui.configure_theme(control_width="large", show_logo=False, show_share_button=False)
        server.gui.main_panel.dock_right()
        named = socket.gethostname() if ipaddress.ip_address(host).is_unspecified else host
        yield Page(server, f"http://{f'[{named}]' if ':' in named else named}:{port}")
    finally:
        with redirect_stdout(StringIO()):
            server.stop()
