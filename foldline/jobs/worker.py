"""What runs on a Ray actor. Taichi and torch are imported only by the calls that need them."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import cv2

from foldline.datasets import VideoArray, load_episode, save_episode, write_video
from foldline.jobs.attempt import load_attempt, load_rollout, save_attempt
from foldline.jobs.job import Job
from foldline.jobs.parcel import Parcel, pack, unpack
from foldline.jobs.plan import Stream, plan_attempt, random_numbers
from foldline.sim1.demonstrator import demonstrate
from foldline.sim1.rigs import Rig
from foldline.sim1.tasks import load_task

if TYPE_CHECKING:
    from foldline.sim1.simulator import Simulator


class Worker:
    """One core's worth of each stage. Every call's result depends on its arguments alone."""

    def __init__(self) -> None:
        cv2.setNumThreads(1)
        self._used_taichi = False

    def simulate(self, job: Job, index: int) -> Parcel:
        """Plan, run and judge one attempt."""
        recipe, simulator = job.recipe, self._simulator(job)
        task, plan = load_task(recipe.task), plan_attempt(recipe, index)
        rng = random_numbers(recipe.seed, index, Stream.MOTION)
        commands = demonstrate(task, simulator.rig, plan.towel, recipe.motion, job.schema.fps, rng)
        rollout = simulator.play(plan.towel, commands.start, commands.actions, job.schema.fps)
        rejected = task.judge(plan.towel, rollout)
        if rejected and not commands.reachable:
            rejected = "out_of_reach"
        with _scratch() as scratch:
            save_attempt(scratch / "attempt", plan, rejected, rollout)
            return pack(scratch / "attempt")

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

    def close(self) -> None:
        """Save compiled kernels for the next run. Ray kills its actors, so Taichi's exit hook never does."""
        if self._used_taichi:
            from foldline.sim1.runtime import stop_taichi

            stop_taichi()

    def _simulator(self, job: Job) -> "Simulator":
        from foldline.sim1.mpm.solver import shared_solver
        from foldline.sim1.simulator import Simulator

        self._used_taichi = True
        return Simulator(Rig(job.recipe.rig, job.recipe.setup), shared_solver(job.recipe.cloth.vertices**2))


@contextmanager
def _scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="foldline-") as folder:
        yield Path(folder)
