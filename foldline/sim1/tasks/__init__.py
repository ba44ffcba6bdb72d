"""What the arms are asked to do. Each module here with a `TASK` in it is one task, named after the module."""

import pkgutil
from importlib import import_module

from foldline.errors import BadInput, unknown_name
from foldline.sim1.tasks.task import REASONS, Task

__all__ = ["REASONS", "Task", "load_task", "task_names"]


def task_names() -> list[str]:
    """The built-in tasks."""
    return sorted(module.name for module in pkgutil.iter_modules(__path__) if module.name != "task")


def load_task(name: str) -> Task:
    """The task of this name."""
    if name not in task_names():
        raise BadInput(unknown_name("task", name, task_names()))
    return import_module(f"{__name__}.{name}").TASK
