"""What a project's labels are for. The loop asks its goal wherever goals differ, and never which it has."""

from alloop.loop.goals.base import Goal
from alloop.loop.goals.rare_class import RareClass
from alloop.loop.goals.screening import Screening
from alloop.settings import Settings
from alloop.store.names import PickedBy
from alloop.tasks.base import Task


def goal_of(task: Task, settings: Settings | None = None, target_recall: float | None = None) -> Goal:
    """The goal that the project's settings ask for, or the `settings` of one call.

    A `target_recall` asks for screening, whatever strategy the settings name.
    """
    settings = settings or task.settings
    if target_recall:
        settings = settings.changed({"acquire.strategy": PickedBy.RELEVANCE})
    if not settings.positive:
        return Goal(task, settings)
    if settings.acquire.strategy == PickedBy.RELEVANCE:
        return Screening(task, settings, target_recall)
    return RareClass(task, settings)
