"""A policy's folder as an `Actor`."""

import sys
from contextlib import ExitStack
from pathlib import Path

from foldline.errors import BadInput
from foldline.evaluation.envs import TaskEnv
from foldline.evaluation.lerobot_actor import find_checkpoint, lerobot_actor
from foldline.evaluation.play import Actor


def saved_actor(folder: Path, python: Path | None, env: TaskEnv, stack: ExitStack) -> Actor:
    """Foldline's or LeRobot's, for as long as `stack` lasts."""
    if not folder.is_dir():
        raise BadInput(f"{folder}: there is no such folder. Give the --output_dir or --out of a training.")
    if checkpoint := find_checkpoint(folder):
        return stack.enter_context(lerobot_actor(checkpoint, python or sys.executable, env))
    if not (folder / "model.json").is_file():
        raise BadInput(
            f"{folder}: this is no policy. Give what `lerobot-train` or `foldline policy train` wrote."
        )
    from foldline.craft.compute import limited_threads
    from foldline.evaluation.learning.from_runs import load_actor

    stack.enter_context(limited_threads(1))
    return load_actor(folder, env)
