"""A real S3-compatible server, SeaweedFS, on loopback alone and with its telemetry off."""

import json
import os
import shutil
import socket
import subprocess
import time
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
from pyarrow import fs

KEY, SECRET = "TESTKEYID", "test-secret-never-shown"
_PORTS = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
_WARMING_WRITES = 20


def weed():
    """The server's program, or None."""
    return os.environ.get("FOLDLINE_TEST_WEED") or shutil.which("weed")


@contextmanager
def s3_server(folder):
    """Yield its `endpoint`, the `environment` that points a client at it, and a `filesystem` on it."""
    with ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in _PORTS]
        ports = {name: one.getsockname()[1] for name, one in zip(_PORTS, sockets, strict=True)}
    user = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
    command = [
        *(weed(), "server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"),
        *(f"-dir={folder}", "-s3.config=s3.json", "-s3.port.iceberg=0", "-master.peers=none"),
        *("-volume.max=200", "-master.volumeSizeLimitMB=256", "-volume.minFreeSpace=0"),
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    environment = {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"  # Or the SDK may ask a cloud's metadata address.
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as server,
    ):
        try:
            filesystem = fs.S3FileSystem(
                access_key=KEY,
                secret_key=SECRET,
                region="us-east-1",
                endpoint_override=endpoint,
                allow_bucket_creation=True,
                allow_delayed_open=True,
            )
            _await_bucket(filesystem, server, folder / "log")
            yield SimpleNamespace(endpoint=endpoint, environment=environment, filesystem=filesystem)
        finally:
            server.kill()
            for port in ports.values():
                for leftover in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                    leftover.unlink(missing_ok=True)


def _await_bucket(filesystem, server, log):
    """Sit out the 15 s in which a new server makes its volumes. Its first write passes, and the next stalls.

    The client gives up on a stalled request and sends another, but the server carries out both, some time
    apart. In a test, that late write would look like the renewal of a claim.
    """
    deadline = time.monotonic() + 120
    while True:
        try:
            filesystem.create_dir("bucket")
            for number in range(_WARMING_WRITES):
                with filesystem.open_output_stream(f"bucket/ready/{number}") as file:
                    file.write(bytes(2**16))
            return
        except OSError:
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()[-2000:]
            time.sleep(0.3)


@pytest.fixture(scope="session")
def s3_service(tmp_path_factory):
    if not weed():
        pytest.skip("needs SeaweedFS: put weed on PATH, or set FOLDLINE_TEST_WEED (see docs/development.md)")
    with s3_server(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def s3(s3_service, monkeypatch, tmp_path_factory):
    """An empty prefix as a `uri` and as a `path` on `filesystem`, with the environment set to reach it."""
    for name, value in s3_service.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("FOLDLINE_CACHE", str(tmp_path_factory.mktemp("cache")))
    path = f"bucket/{uuid.uuid4().hex[:8]}"
    return SimpleNamespace(**vars(s3_service), path=path, uri=f"s3://{path}")
