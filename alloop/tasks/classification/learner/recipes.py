"""How each classifier whose features train is trained."""

from dataclasses import replace

from alloop.models.neural.backbone import Backbone, WordBackbone
from alloop.models.neural.design import CNN
from alloop.models.neural.training import Recipe
from alloop.settings import TrainingSettings

# Chosen on validation splits: see docs/results-deferral.md.
CNN_RECIPE = Recipe(
    epochs=20, batch_size=32, feature_rate=2e-3, head_rate=2e-3, warmup_epochs=0, patience=2, averaging=0.5
)
LSTM_RECIPE = replace(CNN_RECIPE, feature_rate=6e-3, head_rate=6e-3)
TOP_LAYERS = replace(CNN_RECIPE, epochs=8, batch_size=16, feature_rate=3e-4, head_rate=3e-3)
WHOLE_ENCODER = replace(TOP_LAYERS, feature_rate=3e-5)  # the usual rate for BERT, and not tuned here
CONTRASTIVE = replace(TOP_LAYERS, epochs=4, batch_size=24)
FEWEST_STEPS = 25  # in an epoch: a few labels are taken in smaller batches
SMALLEST_BATCH = 4


def choose_recipe(backbone: Backbone, settings: TrainingSettings, examples: int) -> Recipe:
    if isinstance(backbone, WordBackbone):
        usual = CNN_RECIPE if backbone.design.encoder == CNN else LSTM_RECIPE
    else:
        usual = TOP_LAYERS if backbone.encoder.depth else WHOLE_ENCODER
    if settings.contrastive:
        return replace(CONTRASTIVE, feature_rate=usual.feature_rate).changed(settings)
    batch_size = min(usual.batch_size, max(SMALLEST_BATCH, examples // FEWEST_STEPS))
    return replace(usual, batch_size=batch_size).changed(settings)
