"""Which span reader the settings ask for, and how it is trained."""

import math
from dataclasses import replace

from alloop.models.neural.backbone import Backbone, WordBackbone
from alloop.models.neural.design import Design
from alloop.models.neural.training import PAPER, Recipe
from alloop.settings import Settings, TrainingSettings

DEFAULT_TRANSFORMER = "deepset/tinyroberta-squad2"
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


def span_design(settings: Settings) -> Design:
    own: dict[str, object] = {"paper_head": False}
    if settings.model.pure:  # nothing that is sampled can be cached
        own["train_layers"] = ALL_LAYERS
    return Design.of(
        settings.model, DEFAULT_TRANSFORMER, **own | (PAPER_NETWORK if settings.training.preset else {})
    )


def choose_recipe(backbone: Backbone, settings: TrainingSettings) -> Recipe:
    if settings.preset or isinstance(backbone, WordBackbone):
        usual = PAPER if settings.preset else FROM_SCRATCH
    elif backbone.design.train_layers:
        usual = TOP_LAYERS if backbone.encoder.depth else WHOLE_ENCODER
    else:
        usual = HEAD_ONLY if backbone.output is None or backbone.design.paper_head else CORRECTIONS
    return usual.changed(settings)
