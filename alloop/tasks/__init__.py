"""The tasks, or kinds of annotation. Each is a folder here whose `task` module defines `TASK`."""

from importlib import import_module
from pkgutil import iter_modules
from typing import TYPE_CHECKING

from alloop.errors import UsageError

if TYPE_CHECKING:  # `--help` lists the tasks, and should not have to import pandas.
    from alloop.tasks.base import Task


def task_names() -> list[str]:
    return [module.name for module in iter_modules(__path__) if module.ispkg]


def task_class(name: str) -> "type[Task]":
    if name not in task_names():
        raise UsageError(f"There is no task {name!r}. Choose from {', '.join(map(repr, task_names()))}.")
    task: type[Task] = import_module(f"{__name__}.{name}.task").TASK
    return task
