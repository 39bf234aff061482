"""Goals, which say what a project's labels are for.

A goal plans each batch, decides what the scores are about, and says when to stop. The rest of the loop calls
its methods, and never asks which goal it has.
"""

from alloop.loop.goals.base import Goal
from alloop.loop.goals.finishing import Finishing
from alloop.loop.goals.rare_class import RareClass
from alloop.loop.goals.screening import Screening
from alloop.settings import Settings
from alloop.store.names import PickedBy
from alloop.tasks.base import Task


def goal_of(task: Task, settings: Settings | None = None, target_recall: float | None = None) -> Goal:
    """Return the goal that the `settings` ask for, which by default are the project's.

    A `target_recall` asks for screening, whatever strategy the settings name.
    """
    settings = settings or task.settings
    if target_recall:
        settings = settings.changed({"acquire.strategy": PickedBy.RELEVANCE})
    if settings.target_accuracy:
        return Finishing(task, settings)
    if not settings.positive:
        return Goal(task, settings)
    if settings.acquire.strategy == PickedBy.RELEVANCE:
        return Screening(task, settings, target_recall)
    return RareClass(task, settings)
