"""Finds the wording of a project's questions in its settings."""

from alloop.settings import Settings
from alloop.tasks.classes import Classes
from alloop.wording import tidied


def wording_of(settings: Settings, classes: Classes) -> dict[str, str]:
    """Return each question's wording by its id, in the order of the settings."""
    return {classes.require(name): tidied(wording) for name, wording in (settings.questions or {}).items()}
