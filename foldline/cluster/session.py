"""Starting Ray on loopback alone. With its defaults it contacts outside hosts and listens everywhere."""

import functools
import logging
import os
import secrets
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any
from unittest import mock

from foldline.cluster.cleanup import cleaned_up
from foldline.errors import BadInput, FellShort

_ALWAYS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_AUTO_CONNECT": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0",
    "TI_SKIP_VERSION_CHECK": "ON",
}
# Despite its name, this is what stops the route probe to a public address and binds every server to loopback.
_LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
# Ray's workers usually have a priority so low that they starve beside any other work.
_UNLESS_SET = {"RAY_worker_niceness": "0"}
# There is a worker for each core. Ray's own limit comes only with a worker's first call, and is for OpenMP.
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
_OBJECT_STORE_BYTES = 512 * 2**20  # Results pass through it one at a time. Larger ones spill to disk.
_NOT_IN_USE = -1  # As a port
_LONGEST_TEMP_PATH = 24  # Ray's socket paths add about 80 characters, and the system allows 107.


def local_cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


@contextmanager
def ray_session(address: str | None, cores: int | None) -> Iterator[Any]:
    """Yield the `ray` module, connected to the cluster at `address`, or else to a private local one."""
    with ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ, _ALWAYS))
        on_terminate = signal.getsignal(signal.SIGTERM)
        ray = _connect(address) if address else _start_local(cores, stack)
        stack.callback(ray.shutdown)
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_terminate)  # Ray puts its own in place of the program's.
        yield ray


@functools.cache
def _token() -> str:
    """It keeps this machine's other users out. There is one a process, because Ray reads it only once."""
    return secrets.token_hex(32)


def _start_local(cores: int | None, stack: ExitStack) -> Any:
    os.environ.update(_LOOPBACK_ONLY, RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=_token())
    for name in ("RAY_JOB_CONFIG_JSON_ENV_VAR", "RAY_RUNTIME_ENV_HOOK"):
        os.environ.pop(name, None)  # They are meant for another cluster, and would need an agent.
    import ray
    from ray._private import node, ray_constants, services

    if ray.is_initialized() or ray_constants.ENABLE_RAY_CLUSTER:
        raise BadInput(
            "Ray was imported before Foldline could keep it on loopback. Give your cluster's address, or set "
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 before importing it."
        )
    short = None if len(tempfile.gettempdir()) <= _LONGEST_TEMP_PATH else "/tmp"
    scratch, workers_scratch = tempfile.mkdtemp(prefix="fl", dir=short), tempfile.mkdtemp(prefix="foldline-")
    marked = stack.enter_context(cleaned_up([scratch, workers_scratch]))
    # The API server probes cloud metadata addresses even with the dashboard and usage reports off. The other
    # two serve autoscaling and the echo of logs, and would only cost time.
    unused = dict.fromkeys(("start_api_server", "start_monitor", "start_log_monitor"), mock.DEFAULT)
    with (
        _saying_why_not(),
        mock.patch.multiple(node.Node, **unused),
        mock.patch.object(services, "start_ray_process", _with_lean_raylet(services.start_ray_process)),
        mock.patch.dict(os.environ, _UNLESS_SET | os.environ | _ONE_THREAD | marked, TMPDIR=workers_scratch),
    ):
        ray.init(
            address="local",
            num_cpus=cores,
            resources={"TPU": 0},
            object_store_memory=_OBJECT_STORE_BYTES,
            include_dashboard=False,
            logging_level=logging.ERROR,
            log_to_driver=False,
            _temp_dir=scratch,
        )
    return ray


def _with_lean_raylet(start_process: Callable[..., Any]) -> Callable[..., Any]:
    """Start no workers ahead of need, and no agents for the dashboard and for runtime environments.

    Waiting for those is most of Ray's start. A raylet must have agents, so it is given two that only sleep.
    """
    from ray.experimental.internal_kv import internal_kv_get_gcs_client

    core = import_module("ray._raylet")

    def start(command: list[str], kind: str, *arguments: Any, **options: Any) -> Any:
        if kind != "raylet":
            return start_process(command, kind, *arguments, **options)
        flags = dict(part.partition("=")[::2] for part in command)
        for service in (
            core.DASHBOARD_AGENT_LISTEN_PORT_NAME,
            core.METRICS_AGENT_PORT_NAME,
            core.METRICS_EXPORT_PORT_NAME,
            core.RUNTIME_ENV_AGENT_PORT_NAME,
        ):
            core.persist_port(flags["--session_dir"], flags["--node_id"], service, _NOT_IN_USE)
        asleep = subprocess.list2cmdline([sys.executable, "-IS", "-c", "import signal; signal.pause()"])
        agents = [f"--{agent}_agent_command={asleep}" for agent in ("dashboard", "runtime_env")]
        lean = [*command, *agents, "--num_prestart_python_workers=0"]
        raylet = start_process(lean, kind, *arguments, **options)
        for _ in range(100):  # Ray itself looks for it only once a second.
            if internal_kv_get_gcs_client().get_all_node_info():
                break
            time.sleep(0.01)
        return raylet

    return start


@contextmanager
def _saying_why_not() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Ray raises the base class when its fixed 30 s for starting run out.
        cause = str(error).strip().partition(". ")[0]
        raise FellShort(
            f"Ray did not start on this machine ({cause}). It may be overloaded, or short of memory or disk. "
            "Run the same command again."
        ) from error


def _connect(address: str) -> Any:
    if address == "local":
        raise BadInput("--ray takes the address of a running cluster. Leave it out to run on this machine.")
    import ray

    try:
        ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError, RuntimeError, ImportError) as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise BadInput(f"--ray {address}: no Ray cluster answered ({cause}). Check the address.") from error
    return ray
