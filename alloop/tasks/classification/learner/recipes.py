"""How each classifier whose features train is trained."""

from dataclasses import replace

from alloop.models.neural.recipe import Recipe
from alloop.settings import TrainingSettings

# Chosen on validation splits: see docs/results-deferral.md.
TOP_LAYERS = Recipe(
    epochs=8, batch_size=16, feature_rate=3e-4, head_rate=3e-3, warmup_epochs=0, patience=2, averaging=0.5
)
WHOLE_ENCODER = replace(TOP_LAYERS, feature_rate=3e-5)  # the usual rate for BERT, and not tuned here
CONTRASTIVE = replace(TOP_LAYERS, epochs=4, batch_size=24)
FEWEST_STEPS = 25  # in an epoch: a few labels are taken in smaller batches
SMALLEST_BATCH = 4


def choose_recipe(usual: Recipe, settings: TrainingSettings, examples: int) -> Recipe:
    """The encoder's `usual` recipe, adapted to the settings and to the number of examples."""
    if settings.contrastive:
        return replace(CONTRASTIVE, feature_rate=usual.feature_rate).changed(settings)
    batch_size = min(usual.batch_size, max(SMALLEST_BATCH, examples // FEWEST_STEPS))
    return replace(usual, batch_size=batch_size).changed(settings)
