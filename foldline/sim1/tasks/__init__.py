"""What the arms are asked to do. A task is a module that sets `TASK`, or a goal that `init` wrote."""

import functools
import pkgutil
import sys
from importlib import import_module
from types import ModuleType
from typing import get_args

from pydantic import ValidationError

from foldline.errors import BadInput, errors_in_users_file, unknown_name
from foldline.sim1.motion.bout import Bout
from foldline.sim1.motion.path import bow, through
from foldline.sim1.motion.situation import Situation
from foldline.sim1.tabletop import Shape
from foldline.sim1.tasks.advice import advice_lines, advise
from foldline.sim1.tasks.goal import Demonstrated
from foldline.sim1.tasks.task import REASONS, Shown, Task
from foldline.storage.files import first_fault

__all__ = [
    "REASONS",
    "Bout",
    "Shown",
    "Situation",
    "Task",
    "advice_lines",
    "advise",
    "bow",
    "load_task",
    "task_names",
    "through",
]


def task_names() -> list[str]:
    """The built-in tasks."""
    return sorted({module.name for module in pkgutil.iter_modules(__path__)} - {"advice", "goal", "task"})


def check_name(name: str) -> None:
    """Refuse what is neither a built-in task nor the name of a task file. Nothing is run."""
    if name not in task_names() and not name.endswith((".py", ".json")):
        raise BadInput(f"{unknown_name('task', name, task_names())} Or give a Python file.")


@functools.lru_cache(maxsize=8)
def load_task(name: str, source: str = "") -> Task:
    """The built-in task of this name, or the one that `source`, the text of the file `name`, defines."""
    check_name(name)
    if name in task_names():
        return import_module(f"{__name__}.{name}").TASK
    if name.endswith(".json"):
        return _demonstrated(name, source)
    module = sys.modules["foldline_users_task"] = ModuleType("foldline_users_task")
    with errors_in_users_file(name):
        exec(compile(source, name, "exec"), vars(module))
    if not isinstance(task := getattr(module, "TASK", None), Task):
        raise BadInput(f"{name}: a task file must set TASK = Task(...), from foldline.sim1.tasks.")
    if task.shape not in get_args(Shape) or isinstance(task.instructions, str):
        shapes = ", ".join(get_args(Shape))
        raise BadInput(f"{name}: shape is one of {shapes}, and instructions is a tuple of texts.")
    return task


def _demonstrated(name: str, source: str) -> Task:
    try:
        shown = Demonstrated.model_validate_json(source)
    except ValidationError as error:
        fault = first_fault(error) if error.errors()[0]["loc"] else error.errors()[0]["msg"]
        raise BadInput(f"{name}: {fault}. Run `foldline init` again.") from error
    return Task(
        shape=shown.shape,
        instructions=("Do as the demonstrations do.",),
        judge_shape=shown.judge_shape,
        demonstrations=shown.episodes,
    )
