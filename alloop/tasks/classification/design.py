"""Which network the settings ask for, and how it is trained."""

from dataclasses import replace
from typing import Literal

from pydantic import BaseModel

from alloop.models.bayes import Method
from alloop.models.device import Precision, chosen_precision
from alloop.models.frozen import DEFAULT_TRANSFORMER
from alloop.models.training import Recipe
from alloop.settings import ModelSettings, TrainingSettings

CNN, BILSTM = "cnn", "bilstm"
ON_WORDS = (CNN, BILSTM)

# Chosen on validation splits: see docs/results-deferral.md.
CNN_RECIPE = Recipe(
    epochs=20, batch_size=32, feature_rate=2e-3, head_rate=2e-3, warmup_epochs=0, patience=2, averaging=0.5
)
LSTM_RECIPE = replace(CNN_RECIPE, feature_rate=6e-3, head_rate=6e-3)
TOP_LAYERS = replace(CNN_RECIPE, epochs=8, batch_size=16, feature_rate=3e-4, head_rate=3e-3)
WHOLE_ENCODER = replace(TOP_LAYERS, feature_rate=3e-5)  # the usual rate for BERT, and not tuned here
FEWEST_STEPS = 25  # in an epoch: a few labels are taken in smaller batches
SMALLEST_BATCH = 4


def trains_features(settings: ModelSettings) -> bool:
    return settings.encoder in ON_WORDS or (settings.train_layers > 0 and settings.encoder != "ngram")


class Design(BaseModel, frozen=True):
    """Stored with a model, so that it loads as it was trained whatever the settings have become."""

    encoder: str
    train_layers: int
    vectors: str | None
    tune_vectors: bool
    hidden_size: int
    window: int
    max_windows: int
    bayes: Method
    pure: bool
    dropout: float
    precision: Precision  # of the layers that are frozen

    @classmethod
    def of(cls, settings: ModelSettings) -> "Design":
        values = settings.model_dump(include=set(cls.model_fields))
        if settings.encoder == "auto":
            values["encoder"] = DEFAULT_TRANSFORMER
        return cls.model_validate(values | {"precision": chosen_precision(settings.precision)})

    @property
    def pretrained(self) -> str | None:
        """The pretrained weights or word vectors, which are not saved with the model."""
        return self.vectors if self.encoder in ON_WORDS else self.encoder


class Vocabulary(BaseModel, frozen=True):
    """What a network on word vectors took from its training texts."""

    words: list[str] = []  # those that the given vectors lack, whose rows follow theirs
    tuned_rows: list[int] = []


class NetworkDescription(BaseModel):
    kind: Literal["network"] = "network"
    design: Design
    fingerprint: str  # of the design's `pretrained`
    values: list[str]
    labeled_classes: int
    vocabulary: Vocabulary


def choose_recipe(usual: Recipe, settings: TrainingSettings, examples: int) -> Recipe:
    batch_size = min(usual.batch_size, max(SMALLEST_BATCH, examples // FEWEST_STEPS))
    return replace(usual, batch_size=batch_size).changed(settings)
