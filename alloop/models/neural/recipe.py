"""The hyperparameters of gradient training."""

import math
from dataclasses import dataclass, replace
from functools import partial

from alloop.settings import TrainingSettings


@dataclass(frozen=True)
class Recipe:
    epochs: int  # the most epochs, including the warm-up
    batch_size: int
    feature_rate: float
    head_rate: float
    warmup_epochs: int = 1  # these epochs use the mean weights, and sample nothing
    warmup_rate: float | None = None  # the warm-up's rate for all weights, or None for their usual rates
    feature_l2: float = 1e-6
    clip: float = 3.0
    # Stop after so many epochs with no better validation loss; None needs no validation split.
    patience: int | None = 3
    averaging: float = 0.0  # the time constant, in epochs, of a moving average of the weights; 0 for none
    kl_weight: float = 0.01  # at 1, the narrow prior outweighs a few hundred labels
    decays: bool = False  # whether the rates fall linearly, to 0 at the end of the last epoch
    fewest_steps: int = 0  # small training sets get more epochs to reach this, unless `epochs` is set

    def changed(self, settings: TrainingSettings) -> "Recipe":
        """Return the recipe with the values that the user has set."""
        chosen = settings.model_dump(include=set(vars(self)), exclude_none=True)
        return replace(self, **chosen, fewest_steps=0 if settings.epochs else self.fewest_steps)


# Makes a recipe that trains on every label for a fixed number of epochs, with rates that decay to zero.
fixed_schedule = partial(Recipe, warmup_epochs=0, clip=math.inf, patience=None, decays=True)
