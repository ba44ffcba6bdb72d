import subprocess
import sys

import pytest

from tests.commands import addresses, traced

NO_TRACER = "needs strace, ip and unshare (see docs/development.md)"


def test_a_local_run_connects_sends_and_listens_on_loopback_alone(finished_run):
    if not finished_run.network_log.exists():
        pytest.skip(NO_TRACER)
    calls = addresses(finished_run.network_log)

    assert {"bind", "connect"} <= {call for _, call, _ in calls}
    assert len({process for process, call, _ in calls if call == "bind"}) >= 4, "Ray's servers and workers"
    assert [entry for entry in calls if not entry[2].is_loopback] == []


def test_the_trace_shows_a_grandchild_that_listens_everywhere(tmp_path):
    log = tmp_path / "network.log"
    if not traced(log):
        pytest.skip(NO_TRACER)
    listener = "import socket; socket.socket().bind(('', 0))"
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {listener!r}], check=True)"
    subprocess.run([*traced(log), sys.executable, "-c", parent], check=True)

    assert [(call, address.is_loopback) for _, call, address in addresses(log)] == [("bind", False)]
