"""More Ray nodes on loopback, joined to the local cluster that this process has started."""

import os
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from unittest import mock

import psutil

from foldline.cluster.cleanup import cleaned_up

_UNSHARE = ["unshare", "--map-root-user", "--mount"]


def can_mount() -> bool:
    """Whether a process may have a mount namespace of its own here."""
    with suppress(OSError):
        return not subprocess.run([*_UNSHARE, "mount", "-t", "tmpfs", "none", "/mnt"]).returncode
    return False


def with_own_disks(sizes: dict[Path, str]) -> list[str]:
    """What to put before a command for it to see an empty disk of this size at each of these folders."""
    mounts = [f"mount -t tmpfs -o size={size} none {shlex.quote(str(path))}" for path, size in sizes.items()]
    return [*_UNSHARE, "sh", "-c", " && ".join([*mounts, 'exec "$@"']), "sh"]


class Node:
    """Its processes cannot see what is in the `hidden` folders, and have a scratch disk of their own."""

    def __init__(self, cpus: int = 1, gpus: int = 0, hidden: Sequence[Path] = (), disk: str = "1g") -> None:
        import ray
        from ray._private import services
        from ray.cluster_utils import Cluster

        self._stack, self.scratch = ExitStack(), Path(tempfile.mkdtemp(prefix="node-"))
        marked = self._stack.enter_context(cleaned_up([str(self.scratch)]))
        prefix = with_own_disks(dict.fromkeys(hidden, "1m") | {self.scratch: disk}) if hidden else []
        start = services.start_ray_process
        cluster = Cluster(shutdown_at_exit=False)
        cluster.head_node = ray._private.worker._global_node
        with (
            mock.patch.dict(os.environ, marked, TMPDIR=str(self.scratch)),
            mock.patch.object(
                services, "start_ray_process", lambda c, *a, **k: start([*prefix, *c], *a, **k)
            ),
        ):
            self._node = cluster.add_node(
                wait=False,
                num_cpus=cpus,
                num_gpus=gpus,
                resources={"TPU": 0},
                object_store_memory=100 * 2**20,
                include_log_monitor=False,
            )
        self.id = self._node.node_id
        self.raylet = psutil.Process(self._node.all_processes["raylet"][0].process.pid)

    def workers(self) -> list[psutil.Process]:
        """Its actors' processes."""
        found = []
        for process in self.raylet.children(recursive=True):
            with suppress(psutil.Error):
                found += [process] if " ".join(process.cmdline()).startswith("ray::Worker") else []
        return found

    def kill(self) -> None:
        """SIGKILL to every process on it, as when its machine loses power."""
        self._stack.close()
