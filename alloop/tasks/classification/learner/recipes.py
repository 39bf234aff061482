"""The hyperparameters of the classifiers whose encoder trains."""

from dataclasses import replace

from alloop.models.neural.recipe import Recipe
from alloop.settings import TrainingSettings

# Chosen on validation splits: see docs/results-deferral.md.
TOP_LAYERS = Recipe(
    epochs=8, batch_size=16, feature_rate=3e-4, head_rate=3e-3, warmup_epochs=0, patience=2, averaging=0.5
)
WHOLE_ENCODER = replace(TOP_LAYERS, feature_rate=3e-5)  # the usual rate for BERT, and not tuned here
CONTRASTIVE = replace(TOP_LAYERS, epochs=4, batch_size=24)
FEWEST_STEPS = 25  # the steps in an epoch. With few labels, the batches shrink to reach this
SMALLEST_BATCH = 4


def choose_recipe(usual: Recipe, settings: TrainingSettings, examples: int) -> Recipe:
    """Adapt the encoder's `usual` recipe to the settings and to the number of examples."""
    if settings.contrastive:
        return replace(CONTRASTIVE, feature_rate=usual.feature_rate).changed(settings)
    batch_size = min(usual.batch_size, max(SMALLEST_BATCH, examples // FEWEST_STEPS))
    return replace(usual, batch_size=batch_size).changed(settings)
