import socket
import sys
import urllib.request

import pytest
import viser
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from foldline.viewer.server import listen, serving


@pytest.fixture(scope="module")
def page():
    with serving(listen("127.0.0.1", 0)) as served:
        yield served


def handshake(page, host, origin):
    port = int(page.address.rpartition(":")[2])
    own = socket.create_connection(("127.0.0.1", port))
    return connect(f"ws://{host}", sock=own, origin=origin, subprotocols=[f"viser-v{viser.__version__}"])


@pytest.mark.parametrize("host", ["127.0.0.1:8080", "localhost:9000"])
def test_its_own_page_connects_through_any_forwarded_port(page, host):
    with handshake(page, host, f"http://{host}") as connection:
        assert connection.recv(10)


@pytest.mark.parametrize(
    ("host", "origin"),
    [
        ("127.0.0.1:8080", "https://other.example"),
        ("127.0.0.1:8080", "http://127.0.0.1:3000"),
        ("127.0.0.1:8080", "null"),
        ("rebound.example:8080", "http://rebound.example:8080"),
    ],
)
def test_another_site_in_the_same_browser_is_refused(page, host, origin):
    with pytest.raises(InvalidStatus, match="403"):
        handshake(page, host, origin)


def test_it_serves_its_page_and_never_shares_it(page):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(page.address) as answer:
        assert b"<html" in answer.read().lower()
    assert page.server.request_share_url() is None and page.server._share_tunnel is None


@pytest.mark.parametrize("arguments", [("view", "run"), ("teleop", "recipe.toml", "--out", "dataset")])
def test_a_port_in_use_and_a_missing_extra_each_get_one_message(command, monkeypatch, arguments):
    with listen("127.0.0.1", 0) as taken:
        result = command(*arguments, "--port", port := taken.getsockname()[1])
    said = f"Error: Cannot listen on 127.0.0.1, port {port}: Address already in use."
    assert (result.status, result.err) == (2, f"{said} Give another --port or --host.\n")
    monkeypatch.setitem(sys.modules, "viser", None)
    result = command(*arguments)
    assert result.status == 2 and result.err.count("\n") == 1 and "foldline[viewer]" in result.err


@pytest.mark.parametrize(
    ("name", "said"), [("", "not a run, a replay or a recipe"), ("gone", "no such file")]
)
def test_a_source_of_another_kind_is_named(command, tmp_path, name, said):
    result = command("view", tmp_path / name, "--port", 0)
    assert result.status == 2 and said in result.err and not result.out
