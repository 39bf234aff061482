"""Which classifier the settings ask for, and which one is stored."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd
from pydantic import BaseModel
from torch import Tensor

from alloop.errors import AlloopError
from alloop.models.base import Learner, Model
from alloop.models.saved import load_description
from alloop.settings import Settings
from alloop.tasks.base import Surroundings
from alloop.tasks.classification.design import ON_WORDS, trains_features
from alloop.tasks.classification.learner import FrozenLearner
from alloop.tasks.classification.network_learner import NetworkLearner


class _Stored(BaseModel):
    kind: str


class EitherLearner(Learner):
    """Trains the kind that the settings ask for now, and loads whichever they asked for then."""

    def __init__(self, settings: Settings, surroundings: Surroundings, classes: Mapping[str, str]) -> None:
        self._settings = settings
        self._frozen = FrozenLearner(settings.model, surroundings, classes)
        self._network = NetworkLearner(settings, surroundings, classes)

    @property
    def _chosen(self) -> Learner:
        _check(self._settings)
        return self._network if trains_features(self._settings.model) else self._frozen

    @property
    def recipe(self) -> str:
        return self._chosen.recipe

    def fit(self, items: pd.DataFrame, values: Sequence[str], seed: int) -> Model:
        return self._chosen.fit(items, values, seed)

    def load(self, folder: Path) -> Model:
        frozen = load_description(folder, _Stored).kind == "frozen"
        return (self._frozen if frozen else self._network).load(folder)

    def embed(self, items: pd.DataFrame) -> Tensor:
        # A transformer that is yet to be fine-tuned already knows which texts are alike.
        return (self._network if self._settings.model.encoder in ON_WORDS else self._frozen).embed(items)

    def notes(self) -> list[str]:
        return self._frozen.notes() + self._network.notes()


def _check(settings: Settings) -> None:
    """Refuse to train with a setting that would do nothing, and so mislead a comparison."""
    model, training, trains = settings.model, settings.training, trains_features(settings.model)
    if model.train_layers and model.encoder in ("ngram", *ON_WORDS):
        raise AlloopError(
            f"`train_layers` is for transformers, and the encoder is {model.encoder!r}. "
            "Set it to 0 in alloop.toml, or choose another `encoder`."
        )
    if training.metric_weight and not trains:
        raise AlloopError(
            f"The metric loss shapes features as they train, and those of {model.encoder!r} are frozen. In "
            "alloop.toml, set `metric_weight` to 0, or choose `cnn`, `bilstm` or a transformer with "
            "`train_layers` above 0."
        )
    if model.ngrams and trains:
        raise AlloopError(
            "N-grams can only be joined to a frozen encoder. Set `ngrams` to false in alloop.toml."
        )
    if model.head == "ridge" and trains:
        raise AlloopError(
            f"Ridge regression needs frozen features, and those of {model.encoder!r} train with the head. In "
            'alloop.toml, set `head` to "auto", or choose a frozen encoder with `train_layers` at 0.'
        )
    if model.head == "dropout" and model.bayes == "backprop":
        raise AlloopError(
            'Bayes-by-Backprop has no dropout to train the head with. In alloop.toml, set `head` to "auto", '
            'or `bayes` to "dropout".'
        )
    if training.preset and trains:
        raise AlloopError(f"The preset {training.preset!r} is for QA. Remove `preset` from alloop.toml.")
