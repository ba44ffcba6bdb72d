"""What runs on a Ray actor. Taichi and torch are imported only by the calls that need them."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
from numpy.typing import NDArray

from foldline import stopwatch
from foldline.datasets import Schema, Track, load_episode, save_episode
from foldline.jobs.execution.parcel import Parcel, pack, unpack
from foldline.jobs.job import Job
from foldline.jobs.runs.attempt import load_attempt, load_rollout, save_attempt
from foldline.jobs.runs.run import Run
from foldline.jobs.video.easel import Easel, Kit, Order
from foldline.jobs.video.restyling import restyle_episode, restyle_rollout
from foldline.sim1.devices import Device, Method
from foldline.sim1.objects.stock import Stock
from foldline.sim1.replay.drive import Drive

if TYPE_CHECKING:
    from foldline.sim1.replay.running import Replay


class Worker:
    """One core's worth of each stage. Every call's result depends on its arguments alone."""

    def __init__(self) -> None:
        cv2.setNumThreads(1)
        self._used_taichi = False
        self._loaded: Easel | None = None

    def simulate(
        self, job: Job, indices: Sequence[int], device: Device = "cpu", worlds: int = 1
    ) -> list[Parcel]:
        """Plan, run and judge up to `worlds` attempts together."""
        from foldline.jobs.generating.simulating import run_attempts

        self._used_taichi = True
        with _scratch() as scratch:
            parcels = []
            for plan, rejected, rollout in run_attempts(job, indices, device, worlds):
                save_attempt(scratch / "attempt", plan, rejected, rollout)
                parcels.append(pack(scratch / "attempt"))
            return parcels

    def render(self, job: Job, attempt: Parcel) -> Parcel:
        """Turn an attempt into an episode."""
        from foldline.jobs.generating.rendering import render_episode

        self._used_taichi = True
        with _scratch() as scratch:
            folder = unpack(attempt, scratch / "attempt")
            episode = render_episode(job, load_attempt(folder).plan, load_rollout(folder), scratch)
            save_episode(scratch / "episode", episode, job.schema.fps)
            return pack(scratch / "episode")

    def restyle(self, job: Job, attempt: Parcel, order: Order) -> Parcel:
        """A restyled episode of an attempt, or the record that the gate dropped it."""
        self._used_taichi = True
        with _scratch() as scratch:
            folder = unpack(attempt, scratch / "attempt")
            return pack(restyle_rollout(self._easel(order.kit), order, job, folder, scratch))

    def restyle_recording(self, schema: Schema, episode: Parcel, order: Order) -> Parcel:
        """The same, of an episode from a dataset."""
        with _scratch() as scratch:
            source = load_episode(unpack(episode, scratch / "source"))
            return pack(restyle_episode(self._easel(order.kit), order, schema, source, scratch))

    def list_attempts(self, job: Job, folder: Path, count: int, out: Path) -> None:
        """Write a run's table of attempts. Only a worker on the driver's machine can."""
        from foldline.jobs.runs.attempts_table import list_attempts

        list_attempts(job, Run(folder), count, out)

    def try_kit(self, kit: Kit) -> None:
        """Fetch and load what restyling needs, to find out early if that cannot be done."""
        self._easel(kit)

    def _easel(self, kit: Kit) -> Easel:
        """Loading can take minutes, so a worker keeps the last one."""
        if self._loaded is None or self._loaded.kit != kit:
            self._loaded = None  # There may be no room for two.
            with _scratch() as scratch:
                self._loaded = Easel.load(kit, scratch)
        return self._loaded

    def score(
        self,
        stocks: Sequence[Stock],
        drive: Drive,
        track: Track,
        worst: float,
        method: Method,
        device: Device,
    ) -> list[float]:
        """Each material's error on one track, in m. No point, and no replay that stops, is over `worst`."""
        replays = self._replay(drive, stocks, method, device)
        return [worst if one.stopped else float(track.error(one.points, worst)) for one in replays]

    def follow(self, stock: Stock, drive: Drive, method: Method, device: Device) -> NDArray[np.float64]:
        """One track's points, [T, N, 3] m."""
        return self._replay(drive, [stock], method, device)[0].points

    def _replay(
        self, drive: Drive, stocks: Sequence[Stock], method: Method, device: Device
    ) -> "list[Replay]":
        from foldline.sim1.replay.running import replay

        self._used_taichi = True
        return replay(drive, stocks, method, device)

    def close(self) -> dict[str, float]:
        """Save compiled kernels, and give CPU seconds by kind. Ray never lets Taichi's exit hook run."""
        if self._used_taichi:
            from foldline.sim1.runtime import stop_taichi

            stop_taichi()
        return stopwatch.spent()


@contextmanager
def _scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="foldline-") as folder:
        yield Path(folder)
