"""What runs on a Ray actor. Taichi and torch are imported only by the calls that need them."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
from numpy.typing import NDArray

from foldline import stopwatch
from foldline.datasets import Track, VideoArray, load_episode, save_episode, write_video
from foldline.jobs.attempt import load_attempt, load_rollout, save_attempt
from foldline.jobs.job import Job
from foldline.jobs.parcel import Parcel, pack, unpack
from foldline.jobs.plan import Stream, random_numbers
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

    def simulate(
        self, job: Job, indices: Sequence[int], device: Device = "cpu", worlds: int = 1
    ) -> list[Parcel]:
        """Plan, run and judge up to `worlds` attempts together."""
        from foldline.jobs.simulating import run_attempts

        self._used_taichi = True
        with _scratch() as scratch:
            parcels = []
            for plan, rejected, rollout in run_attempts(job, indices, device, worlds):
                save_attempt(scratch / "attempt", plan, rejected, rollout)
                parcels.append(pack(scratch / "attempt"))
            return parcels

    def render(self, job: Job, attempt: Parcel) -> Parcel:
        """Turn an attempt into an episode."""
        from foldline.jobs.rendering import render_episode

        self._used_taichi = True
        with _scratch() as scratch:
            folder = unpack(attempt, scratch / "attempt")
            episode = render_episode(job, load_attempt(folder).plan, load_rollout(folder), scratch)
            save_episode(scratch / "episode", episode, job.schema.fps)
            return pack(scratch / "episode")

    def restyle(self, job: Job, index: int, plain: Parcel, model: Parcel) -> Parcel:
        """The same episode with the reference's look."""
        from foldline.craft import Restyler

        seed = int(random_numbers(job.recipe.seed, index, Stream.STYLE).integers(2**62))
        with _scratch() as scratch:
            restyler = Restyler.load(unpack(model, scratch / "model"))
            episode, videos = load_episode(unpack(plain, scratch / "plain")), {}
            for number, (key, video) in enumerate(episode.videos.items()):
                frames = VideoArray(restyler.restyle(video.read(), key, seed=seed)).frames()
                videos[key] = write_video(
                    scratch / f"{number}.mp4", frames, job.schema.fps, job.schema.cameras[key].codec
                )
            provenance = {**episode.provenance, "style": "restyled"}
            restyled = replace(episode, name=f"{index:06d}-restyled", videos=videos, provenance=provenance)
            save_episode(scratch / "episode", restyled, job.schema.fps)
            return pack(scratch / "episode")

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
