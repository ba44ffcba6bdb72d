"""The tasks as Gymnasium environments. Importing this registers `foldline/TASK-v0` for each, as is usual."""

import gymnasium

from foldline.evaluation.envs.task_env import TaskEnv
from foldline.evaluation.envs.vector_env import TaskVectorEnv
from foldline.sim1.tasks import task_names

__all__ = ["TaskEnv", "TaskVectorEnv"]

for _task in task_names():
    gymnasium.register(
        f"foldline/{_task}-v0",
        f"{__name__}:TaskEnv",
        kwargs={"recipe": _task},
        vector_entry_point=f"{__name__}:TaskVectorEnv",
    )
