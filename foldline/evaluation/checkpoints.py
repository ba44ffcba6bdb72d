"""Trying a saved policy, Foldline's or LeRobot's, over some episodes."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from foldline.datasets.video import video_writer
from foldline.errors import BadInput
from foldline.evaluation.comparing.intervals import rate
from foldline.evaluation.comparing.record import Rate
from foldline.evaluation.envs import TaskEnv
from foldline.evaluation.envs.task_env import Source
from foldline.evaluation.play import play
from foldline.evaluation.saved_actor import saved_actor
from foldline.reporter import Reporter
from foldline.storage import atomic


def try_policy(
    policy: Path,
    source: Source,
    *,
    episodes: int = 10,
    seed: int = 0,
    seconds: float = 30.0,
    changes: Sequence[str] = (),
    python: Path | None = None,
    video: Path | None = None,
    reporter: Reporter | None = None,
) -> Rate:
    """Its success in the simulated scenes of `source`. A LeRobot checkpoint is run by `python`."""
    if video and (video.exists() or video.suffix.lower() != ".mp4"):
        raise BadInput(f"--video {video}: give the name of a new .mp4 file.")
    env = TaskEnv(source, changes=changes, seconds=seconds, render_mode="rgb_array" if video else None)
    with env, ExitStack() as stack:
        actor, reasons = saved_actor(policy.expanduser(), python, env, stack), []
        write = video and stack.enter_context(
            video_writer(stack.enter_context(atomic.new_file(video)), env.job.schema.fps)
        )
        with (reporter or Reporter()).stage("play") as progress:
            for done in range(episodes):
                progress(done, episodes)
                reasons.append(
                    play(
                        env,
                        actor,
                        seed=None if done else seed,
                        each_frame=lambda: write(env.render()) if write else None,
                    )
                )
            progress(episodes, episodes)
    return rate([reasons])
