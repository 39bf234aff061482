"""Describes the reader that the settings ask for, and holds the hyperparameters for training each kind."""

from dataclasses import dataclass, replace

from pydantic import Field

from alloop.models.by_name import from_papers
from alloop.models.encoders.spec import EncoderSpec
from alloop.models.neural.description import NetworkDescription, Sampling
from alloop.models.neural.recipe import Recipe, fixed_schedule
from alloop.settings import Settings

DEFAULT_TRANSFORMER = "deepset/tinyroberta-squad2"
ALL_LAYERS = 1000
LONGEST_ANSWER = 30  # tokens, unless the training labels have longer ones

# Chosen on validation splits: see docs/results-qa.md.
# The head's prior keeps it from overfitting, so `CORRECTIONS` trains on every label. It needs 60 steps
# because Adam's first steps overshoot, and the prior takes time to pull the weights back.
CORRECTIONS = fixed_schedule(epochs=10, batch_size=16, feature_rate=0, head_rate=2e-3, fewest_steps=60)
HEAD_ONLY = Recipe(epochs=5, batch_size=16, feature_rate=0, head_rate=2e-3, patience=2, averaging=0.7)
TOP_LAYERS = Recipe(epochs=3, batch_size=16, feature_rate=1e-4, head_rate=1e-3, patience=1, averaging=0.5)
WHOLE_ENCODER = replace(TOP_LAYERS, feature_rate=3e-5)


class ReaderDescription(NetworkDescription):
    # Whether to follow the paper: BiDAF without alloop's additions, or a transformer with the two-layer head.
    as_published: bool
    words: list[str] = Field(default_factory=list)  # the words that have learned vectors
    longest_answer: int = LONGEST_ANSWER
    always_answers: bool = False


@dataclass(frozen=True)
class Preset:
    """A paper's hyperparameters, which replace the usual ones."""

    model: dict[str, float]  # values for the `[model]` settings
    feature_dropout: float
    recipe: Recipe


def preset_of(settings: Settings) -> Preset | None:
    return from_papers(f"preset={settings.training.preset}") if settings.training.preset else None


def wanted_reader(settings: Settings) -> ReaderDescription:
    """Describe the reader that the settings ask for. Its encoder is not yet pinned to a revision."""
    preset = preset_of(settings)
    model = settings.model.model_copy(update=preset.model if preset else {})
    if model.pure:  # Every layer is sampled, so none can be frozen and cached.
        model = model.model_copy(update={"train_layers": ALL_LAYERS})
    sampling = Sampling.of(model).model_copy(
        update={"feature_dropout": preset.feature_dropout} if preset else {}
    )
    return ReaderDescription(
        encoder=EncoderSpec.of(model, DEFAULT_TRANSFORMER), sampling=sampling, as_published=bool(preset)
    )
