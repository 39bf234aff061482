"""Which network the settings ask for, and how it is trained."""

import math
from dataclasses import replace

from pydantic import BaseModel

from alloop.models.bayes import Method
from alloop.models.device import Precision, chosen_precision
from alloop.models.training import PAPER, Recipe
from alloop.settings import Settings

DEFAULT_TRANSFORMER = "deepset/tinyroberta-squad2"
BIDAF = "bidaf"
ALL_LAYERS = 1000

# Table 3. The learning rates and the rest are in `training.PAPER`.
PAPER_NETWORK = {
    "window": 300,
    "hidden_size": 300,
    "dropout": 0.5,
    "feature_dropout": 0.3,
    "plain_bidaf": True,
    "paper_head": True,
}

# Chosen on validation splits: see docs/results-qa.md.
CORRECTIONS = Recipe(
    epochs=10,
    batch_size=16,
    feature_rate=0,
    head_rate=2e-3,
    warmup_epochs=0,
    clip=math.inf,
    patience=None,  # the head's prior keeps it from overfitting, so every label is trained on
    decays=True,
    fewest_steps=60,  # Adam's first steps overshoot, and the prior needs time to draw them back
)
HEAD_ONLY = Recipe(epochs=5, batch_size=16, feature_rate=0, head_rate=2e-3, patience=2, averaging=0.7)
TOP_LAYERS = Recipe(epochs=3, batch_size=16, feature_rate=1e-4, head_rate=1e-3, patience=1, averaging=0.5)
WHOLE_ENCODER = replace(TOP_LAYERS, feature_rate=3e-5)
FROM_SCRATCH = Recipe(epochs=20, batch_size=16, feature_rate=4e-3, head_rate=4e-3, patience=4, averaging=0.5)


class Design(BaseModel, frozen=True):
    """Stored with a model, so that it loads as it was trained whatever the settings have become."""

    encoder: str
    train_layers: int
    vectors: str | None
    hidden_size: int
    window: int
    bayes: Method
    pure: bool
    dropout: float
    precision: Precision  # of the layers that are frozen
    feature_dropout: float = 0.1
    plain_bidaf: bool = False  # exactly as published
    paper_head: bool = True  # two layers even on a QA model, as in every stored design that does not say

    @property
    def pretrained(self) -> str | None:
        """The encoder or the word vectors that a model loads, but does not save."""
        return self.vectors if self.encoder == BIDAF else self.encoder

    @classmethod
    def of(cls, settings: Settings) -> "Design":
        model = settings.model
        values = model.model_dump(include=set(cls.model_fields))
        values["encoder"] = DEFAULT_TRANSFORMER if model.encoder == "auto" else model.encoder
        values["precision"] = chosen_precision(model.precision)
        values["paper_head"] = False
        if model.pure:  # nothing that is sampled can be cached
            values["train_layers"] = ALL_LAYERS
        return cls.model_validate(values | (PAPER_NETWORK if settings.training.preset else {}))


class Description(BaseModel):
    design: Design
    fingerprint: str  # of the pretrained weights or word vectors, which are not saved with the model
    words: list[str]  # those with learned vectors
    longest_answer: int  # in tokens
    always_answers: bool = False


def choose_recipe(settings: Settings, usual: Recipe) -> Recipe:
    return (PAPER if settings.training.preset else usual).changed(settings.training)
