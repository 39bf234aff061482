"""The span reader's hyperparameters in Liu et al. (2020), from table 3 and its text."""

from alloop.models.neural.recipe import Recipe
from alloop.tasks.qa.learner.recipes import Preset

LIU_2020 = Preset(
    model={"window": 300, "hidden_size": 300, "dropout": 0.5},
    feature_dropout=0.3,
    # The paper gives no number of epochs, patience or L2 weight.
    recipe=Recipe(
        epochs=30,
        batch_size=128,
        feature_rate=1e-4,
        head_rate=1e-3,
        warmup_epochs=2,
        warmup_rate=2e-5,
        kl_weight=1,
    ),
)
