"""What a task's labels, form and metric have in common."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from alloop.settings import Settings
from alloop.tasks.classes import Classes

Item = Mapping[Any, Any]  # one row: `key` and the content columns


@dataclass(frozen=True)
class TaskPart:
    settings: Settings
    classes: Classes  # empty for a task that has none
    content_columns: tuple[str, ...]
