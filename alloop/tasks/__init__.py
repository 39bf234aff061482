"""The kinds of annotation. Each is a folder here whose `task` module defines `TASK`."""

from importlib import import_module
from pkgutil import iter_modules

from alloop.errors import UsageError
from alloop.tasks.base import Task
from alloop.wording import listing


def task_names() -> list[str]:
    return [module.name for module in iter_modules(__path__) if module.ispkg]


def task_class(name: str) -> type[Task]:
    if name not in task_names():
        raise UsageError(f"There is no task {name!r}. Choose from {listing(task_names())}.")
    task: type[Task] = import_module(f"{__name__}.{name}.task").TASK
    return task
