"""The base class of a task's labels, form and metric."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from alloop.settings import Settings
from alloop.tasks.classes import Classes

Item = Mapping[Any, Any]  # one item as a row, with `key` and the content columns


@dataclass(frozen=True)
class TaskPart:
    """What a task's labels, form and metric know about their project."""

    settings: Settings
    classes: Classes  # empty for a task that has none
    content_columns: tuple[str, ...]
