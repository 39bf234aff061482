"""Which classifier the settings ask for."""

from collections.abc import Mapping

from alloop.models.base import Learner
from alloop.settings import Settings
from alloop.tasks.base import Surroundings
from alloop.tasks.classification.learner import FrozenLearner


def choose_learner(settings: Settings, surroundings: Surroundings, classes: Mapping[str, str]) -> Learner:
    return FrozenLearner(settings.model, surroundings, classes)
