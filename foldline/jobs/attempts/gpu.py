"""The actor that drives one GPU, and a worker's share in it. Taichi is imported only in the actor."""

from collections.abc import Collection, Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from foldline import stopwatch
from foldline.cluster.services import Service
from foldline.sim1.devices import Device, Verdict

if TYPE_CHECKING:
    from foldline.sim1.batch.batch import Order, Reply
    from foldline.sim1.trial import Fold


class GpuActor:
    """Its methods are called in this order. Any of them may kill its process."""

    def start(self, device: Device) -> None:
        """Open the device."""
        from foldline.sim1.runtime import start_taichi

        start_taichi(device)
        self._device = device

    def allocate(self, vertices: int, worlds: int) -> Verdict | None:
        """Make room for the batch, and give the verdict of an earlier trial, if there was one."""
        from foldline.sim1.batch.server import Server
        from foldline.sim1.mpm.solver import Solver
        from foldline.sim1.trial import earlier_verdict

        self._solver = Solver(vertices, worlds, self._device)
        self._server = Server(self._solver)
        return earlier_verdict(self._solver)

    def judge(self, fold: "Fold") -> Verdict:
        """Try the device on the fold that a core made."""
        from foldline.sim1.trial import judge_device

        return judge_device(self._solver, fold)

    def exchange(self, orders: Mapping[int, "Order | None"], awaited: Collection[int]) -> dict[int, "Reply"]:
        """See `Server.exchange`."""
        return self._server.exchange(orders, awaited)

    def close(self) -> dict[str, float]:
        """Save compiled kernels, and give the CPU seconds that it spent."""
        from foldline.sim1.runtime import stop_taichi

        stop_taichi()
        return stopwatch.spent()


@dataclass(frozen=True, kw_only=True)
class GpuShare:
    """What a call needs to run its attempts on a GPU."""

    actor: Service
    vertices: int
    """The most that a world there takes."""
    window: int
    """How many of the call's attempts are there at once."""

    def exchange(self, orders: Mapping[int, "Order | None"], awaited: Collection[int]) -> Future[Any]:
        """See `Server.exchange`."""
        return self.actor.call("exchange", orders, awaited)
